//! Which trees share a recovery: those with one hash, unless one has been told apart by its modification times.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use faultfs::Tree;

use super::{Recoverer, Turn};
use crate::evidence::Examination;
use crate::scenario::{Job, Phase};
use crate::subject::{Subject, dated};
use crate::support::Result;

/// By hash, the keys of the trees that have been told apart.
#[derive(Default)]
pub(super) struct Twins(Mutex<HashMap<u128, HashSet<u128>>>);

impl Twins {
    fn lock(&self) -> MutexGuard<'_, HashMap<u128, HashSet<u128>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Recoverer<'_> {
    /// From now on, this tree shares its recovery only with those that have its modification times too.
    pub(crate) fn tell_apart(&self, tree: &Tree) {
        self.twins.lock().entry(tree.hash()).or_default().insert(dated(tree));
    }

    /// A tree's own examination, if `shared` was made on one with other times. Whether it was turns on the clock, so
    /// this adds to no count.
    pub(crate) fn apart_from(&self, shared: &Examination, tree: &Tree, turn: Turn) -> Result<Option<Arc<Examination>>> {
        if shared.dates == Some(dated(tree)) {
            return Ok(None);
        }
        self.tell_apart(tree);
        self.alone(|| self.examination(tree, turn)).map(Some)
    }

    /// The same for trees that share a recovery.
    pub(crate) fn key(&self, tree: &Tree) -> u128 {
        let own = self.twins.lock().get(&tree.hash()).and_then(|keys| keys.get(&dated(tree)).copied());
        own.unwrap_or_else(|| tree.hash())
    }
}

/// Whether a restart can tell twins apart unnoticed. Where its reads are reported, a look at a time is one of them.
pub(crate) fn sees_times(job: &Job, subject: &dyn Subject) -> bool {
    !subject.capabilities().reports_reads && (job.has(Phase::Recover) || job.has(Phase::Resume) || job.repeats_after(1))
}
