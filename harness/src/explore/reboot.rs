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
        // A clock that goes back leaves a file's date equal to the one that a program has stored. Moving the dates
        // instead would fail such a program for what no real machine does.
        let uncrashed = Witness::whole(&self.baseline.run);
        let passes = |dates| {
            let probed = self.probe_on(Machine { reuses_ids: false, dates }, &self.baseline.end, &uncrashed);
            probed.map(|probed| probed.violations.is_empty())
        };
        let stores_dates = !passes(Dates::Nudged)? && passes(Dates::Kept)?;
        Ok(Machine { reuses_ids: true, dates: if stores_dates { Dates::Kept } else { Dates::Ahead } })
    }

    /// Does a fault's work on its machine.
    pub(super) fn on_machine(&self, tally: &mut Tally, work: impl FnOnce(&mut Tally) -> Result<()>) -> Result<()> {
        let machine = self.machine(tally.fault)?;
        if machine.reuses_ids && machine.dates == Dates::Kept {
            tally.give_up(Reason::new(
                "stores-dates",
                "recovery checks its files' exact modification times, so they were not dated in the future",
                "turn that check off for this test; a reused process id was still tried",
            ));
        }
        self.recoverer.on(machine, || work(tally))
    }
}
