//! One allowance of threads, shared by the scenarios of a run and by the states within each.

use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, Scope};

use super::Result;

pub(super) static ONE: Pool = Pool { spare: None };

pub(crate) struct Pool {
    /// Threads that may yet be started, if any ever may.
    spare: Option<AtomicIsize>,
}

struct Work<'a, T, R, F> {
    items: &'a [T],
    task: F,
    next: AtomicUsize,
    results: Mutex<Vec<(usize, Result<R>)>>,
    spare: &'a AtomicIsize,
}

impl Pool {
    pub(crate) fn new(threads: usize) -> Self {
        Self { spare: (threads > 1).then(|| AtomicIsize::new(threads as isize - 1)) }
    }

    /// Does `task` for each item, on as many threads as are free, and gives the results or the first error in order.
    pub(crate) fn map<T: Sync, R: Send>(&self, items: &[T], task: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
        let Some(spare) = self.spare.as_ref().filter(|_| items.len() > 1) else {
            return items.iter().map(task).collect();
        };
        let work = Work { items, task, next: AtomicUsize::new(0), results: Mutex::default(), spare };
        thread::scope(|scope| work.drain(scope));
        // While it waited for the others, this thread's place was free to be taken.
        spare.fetch_sub(1, Ordering::Relaxed);
        let mut results = work.results.into_inner().unwrap_or_else(PoisonError::into_inner);
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

impl<T: Sync, R: Send, F: Fn(&T) -> Result<R> + Sync> Work<'_, T, R, F> {
    fn drain<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        loop {
            let index = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = self.items.get(index) else { break };
            let take = |spare: isize| (spare > 0).then_some(spare - 1);
            if index + 1 < self.items.len()
                && self.spare.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok()
            {
                scope.spawn(move || self.drain(scope));
            }
            let result = (self.task)(item);
            if result.is_err() {
                self.next.store(self.items.len(), Ordering::Relaxed);
            }
            self.results.lock().unwrap_or_else(PoisonError::into_inner).push((index, result));
        }
        self.spare.fetch_add(1, Ordering::Relaxed);
    }
}
