//! The rows about the store's own work: backups, migration, the cloud, the trash and isolation.

use lastwrite::{AnyResult, Observation};

use super::{at_the_guild, on_the_road};
use crate::campaign::game::Action::*;
use crate::campaign::game::Difficulty::Wayfinder;
use crate::campaign::game::{Build, Game, OLDEST_SCHEMA, SCHEMA, oldest_payload};
use crate::campaign::observe::{MIGRATE, observe};
use crate::campaign::row::{Fixture, Row};
use crate::campaign::script::{Deed, Move, Script, campaign};
use crate::campaign::{Damage, Feature, Saves};
use crate::store::{Migration, Save, Slot};

/// A build whose table maps an old item to one that does not exist.
const BAD_MAPPING: Build = Build { renames: &[("rust-blade", "no-such-item")], ..Build::FIRST };

pub(super) fn rows() -> Vec<Row> {
    vec![
        active_save_corrupt(),
        backup_rotation(),
        compaction(),
        migration(),
        migration_failure(),
        cloud(),
        deletion(),
        isolation(),
    ]
}

fn is(seen: &Observation, fact: &str, allowed: &[&str]) -> Result<(), String> {
    let found = seen.get_fact(fact).unwrap_or("missing");
    allowed.contains(&found).then_some(()).ok_or(format!("{fact} is {found}, not {}", allowed.join(" or ")))
}

fn with_census(saves: &mut dyn Saves, _: &Save, seen: Observation) -> AnyResult<Observation> {
    let census = saves.census(Slot::First)?;
    let journal = format!("{} results, {} compacted", census.journalled, census.compacted);
    let seen =
        seen.fact("backups", census.backups).fact("anchor", format!("{:?}", census.anchor)).fact("journal", journal);
    Ok(seen.fact("original", format!("{:?}", census.pre_migration)))
}

/// The guild of another slot, or what is wrong with it.
fn other_slot(saves: &mut dyn Saves, slot: Slot) -> AnyResult<String> {
    let Some(save) = saves.load(slot)? else { return Ok("empty".to_owned()) };
    if save.blocked.is_some() {
        return Ok(
            if save.payload == oldest_payload() { "blocked and unchanged" } else { "blocked and changed" }.to_owned()
        );
    }
    Ok(observe(&save)?.get_fact("guild").unwrap_or_default().to_owned())
}

fn active_save_corrupt() -> Row {
    let script = at_the_guild(Wayfinder).start().all([Buy("lamp"), Buy("bow")]);
    Row {
        needs: vec![Feature::Backups],
        damage_before_restart: Some(Damage::ActiveCommit(Slot::First)),
        ..Row::new("active-save-corrupt", "the newest valid backup loads, and the player is told", script)
    }
    .ends("recovery", "back at the guild, discarded [buy], 1 quarantined")
    .ends("guild", "110 crowns, bag [sword, lamp]")
}

fn backup_rotation() -> Row {
    let find = Gather { reward: "scrap", quantity: 1, unit_risk: 1 };
    let script = on_the_road(Wayfinder).start().act(Anchor).all(std::iter::repeat_n(find, 4));
    Row {
        needs: vec![Feature::Backups],
        also: with_census,
        ..Row::new("backup-rotation", "three backups and the anchor are always there", script)
    }
    .keeps("backups", |seen| is(seen, "backups", &["3"]))
    .keeps("anchor", |seen| is(seen, "anchor", &[if seen.has("anchor-6") { "Some(4)" } else { "None" }]))
    .ends("anchor", "Some(4)")
}

fn compaction() -> Row {
    let find = Gather { reward: "amber", quantity: 1, unit_risk: 9 };
    let script = on_the_road(Wayfinder).start().all([find, Anchor, Anchor]).again(0);
    Row {
        needs: vec![Feature::Compaction],
        also: with_census,
        ..Row::new("journal-compaction", "an id outlives its result", script)
    }
    .ends("journal", "2 results, 4 compacted")
    .ends("bank", "209 [120 scrap, 1 relic, 1 amber]")
    .ends("expedition", "node 3, 4 supplies, cache 0 []")
}

fn oldest(slot: Slot, build: Build) -> Fixture {
    Fixture { slot, schema: OLDEST_SCHEMA, payload: oldest_payload(), moves: Vec::new(), build }
}

fn migrated() -> Script {
    let payload = Migration::all(&Build::FIRST, OLDEST_SCHEMA, &oldest_payload()).and_then(|(it, _)| Game::decode(&it));
    Script::from(payload.expect("the first build migrates the oldest save")).then(MIGRATE, Deed::Migrate)
}

fn migration() -> Row {
    let script = migrated().all([
        Equip { adventurer: 1, content: "moon-charm" },
        Unseal { choice: 1 },
        Depart { supplies: 1 },
        Anchor,
    ]);
    Row {
        needs: vec![Feature::Migration],
        fixtures: vec![oldest(Slot::First, Build::FIRST)],
        also: |saves, save, seen| {
            with_census(saves, save, seen.have((save.versions.schema == SCHEMA).then_some(MIGRATE)))
        },
        ..Row::new("migration", "three schemas forward on a copy, with a removed item sealed and then replaced", script)
    }
    .keeps("original", |seen| is(seen, "original", &[if seen.has(MIGRATE) { "Some(1)" } else { "None" }]))
    .ends("guild", "120 crowns, bag [sword, bow]")
    .ends("company", "ash, bree, cole, dara")
}

