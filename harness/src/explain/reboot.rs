//! Failures of the `reboot` fault that the same state does not show on an unchanged machine. The rest are failures of
//! `posix`, and are diagnosed as such.

use std::collections::BTreeMap;

use faultfs::Tree;
use lastwrite_reports::{Fix, StoryLine};

use super::{Diagnoser, Diagnosis, show, story};
use crate::evidence::{Breach, Invariant, Suspect, Suspects};
use crate::states;
use crate::subject::{Dates, Machine};

/// The suspects of one invariant that are recovered on an unchanged machine, and of those on a half changed one.
const MOST_COMPARED: usize = 48;
const MOST_HALVED: usize = 6;

const CLOCKS_KEPT: &str = "sysinfo(2) and CLOCK_BOOTTIME do not show this reboot; if recovery tells boots apart by those alone, this is no bug";

/// A way in which the machine has changed, as the cause of a failure.
struct Change {
    machine: Machine,
    name: &'static str,
    told: &'static str,
    why: &'static str,
    remedy: &'static str,
}

/// Each half, and then both.
const CHANGES: [Change; 3] = [
    Change {
        machine: Machine { reuses_ids: true, dates: Dates::Kept },
        name: "reused-pid",
        told: "reboot: the crashed process's id now belongs to another process",
        why: "the same files pass unless the crashed process's id is in use, so recovery trusts an id that it stored",
        remedy: "lock with flock or fcntl, which end with their process; or store the boot id beside the process id",
    },
    Change {
        machine: Machine { reuses_ids: false, dates: Dates::Ahead },
        name: "clock-went-back",
        told: "reboot: the clock has gone back, so the files are dated in the future",
        why: "the same files pass unless they are dated in the future, so recovery counts on the clock never going back",
        remedy: "take a lock from the future for a stale one, and order saves by a counter and not by their times",
    },
    Change {
        machine: Machine { reuses_ids: true, dates: Dates::Ahead },
        name: "changed-machine",
        told: "reboot: the crashed process's id is in use, and the files are dated in the future",
        why: "the same files pass unless the crashed process's id is in use and the clock has gone back as well",
        remedy: "lock with flock or fcntl, which end with their process, in place of a stored id and an age",
    },
];

impl Diagnoser<'_> {
    /// Takes out of `failures` those that need the changed machine, and gives a finding for each change at fault.
    pub(super) fn blame_machine(&self, failures: &mut BTreeMap<Invariant, Suspects>) -> Vec<Diagnosis> {
        let mut diagnoses = Vec::new();
        for (invariant, found) in std::mem::take(failures) {
            let suspects = found.into_suspects();
            let (stride, mut halvings_left) = (suspects.len().div_ceil(MOST_COMPARED), MOST_HALVED);
            // The first suspect of each change, and the change of the last one that was looked into, if it had one.
            let (mut blamed, mut last) = (BTreeMap::<usize, Suspect>::new(), None);
            for (place, suspect) in suspects.into_iter().enumerate() {
                // Suspects are in the order of their crash points, so one that is passed over goes with its neighbour.
                if place % stride == 0 {
                    last = self.change_behind(&suspect, last, &mut halvings_left);
                }
                match last {
                    Some(change) => {
                        blamed.entry(change).or_insert_with(|| suspect.clone()).states.extend(suspect.states)
                    }
                    None => {
                        let Suspect { violation, witness, output, states } = suspect;
                        let rest = failures.entry(invariant.clone()).or_default();
                        states.into_iter().for_each(|state| rest.add(&violation, state, &witness, &output));
                    }
                }
            }
            diagnoses.extend(blamed.into_iter().map(|(change, suspect)| self.finding_of(&CHANGES[change], suspect)));
        }
        diagnoses
    }

    /// The index of the change that a suspect needs, if it needs any. `last` stands in once the allowance is spent.
    fn change_behind(&self, suspect: &Suspect, last: Option<usize>, halvings_left: &mut usize) -> Option<usize> {
        let (trace, cut) = suspect.witness.last();
        let tree = states::tree(trace, cut, self.search.job().settings.variation())?;
        if self.fails_on(Machine::SAME, &tree, suspect)? {
            return None;
        }
        if last.is_some() && *halvings_left == 0 {
            return last;
        }
        // Each try of a hang costs a whole timeout.
        *halvings_left = if suspect.violation.breach == Breach::Hang { 0 } else { halvings_left.saturating_sub(1) };
        let both = CHANGES.len() - 1;
        for (index, half) in CHANGES[..both].iter().enumerate() {
            if self.fails_on(half.machine, &tree, suspect)? {
                return Some(index);
            }
        }
        Some(both)
    }

    fn fails_on(&self, machine: Machine, tree: &Tree, suspect: &Suspect) -> Option<bool> {
        let probed = self.search.probe_on(machine, tree, &suspect.witness).ok()?;
        Some(probed.violations.iter().any(|violation| violation.invariant == suspect.violation.invariant))
    }

    fn finding_of(&self, change: &Change, suspect: Suspect) -> Diagnosis {
        let (mut finding, mut told, mut fix) =
            (self.plain(&suspect, change.name), StoryLine::default(), Fix::default());
        (told.what, fix.remedy) = (change.told.to_owned(), change.remedy.to_owned());
        finding.story = story::tell(&suspect.witness, self.search.job().settings.variation());
        finding.story.push(told);
        finding.notes.extend(change.machine.reuses_ids.then(|| CLOCKS_KEPT.to_owned()));
        (finding.cause, finding.why, finding.fix) = (change.name.to_owned(), change.why.to_owned(), Some(fix));
        self.search.on(change.machine, &mut || show(self.search, &suspect.witness, &suspect.violation, &mut finding));
        Diagnosis { finding, violation: suspect.violation, witness: suspect.witness, machine: change.machine }
    }
}
