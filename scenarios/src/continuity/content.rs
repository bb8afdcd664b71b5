//! The authored station, and the gate that content passes before anyone plays it.

use std::collections::BTreeSet;

use super::checks::CHECKS;
use super::world::*;

const ROOM_DEFINITIONS: [&str; 3] = ["lock", "workshop", "shelter"];
const OBJECT_DEFINITIONS: [&str; 6] = ["sensor", "projector", "fork", "canister", "capacitor", "scrap"];

/// Arrangement 12, with the astronaut in the laboratory.
pub(super) fn opening() -> World {
    let rooms =
        [(AIRLOCK, "lock"), ("bay", "workshop"), ("lab", "workshop"), (REFUGE, "shelter"), ("vault", "shelter")];
    let mut station = Station {
        rooms: rooms.map(|(room, definition)| (room.into(), definition.into())).into(),
        first_generation: 12,
        generation: 12,
        passages: BTreeSet::new(),
        joins: [("collar".into(), Join { rooms: ("lab".into(), "vault".into()), sealed: false })].into(),
        recovery_controls: [("collar-release".into(), "vault".into())].into(),
    };
    station.arrange();
    let floor = || Whereabouts::Floor("lab".into());
    let objects = [
        ("sensor", "sensor", 0, 0, Whereabouts::Rig),
        ("projector", "projector", 0, 0, Whereabouts::Rig),
        ("capacitor", "capacitor", 0, 3, Whereabouts::Rig),
        ("fork-1", "fork", 0, 0, Whereabouts::Cargo),
        ("canister", "canister", 5, 0, Whereabouts::Cargo),
        ("fork-2", "fork", 0, 0, floor()),
        ("flask", "canister", 1, 0, floor()),
        ("scrap", "scrap", 0, 0, floor()),
    ];
    let hatch = Mechanism { room: "lab".into(), stages: vec!["bolt-a".into(), "bolt-b".into()], stages_done: 0 };
    let mut world = World {
        crowd: Crowd::of(station.generation),
        station,
        objects: Default::default(),
        places: Default::default(),
        mechanisms: [("hatch".into(), hatch)].into(),
        astronaut: Astronaut { room: Some("lab".into()), oxygen: 9, ..Astronaut::default() },
        survivor: Survivor {
            state: Rescue::Waiting,
            confirmed: Rescue::Waiting,
            is_in_airlock: false,
            safeguard: true,
        },
        journal: Default::default(),
        death: None,
        history: vec![Event::Saw(Rescue::Waiting)],
    };
    for (id, definition, oxygen, charge, place) in objects {
        world.objects.insert(id.into(), Object { definition: definition.into(), oxygen, charge });
        world.places.entry(place).or_default().push(id.into());
    }
    world
}

/// Gives every reason not to admit content, each after the name of its check.
pub(super) fn admit(world: &World) -> Result<(), Vec<String>> {
    let checks = CHECKS.iter().map(|(name, check)| (*name, check(world))).chain([("known-identities", resolve(world))]);
    let problems: Vec<_> = checks.filter_map(|(name, result)| Some(format!("{name}: {}", result.err()?))).collect();
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

/// Checks that each reference names something. Nothing is ever matched by likeness, dropped or reset.
pub(super) fn resolve(world: &World) -> Result<(), String> {
    let station = &world.station;
    let mut rooms: Vec<_> = station.passages.iter().flat_map(|(first, second)| [first, second]).collect();
    let (mut objects, mut mechanisms): (Vec<_>, Vec<_>) = (world.places.values().flatten().collect(), Vec::new());
    rooms.extend(station.recovery_controls.values().chain(&world.astronaut.room));
    rooms.extend(world.mechanisms.values().map(|mechanism| &mechanism.room));
    for place in world.places.keys() {
        if let Whereabouts::Floor(room) | Whereabouts::Fixture(room) = place {
            rooms.push(room);
        }
    }
    for record in world.journal.values() {
        rooms.push(&record.room);
        match &record.claim {
            Claim::Route(room) => rooms.push(room),
            Claim::Installed(object) => objects.push(object),
        }
    }
    match &world.astronaut.action {
        Some((Task::HandOver(object), _)) => objects.push(object),
        Some((Task::Work(mechanism), _)) => mechanisms.push(mechanism),
        None => {}
    }
    known("room", rooms, |id| station.rooms.contains_key(id))?;
    known("object", objects, |id| world.objects.contains_key(id))?;
    known("mechanism", mechanisms, |id| world.mechanisms.contains_key(id))?;
    known("room definition", station.rooms.values(), |id| ROOM_DEFINITIONS.contains(&id))?;
    let definitions = world.objects.values().map(|object| &object.definition);
    known("object definition", definitions, |id| OBJECT_DEFINITIONS.contains(&id))
}

fn known<'a>(kind: &str, ids: impl IntoIterator<Item = &'a Id>, exists: impl Fn(&str) -> bool) -> Result<(), String> {
    ids.into_iter().find(|id| !exists(id)).map_or(Ok(()), |id| Err(format!("there is no {kind} {id:?}")))
}
