//! Some of the states, when there are too many to try: spread over the whole run, and over the kinds of state that
//! break real programs. The same arguments always give the same sample.

mod order;
mod shapes;
mod span;

use rustc_hash::FxHashMap;

use super::atoms::Atoms;
use super::cursor::Cursor;
use super::kill::{self, Replay};
use super::{Crash, follows_outcome};
use crate::random::Random;
use crate::trace::Trace;
use crate::tree::Tree;
use order::{DrawOrder, Spot};
use shapes::{Pending, SHAPES, Shape};
use span::Spans;

/// How many points of each kind one tree is judged at, at most.
const MAX_CRASHES: usize = 16;
/// How many states may be drawn for each tree of the budget before the rest are taken to be repeats.
const DRAWS_PER_TREE: usize = 64;

/// A tree, and crashes that leave it.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The tree.
    pub tree: Tree,
    /// Sorted by point: the first and the last at which the atoms drawn are a legal state, and a few between,
    /// which include instants after an acknowledgement.
    pub crashes: Vec<Crash>,
}

/// Chooses the points at which a tree is judged, of all those that can leave it.
struct Witnesses {
    /// The instants after an `ACK`, `FAIL` or `REJECT`.
    instants: Vec<usize>,
}

impl Witnesses {
    fn new(trace: &Trace, points: &[usize]) -> Self {
        Self { instants: points.iter().copied().filter(|point| follows_outcome(trace, *point)).collect() }
    }

    /// `span` is a run of consecutive crash points.
    fn sample(&self, tree: Tree, span: &[usize], crash_at: impl Fn(usize) -> Crash) -> Sample {
        let from = self.instants.partition_point(|point| Some(point) < span.first());
        let to = self.instants.partition_point(|point| Some(point) <= span.last());
        Sample { tree, crashes: choose(span, &self.instants[from..to]).into_iter().map(crash_at).collect() }
    }

    fn absorb(&self, sample: &mut Sample, other: Sample) {
        sample.crashes.extend(other.crashes);
        sample.crashes.sort_by_key(|crash| crash.point);
        sample.crashes.dedup_by_key(|crash| crash.point);
        if sample.crashes.len() > MAX_CRASHES {
            let points: Vec<_> = sample.crashes.iter().map(|crash| crash.point).collect();
            let is_instant = |point: &usize| self.instants.binary_search(point).is_ok();
            let chosen = choose(&points, &points.iter().copied().filter(is_instant).collect::<Vec<_>>());
            sample.crashes.retain(|crash| chosen.binary_search(&crash.point).is_ok());
        }
    }
}

/// Some of the points and of the instants among them. The earliest instants hold the first promises that a tree lacks.
fn choose(points: &[usize], instants: &[usize]) -> Vec<usize> {
    let (earliest, later) = instants.split_at(instants.len().min(MAX_CRASHES));
    let mut chosen: Vec<_> = spread(points).chain(earliest).chain(spread(later)).copied().collect();
    chosen.sort_unstable();
    chosen.dedup();
    chosen
}

/// The first and last items, and evenly spaced ones between.
fn spread<T>(items: &[T]) -> impl Iterator<Item = &T> {
    let count = items.len().min(MAX_CRASHES);
    (0..count).map(move |place| &items[place * (items.len() - 1) / (count - 1).max(1)])
}

pub fn of_power_cuts(atoms: &Atoms, points: &[usize], seed: u64, budget: usize) -> Vec<Sample> {
    let end = atoms.trace.events.len();
    let spots = order::spots(atoms.trace, points);
    let (spans, witnesses) = (Spans::new(atoms), Witnesses::new(atoms.trace, points));
    // Right after an acknowledgement, the state with only what was forced is the likeliest to have lost it.
    let plan = DrawOrder::new(&spots, seed).map(|draw| {
        let first = if spots[draw.spot].follows_ack { 0 } else { draw.rank / 2 + draw.rank % 2 * 3 };
        let shape = SHAPES[(first + draw.turn) % SHAPES.len()];
        // Once a point has had every shape, most of what is left there needs several losses at once.
        let cycle = draw.turn / SHAPES.len();
        let is_spent = cycle % 2 == 1 || (cycle > 0 && shape == Shape::OnlyForced);
        (spots[draw.spot].point, if is_spent { Shape::Random } else { shape })
    });
    let plan = [(end, Shape::Everything), (end, Shape::OnlyForced)].into_iter().chain(plan);
    let mut random = Random::new(seed, "crash states");
    gather(plan, spots.len(), budget, &witnesses, |draws, found| {
        let mut cursor = Cursor::new(atoms);
        for at_point in draws.chunk_by(|left, right| left.1.0 == right.1.0) {
            cursor.advance(at_point[0].1.0);
            let pending = Pending::new(&mut cursor);
            for (order, (_, shape)) in at_point {
                cursor.landing.undo(0);
                if pending.land(*shape, &mut cursor.landing, &mut random).is_some() {
                    let (landed, span) = spans.of(&cursor, pending.all(), points);
                    found(
                        *order,
                        witnesses.sample(cursor.tree(), span, |point| Crash { point, landed: landed.clone() }),
                    );
                }
            }
        }
    })
}

