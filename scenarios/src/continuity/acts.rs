//! What the player can do. Each act has a precondition and is one commit.

use serde::Serialize;

use super::world::*;

type Name = &'static str;

const CARRIED: [Whereabouts; 2] = [Whereabouts::Rig, Whereabouts::Cargo];

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) enum Act {
    Depart,
    /// Being elsewhere ends an unfinished action.
    Walk(Name),
    Return,
    Die,
    Take(Name),
    Drop(Name),
    Install(Name),
    Consume(Name),
    Breathe(u32),
    /// One unit of oxygen, from a carried vessel to the suit.
    Fill(Name),
    StartHandover(Name),
    StartWork(Name),
    /// Quits with the unfinished action this many percent along.
    Suspend(u8),
    Finish,
    Cancel,
    Defeat(Name),
    Choose(Name),
    NoteRoute(Name),
    NoteInstalled(Name),
    Prepare,
    Transfer,
    /// The survivor steps into the ship's airlock.
    Arrive,
    CloseAirlock,
    /// Reads the refuge's own control.
    Inspect,
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

impl World {
    /// Applies an act under the id of its operation. After a refusal the state must be thrown away.
    pub(super) fn apply(&mut self, id: &str, act: Act) -> Result<(), String> {
        require(self.death.is_none(), "the astronaut is dead")?;
        match (act, self.astronaut.room.clone()) {
            (Act::Depart, None) => {
                self.shift_all(&Whereabouts::RigAboard, Whereabouts::Rig);
                self.shift_all(&Whereabouts::CargoAboard, Whereabouts::Cargo);
                self.astronaut.room = Some(AIRLOCK.to_owned());
            }
            (_, None) => return Err("the astronaut is aboard".to_owned()),
            (_, Some(room)) => self.apply_in(room, id, act)?,
        }
        self.history.push(Event::Did(id.to_owned()));
        Ok(())
    }

    fn apply_in(&mut self, room: Id, id: &str, act: Act) -> Result<(), String> {
        match act {
            Act::Depart => return Err("the astronaut has already left".to_owned()),
            Act::Walk(to) => {
                require(self.station.reachable().contains(to), "no way leads there")?;
                (self.astronaut.room, self.astronaut.action) = (Some(to.to_owned()), None);
            }
            Act::Return => self.come_aboard(),
            Act::Die => {
                // The lethal condition and the transaction's identity are one commit.
                (self.astronaut.is_dead, self.death) = (true, Some(Death { id: id.to_owned(), phases_done: 0 }));
                self.history.push(Event::Died(id.to_owned()));
            }
            Act::Take(object) => self.shift_object(object, &[Whereabouts::Floor(room)], Whereabouts::Cargo)?,
            Act::Drop(object) => self.shift_object(object, &CARRIED, Whereabouts::Floor(room))?,
            Act::Install(object) => self.shift_object(object, &CARRIED, Whereabouts::Fixture(room))?,
            Act::Consume(object) => self.shift_object(object, &CARRIED, Whereabouts::Consumed)?,
            Act::Breathe(amount) => {
                self.astronaut.oxygen = self.astronaut.oxygen.checked_sub(amount).ok_or("the suit has too little")?;
                self.astronaut.breathed += amount;
            }
            Act::Fill(vessel) => self.fill(vessel)?,
            Act::StartHandover(object) => self.start(Task::HandOver(object.to_owned()), self.carries(object))?,
            Act::StartWork(id) => {
                let has_work =
                    self.mechanisms.get(id).is_some_and(|it| it.room == room && it.stages_done < it.stages.len());
                self.start(Task::Work(id.to_owned()), has_work)?;
            }
            Act::Suspend(percent) => self.astronaut.action.iter_mut().for_each(|action| action.1 = percent),
            Act::Finish => self.finish()?,
            Act::Cancel => self.astronaut.action = None,
            Act::Defeat(creature) => self.defeat(creature)?,
            Act::Choose(upgrade) => {
                let temporary = &mut self.astronaut.temporary;
                temporary.offers = temporary.offers.checked_sub(1).ok_or("nothing is on offer")?;
                temporary.upgrades.push(upgrade.to_owned());
                temporary.mode = Some(format!("{upgrade}-charging"));
            }
            Act::NoteRoute(to) => {
                let leads = |(a, b): &(Id, Id)| (*a == room && b == to) || (*b == room && a == to);
                require(self.station.passages.iter().any(leads), "no such route is in sight")?;
                self.note(id, room, Claim::Route(to.to_owned()));
            }
            Act::NoteInstalled(object) => {
                let fixture = Whereabouts::Fixture(room.clone());
                require(self.placements().any(|found| found == (object, &fixture)), "it is not installed here")?;
                self.note(id, room, Claim::Installed(object.to_owned()));
            }
            Act::Prepare => self.witness(Rescue::Waiting, Rescue::Prepared)?,
            Act::Transfer => self.witness(Rescue::Prepared, Rescue::InTransfer)?,
            Act::Arrive => {
                require(self.survivor.state == Rescue::InTransfer, "nobody is on the way")?;
                self.survivor.is_in_airlock = true;
            }
            Act::CloseAirlock if self.survivor.is_in_airlock => {
                self.witness(Rescue::InTransfer, Rescue::Sent)?;
                self.survivor.is_in_airlock = false;
                self.history.push(Event::Delivered);
            }
            Act::CloseAirlock => {}
            Act::Inspect => {
                require(room == REFUGE, "the control is in the refuge")?;
                self.witness(Rescue::AtRefuge, Rescue::AtRefuge)?;
            }
        }
        Ok(())
    }

    fn carries(&self, object: &str) -> bool {
        self.placements().any(|(id, place)| id == object && CARRIED.contains(place))
    }

    fn fill(&mut self, vessel: &str) -> Result<(), String> {
        require(self.carries(vessel), "the vessel is not at hand")?;
        require(self.astronaut.oxygen < SUIT_OXYGEN, "the suit is full")?;
        let vessel = self.objects.get_mut(vessel).filter(|vessel| vessel.oxygen > 0).ok_or("the vessel is empty")?;
        vessel.oxygen -= 1;
        self.astronaut.oxygen += 1;
        Ok(())
    }

    fn start(&mut self, task: Task, is_possible: bool) -> Result<(), String> {
        require(is_possible && self.astronaut.action.is_none(), "that cannot be started now")?;
        self.astronaut.action = Some((task, 0));
        Ok(())
    }

    fn finish(&mut self) -> Result<(), String> {
        match self.astronaut.action.take().ok_or("nothing is under way")?.0 {
            Task::HandOver(object) => self.shift_object(&object, &CARRIED, Whereabouts::Sleeve),
            Task::Work(id) => {
                let machine = self.mechanisms.get_mut(&id).ok_or("there is no such mechanism")?;
                let stage = machine.stages.get(machine.stages_done).ok_or("no work is left")?.clone();
                machine.stages_done += 1;
                self.history.push(Event::Completed { mechanism: id, stage });
                Ok(())
            }
        }
    }

    fn defeat(&mut self, creature: &str) -> Result<(), String> {
        let at = self.crowd.creatures.iter().position(|id| id == creature).ok_or("no such creature lives")?;
        self.history.push(Event::Defeated(self.crowd.creatures.remove(at)));
        self.crowd.stage = Stage::Unresolved;
        if self.crowd.creatures.is_empty() {
            self.crowd.stage = Stage::Spent;
            self.astronaut.temporary.offers += 1;
            self.history.push(Event::Offered { generation: self.station.generation });
        }
        Ok(())
    }

    fn note(&mut self, id: &str, room: Id, claim: Claim) {
        let (generation, time) = (self.station.generation, self.history.len());
        self.journal.insert(id.to_owned(), Record { claim, room, generation, time, is_historical: false });
    }

    /// A change to the survivor that the astronaut sees.
    fn witness(&mut self, from: Rescue, to: Rescue) -> Result<(), String> {
        require(self.survivor.state == from, "the survivor is not there")?;
        (self.survivor.state, self.survivor.confirmed) = (to, to);
        self.history.push(Event::Saw(to));
        Ok(())
    }
}
