//! The play session that the scenarios crash, and what a cold start then finds.

use std::sync::Arc;

use faultfs::Fs;
use lastwrite::{Observation, Ops, Restart};
use serde_json::Value;

use super::engine::{Engine, Options};
use super::error::{Error, Result};
use super::state::Game;
use super::tool;

/// [`tool::record`], or a test's stand-in for it.
pub(super) type Record = fn(&Engine, &str, &Value, &dyn Fn(&str)) -> Result;

/// A checkpoint's name, the play that leads to it from the one before, and the literal state there.
pub(super) struct Stop {
    pub(super) name: &'static str,
    pub(super) play: fn(&mut Game),
    pub(super) state: &'static str,
}

pub(super) const STOPS: &[Stop] = &[
    Stop { name: "meadow", play: |game| game.walk("meadow", 12), state: "step 12, meadow tile 12, rng 48271" },
    Stop {
        name: "cave",
        play: |game| {
            game.walk("cave", 25);
            game.progress.mods.insert("berries".to_owned(), 3);
        },
        state: "step 37, cave tile 5, rng 182605794",
    },
    Stop {
        name: "battle",
        play: |game| game.fight("bat"),
        state: "step 37, cave tile 5, rng 1291394886, turn 2 against bat at 14 hp",
    },
];

/// The one normal save that the journey may leave.
pub(super) const ANCHOR: &str = "revision 1 at step 12";

/// Plays up to the last of `stops`, from wherever an earlier process got to.
pub(super) fn travel(fs: &Arc<dyn Fs>, ops: &Ops, stops: &[Stop], record: Record) -> Result {
    let mut engine = Engine::boot(fs)?;
    let reached = enter(&mut engine)?;
    for (at, stop) in stops.iter().enumerate().skip(reached.saturating_sub(1)) {
        // The newest listed checkpoint is recorded again, since its anchor may be missing.
        if at >= reached {
            (stop.play)(&mut engine.game);
        }
        ops.run(stop.name, || record(&engine, stop.name, &engine.capture()?, &|step| ops.step(step)))?;
    }
    ops.run("options", || engine.set_options(Options { text_speed: 3 }))
}

/// Makes a starting tree in which all of `stops` are behind the player.
pub(super) fn travelled(fs: &Arc<dyn Fs>, stops: &[Stop]) -> Result {
    let mut engine = Engine::boot(fs)?;
    engine.new_game()?;
    stops.iter().try_for_each(|stop| {
        (stop.play)(&mut engine.game);
        tool::record(&engine, stop.name, &engine.capture()?, &|_| ())
    })
}

/// Leaves the title for the newest checkpoint, or the game's beginning, and says how many checkpoints there are.
pub(super) fn enter(engine: &mut Engine) -> Result<usize> {
    let storage = match engine.selected(tool::NAME) {
        Err(Error::NoSelectedPlaythrough) => return engine.new_game().map(|()| 0),
        selected => selected?.0,
    };
    let names = tool::history(&storage)?;
    match names.last() {
        Some(newest) => engine.resume(&tool::load(&storage, newest)?)?,
        None => engine.continue_game()?,
    }
    Ok(names.len())
}

pub(super) fn anchor(engine: &Engine) -> Result<String> {
    let save = engine.normal_save()?;
    Ok(save
        .map_or("none".to_owned(), |save| format!("revision {} at step {}", save.revision, save.game.progress.steps)))
}

/// Browses the title, then resumes the newest checkpoint. A checkpoint counts once it is listed and anchored.
pub(super) fn cold_start(fs: &Arc<dyn Fs>, resume: fn(&mut Engine, &Value) -> Result) -> Result<Observation> {
    let mut engine = Engine::boot(fs)?;
    let options = engine.options.clone();
    let mut seen =
        Observation::new().have((options.text_speed == 3).then_some("options")).fact("anchor", anchor(&engine)?);
    let (storage, context) = match engine.selected(tool::NAME) {
        Err(Error::NoSelectedPlaythrough) => return Ok(seen),
        selected => selected?,
    };
    let names = tool::history(&storage)?;
    let checkpoints = names.iter().map(|name| tool::load(&storage, name)).collect::<Result<Vec<_>>>()?;
    if let Some((name, checkpoint)) = names.last().zip(checkpoints.last()) {
        resume(&mut engine, checkpoint)?;
        let kept = if engine.options == options { "kept" } else { "lost" };
        let resumed = format!("{}; options {kept}; {}", engine.game, engine.events.join(" "));
        seen = seen.fact("newest", name).fact("resumed", resumed).fact("playthrough", engine.game.playthrough);
    }
    Ok(seen.have(names.iter().filter(|_| context.normal_saved_at.is_some())))
}

/// An invariant: the newest checkpoint gives its literal state and one event, and keeps the options.
pub(super) fn resumes_exactly(restart: &Restart<'_>) -> std::result::Result<(), String> {
    let seen = restart.observation();
    let Some(newest) = seen.get_fact("newest") else { return Ok(()) };
    let stop = STOPS.iter().find(|stop| stop.name == newest).ok_or(format!("{newest} is no checkpoint"))?;
    let (found, expected) = (seen.get_fact("resumed"), format!("{}; options kept; checkpoint.restored", stop.state));
    if found == Some(&expected) { Ok(()) } else { Err(format!("{newest} resumed as {found:?}, not {expected:?}")) }
}
