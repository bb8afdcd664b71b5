//! The `reboot` fault: the states of `posix`, recovered on a machine that has changed.

use lastwrite_reports::Reason;

use super::{Explorer, Search, Tally};
use crate::evidence::Witness;
use crate::scenario::Fault;
use crate::subject::{Dates, Machine};
use crate::support::Result;

impl Explorer<'_> {
    /// The machine on which a fault's states are recovered.
    pub(crate) fn machine(&self, fault: Fault) -> Result<Machine> {
        if fault != Fault::Reboot {
            return Ok(Machine::SAME);
        }
        Ok(Machine { reuses_ids: true, dates: if self.stores_dates()? { Dates::Kept } else { Dates::Ahead } })
    }

    /// Whether recovery minds a change of its files' dates that puts none in the future. A clock that goes back leaves
    /// a date equal to the one that a program has stored, so moving it would fail that program for what no machine does.
    fn stores_dates(&self) -> Result<bool> {
        let uncrashed = Witness::whole(&self.baseline.run);
        let broken = |dates| -> Result<Vec<_>> {
            let probed = self.probe_on(Machine { reuses_ids: false, dates }, &self.baseline.end, &uncrashed)?;
            Ok(probed.violations.into_iter().map(|violation| violation.invariant).collect())
        };
        let anyway = broken(Dates::Kept)?;
        let minds = |dates| broken(dates).map(|broken| broken.iter().any(|invariant| !anyway.contains(invariant)));
        // It may compare only the day, or ask only whether a file is newer. These two probes cost a wait, and the
        // first also trips a program that expires old files, so they are made only where a finding is in sight.
        Ok(minds(Dates::Nudged)? || (minds(Dates::Ahead)? && (minds(Dates::Behind)? || minds(Dates::NudgedLater)?)))
    }

    /// Does a fault's work on its machine.
    pub(super) fn on_machine(&self, tally: &mut Tally, work: impl FnOnce(&mut Tally) -> Result<()>) -> Result<()> {
        let machine = self.machine(tally.fault)?;
        if machine.reuses_ids && machine.dates == Dates::Kept {
            tally.give_up(Reason::new(
                "stores-dates",
                "recovery compares its files' modification times with stored ones, so they were not dated in the future",
                "turn that check off for this test; a reused process id was still tried",
            ));
        }
        self.recoverer.on(machine, || work(tally))
    }
}
