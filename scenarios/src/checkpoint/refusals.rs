//! Scenarios in which the engine has to say no: to an anchor, and to a resume.

use std::io;
use std::path::Path;
use std::sync::Arc;

use faultfs::wrap::{FsWrapper, WrappedFs};
use faultfs::{File, Fs, FsExt, OpenOptions};
use lastwrite::{AnyResult, Observation};
use serde_json::{Value, json};

use super::engine::{Engine, Hooks, Mode, NoMods};
use super::error::{Error, Result};
use super::journey::{self, ANCHOR, Record, STOPS};
use super::state::Game;
use super::{Scenario, scenario, tool};
use crate::contract::fact_is;

/// Mods that get in the engine's way.
#[derive(Clone, Copy, PartialEq)]
enum Meddler {
    VetoesSaves,
    MovesThePlayer,
    BreaksTheScene,
    BreaksEveryScene,
}

impl Hooks for Meddler {
    fn allow_save(&self) -> bool {
        *self != Self::VetoesSaves
    }

    fn enter(&self, game: &mut Game) -> bool {
        game.place.tile += u32::from(*self == Self::MovesThePlayer);
        !matches!(self, Self::BreaksTheScene | Self::BreaksEveryScene)
    }

    fn show_title(&self) -> bool {
        *self != Self::BreaksEveryScene
    }
}

/// A disk that stores a stray byte in front of each normal save, and reports no error.
struct Garbling;

impl FsWrapper for Garbling {
    fn open(&self, inner: &dyn Fs, path: &Path, options: OpenOptions) -> io::Result<Box<dyn File>> {
        let mut file = inner.open(path, options)?;
        if options.write && path.file_stem().is_some_and(|stem| stem == "progress") {
            file.write_all(b"?")?;
        }
        Ok(file)
    }
}

/// The first checkpoint's anchor is refused with `code`.
pub(super) fn refused_anchor(name: &str, code: &'static str, record: Record) -> Scenario {
    scenario(name)
        .about(format!("a first checkpoint whose anchor ends in {code} is not acknowledged, and leaves no anchor"))
        .workload(move |fs, ops| -> AnyResult {
            let disk: Arc<dyn Fs> =
                if code == "readback_failed" { Arc::new(WrappedFs::new(fs.clone(), Garbling)) } else { fs.clone() };
            let mut engine = Engine::boot(&disk)?;
            engine.new_game()?;
            (STOPS[0].play)(&mut engine.game);
            let checkpoint = engine.capture()?;
            match code {
                "save_vetoed" => engine.hooks = Box::new(Meddler::VetoesSaves),
                "stale_checkpoint" => engine.game.walk("home", 1),
                _ => {}
            }
            let attempt = ops.op(STOPS[0].name).begin();
            match record(&engine, STOPS[0].name, &checkpoint, &|step| ops.step(step)) {
                Ok(()) => attempt.ack(),
                Err(error) if error.code() == code => attempt.reject(),
                Err(error) => return Err(error.into()),
            }
            Ok(())
        })
        .invariant("no-anchor", fact_is("anchor", ["none"]))
        .expect_fact("newest", STOPS[0].name)
}

/// Each refusal that an edit to a good checkpoint must meet: the code, the place and the new value.
fn bad_checkpoints() -> [(&'static str, &'static str, Value); 9] {
    [
        ("unsupported_format", "/format", json!(2)),
        ("invalid_structure", "/state/place", json!({ "map": "cave", "tile": 1, "on_enter": "run()" })),
        ("wrong_game", "/game", json!("blue")),
        ("wrong_playthrough", "/state/playthrough", json!(2)),
        ("invalid_content", "/state/progress/party/0", json!("missingno")),
        ("invalid_content", "/state/place/map", json!("moon")),
        ("invalid_runtime", "/state/place/tile", json!(20)),
        ("invalid_runtime", "/state/battle/enemy_hp", json!(0)),
        ("invalid_rng", "/state/rng", json!(0)),
    ]
}

