//! A death that rolls forward through six commits, in a world where each object is in exactly one place.

mod acts;
mod checks;
mod content;
mod death;
mod observe;
mod session;
mod stories;
#[cfg(test)]
mod tests;
mod world;

use std::sync::Arc;

use faultfs::{Fs, FsExt};
use lastwrite::{AnyResult, Builder, Observation, Ops, Suite};

use self::acts::Act;
use self::checks::CHECKS;
use self::observe::{HOLDS, observe};
use self::session::{Error, Result, Session, Step};
use self::stories::{LOAD, ROLLBACK, STORIES, Story};
use self::world::World;
use crate::contract::{fact_is, under_every_fault, wrote_nothing};
use crate::store::Store;

type Scenario = Builder<Arc<dyn Fs>>;

/// The two calls through which a story is played. Tests put faulty ones in their place.
#[derive(Clone, Copy)]
struct Game {
    open: fn(&Arc<dyn Fs>, Step<'_>) -> Result<Session>,
    act: fn(&mut Session, &str, Act) -> Result,
}

const GAME: Game = Game { open: Session::open, act: Session::act };

/// The transaction, the returns and loads around it, and the five walkthroughs.
pub fn suite() -> Suite {
    let stories = STORIES.iter().map(|story| scenario(*story, GAME).into());
    Suite::new().with_all(stories).with(load(GAME)).with(rollback_offer(GAME)).with(unknown_identity(GAME))
}

fn scenario(story: Story, game: Game) -> Scenario {
    let scenario = under_every_fault(lastwrite::fs_scenario(format!("continuity/{}", story.name)), 48)
        .about(story.about)
        .setup(move |fs| -> AnyResult { Ok(Session::create(fs, &beginning(&story)?)?) })
        .workload(move |fs, ops| play(fs, ops, story.acts, game))
        .recover(move |fs| (game.open)(fs, &|_| ()).map(|session| observe(&session)))
        .resume_with_workload()
        .invariant("no-control-in-death", fact_is("control", ["alive"]));
    let scenario =
        CHECKS.iter().fold(scenario, |scenario, (name, _)| scenario.invariant(*name, fact_is(name, [HOLDS])));
    story.outcome.iter().fold(scenario, |scenario, (fact, value)| scenario.expect_fact(*fact, value))
}

fn beginning(story: &Story) -> std::result::Result<World, String> {
    let mut world = content::opening();
    world.survivor.safeguard = story.safeguard;
    for (number, act) in story.before.iter().enumerate() {
        world.apply(&format!("before-{number:02}"), *act)?;
        while world.death.is_some() {
            death::advance(&mut world)?;
        }
    }
    Ok(world)
}

fn play(fs: &Arc<dyn Fs>, ops: &Ops, acts: &[Act], game: Game) -> Result {
    let step = &|name: &str| ops.step(name);
    let mut session = (game.open)(fs, step)?;
    session.accept_offer(step)?;
    for (act, number) in acts.iter().zip(1..) {
        let verb: String = format!("{act:?}").chars().take_while(char::is_ascii_alphabetic).collect();
        let id = format!("{number}-{}", verb.to_lowercase());
        let attempt = ops.op(&id).begin();
        match (game.act)(&mut session, &id, *act) {
            // A death is acknowledged at its lethal commit: from there no restart may undo it.
            Ok(()) => attempt.ack(),
            Err(Error::Refused(_)) => attempt.reject(),
            Err(error) => {
                attempt.fail();
                return Err(error);
            }
        }
        session.roll_forward(step)?;
    }
    Ok(())
}

fn load(game: Game) -> Scenario {
    scenario(LOAD, game)
        .read_only()
        .workload(move |fs, _| (0..3).try_for_each(|_| (game.open)(fs, &|_| ()).map(drop)))
        .invariant("load-writes-nothing", wrote_nothing)
}

fn rollback_offer(game: Game) -> Scenario {
    scenario(ROLLBACK, game)
        .damage_before_restart(|fs| -> AnyResult {
            // The first commit has nothing before it to offer.
            if Session::load(fs)?.sequence > 0 {
                fs.write(Store::active_path(fs, session::SLOT)?.ok_or("no commit is active")?, "damaged")?;
            }
            Ok(())
        })
        .recover(move |fs| -> Result<Observation> {
            let mut session = (game.open)(fs, &|_| ())?;
            let seen = observe(&session);
            let is_held = session.offer.is_none()
                || matches!((game.act)(&mut session, "early", Act::Cancel), Err(Error::Refused(_)));
            Ok(seen.fact("waits for consent", is_held))
        })
        .invariant("rollback-needs-consent", fact_is("waits for consent", ["true"]))
}

fn unknown_identity(game: Game) -> Scenario {
    const MESSAGE: &str =
        "there is no object definition \"forks\"; the save is unchanged, and needs the content that it was made with";
    let attempt = move |fs: &Arc<dyn Fs>| match (game.open)(fs, &|_| ()) {
        Err(error @ Error::UnknownIdentity(_)) => Ok(Observation::new().hash("refused").fact("error", error)),
        opened => opened.map(|session| observe(&session)),
    };
    under_every_fault(lastwrite::fs_scenario("continuity/unknown-identity"), 48)
        .about("a save that names content which is gone is an error: no near match, no backup, no write")
        .read_only()
        .setup(|fs| -> Result {
            Session::create(fs, &content::opening())?;
            Session::load(fs)?.commit("other-build", &(), |world: &mut World| {
                world.objects.get_mut("fork-1").ok_or("there is no fork")?.definition = "forks".to_owned();
                Ok(())
            })
        })
        .workload(move |fs, _| attempt(fs))
        .recover(attempt)
        .invariant("no-substitution", fact_is("error", [MESSAGE]))
        .invariant("load-writes-nothing", wrote_nothing)
}
