//! Which state a crash point gives on each of its turns.

use std::ops::ControlFlow;

use rustc_hash::FxHashSet;

use super::digest;
use super::kinds::{KINDS, Kind, Pending};
use crate::crash::cursor::Cursor;
use crate::crash::search::Search;
use crate::crash::{Crash, Memo};
use crate::look::Look;
use crate::random::Random;

/// How many states of one point are listed when drawing gives only repeats.
const MAX_LISTED: usize = 64;

/// What one point has had so far.
pub struct Turns {
    /// The kinds that come before the cycle of kinds starts.
    opening: std::vec::IntoIter<Kind>,
    first: usize,
    taken: usize,
    drawn: FxHashSet<u64>,
    /// Once the kinds have run dry, the states that a full search gives.
    rest: Option<Vec<Crash>>,
}

impl Turns {
    pub fn new(is_end: bool, follows_ack: bool, random: &mut Random) -> Self {
        let opening = [
            is_end.then_some(Kind::Everything),
            // Right after an acknowledgement, this state is the likeliest to have lost it.
            follows_ack.then_some(Kind::OnlyForced),
        ];
        let opening = Vec::from_iter(opening.into_iter().flatten()).into_iter();
        Self { opening, first: random.below(KINDS.len()), taken: 0, drawn: FxHashSet::default(), rest: None }
    }

    /// Lands a state that the point has not had: the probe, or the next kind that gives one. Otherwise a rare point would
    /// lose turns to repeats while an ordinary shape, which has a new point for each turn, lost none.
    pub fn land_next(
        &mut self,
        mut probe: Option<Kind>,
        pending: &Pending,
        cursor: &mut Cursor,
        random: &mut Random,
    ) -> Option<()> {
        let tries = if self.rest.is_none() { KINDS.len() } else { 1 };
        let is_new = (0..tries).any(|_| {
            let kind = probe.take().unwrap_or_else(|| self.next_kind());
            pending.land(kind, &mut cursor.landing, random).is_some()
                && self.drawn.insert(digest(cursor.landing.encode()))
        });
        if is_new {
            return Some(());
        }
        // So many repeats mean that the point has few states, and chance should not decide which are left out.
        let rest = self.rest.get_or_insert_with(|| first_states(cursor, random));
        cursor.enter(&std::iter::from_fn(|| rest.pop()).find(|crash| self.drawn.insert(digest(&crash.landed)))?)
    }

    fn next_kind(&mut self) -> Kind {
        if let Some(kind) = self.opening.next() {
            return kind;
        }
        let (kind, cycle) = (KINDS[(self.first + self.taken) % KINDS.len()], self.taken / KINDS.len());
        self.taken += 1;
        // Once a point has had every kind twice, most of what is left there needs several losses at once.
        if cycle > 0 && (cycle.is_multiple_of(2) || kind == Kind::OnlyForced) { Kind::Random } else { kind }
    }
}

/// The states at the cursor's point, or the first of them, in a random order.
fn first_states(cursor: &mut Cursor, random: &mut Random) -> Vec<Crash> {
    let mut states = Vec::new();
    cursor.landing.undo(0);
    let _ = Search::new(cursor).run(Memo::START, |search, step| {
        search.fix(&Look::Everything, step);
        states.push(search.crash());
        if states.len() < MAX_LISTED { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    random.shuffle(&mut states);
    states
}
