//! Shrinks a drawn input by proptest's own steps. Each trial is a whole run, so steps that keep failing are taken
//! in growing strides.

use crate::scenario::{Describe, Input};

/// A strategy that never runs out of steps must not hold up a run.
const MOST_STEPS: usize = 20_000;

/// The simplest input found in `trials` runs of `still_fails`.
pub(crate) fn shrink(
    input: &Input,
    describe: &Describe,
    mut trials: usize,
    mut still_fails: impl FnMut(&Input) -> bool,
) -> Input {
    let extended = |input: &Input, step: bool, count: usize| {
        let mut longer = input.clone();
        longer.steps.extend(std::iter::repeat_n(step, count));
        describe(&longer).ok().map(|shown| (longer, shown))
    };
    let Some((mut best, mut best_shown)) = extended(input, true, 0) else { return input.clone() };
    let (mut current, mut is_failing, mut stride) = (best.clone(), true, 1);
    while trials > 0 && current.steps.len() < MOST_STEPS {
        let next = extended(&current, is_failing, stride);
        let fails = next.as_ref().is_some_and(|(next, shown)| {
            trials -= usize::from(*shown != best_shown);
            *shown == best_shown || still_fails(next)
        });
        match next {
            Some((next, shown)) if fails => {
                if shown != best_shown {
                    (best, best_shown) = (next.clone(), shown);
                }
                (current, stride, is_failing) = (next, if is_failing { stride * 2 } else { 1 }, true);
            }
            _ if stride > 1 => stride = (stride / 4).max(1),
            Some((next, _)) => (current, is_failing) = (next, false),
            None => break,
        }
    }
    best
}
