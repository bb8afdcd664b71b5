//! Everything that one continuity remembers. What is true and what the astronaut knows are separate fields.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// A stable identity, never a display name or a position.
pub(super) type Id = String;

pub(super) const AIRLOCK: &str = "airlock";
pub(super) const REFUGE: &str = "refuge";
pub(super) const SUIT_OXYGEN: u32 = 12;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct World {
    pub station: Station,
    pub objects: BTreeMap<Id, Object>,
    /// What each place holds. Nothing but the rules keeps an object from being in two.
    pub places: BTreeMap<Whereabouts, Vec<Id>>,
    pub mechanisms: BTreeMap<Id, Mechanism>,
    pub astronaut: Astronaut,
    pub survivor: Survivor,
    pub journal: BTreeMap<Id, Record>,
    pub crowd: Crowd,
    /// Set from the lethal moment until the result aboard is committed.
    pub death: Option<Death>,
    /// Only ever added to. The checks hold the rest of the state against it.
    pub history: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Station {
    /// Each placed room, with its definition.
    pub rooms: BTreeMap<Id, Id>,
    pub first_generation: u32,
    pub generation: u32,
    pub passages: BTreeSet<(Id, Id)>,
    pub joins: BTreeMap<Id, Join>,
    /// The controls that undo a mistake, each with its room.
    pub recovery_controls: BTreeMap<Id, Id>,
}

/// A latch that keeps the second room on the first through every shift.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Join {
    pub rooms: (Id, Id),
    /// Latched, but nobody can walk through.
    pub sealed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Object {
    pub definition: Id,
    pub oxygen: u32,
    pub charge: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Whereabouts {
    Rig,
    Cargo,
    RigAboard,
    CargoAboard,
    Floor(Id),
    Fixture(Id),
    Sleeve,
    Consumed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mechanism {
    pub room: Id,
    pub stages: Vec<Id>,
    pub stages_done: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Astronaut {
    /// `None` is aboard the ship.
    pub room: Option<Id>,
    pub is_dead: bool,
    pub oxygen: u32,
    pub breathed: u32,
    /// An unfinished action, and how far along it is in percent.
    pub action: Option<(Task, u8)>,
    pub temporary: Temporary,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Task {
    HandOver(Id),
    Work(Id),
}

/// All that ends aboard.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Temporary {
    pub upgrades: Vec<Id>,
    pub offers: u32,
    pub mode: Option<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Survivor {
    pub state: Rescue,
    /// What the astronaut last saw for themselves.
    pub confirmed: Rescue,
    pub is_in_airlock: bool,
    /// Whether a death in mid-transfer sends them to the refuge, rather than leave the outcome open.
    pub safeguard: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Rescue {
    Waiting,
    Prepared,
    InTransfer,
    AtRefuge,
    Unresolved,
    Sent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub claim: Claim,
    pub room: Id,
    pub generation: u32,
    /// How many events came before it.
    pub time: usize,
    pub is_historical: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Claim {
    /// Its room leads to this one, which holds only until the next shift.
    Route(Id),
    /// This part is installed in its room.
    Installed(Id),
}

/// This arrangement's one source of creatures, and its reward stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Crowd {
    pub creatures: Vec<Id>,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Stage {
    Uncommitted,
    Unresolved,
    Spent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Death {
    pub id: Id,
    pub phases_done: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Event {
    /// The operation of this id was applied.
    Did(Id),
    Completed {
        mechanism: Id,
        stage: Id,
    },
    Defeated(Id),
    Offered {
        generation: u32,
    },
    Saw(Rescue),
    /// The ship's airlock closed with the survivor inside.
    Delivered,
    /// The astronaut came aboard with these objects.
    Returned(Vec<Id>),
    Died(Id),
    Shifted {
        death: Id,
    },
}

impl Station {
    /// Chains the rooms that no join holds in an order that the generation sets. Joined rooms go along.
    pub fn arrange(&mut self) {
        let is_free = |room: &&Id| *room != AIRLOCK && self.joins.values().all(|join| join.rooms.1 != **room);
        let mut chain: Vec<_> = self.rooms.keys().filter(is_free).cloned().collect();
        let turn = self.generation as usize % chain.len().max(1);
        chain.rotate_left(turn);
        chain.insert(0, AIRLOCK.to_owned());
        let unbound = chain.windows(2).map(|pair| (pair[0].clone(), pair[1].clone()));
        self.passages = unbound.chain(self.joins.values().map(|join| join.rooms.clone())).collect();
    }

    /// The rooms to which one can walk from the ship.
    pub fn reachable(&self) -> BTreeSet<&str> {
        let is_open = |passage: &&(Id, Id)| !self.joins.values().any(|join| join.sealed && join.rooms == **passage);
        let (mut reached, mut queue) = (BTreeSet::from([AIRLOCK]), vec![AIRLOCK]);
        while let Some(room) = queue.pop() {
            for (first, second) in self.passages.iter().filter(is_open).filter(|(a, b)| a == room || b == room) {
                queue.extend([first.as_str(), second].into_iter().filter(|next| reached.insert(next)));
            }
        }
        reached
    }
}

impl Crowd {
    pub fn of(generation: u32) -> Self {
        let creatures = ["a", "b"].map(|which| format!("crawler-{generation}{which}")).into();
        Self { creatures, stage: Stage::Uncommitted }
    }
}

impl World {
    /// Each (object, place).
    pub fn placements(&self) -> impl Iterator<Item = (&str, &Whereabouts)> {
        self.places.iter().flat_map(|(place, objects)| objects.iter().map(move |object| (object.as_str(), place)))
    }

    /// Takes an object from one of `sources` and puts it at `to`, as one change.
    pub fn shift_object(&mut self, object: &str, sources: &[Whereabouts], to: Whereabouts) -> Result<(), String> {
        let from = self.placements().find(|(id, place)| *id == object && sources.contains(place));
        let from = from.ok_or_else(|| format!("{object} is not at hand"))?.1.clone();
        self.places.entry(from).or_default().retain(|id| id != object);
        self.places.entry(to).or_default().push(object.to_owned());
        Ok(())
    }

    /// Moves all that one place holds to another, and says what that was.
    pub fn shift_all(&mut self, from: &Whereabouts, to: Whereabouts) -> Vec<Id> {
        let objects = self.places.remove(from).unwrap_or_default();
        self.places.entry(to).or_default().extend(objects.clone());
        objects
    }

    /// The boundary that a living return and a death share. Oxygen and charge stay exactly as they are.
    pub fn come_aboard(&mut self) {
        let manifest = [
            self.shift_all(&Whereabouts::Rig, Whereabouts::RigAboard),
            self.shift_all(&Whereabouts::Cargo, Whereabouts::CargoAboard),
        ];
        self.history.push(Event::Returned(manifest.concat()));
        self.astronaut =
            Astronaut { oxygen: self.astronaut.oxygen, breathed: self.astronaut.breathed, ..Astronaut::default() };
    }
}