fn migration_failure() -> Row {
    Row {
        needs: vec![Feature::Migration],
        fixtures: vec![oldest(Slot::First, BAD_MAPPING)],
        builds: [BAD_MAPPING; 2],
        also: |saves, save, seen| {
            let seen = seen
                .have(save.blocked.as_ref().map(|_| MIGRATE))
                .fact("blocked", save.blocked.as_deref().unwrap_or("no"));
            Ok(seen.fact("export", if saves.export(Slot::First)?.is_empty() { "empty" } else { "offered" }))
        },
        ..Row::new("migration-failure", "a bad mapping leaves the original active, and exportable", migrated())
    }
    .keeps("original", |seen| is(seen, "schema", &["1"]))
    .ends("blocked", "from schema 3: the content has no item no-such-item")
    .ends("export", "offered")
}

fn cloud() -> Row {
    const CLOUD: &str = "90 crowns, bag [sword, bow]";
    let shared = at_the_guild(Wayfinder).start();
    let diverged = |slot, item| {
        let mut fixture = Fixture::of(&shared, slot);
        fixture.moves.extend(shared.clone().act(Buy(item)).moves);
        fixture
    };
    Row {
        needs: vec![Feature::Cloud],
        fixtures: vec![diverged(Slot::First, "lamp"), diverged(Slot::Second, "bow")],
        also: |saves, _, seen| {
            let (copy, duplicate) = (saves.export(Slot::Second)?, other_slot(saves, Slot::Third)?);
            let seen = seen.fact("relationship", format!("{:?}", saves.compare(Slot::First, &copy)?));
            Ok(seen.have((duplicate != "empty").then_some("duplicate")).fact("duplicate", duplicate))
        },
        ..Row::new(
            "cloud-divergence",
            "neither side is merged or overwritten",
            shared.clone().then("duplicate", Deed::DuplicateCloudCopy),
        )
    }
    .keeps("no-merge", |seen| {
        is(seen, "guild", &["110 crowns, bag [sword, lamp]"]).and(is(seen, "duplicate", &["empty", CLOUD]))
    })
    .ends("relationship", "Divergent")
    .ends("duplicate", CLOUD)
}

fn deletion() -> Row {
    const LAUNCHES: usize = 8;
    let guild = at_the_guild(Wayfinder).start();
    let deleted = guild.clone().then("delete", Deed::DeleteSecondSlot).then("delete", Deed::DeleteSecondSlot);
    let script = (1..=LAUNCHES as u32)
        .fold(deleted, |script, number| script.then(format!("launch-{number}"), Deed::Launch(number)));
    Row {
        needs: vec![Feature::Trash],
        fixtures: vec![Fixture::of(&guild, Slot::First), Fixture::of(&guild, Slot::Second)],
        also: |saves, _, seen| {
            let (slot, trash) = (other_slot(saves, Slot::Second)?, saves.launches_in_trash(Slot::Second, campaign())?);
            let is_deleted = slot == "empty";
            // Gone from both places counts as every launch, so a purge that comes early is a phantom.
            let launches = trash.unwrap_or(if is_deleted { LAUNCHES } else { 0 });
            let seen =
                seen.have(is_deleted.then_some("delete")).have((1..=launches).map(|number| format!("launch-{number}")));
            Ok(seen.fact("second slot", slot).fact("trash", format!("{trash:?}")))
        },
        ..Row::new("slot-deletion", "a deleted slot waits in the trash for seven launches", script)
    }
    .keeps("whole-or-gone", |seen| is(seen, "second slot", &["empty", "150 crowns, bag [sword]"]))
    .ends("second slot", "empty")
    .ends("trash", "None")
}

fn isolation() -> Row {
    let guild = at_the_guild(Wayfinder).start();
    let (mut first, mut blocked) = (Fixture::of(&guild, Slot::First), oldest(Slot::Third, BAD_MAPPING));
    first.moves.push(Move { label: "language".to_owned(), deed: Deed::Set("language", "cy") });
    blocked.moves.push(Move { label: MIGRATE.to_owned(), deed: Deed::Migrate });
    let script = guild.clone().act(Buy("lamp")).then("volume", Deed::Set("volume", "3"));
    Row {
        needs: vec![Feature::Isolation, Feature::Migration],
        fixtures: vec![first, Fixture::of(&guild, Slot::Second), blocked],
        damage_at_start: vec![Damage::Profile, Damage::EveryCommit(Slot::Second)],
        also: |saves, _, seen| {
            let second = other_slot(saves, Slot::Second).unwrap_or_else(|_| "corrupt".to_owned());
            let seen = seen.fact("others", format!("{second}; {}", other_slot(saves, Slot::Third)?));
            let seen = seen.fact("language", saves.setting("language")?.as_deref().unwrap_or("default"));
            Ok(seen.have(saves.setting("volume")?.map(|_| "volume")))
        },
        ..Row::new("isolation", "a damaged profile, a corrupt slot and a blocked one leave the rest alone", script)
    }
    .keeps("isolation", |seen| {
        is(seen, "others", &["corrupt; blocked and unchanged"]).and(is(seen, "language", &["default"]))
    })
    .ends("guild", "110 crowns, bag [sword, lamp]")
}