/// Provokes each error of a resume in one title session, and says what first went other than promised.
fn provoke_errors(fs: &Arc<dyn Fs>, resume: fn(&mut Engine, &Value) -> Result) -> Result<Option<String>> {
    let mut engine = Engine::boot(fs)?;
    let good = tool::load(&engine.selected(tool::NAME)?.0, "battle")?;
    let mut wrong = None;
    let mut expect = |engine: &mut Engine, code: &str, checkpoint: &Value| {
        let session =
            |engine: &Engine| (engine.mode, engine.game.clone(), engine.options.clone(), engine.events.clone());
        let before = session(engine);
        let found = match resume(engine, checkpoint) {
            Err(Error::Storage(error)) => return Err(error),
            result => result.map_or_else(|error| error.code(), |()| "success"),
        };
        if found != code || session(engine) != before {
            wrong.get_or_insert(format!("{code} came as {found}, and left {:?}", session(engine)));
        }
        Ok(())
    };
    for (code, place, value) in bad_checkpoints() {
        let mut checkpoint = good.clone();
        *checkpoint.pointer_mut(place).expect("a battle's checkpoint has it") = value;
        expect(&mut engine, code, &checkpoint)?;
    }
    let meddlers = [Meddler::MovesThePlayer, Meddler::BreaksTheScene, Meddler::BreaksEveryScene];
    for (meddler, code) in meddlers.into_iter().zip(["resume_failed", "resume_failed", "title_recovery_failed"]) {
        engine.hooks = Box::new(meddler);
        expect(&mut engine, code, &good)?;
    }
    (engine.hooks, engine.mode) = (Box::new(NoMods), Mode::Scripted);
    expect(&mut engine, "not_at_title", &good)?;
    if !matches!(engine.ensure_normal_save(&good), Err(Error::UnsafeBoundary)) {
        return Ok(Some("an anchor was allowed in a cutscene".to_owned()));
    }
    Ok(wrong)
}

pub(super) fn resume_errors(resume: fn(&mut Engine, &Value) -> Result) -> Scenario {
    scenario("resume-errors")
        .about("each named error leaves the title as it was, emits nothing and writes nothing")
        .setup(|fs| journey::travelled(fs, STOPS))
        .workload(move |fs, ops| provoke_errors(fs, resume).and_then(|_| journey::travel(fs, ops, STOPS, tool::record)))
        .recover(move |fs| -> Result<Observation> {
            let errors = provoke_errors(fs, resume)?.unwrap_or_else(|| "clean".to_owned());
            Ok(journey::cold_start(fs, Engine::resume)?.fact("errors", errors))
        })
        .resume_with_workload()
        .invariant("clean-title", fact_is("errors", ["clean"]))
        .expect_fact("anchor", ANCHOR)
}

pub(super) fn empty_title(browse: fn(&mut Engine) -> Result) -> Scenario {
    let codes = move |fs: &Arc<dyn Fs>| -> Result<String> {
        let mut engine = Engine::boot(fs)?;
        let results = [browse(&mut engine), engine.resume(&Game::new(1).capture())];
        let code = |result| match result {
            Err(Error::Storage(error)) => Err(error),
            result => Ok(result.map_or_else(|error: Error| error.code(), |()| "success")),
        };
        Ok(results.into_iter().map(code).collect::<io::Result<Vec<_>>>()?.join(" "))
    };
    scenario("empty-title")
        .about("with no playthrough selected, browsing and resuming are refused and mint no identity")
        .read_only()
        .setup(|fs| fs.write("options", r#"{"text_speed":3}"#))
        .workload(move |fs, _| codes(fs))
        .recover(move |fs| -> Result<Observation> {
            let codes = codes(fs)?;
            Ok(journey::cold_start(fs, Engine::resume)?
                .fact("codes", codes)
                .fact("files", format!("{:?}", fs.read_dir(".".as_ref())?)))
        })
        .invariant("refused", fact_is("codes", ["no_selected_playthrough no_selected_playthrough"]))
        .invariant("no-identity", fact_is("files", [r#"["options"]"#]))
}
