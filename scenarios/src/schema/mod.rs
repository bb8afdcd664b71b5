//! A JSON save at version 16: migration from each older shape, repair of damaged values, and preferences kept apart.

mod content;
mod fixtures;
mod loose;
mod migrate;
mod preferences;
mod repair;
mod slot;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;

use faultfs::{Fs, FsExt};
use lastwrite::{AnyResult, Builder, Observation, Ops, Suite};

use self::fixtures::Fixture;
use self::preferences::{INVENTORY_KEY, InventoryView, LEGACY_KEYS, SHARED_KEY, Shared};
use self::repair::{Save, Unusable};
use crate::contract::{fact_is, under_every_fault, wrote_nothing};
use crate::folder::Folder;

type Scenario = Builder<Arc<dyn Fs>>;
/// Loads the campaign or the preferences, and tells its second argument of each step.
type Load<T = Option<Save>> = fn(&Folder, &dyn Fn(&str)) -> io::Result<T>;

/// The one thing that the player does after loading: finish a quest that gives this ring and 25 gold.
const RING: &str = "old-ring";

/// One scenario for each old shape, family of damage and location rule, and those for unusable saves and preferences.
pub fn suite() -> Suite {
    let saves = fixtures::all().into_iter().map(|(name, fixture)| load_and_play(&name, fixture, slot::load).into());
    Suite::new()
        .with_all(saves)
        .with(unusable("unusable-save", r#"{"version":16,"player":{"gold":3"#, slot::store))
        .with(unusable("newer-save", r#"{"version":17,"player":{"gold":300}}"#, slot::store))
        .with(deleted_save())
        .with(legacy_preferences(Shared::load))
        .with(damaged_preferences())
}

fn scenario(name: &str) -> Scenario {
    under_every_fault(lastwrite::fs_scenario(format!("schema/{name}")), 120)
}

fn load_and_play(name: &str, fixture: Fixture, load: Load) -> Scenario {
    let save = fixture.save().to_string();
    scenario(name)
        .about(fixture.about.clone())
        .setup(move |fs| fs.write(slot::KEY, &save))
        .workload(move |fs, ops| play(&Folder::root(fs), ops, load))
        .recover(move |fs| observe(&Folder::root(fs), load))
        .resume_with_workload()
        .expect_that(move |seen| fixture.check(seen.get_fact("save").unwrap_or("null").parse().expect("it is JSON")))
}

fn play(storage: &Folder, ops: &Ops, load: Load) -> AnyResult {
    let mut save = load(storage, &|step| ops.step(step))?.ok_or("there is no save")?;
    save.finish_stage("lost-ring", 0);
    ops.run(RING, || slot::store(storage, &save))
}

/// Each quest item and companion stands for the reward that gave it, so one given again is a duplicate.
fn observe(storage: &Folder, load: Load) -> AnyResult<Observation> {
    let save = load(storage, &|_| ())?.ok_or("there is no save")?;
    let (player, json) = (&save.player, save.to_json());
    Ok(Observation::new()
        .have(player.kit.inventory.iter().filter(|item| **item != "potion"))
        .have(player.party.companions.iter().map(|companion| companion.id))
        .hash(crc32fast::hash(json.as_bytes()))
        .fact("gold", player.gold)
        .fact("save", json))
}

fn new_game() -> AnyResult<Save> {
    Ok(Save::repair(serde_json::json!({ "version": repair::VERSION, "player": {} }))?)
}

fn stored_text(storage: &Folder) -> io::Result<String> {
    Ok(storage.read(slot::KEY)?.map_or("none".to_owned(), |bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

fn unusable(name: &str, text: &'static str, store: fn(&Folder, &Save) -> AnyResult) -> Scenario {
    scenario(name)
        .about("a save that cannot be played loads as none, and an autosave does not replace it")
        .read_only()
        .setup(move |fs| fs.write(slot::KEY, text))
        .workload(move |fs, ops| -> AnyResult {
            let storage = Folder::root(fs);
            let save = slot::load(&storage, &|step| ops.step(step))?.map_or_else(new_game, Ok)?;
            let autosave = ops.op("autosave").begin();
            match store(&storage, &save) {
                Ok(()) => autosave.ack(),
                Err(error) if error.is::<Unusable>() => autosave.reject(),
                Err(_) => autosave.fail(),
            }
            Ok(())
        })
        .recover(|fs| -> AnyResult<Observation> {
            let storage = Folder::root(fs);
            let (loaded, text) = (slot::load(&storage, &|_| ())?, stored_text(&storage)?);
            let seen = Observation::new().have(loaded.as_ref().map(|_| "autosave"));
            Ok(seen.hash(crc32fast::hash(text.as_bytes())).fact("loads", loaded.is_some()).fact("stored", text))
        })
        .invariant("loads-as-none", fact_is("loads", ["false"]))
        .invariant("not-overwritten", fact_is("stored", [text]))
        .invariant("load-writes-nothing", wrote_nothing)
}

fn deleted_save() -> Scenario {
    scenario("deleted-save")
        .about("once the player deletes an unusable save, a new game can take its place")
        .setup(|fs| fs.write(slot::KEY, "[]"))
        .workload(|fs, ops| -> AnyResult {
            let storage = Folder::root(fs);
            if slot::load(&storage, &|_| ())?.is_none() {
                ops.run("delete", || slot::delete(&storage))?;
            }
            ops.run("new-game", || slot::store(&storage, &new_game()?))
        })
        .recover(|fs| -> AnyResult<Observation> {
            let storage = Folder::root(fs);
            let started = slot::load(&storage, &|_| ())?.map(|_| "new-game");
            Ok(Observation::new().have((stored_text(&storage)? != "[]").then_some("delete")).have(started))
        })
        .resume_with_workload()
}

fn legacy_preferences(load: Load<Shared>) -> Scenario {
    scenario("legacy-preferences")
        .about("two legacy keys merge into the shared one, and the campaign is left alone")
        .setup(|fs| {
            fs.write(slot::KEY, "campaign")?;
            fs.write(SHARED_KEY, r#"{"version":1,"muted":true}"#)?;
            fs.write(LEGACY_KEYS[0], r#"{"volume":35,"muted":false}"#)?;
            fs.write(LEGACY_KEYS[1], r#"{"textPercent":150,"reducedMotion":true}"#)
        })
        .workload(move |fs, ops| {
            let storage = Folder::root(fs);
            let (mut shared, mut view) = (load(&storage, &|step| ops.step(step))?, InventoryView::load(&storage)?);
            (shared.volume, view.sort) = (60, "name");
            ops.op("turn-up").put("volume", 60).run(|| shared.store(&storage))?;
            ops.op("sort").put("sort", "name").run(|| view.store(&storage))
        })
        .recover(move |fs| -> AnyResult<Observation> {
            let storage = Folder::root(fs);
            let Shared { volume, muted, text_percent, reduced_motion, .. } = load(&storage, &|_| ())?;
            Ok(Observation::new()
                .value("volume", volume)
                .value("sort", InventoryView::load(&storage)?.sort)
                .fact("the rest", format!("muted {muted}, text {text_percent}%, reduced motion {reduced_motion}"))
                .fact("campaign", stored_text(&storage)?)
                .fact("keys", storage.names()?.join(" ")))
        })
        .resume_with_workload()
        .invariant("preferences-kept", fact_is("the rest", ["muted true, text 150%, reduced motion true"]))
        .invariant("campaign-untouched", fact_is("campaign", ["campaign"]))
        .expect_fact("keys", "2dnd_inventory_prefs 2dnd_preferences 2dnd_save")
}

fn damaged_preferences() -> Scenario {
    scenario("damaged-preferences")
        .about("all four preference keys are garbled before each restart, and the campaign loses nothing")
        .setup(|fs| fs.write(slot::KEY, fixtures::current().to_string()))
        .workload(|fs, ops| play(&Folder::root(fs), ops, slot::load))
        .damage_before_restart(|fs| {
            let keys = [SHARED_KEY, INVENTORY_KEY, LEGACY_KEYS[0], LEGACY_KEYS[1]];
            keys.iter()
                .zip(["{\"volume\":", "[7]", "\0\0", r#"{"textPercent":-1}"#])
                .try_for_each(|(key, text)| fs.write(key, text))
        })
        .recover(|fs| -> AnyResult<Observation> {
            let storage = Folder::root(fs);
            let (shared, view) = (Shared::load(&storage, &|_| ())?, InventoryView::load(&storage)?);
            let shown = format!("volume {}, text {}%, by {}", shared.volume, shared.text_percent, view.sort);
            Ok(observe(&storage, slot::load)?.fact("preferences", shown))
        })
        .resume_with_workload()
        .invariant("default-preferences", fact_is("preferences", ["volume 100, text 100%, by recent"]))
        .expect_fact("gold", 325)
}
