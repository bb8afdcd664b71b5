//! The nine things that must be true of any state in which the player has control. Each needs only that state.

use super::world::{Claim, Event, Rescue, Stage, Temporary, World};

type Checked = Result<(), String>;
type Check = fn(&World) -> Checked;

/// Each check, by the name of its invariant.
pub(super) const CHECKS: [(&str, Check); 9] = [
    ("one-place", one_place),
    ("work-kept", work_kept),
    ("one-shift", one_shift),
    ("joins-held", joins_held),
    ("controls-reachable", controls_reachable),
    ("routes-dated", routes_dated),
    ("survivor-confirmed", survivor_confirmed),
    ("no-fresh-reward", no_fresh_reward),
    ("no-upgrade-aboard", no_upgrade_aboard),
];

fn require(holds: bool, problem: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(problem()) }
}

fn count(world: &World, is_one: impl Fn(&Event) -> bool) -> usize {
    world.history.iter().filter(|event| is_one(event)).count()
}

fn one_place(world: &World) -> Checked {
    let found: Vec<_> = world.placements().map(|(object, place)| (object, format!("{place:?}"))).collect();
    let found = found.iter().map(|(object, place)| (*object, place.as_str()));
    lastwrite::each_in_one_place(world.objects.keys().map(String::as_str), found)
}

fn work_kept(world: &World) -> Checked {
    world.history.iter().try_for_each(|event| {
        let Event::Completed { mechanism, stage } = event else { return Ok(()) };
        let machine = world.mechanisms.get(mechanism);
        let is_done = machine.is_some_and(|it| it.stages.iter().take(it.stages_done).any(|done| done == stage));
        require(is_done, || format!("{stage} of {mechanism} was completed, and is undone"))
    })
}

fn one_shift(world: &World) -> Checked {
    for event in &world.history {
        let (Event::Died(id) | Event::Shifted { death: id }) = event else { continue };
        let deaths = count(world, |other| matches!(other, Event::Died(other) if other == id));
        let shifts = count(world, |other| matches!(other, Event::Shifted { death } if death == id));
        require((deaths, shifts) == (1, 1), || format!("{id} has {deaths} deaths and {shifts} shifts"))?;
    }
    let expected = world.station.first_generation as usize + count(world, |event| matches!(event, Event::Died(_)));
    require(world.station.generation as usize == expected, || format!("the arrangement is not number {expected}"))
}

fn joins_held(world: &World) -> Checked {
    let station = &world.station;
    station.joins.iter().try_for_each(|(id, join)| {
        let has_rooms = station.rooms.contains_key(&join.rooms.0) && station.rooms.contains_key(&join.rooms.1);
        require(has_rooms && station.passages.contains(&join.rooms), || format!("the join {id} holds nothing together"))
    })
}

fn controls_reachable(world: &World) -> Checked {
    let reachable = world.station.reachable();
    let mut controls = world.station.recovery_controls.iter();
    controls.try_for_each(|(id, room)| require(reachable.contains(room.as_str()), || format!("nobody can reach {id}")))
}

fn routes_dated(world: &World) -> Checked {
    world.journal.iter().try_for_each(|(id, record)| {
        let is_past = matches!(record.claim, Claim::Route(_)) && record.generation != world.station.generation;
        require(!is_past || record.is_historical, || format!("{id} shows arrangement {} as current", record.generation))
    })
}

fn survivor_confirmed(world: &World) -> Checked {
    let survivor = &world.survivor;
    let last_seen = world.history.iter().rfind(|event| matches!(event, Event::Saw(_)));
    require(last_seen == Some(&Event::Saw(survivor.confirmed)), || format!("nobody saw {:?}", survivor.confirmed))?;
    let is_delivered = world.history.contains(&Event::Delivered);
    let is_sound =
        (survivor.state == Rescue::Sent) == is_delivered && (survivor.confirmed != Rescue::Sent || is_delivered);
    require(is_sound, || format!("the survivor is {:?}, which the airlock's record contradicts", survivor.state))
}

fn no_fresh_reward(world: &World) -> Checked {
    let offered = count(world, |event| *event == Event::Offered { generation: world.station.generation });
    let spent = usize::from(world.crowd.stage == Stage::Spent);
    require(offered == spent, || format!("the stage is {:?} after {offered} offers", world.crowd.stage))?;
    let revived = world.crowd.creatures.iter().find(|id| world.history.contains(&Event::Defeated((*id).clone())));
    revived.map_or(Ok(()), |id| Err(format!("{id} was defeated, and is back")))?;
    let expedition = world.history.iter().rev().take_while(|event| !matches!(event, Event::Returned(_)));
    let earned = expedition.filter(|event| matches!(event, Event::Offered { .. })).count();
    let held = world.astronaut.temporary.upgrades.len() + world.astronaut.temporary.offers as usize;
    require(world.astronaut.room.is_none() || held <= earned, || {
        format!("{held} rewards are held, and {earned} earned")
    })
}

fn no_upgrade_aboard(world: &World) -> Checked {
    let (is_aboard, temporary) = (world.astronaut.room.is_none(), &world.astronaut.temporary);
    require(!is_aboard || *temporary == Temporary::default(), || format!("{temporary:?} came aboard"))
}
