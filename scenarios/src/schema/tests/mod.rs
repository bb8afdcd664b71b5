//! Planted bugs, each with the invariant that catches it.

mod damaged_values;

use lastwrite::Fault;
use serde_json::{Value, json};

use super::*;
use crate::contract::assert_caught;

fn fixture(name: &str, load: Load) -> Scenario {
    load_and_play(name, fixtures::all()[name].clone(), load)
}

fn raw(storage: &Folder) -> io::Result<Value> {
    Ok(serde_json::from_str(&stored_text(storage)?)?)
}

#[test]
fn a_migration_that_pays_a_reward_again_is_caught() {
    // It rebuilds the quest log by finishing the old stages anew.
    let load: Load = |storage, step| {
        let mut old = raw(storage)?;
        if old["version"] == 4 {
            fixtures::at(&mut old, "~quests").take();
            let mut save = Save::repair(old).unwrap();
            (0..2).for_each(|stage| save.finish_stage(content::COVENANT, stage));
            storage.replace(slot::KEY, save.to_json().as_bytes())?;
        }
        slot::load(storage, step)
    };
    assert_caught(fixture("v4-flat-quests", load), Fault::Kill, "duplication");
}

#[test]
fn a_migration_that_recruits_again_is_caught() {
    let load: Load = |storage, step| {
        let mut save = slot::load(storage, step)?;
        if let Some(companions) = save.as_mut().map(|save| &mut save.player.party.companions) {
            companions.extend_from_within(..1);
        }
        Ok(save)
    };
    assert_caught(fixture("v5-recruits", load), Fault::Kill, "duplication");
}

#[test]
fn a_migration_that_stamps_the_version_first_is_caught() {
    let load: Load = |storage, step| {
        let mut old = raw(storage)?;
        if old["version"] != repair::VERSION {
            let save = Save::repair(old.clone()).unwrap();
            old["version"] = json!(repair::VERSION);
            storage.replace(slot::KEY, old.to_string().as_bytes())?;
            storage.replace(slot::KEY, save.to_json().as_bytes())?;
        }
        slot::load(storage, step)
    };
    assert_caught(fixture("v4-flat-quests", load), Fault::Sigkill, "rollback");
}

#[test]
fn starting_afresh_when_the_save_is_unreadable_is_caught() {
    let load: Load = |storage, step| {
        slot::load(storage, step).or_else(|_| {
            storage.replace(slot::KEY, new_game().unwrap().to_json().as_bytes())?;
            slot::load(storage, step)
        })
    };
    assert_caught(fixture("v4-flat-quests", load), Fault::Errno, "rollback");
}

#[test]
fn an_autosave_over_an_unusable_save_is_caught() {
    let store = |storage: &Folder, save: &Save| Ok(storage.replace(slot::KEY, save.to_json().as_bytes())?);
    assert_caught(unusable("newer", r#"{"version":17}"#, store), Fault::Kill, "not-overwritten");
}

#[test]
fn dropping_legacy_preferences_before_the_merge_is_stored_is_caught() {
    let load = |storage: &Folder, step: &dyn Fn(&str)| {
        let Some(text) = storage.read(LEGACY_KEYS[1])? else { return Shared::load(storage, step) };
        storage.remove(LEGACY_KEYS[1])?;
        let (mut shared, legacy) = (Shared::load(storage, step)?, serde_json::from_slice::<Value>(&text)?);
        shared.text_percent = legacy["textPercent"].as_i64().unwrap();
        shared.reduced_motion = legacy["reducedMotion"] == true;
        shared.store(storage).map(|()| shared)
    };
    assert_caught(legacy_preferences(load), Fault::Posix, "preferences-kept");
}
