//! The states that lose most, which a sample must not miss when a class has a target.
//!
//! They keep only what was forced, at the last instant before more becomes durable. All are judged where the budget
//! allows. Where it does not, the search starts with the longest waits, and then halves the stretches of the run in
//! which an older loss could still hide.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use faultfs::engine::Op;

use crate::evidence::{Loss, Losses, Run};
use crate::scenario::Rpo;

/// For each class, the earliest acknowledgement that is lost at a judged point or comes after it.
type AtRisk = Vec<Option<usize>>;

pub(crate) struct WorstLosses<'r> {
    run: &'r Run,
    /// The timed classes, and the places of their acknowledgements.
    classes: Vec<(&'r str, Vec<usize>)>,
    /// The crash points to choose from. A choice is an index into these.
    pub(crate) points: Vec<usize>,
    judged: BTreeMap<usize, AtRisk>,
}

impl<'r> WorstLosses<'r> {
    /// Each round costs a pass over the trace.
    pub(crate) const ROUNDS: usize = 24;

    /// There is nothing to search for unless a class is timed.
    pub(crate) fn new(run: &'r Run, classes: &'r BTreeMap<String, Rpo>, points: &[usize]) -> Option<Self> {
        let acks = |name: &String| {
            let of_class = run.history.acknowledged().filter(|operation| operation.class.as_ref() == Some(name));
            of_class.filter_map(|operation| operation.acked).collect()
        };
        let timed = classes.iter().filter(|(_, rpo)| **rpo != Rpo::Ephemeral);
        let classes: Vec<_> = timed.map(|(name, _)| (name.as_str(), acks(name))).collect();
        // Nothing becomes durable at a mark, so the next point loses as much, and later.
        let is_mark = |point: &usize| run.trace.events.get(*point).is_some_and(|event| matches!(event.op, Op::Mark(_)));
        let points = points.iter().copied().filter(|point| !is_mark(point)).collect();
        (!classes.is_empty()).then(|| Self { run, classes, points, judged: BTreeMap::new() })
    }

    /// The end, and the `count` points that an acknowledgement since the point before has waited longest for.
    pub(crate) fn longest_waits(&self, count: usize) -> Vec<usize> {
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
        let events = &self.run.trace.events;
        events.get(place).or(events.last()).map_or(Duration::ZERO, |event| Duration::from_nanos(event.at_ns))
    }

    /// Takes in what the state at one of the points lost.
    pub(crate) fn learn(&mut self, index: usize, losses: &[Loss<'_>]) {
        let at_risk = self.classes.iter().map(|(name, acks)| {
            let lost = losses.iter().filter(|loss| loss.operation.class.as_deref() == Some(name));
            let next = acks.get(acks.partition_point(|place| *place < self.points[index]));
            lost.filter_map(|loss| loss.operation.acked).chain(next.copied()).min()
        });
        self.judged.insert(index, at_risk.collect());
    }

    /// For each class, the middles of the stretches between judged points that could hide its oldest losses.
    pub(crate) fn most_promising(&self, known: &Losses, budget: usize) -> Vec<usize> {
        let each = budget.div_ceil(Self::ROUNDS * self.classes.len());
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
            stretches.retain(|(bound, _)| Some(*bound) > known.worst(name));
            stretches.sort_unstable_by(|left, right| right.cmp(left));
            ranked.extend(stretches.into_iter().take(each).map(|(_, middle)| middle).enumerate());
        }
        ranked.sort_unstable();
        let mut seen = HashSet::new();
        ranked.into_iter().map(|(_, middle)| middle).filter(|middle| seen.insert(*middle)).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use faultfs::{FsExt, Tree};

    use super::*;
    use crate::evidence::{Cut, Ruling, Witness, sample};

    /// Event `2n` is a write and `2n + 1` acknowledges it. The acknowledgements wait 1, 1, 5, 1 and 1 seconds for the
    /// next write.
    fn run() -> Arc<Run> {
        sample::run(sample::tree(&[("log", "")]), None, |disk| {
            let mut log = disk.create("log").unwrap();
            disk.take_trace();
            for (id, seconds) in [0, 1, 2, 7, 8, 9].into_iter().enumerate() {
                sample::set_clock_s(disk, seconds);
                log.write_all(b"x").unwrap();
                sample::ack(disk, &id.to_string());
            }
        })
    }

    fn gold(rpo: Rpo) -> BTreeMap<String, Rpo> {
        [("gold".to_owned(), rpo)].into()
    }

    fn all_points(run: &Run) -> Vec<usize> {
        (0..=run.trace.events.len()).collect()
    }

    #[test]
    fn only_a_timed_class_is_searched_for() {
        let run = sample::run(Tree::new(), None, |disk| sample::ack(disk, "1"));
        assert!(WorstLosses::new(&run, &gold(Rpo::Ephemeral), &[0]).is_none());
        assert!(WorstLosses::new(&run, &gold(Rpo::Critical(Duration::ZERO)), &[0]).is_some());
    }

    #[test]
    fn the_search_starts_with_the_end_and_the_longest_wait_and_skips_marks() {
        let (run, classes) = (run(), gold(Rpo::Within(Duration::ZERO)));
        let search = WorstLosses::new(&run, &classes, &all_points(&run)).unwrap();
        assert_eq!(search.points, [0, 2, 4, 6, 8, 10, 12, 13]);
        assert_eq!(search.longest_waits(1), [7, 3]);
    }

    #[test]
    fn a_stretch_is_halved_only_while_it_could_hide_an_older_loss() {
        let (run, classes) = (run(), gold(Rpo::Within(Duration::ZERO)));
        let mut search = WorstLosses::new(&run, &classes, &all_points(&run)).unwrap();
        let loss =
            |id, seconds| Loss { operation: run.history.find(id).unwrap(), age: Some(Duration::from_secs(seconds)) };
        let mut known = Losses::default();
        let ruling = Ruling { losses: vec![loss("2", 5)], ..Ruling::default() };
        known.note(&ruling, &Witness::new(&run, Cut::Reads(6)));
        search.learn(7, &[]);
        search.learn(3, &[]);
        // No acknowledgement before the judged point, or after it, can have waited more than 2 seconds.
        assert_eq!(search.most_promising(&Losses::default(), 100), [5, 1]);
        assert_eq!(search.most_promising(&known, 100), [0; 0]);
        // But what is lost there may stay at risk until the end, 7 seconds on.
        search.learn(3, &ruling.losses);
        assert_eq!(search.most_promising(&known, 100), [5]);
    }
}
