//! The `reboot` fault: the states of `posix`, recovered on a machine that has changed.

use faultfs::Tree;
use lastwrite_reports::Reason;

use super::{Explorer, Search, Tally};
use crate::evidence::{Ruling, Witness};
use crate::scenario::Fault;
use crate::subject::{Dates, Machine};
use crate::support::Result;

const DATES_KEPT: Machine = Machine { reuses_ids: true, dates: Dates::Kept };

impl Explorer<'_> {
    /// The machine on which a fault's states are recovered.
    pub(crate) fn machine(&self, fault: Fault) -> Result<Machine> {
        if fault != Fault::Reboot {
            return Ok(Machine::SAME);
        }
        let stores_dates = self.stores_dates(&self.baseline.end, &Witness::whole(&self.baseline.run), false)?;
        Ok(if stores_dates { DATES_KEPT } else { Machine { dates: Dates::Ahead, ..DATES_KEPT } })
    }

    /// Whether recovery minds a change of a tree's dates that puts none in the future. A clock that goes back leaves
    /// a date equal to the one that a program has stored, so moving it would fail that program for what no machine does.
    fn stores_dates(&self, tree: &Tree, witness: &Witness, reuses_ids: bool) -> Result<bool> {
        let broken = |dates| -> Result<Vec<_>> {
            let probed = self.probe_on(Machine { reuses_ids, dates }, tree, witness)?;
            Ok(probed.violations.into_iter().map(|violation| violation.invariant).collect())
        };
        let anyway = broken(Dates::Kept)?;
        let minds = |dates| broken(dates).map(|broken| broken.iter().any(|invariant| !anyway.contains(invariant)));
        // A state has been recovered with its dates ahead already, and most do not mind that.
        if reuses_ids && !minds(Dates::Ahead)? {
            return Ok(false);
        }
        // It may compare only the day, or ask only whether a file is newer. These two probes cost a wait, and the
        // first also trips a program that expires old files, so they are made only where a finding is in sight.
        Ok(minds(Dates::Nudged)? || (minds(Dates::Ahead)? && (minds(Dates::Behind)? || minds(Dates::NudgedLater)?)))
    }

    /// The machine on which to judge a state instead, if it fails for a date that it stores. The final tree need not
    /// show that: a journal, say, is gone by then.
    pub(super) fn fairer_machine(
        &self,
        tally: &mut Tally,
        ruling: &Ruling<'_>,
        tree: &dyn Fn() -> Tree,
        witness: &Witness,
    ) -> Result<Option<Machine>> {
        let is_suspect = !ruling.violations.is_empty() && self.recoverer.current_machine().dates == Dates::Ahead;
        if !is_suspect || !self.stores_dates(&tree(), witness, true)? {
            return Ok(None);
        }
        tally.give_up(dates_were_kept());
        Ok(Some(DATES_KEPT))
    }

    /// Does a fault's work on its machine.
    pub(super) fn on_machine(&self, tally: &mut Tally, work: impl FnOnce(&mut Tally) -> Result<()>) -> Result<()> {
        let machine = self.machine(tally.fault)?;
        if machine == DATES_KEPT {
            tally.give_up(dates_were_kept());
        }
        self.recoverer.on(machine, || work(tally))?;
        if machine.reuses_ids && self.subject.has_listed_processes() && !tally.has_failed() {
            tally.give_up(Reason::new(
                "lists-processes",
                "recovery lists the processes, as `ps` and `pgrep` do, and the reused id may not have been among them",
                "ask for the one process, with `kill -0`, `ps -q` or /proc/ID; or lock with flock or fcntl",
            ));
        }
        Ok(())
    }
}

fn dates_were_kept() -> Reason {
    Reason::new(
        "stores-dates",
        "recovery compares its files' modification times with stored ones, so they were not dated in the future",
        "turn that check off for this test; a reused process id was still tried",
    )
}
