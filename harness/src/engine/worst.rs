//! The states that lose most, which a sample must not miss when a class has a target.
//!
//! They keep only what was forced, at the last instant before more becomes durable. All are judged where the budget
//! allows. Where it does not, the search starts with the longest waits, and then halves the stretches of the run in
//! which an older loss could still hide.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use faultfs::engine::{Crash, Crashes, Op};

use super::session::Candidate;
use super::tally::Tally;
use super::{Session, Witness};
use crate::error::Result;
use crate::settings::Rpo;

/// Each round costs a pass over the trace.
const ROUNDS: usize = 24;

/// For each class, the earliest acknowledgement that is lost at a judged point or comes after it.
type AtRisk = Vec<Option<usize>>;

struct Search<'s> {
    session: &'s Session<'s>,
    /// The timed classes, and the places of their acknowledgements.
    classes: Vec<(&'s str, Vec<usize>)>,
    points: Vec<usize>,
    /// By index into `points`.
    judged: BTreeMap<usize, AtRisk>,
}

impl Session<'_> {
    /// Judges the workload's worst states, up to `budget` trees. Returns the hashes of those trees.
    pub(super) fn judge_worst_losses(
        &self,
        tally: &mut Tally,
        crashes: &Crashes<'_>,
        witness: &dyn Fn(Crash) -> Witness,
        budget: usize,
    ) -> Result<HashSet<u128>> {
        let mut search = Search::new(self, crashes);
        if search.classes.is_empty() || budget == 0 {
            return Ok(HashSet::new());
        }
        let count = search.points.len();
        let mut trees = HashSet::new();
        let mut chosen: Vec<_> = if count <= budget { (0..count).collect() } else { search.longest_waits(budget / 3) };
        for _ in 0..2 * ROUNDS {
            chosen.truncate(budget - trees.len());
            if chosen.is_empty() || tally.must_stop() {
                break;
            }
            chosen.sort_unstable();
            let forced: Vec<_> = chosen.iter().map(|index| crashes.only_forced(search.points[*index])).collect();
            let candidate = |(tree, crash)| Candidate { tree, witnesses: vec![witness(crash)] };
            let candidates: Vec<_> = crashes.trees(&forced).into_iter().zip(forced).map(candidate).collect();
            trees.extend(candidates.iter().map(|candidate| candidate.tree.hash()));
            self.judge_all(tally, &candidates)?;
            if count <= budget || tally.must_stop() {
                break;
            }
            for (index, candidate) in chosen.iter().zip(&candidates) {
                search.learn(*index, candidate)?;
            }
            chosen = search.most_promising(tally, budget.div_ceil(ROUNDS * search.classes.len()));
        }
        Ok(trees)
    }
}

impl<'s> Search<'s> {
    fn new(session: &'s Session<'s>, crashes: &Crashes<'_>) -> Self {
        let run = &session.baseline.run;
        let acks = |name: &String| {
            let of_class = run.history.acknowledged().filter(|operation| operation.class.as_ref() == Some(name));
            of_class.filter_map(|operation| operation.acked).collect()
        };
        let timed = session.job.settings.classes.iter().filter(|(_, rpo)| **rpo != Rpo::Ephemeral);
        // Nothing becomes durable at a mark, so the next point loses as much, and later.
        let is_mark = |point: &usize| run.trace.events.get(*point).is_some_and(|event| matches!(event.op, Op::Mark(_)));
        Self {
            session,
            classes: timed.map(|(name, _)| (name.as_str(), acks(name))).collect(),
            points: crashes.points().iter().copied().filter(|point| !is_mark(point)).collect(),
            judged: BTreeMap::new(),
        }
    }

    /// The end, and the `count` points that an acknowledgement since the point before has waited longest for.
    fn longest_waits(&self, count: usize) -> Vec<usize> {
        let last = self.points.len() - 1;
        let wait = |index: &usize| {
            let since = index.checked_sub(1).map_or(0, |earlier| self.points[earlier]);
            let firsts =
                self.classes.iter().filter_map(|(_, acks)| acks.get(acks.partition_point(|place| *place < since)));
            firsts.min().map(|acked| self.time(self.points[*index]).saturating_sub(self.time(*acked)))
        };
        let mut indexes: Vec<_> = (0..last).collect();
        indexes.sort_by_cached_key(|index| std::cmp::Reverse(wait(index)));
        [last].into_iter().chain(indexes.into_iter().take(count)).collect()
    }

    fn time(&self, place: usize) -> Duration {
        let events = &self.session.baseline.run.trace.events;
        events.get(place).or(events.last()).map_or(Duration::ZERO, |event| Duration::from_nanos(event.at_ns))
    }

    fn learn(&mut self, index: usize, Candidate { tree, witnesses }: &Candidate) -> Result<()> {
        let examination = self.session.examination(tree, true)?;
        let losses = self.session.rule(&examination, &witnesses[0]).losses;
        let at_risk = self.classes.iter().map(|(name, acks)| {
            let lost = losses.iter().filter(|loss| loss.operation.class.as_deref() == Some(name));
            let next = acks.get(acks.partition_point(|place| *place < self.points[index]));
            lost.filter_map(|loss| loss.operation.acked).chain(next.copied()).min()
        });
        self.judged.insert(index, at_risk.collect());
        Ok(())
    }

    /// For each class, the middles of the `each` stretches between judged points that could hide its oldest losses.
    fn most_promising(&self, tally: &Tally, each: usize) -> Vec<usize> {
        let mut ranked = Vec::new();
        for (class, (name, acks)) in self.classes.iter().enumerate() {
            let (mut start, mut at_risk) = (0, acks.first().copied());
            let mut stretches = Vec::new();
            for (end, next) in &self.judged {
                let last = self.points[start..*end].last();
                if let Some((last, acked)) = last.zip(at_risk).filter(|(last, acked)| acked < *last) {
                    stretches.push((self.time(*last).saturating_sub(self.time(acked)), start.midpoint(*end)));
                }
                (start, at_risk) = (end + 1, next[class]);
            }
            stretches.retain(|(bound, _)| Some(*bound) > tally.losses.worst(name));
            stretches.sort_unstable_by(|left, right| right.cmp(left));
            ranked.extend(stretches.into_iter().take(each).map(|(_, middle)| middle).enumerate());
        }
        ranked.sort_unstable();
        let mut seen = HashSet::new();
        ranked.into_iter().map(|(_, middle)| middle).filter(|middle| seen.insert(*middle)).collect()
    }
}
