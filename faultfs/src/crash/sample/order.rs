//! The order in which crash points get their turns. Every point gets turns without end, and when the budget ends first,
//! it has gone to the points after acknowledgements and to the unusual ones.

use std::collections::BTreeMap;

use crate::random::Random;
use crate::trace::{MarkKind, Op, SyncTarget, Trace};
use crate::tree::PAGE_BYTES;

/// A place at which to draw states.
#[derive(Clone, Copy)]
pub struct Spot {
    pub point: usize,
    /// Whether it is the end, or the first point after an `ACK`, `FAIL` or `REJECT`.
    pub follows_ack: bool,
    /// The same for points with the same kinds of call around them, such as one step of each of many commits.
    pub likeness: u64,
}

pub fn spots(trace: &Trace, points: &[usize]) -> Vec<Spot> {
    let (mut from, mut earlier) = (points[0].saturating_sub(1), 0);
    let spot = |point: &usize| {
        let since = trace.events[from..*point].iter().fold(0, |kinds, event| kinds | kind_bit(&event.op));
        let next = trace.events.get(*point).map_or(0, |event| kind_bit(&event.op));
        let likeness = earlier << 32 | since << 16 | next;
        (from, earlier) = (*point, since);
        Spot { point: *point, follows_ack: next == 0 || since & ACK_BIT != 0, likeness }
    };
    points.iter().map(spot).collect()
}

const ACK_BIT: u64 = 1;

fn kind_bit(op: &Op) -> u64 {
    match op {
        Op::Mark(mark) if matches!(mark.kind, MarkKind::Ack | MarkKind::Fail | MarkKind::Reject) => ACK_BIT,
        Op::Mark(_) => 1 << 1,
        Op::Create { .. } => 1 << 2,
        Op::Link { .. } => 1 << 3,
        Op::Unlink { .. } => 1 << 4,
        Op::Rename { .. } | Op::Exchange { .. } => 1 << 5,
        Op::Write { data, .. } if data.len() as u64 > PAGE_BYTES => 1 << 13,
        Op::Write { .. } => 1 << 6,
        Op::Resize { .. } => 1 << 7,
        Op::Chmod { .. } | Op::Touch { .. } | Op::Uncredited { .. } => 1 << 8,
        Op::Sync { target: SyncTarget::Full(_), .. } => 1 << 9,
        Op::Sync { .. } => 1 << 10,
        Op::SyncFailed { .. } | Op::Refused { .. } => 1 << 11,
        Op::Exit { .. } | Op::ClientExit { .. } => 1 << 12,
    }
}

/// One turn of one spot.
pub struct Draw {
    pub spot: usize,
    /// How many turns the spot has had.
    pub turn: usize,
    /// How many spots had their first turn before it.
    pub rank: usize,
}

/// Spots that take turns.
struct Ring {
    spots: Vec<usize>,
    drawn: usize,
}

impl Ring {
    fn next(&mut self) -> usize {
        self.drawn += 1;
        self.spots[(self.drawn - 1) % self.spots.len()]
    }
}

/// Draws by turns from all the spots, and from each group of like spots, so that the one log rotation among a thousand
/// commits gets as much attention as a step of the commits.
pub struct DrawOrder {
    all: Ring,
    groups: Vec<Ring>,
    drawn: usize,
    /// For each spot that has had a turn, its rank and how many.
    turns: Vec<Option<(usize, usize)>>,
    ranked: usize,
}

impl DrawOrder {
    pub fn new(spots: &[Spot], seed: u64) -> Self {
        let mut shuffled: Vec<_> = (0..spots.len()).collect();
        Random::new(seed, "crash points").shuffle(&mut shuffled);
        let (urgent, others): (Vec<usize>, Vec<usize>) = shuffled.iter().partition(|spot| spots[**spot].follows_ack);
        // One after an acknowledgement to one other, while they last: a torn update is only ever seen at the others.
        let (mut all, mut others) = (Vec::new(), others.into_iter());
        for spot in urgent {
            all.extend([spot].into_iter().chain(others.next()));
        }
        all.extend(others);

        let (mut groups, mut places) = (Vec::new(), BTreeMap::new());
        for spot in &all {
            let place = *places.entry(spots[*spot].likeness).or_insert_with(|| {
                groups.push(Ring { spots: Vec::new(), drawn: 0 });
                groups.len() - 1
            });
            groups[place].spots.push(*spot);
        }
        // From the far end, so that the two ways of drawing do not start on the same spots.
        groups.iter_mut().for_each(|group| group.spots.reverse());
        Self { all: Ring { spots: all, drawn: 0 }, groups, drawn: 0, turns: vec![None; spots.len()], ranked: 0 }
    }
}

impl Iterator for DrawOrder {
    type Item = Draw;

    fn next(&mut self) -> Option<Draw> {
        let group = self.drawn / 2 % self.groups.len();
        let spot = if self.drawn.is_multiple_of(2) { self.all.next() } else { self.groups[group].next() };
        self.drawn += 1;
        let (rank, turns) = self.turns[spot].get_or_insert_with(|| {
            self.ranked += 1;
            (self.ranked - 1, 0)
        });
        *turns += 1;
        Some(Draw { spot, turn: *turns - 1, rank: *rank })
    }
}
