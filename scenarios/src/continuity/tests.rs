//! Planted bugs, each with the invariant that catches it, and content that each check turns away.

use faultfs::SimFs;
use lastwrite::Fault;

use super::world::*;
use super::*;
use crate::contract::assert_caught;

fn story(name: &str, game: Game) -> Scenario {
    scenario(*STORIES.iter().find(|story| story.name == name).unwrap(), game)
}

/// Commits a change that no rule allows.
fn tamper(session: &mut Session, change: impl FnOnce(&mut World)) -> Result {
    session.commit(&format!("tamper-{}", session.sequence), &(), |world: &mut World| {
        change(world);
        Ok(())
    })
}

#[test]
fn a_second_shift_after_a_crash_is_caught() {
    // It starts an interrupted death again from its first phase.
    let open = |fs: &Arc<dyn Fs>, step: Step<'_>| {
        let mut session = Session::load(fs)?;
        if session.world.death.is_some() {
            tamper(&mut session, |world| world.death.as_mut().unwrap().phases_done = 0)?;
        }
        session.roll_forward(step).map(|()| session)
    };
    assert_caught(story("death", Game { open, ..GAME }), Fault::Sigkill, "one-shift");
}

#[test]
fn an_item_copied_and_then_deleted_is_caught() {
    let act = |session: &mut Session, id: &str, act| {
        let Act::Take(object) = act else { return session.act(id, act) };
        let floor = Whereabouts::Floor("lab".into());
        session.commit(id, &act, |world: &mut World| {
            world.places.entry(Whereabouts::Cargo).or_default().push(object.into());
            world.history.push(Event::Did(id.into()));
            Ok(())
        })?;
        tamper(session, |world| world.places.entry(floor).or_default().retain(|other| other != object))
    };
    for invariant in ["placement", "one-place"] {
        assert_caught(story("living-return", Game { act, ..GAME }), Fault::Kill, invariant);
    }
}

#[test]
fn a_gap_between_the_lethal_moment_and_its_transaction_is_caught() {
    let act = |session: &mut Session, id: &str, act| {
        if session.world.astronaut.room.is_some() {
            tamper(session, |world| world.astronaut.is_dead = true)?;
        }
        session.act(id, act)
    };
    assert_caught(story("death", Game { act, ..GAME }), Fault::Kill, "no-control-in-death");
}

#[test]
fn a_restart_that_gives_control_in_mid_death_is_caught() {
    assert_caught(
        story("death", Game { open: |fs, _| Session::load(fs), ..GAME }),
        Fault::Posix,
        "no-control-in-death",
    );
}

#[test]
fn oxygen_that_leaves_in_one_commit_and_arrives_in_another_is_caught() {
    let act = |session: &mut Session, id: &str, act| {
        session.act(id, act)?;
        tamper(session, |world| world.astronaut.oxygen -= 1)?;
        tamper(session, |world| world.astronaut.oxygen += 1)
    };
    assert_caught(story("oxygen", Game { act, ..GAME }), Fault::Kill, "conservation");
}

#[test]
fn a_load_that_finishes_an_action_is_caught() {
    let open = |fs: &Arc<dyn Fs>, step: Step<'_>| {
        let mut session = Session::open(fs, step)?;
        session.act("round-up", Act::Finish).map(|()| session)
    };
    assert_caught(load(Game { open, ..GAME }), Fault::Kill, "load-writes-nothing");
}

#[test]
fn a_silent_rollback_is_caught() {
    let open = |fs: &Arc<dyn Fs>, step: Step<'_>| {
        let mut session = Session::open(fs, step)?;
        session.accept_offer(step).map(|()| session)
    };
    assert_caught(rollback_offer(Game { open, ..GAME }), Fault::Kill, "rollback");
}

#[test]
fn a_near_match_for_an_unknown_identity_is_caught() {
    let open = |fs: &Arc<dyn Fs>, step: Step<'_>| match Session::open(fs, step) {
        Err(Error::UnknownIdentity(_)) => {
            let repaired: Arc<dyn Fs> = Arc::new(SimFs::new());
            Session::create(&repaired, &content::opening()).and_then(|()| Session::open(&repaired, step))
        }
        opened => opened,
    };
    assert_caught(unknown_identity(Game { open, ..GAME }), Fault::Kill, "no-substitution");
}

type Flaw = fn(&mut World);

const FLAWS: [(&str, Flaw); 15] = [
    // One copy and one loss, so the count of objects is right.
    ("one-place", |world| world.places.get_mut(&Whereabouts::Cargo).unwrap()[0] = "sensor".into()),
    ("work-kept", |world| world.history.push(Event::Completed { mechanism: "hatch".into(), stage: "bolt-a".into() })),
    ("one-shift", |world| world.station.generation += 1),
    ("one-shift", |world| world.history.push(Event::Shifted { death: "nobody".into() })),
    ("joins-held", |world| {
        _ = world.station.joins.insert("loose".into(), Join { rooms: ("bay".into(), "refuge".into()), sealed: false })
    }),
    ("controls-reachable", |world| world.station.joins.get_mut("collar").unwrap().sealed = true),
    ("routes-dated", |world| {
        world.apply("note", Act::NoteRoute("bay")).unwrap();
        world.journal.get_mut("note").unwrap().generation = 11;
    }),
    ("survivor-confirmed", |world| world.survivor.state = Rescue::Sent),
    ("survivor-confirmed", |world| world.survivor.confirmed = Rescue::AtRefuge),
    ("no-fresh-reward", |world| world.astronaut.temporary.offers = 1),
    ("no-fresh-reward", |world| world.history.push(Event::Offered { generation: 12 })),
    ("no-fresh-reward", |world| world.history.push(Event::Defeated("crawler-12b".into()))),
    ("no-upgrade-aboard", |world| {
        (world.astronaut.room, world.astronaut.temporary.mode) = (None, Some("draft".into()))
    }),
    ("known-identities", |world| world.mechanisms.get_mut("hatch").unwrap().room = "labs".into()),
    ("known-identities", |world| world.places.get_mut(&Whereabouts::Rig).unwrap().push("sensors".into())),
];

#[test]
fn each_check_alone_keeps_flawed_content_off_the_disk() {
    assert!(CHECKS.iter().all(|(name, _)| FLAWS.iter().any(|(flawed, _)| flawed == name)));
    for (name, flaw) in FLAWS {
        let (fs, mut world) = (Arc::new(SimFs::new()) as Arc<dyn Fs>, content::opening());
        flaw(&mut world);
        let Err(Error::NotAdmitted(problems)) = Session::create(&fs, &world) else { panic!("{name} let it in") };
        assert!(problems.len() == 1 && problems[0].starts_with(name), "{name}: {problems:?}");
        assert!(fs.read_dir(".".as_ref()).unwrap().is_empty());
    }
}

#[test]
fn each_check_is_an_invariant_of_every_restart() {
    let open = |fs: &Arc<dyn Fs>, step: Step<'_>| {
        let mut session = Session::open(fs, step)?;
        FLAWS.iter().for_each(|(_, flaw)| flaw(&mut session.world));
        Ok(session)
    };
    let report = load(Game { open, ..GAME }).faults([Fault::Kill]).run().unwrap();
    for (name, _) in CHECKS {
        assert!(report.faults[0].findings.iter().any(|finding| finding.invariant == name), "{name}");
    }
}