pub fn of_kills(trace: &Trace, points: &[usize], seed: u64, budget: usize) -> Vec<Sample> {
    // Each run of points with no change between them is one state, and each write that can tear is one more spot.
    let runs: Vec<_> = points.chunk_by(|point, _| !kill::changes_tree(&trace.events[*point].op)).collect();
    let mut spots = order::spots(trace, &runs.iter().map(|run| run[run.len() - 1]).collect::<Vec<_>>());
    let torn = spots.iter().filter(|spot| kill::tears(trace, spot.point).len() > 0);
    let torn: Vec<_> = torn.map(|spot| Spot { follows_ack: false, likeness: !spot.likeness, ..*spot }).collect();
    spots.extend(torn);
    let mut random = Random::new(seed, "torn writes");
    let first_tears: Vec<_> = spots.iter().map(|spot| random.below(kill::tears(trace, spot.point).len())).collect();
    let plan = DrawOrder::new(&spots, seed).map(|draw| {
        let point = spots[draw.spot].point;
        if draw.spot < runs.len() {
            return (point, (draw.turn == 0).then_some(0));
        }
        let mut tears = kill::tears(trace, point);
        let count = tears.len();
        (point, tears.nth(scatter(first_tears[draw.spot], draw.turn, count)).filter(|_| draw.turn < count))
    });
    let (plan, witnesses) = ([(trace.events.len(), Some(0))].into_iter().chain(plan), Witnesses::new(trace, points));
    gather(plan, spots.len(), budget, &witnesses, |draws, found| {
        let mut replay = Replay::new(trace);
        for (order, (point, torn_bytes)) in draws {
            let Some(torn_bytes) = *torn_bytes else { continue };
            let Some(tree) = replay.tree_of(&kill::crash(*point, torn_bytes)) else { continue };
            let span = if torn_bytes > 0 { &[*point] } else { runs[runs.partition_point(|run| run[0] <= *point) - 1] };
            found(*order, witnesses.sample(tree, span, |point| kill::crash(point, torn_bytes)));
        }
    })
}

/// The place to take on a turn, such that `count` turns take each place once and early turns lie far apart.
fn scatter(first: usize, turn: usize, count: usize) -> usize {
    // A prime above any count of pages in a write, and so coprime to it.
    const STRIDE: u128 = 2_654_435_761;
    ((first as u128 + turn as u128 * STRIDE) % count as u128) as usize
}

/// Follows a plan of (point, what to build there) until `budget` distinct trees are found or it gives only repeats.
/// `sweep` gets a batch of the plan sorted by point, each item with its place in the plan, which decides what is kept.
fn gather<T>(
    plan: impl Iterator<Item = (usize, T)>,
    spots: usize,
    budget: usize,
    witnesses: &Witnesses,
    mut sweep: impl FnMut(&[(usize, (usize, T))], &mut dyn FnMut(usize, Sample)),
) -> Vec<Sample> {
    let budget = budget.max(1);
    let mut plan = plan.enumerate().take(budget.saturating_add(16).saturating_mul(DRAWS_PER_TREE));
    let mut samples: Vec<(usize, Sample)> = Vec::new();
    let mut places: FxHashMap<u128, usize> = FxHashMap::default();
    let (mut drawn, whole_cycle) = (0, spots * SHAPES.len());
    // A sweep costs a pass over the trace, so batches double.
    for round in 0.. {
        let known = samples.len();
        let wanted = (budget - known).min(whole_cycle).max(16).saturating_mul(1 << round.min(16));
        let mut batch: Vec<_> = plan.by_ref().take(wanted).collect();
        drawn += batch.len();
        batch.sort_by_key(|(_, (point, _))| *point);
        sweep(&batch, &mut |order, sample| {
            let place = *places.entry(sample.tree.hash()).or_insert(samples.len());
            match samples.get_mut(place) {
                Some((first_order, same)) => {
                    *first_order = order.min(*first_order);
                    witnesses.absorb(same, sample);
                }
                None => samples.push((order, sample)),
            }
        });
        let has_run_dry = samples.len() == known && drawn >= (2 * whole_cycle).max(1024);
        if samples.len() >= budget || batch.len() < wanted || has_run_dry {
            break;
        }
    }
    samples.sort_by_key(|(order, _)| *order);
    samples.into_iter().take(budget).map(|(_, sample)| sample).collect()
}
