//! Changes to the arguments of a call that is about to run. A program may rely on finding its registers and memory as
//! it left them, so each is undone when the call returns.

use crate::kernel::{Entered, Tracee};

/// The bytes below the stack pointer that a function may use without moving it.
const RED_ZONE_BYTES: u64 = 128;

/// What the changes to one call overwrote.
#[derive(Default)]
pub(crate) struct Rewrite {
    arguments: Vec<(usize, u64)>,
    words: Vec<(u64, u64)>,
}

impl Rewrite {
    pub(crate) fn is_empty(&self) -> bool {
        self.arguments.is_empty() && self.words.is_empty()
    }

    pub(crate) fn set_argument(&mut self, tracee: Tracee, call: &mut Entered, index: usize, value: u64) {
        call.arguments[index] = value;
        self.arguments.push((index, tracee.swap_argument(index, value)));
    }

    pub(crate) fn set_word(&mut self, tracee: Tracee, address: u64, value: u64) -> nix::Result<()> {
        self.words.push((address, tracee.words(address, 1)?[0]));
        tracee.poke(address, value);
        Ok(())
    }

    /// Points an argument at another path, which is put on the unused part of the thread's stack.
    pub(crate) fn set_path(
        &mut self,
        tracee: Tracee,
        call: &mut Entered,
        index: usize,
        path: &[u8],
    ) -> nix::Result<()> {
        let mut padded = path.to_vec();
        padded.resize((path.len() + 1).next_multiple_of(8), 0);
        let start = call.stack_pointer.wrapping_sub(RED_ZONE_BYTES + padded.len() as u64) & !7;
        for (address, word) in (start..).step_by(8).zip(padded.as_chunks().0) {
            self.set_word(tracee, address, u64::from_ne_bytes(*word))?;
        }
        self.set_argument(tracee, call, index, start);
        Ok(())
    }

    pub(crate) fn undo(self, tracee: Tracee) {
        // On AArch64 the first argument's register holds the result by now.
        let is_kept = |(index, _): &(usize, u64)| *index > 0 || cfg!(target_arch = "x86_64");
        for (index, value) in self.arguments.into_iter().rev().filter(is_kept) {
            tracee.swap_argument(index, value);
        }
        self.words.into_iter().rev().for_each(|(address, value)| tracee.poke(address, value));
    }
}
