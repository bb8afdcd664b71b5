//! The six phases of a death. Each is committed together with the count of phases done, so none is skipped or repeated.

use super::world::{Claim, Crowd, Event, Rescue, World};

type Phase = fn(&mut World, &str);

/// Each phase, by the name of its step.
pub(super) const PHASES: [(&str, Phase); 6] = [
    ("seal", |world, _| world.astronaut.action = None),
    ("return-property", |world, _| world.come_aboard()),
    ("resolve-survivor", resolve_survivor),
    ("shift", shift),
    ("date-knowledge", date_knowledge),
    ("give-control", |world, _| world.death = None),
];

/// Takes the pending death through its next phase.
pub(super) fn advance(world: &mut World) -> Result<(), String> {
    let death = world.death.as_mut().ok_or("no death is pending")?;
    let (id, (_, phase)) = (death.id.clone(), PHASES.get(death.phases_done).ok_or("the death has no such phase")?);
    death.phases_done += 1;
    phase(world, &id);
    Ok(())
}

/// No word of this reaches the ship, so what the astronaut has confirmed stays as it was.
fn resolve_survivor(world: &mut World, _: &str) {
    let survivor = &mut world.survivor;
    if survivor.state == Rescue::InTransfer {
        survivor.state = if survivor.safeguard { Rescue::AtRefuge } else { Rescue::Unresolved };
        survivor.is_in_airlock = false;
    }
}

fn shift(world: &mut World, death: &str) {
    world.station.generation += 1;
    world.station.arrange();
    world.crowd = Crowd::of(world.station.generation);
    world.history.push(Event::Shifted { death: death.to_owned() });
}

fn date_knowledge(world: &mut World, _: &str) {
    let routes = world.journal.values_mut().filter(|record| matches!(record.claim, Claim::Route(_)));
    routes.for_each(|record| record.is_historical = true);
}
