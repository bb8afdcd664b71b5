//! Scenarios on what tool storage is kept apart from: other tools, other playthroughs, and rewinds.

use lastwrite::{AnyResult, Observation};

use super::engine::Engine;
use super::error::{Error, Result};
use super::journey::{self, ANCHOR, STOPS};
use super::{Scenario, scenario, tool};
use crate::contract::fact_is;

const BAD_KEYS: [&str; 8] =
    ["../progress", "/selected", "../tool+rewind/history+index", "a//b", "", "note.tmp", "history+index", "Note"];

pub(super) fn namespaces() -> Scenario {
    scenario("namespaces")
        .about("a second tool writes, lists and deletes at the title, and reaches nothing but its own keys")
        .setup(|fs| journey::travelled(fs, &STOPS[..1]))
        .workload(|fs, ops| -> AnyResult {
            let (notes, _) = Engine::boot(fs)?.selected("notes")?;
            for (number, key) in BAD_KEYS.iter().enumerate() {
                let attempt = ops.op(format!("bad-key-{number}")).begin();
                match notes.write(key, &0) {
                    Err(Error::InvalidKey) => attempt.reject(),
                    other => return Err(format!("the key {key:?} gave {other:?}").into()),
                }
            }
            ops.op("same-key").put(tool::INDEX, 7).run(|| notes.write(tool::INDEX, &7))?;
            ops.op("draft").put("draft", 1).run(|| notes.write("draft", &1))?;
            Ok(ops.op("discard").delete("draft").run(|| notes.delete("draft"))?)
        })
        .recover(|fs| -> Result<Observation> {
            let engine = Engine::boot(fs)?;
            let (notes, _) = engine.selected("notes")?;
            let mut seen = journey::cold_start(fs, Engine::resume)?;
            for key in notes.list("")? {
                seen = seen.value(&key, notes.read::<u64>(&key)?.unwrap_or_default());
            }
            let theirs = engine.selected(tool::NAME)?.0.list("")?;
            Ok(seen.fact("listed", notes.list("history/")?.join(" ")).fact("other tool", theirs.join(" ")))
        })
        .resume_with_workload()
        .invariant("other-tool-untouched", fact_is("other tool", ["checkpoints/meadow history/index"]))
        .expect_fact("listed", tool::INDEX)
        .expect_fact("anchor", ANCHOR)
}

pub(super) fn new_game(start: fn(&mut Engine) -> Result) -> Scenario {
    scenario("new-game")
        .about("a new game gets a new identity, and sees neither the old history nor the old anchor")
        .setup(|fs| journey::travelled(fs, STOPS))
        .workload(move |fs, ops| -> Result {
            let mut engine = Engine::boot(fs)?;
            if engine.selection()? == Some(1) {
                ops.run("new-game", || start(&mut engine))?;
            }
            Ok(())
        })
        .recover(|fs| -> Result<Observation> {
            let engine = Engine::boot(fs)?;
            let (identity, (storage, context)) = (engine.selection()?.unwrap_or(0), engine.selected(tool::NAME)?);
            let keys = storage.list("")?.len();
            let title = format!("playthrough {identity}, {keys} keys, saved at {:?}", context.normal_saved_at);
            Ok(Observation::new()
                .have((identity != 1).then_some("new-game"))
                .fact("title", title)
                .fact("anchor", journey::anchor(&engine)?))
        })
        .resume_with_workload()
        .invariant(
            "own-history",
            fact_is("title", ["playthrough 1, 4 keys, saved at Some(12)", "playthrough 2, 0 keys, saved at None"]),
        )
        .expect_fact("anchor", "none")
}

pub(super) fn no_rewind() -> Scenario {
    scenario("no-rewind")
        .about("going back to the first checkpoint rewinds what a mod keeps in the save, but not tool storage")
        .setup(|fs| journey::travelled(fs, STOPS))
        .workload(|fs, ops| -> Result {
            let mut engine = Engine::boot(fs)?;
            journey::enter(&mut engine)?;
            let storage = engine.storage(tool::NAME)?;
            ops.op("bookmark").put("bookmark", 37).run(|| storage.write("bookmark", &engine.game.progress.steps))
        })
        .recover(|fs| -> Result<Observation> {
            let mut engine = Engine::boot(fs)?;
            engine.resume(&tool::load(&engine.selected(tool::NAME)?.0, STOPS[0].name)?)?;
            let storage = engine.storage(tool::NAME)?;
            let seen = journey::cold_start(fs, Engine::resume)?;
            let rewound = format!(
                "{}, {:?}, history {}",
                engine.game,
                engine.game.progress.mods,
                tool::history(&storage)?.join(" ")
            );
            Ok(seen.value("bookmark", storage.read::<u64>("bookmark")?.unwrap_or(0)).fact("rewound", rewound))
        })
        .resume_with_workload()
        .invariant(
            "only-the-game-rewinds",
            fact_is("rewound", ["step 12, meadow tile 12, rng 48271, {}, history meadow cave battle"]),
        )
}
