//! What a restart shows: the ledger for the harness, a fact for each part of the state, and each check's result.

use lastwrite::Observation;

use super::checks::CHECKS;
use super::session::Session;
use super::world::{Event, World};
use crate::store::Id;

pub(super) const HOLDS: &str = "holds";

pub(super) fn observe(session: &Session) -> Observation {
    let world = &session.world;
    let acts = world.history.iter().filter_map(|event| if let Event::Did(id) = event { Some(id) } else { None });
    let in_vessels: u32 = world.objects.values().map(|object| object.oxygen).sum();
    let mut seen = Observation::new()
        .have(acts)
        .hash(Id::of(world))
        .total("oxygen", in_vessels + world.astronaut.oxygen + world.astronaut.breathed)
        .total("charge", world.objects.values().map(|object| object.charge).sum::<u32>());
    for (object, place) in world.placements() {
        seen = seen.place(object, format!("{place:?}")).fact(object, plain(place));
    }
    for (name, check) in CHECKS {
        seen = seen.fact(name, check(world).err().as_deref().unwrap_or(HOLDS));
    }
    if let Some(offer) = &session.offer {
        let lost = offer.discarded.as_ref().map_or("unknown".to_owned(), |ids| ids.join(" "));
        seen = seen.rolled_back(&offer.boundary).fact("offer", format!("back to {}, losing {lost}", offer.boundary));
    }
    facts(world).into_iter().fold(seen, |seen, (name, value)| seen.fact(name, value))
}

fn facts(world: &World) -> [(&'static str, String); 12] {
    let World { astronaut, survivor, station, crowd, .. } = world;
    let vessels = world.objects.iter().filter(|(_, object)| object.definition == "canister");
    let vessels: String = vessels.map(|(id, vessel)| format!(", {id} {}", vessel.oxygen)).collect();
    let returns =
        world.history.iter().filter_map(|event| if let Event::Returned(ids) = event { Some(ids) } else { None });
    let journal = world.journal.values().map(|record| {
        let label = if record.is_historical { "historical" } else { "current" };
        format!("{} {} in {} at time {}, {label}", record.room, plain(&record.claim), record.generation, record.time)
    });
    let work = world.mechanisms.values().flat_map(|mechanism| mechanism.stages.iter().take(mechanism.stages_done));
    let passages: Vec<_> = station.passages.iter().map(|(first, second)| format!("{first}-{second}")).collect();
    [
        ("control", if astronaut.is_dead || world.death.is_some() { "in mid-death" } else { "alive" }.to_owned()),
        ("room", astronaut.room.as_deref().unwrap_or("aboard").to_owned()),
        ("arrangement", format!("{}: {}", station.generation, passages.join(" "))),
        ("oxygen", format!("suit {}, breathed {}{vessels}", astronaut.oxygen, astronaut.breathed)),
        ("charge", world.objects.values().map(|object| object.charge).sum::<u32>().to_string()),
        (
            "action",
            astronaut
                .action
                .as_ref()
                .map_or("none".to_owned(), |(task, percent)| format!("{} at {percent}%", plain(task))),
        ),
        ("temporary", plain(&astronaut.temporary)),
        ("returned", plain(&returns.collect::<Vec<_>>())),
        ("work", plain(&work.collect::<Vec<_>>())),
        ("survivor", format!("{:?}, confirmed {:?}", survivor.state, survivor.confirmed)),
        ("crowd", format!("{:?} {}", crowd.stage, plain(&crowd.creatures))),
        ("journal", journal.collect::<Vec<_>>().join("; ")),
    ]
}

fn plain(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").replace('"', "")
}
