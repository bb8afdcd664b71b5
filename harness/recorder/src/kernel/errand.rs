//! Makes a stopped thread call `mprotect`, and then go on as if it had not.

use nix::sys::ptrace;
use nix::unistd::Pid;

use super::{Stop, Tracee};

const INSTRUCTION_BYTES: u64 = if cfg!(target_arch = "x86_64") { 2 } else { 4 };
/// The results with which the kernel says that a call is to be restarted.
const RESTARTS: std::ops::RangeInclusive<i64> = -516..=-512;
const SEGV_ACCERR: i32 = 2;

/// The arguments of one `mprotect`.
pub(crate) struct Protection {
    pub(crate) address: u64,
    pub(crate) length: u64,
    pub(crate) access: i32,
}

/// Calls that a thread is making for the tracer, with its signals blocked.
pub(crate) struct Errand(Box<Progress>);

struct Progress {
    registers: libc::user_regs_struct,
    blocked: u64,
    instruction: u64,
    left: Vec<Protection>,
    /// Whether the next stop on leaving a call is the errand's own.
    has_entered: bool,
}

impl Errand {
    /// Sends off a thread that is leaving a call, skipping one or getting a signal, unless there is nothing to do.
    /// `instruction` is the address of a system call instruction.
    pub(crate) fn start(tracee: Tracee, instruction: u64, changes: Vec<Protection>) -> Option<Self> {
        let (mut registers, mut blocked, everything) = (None, 0u64, u64::MAX);
        if !changes.is_empty() {
            tracee.edit_registers(|all| registers = Some(*all));
        }
        let registers = registers?;
        tracee.request(libc::PTRACE_GETSIGMASK as i64, size_of::<u64>(), (&raw mut blocked) as usize).ok()?;
        tracee.request(libc::PTRACE_SETSIGMASK as i64, size_of::<u64>(), (&raw const everything) as usize).ok()?;
        let mut errand =
            Self(Box::new(Progress { registers, blocked, instruction, left: changes, has_entered: false }));
        errand.next(tracee);
        Some(errand)
    }

    /// The same for a thread that is entering a call, which it then makes afresh.
    pub(crate) fn before_call(tracee: Tracee, changes: Vec<Protection>) -> Option<Self> {
        let call = tracee.entered().ok().filter(|_| !changes.is_empty())?;
        let instruction = tracee.call_instruction()?;
        tracee.skip_call(0);
        tracee.edit_registers(|all| aim(all, instruction, call.number, &call.arguments));
        Self::start(tracee, instruction, changes)
    }

    /// Takes a stop other than the thread's end. Gives whether the errand is over, with the thread as it was and stopped.
    pub(crate) fn is_done_after(&mut self, tracee: Tracee, stop: Stop) -> bool {
        match stop {
            Stop::Leaving if tracee.result().is_none() => self.0.has_entered = true,
            Stop::Leaving if self.0.has_entered => return !self.next(tracee),
            Stop::Suspended => {
                tracee.stay_suspended();
                return false;
            }
            _ => {}
        }
        let signal = if let Stop::Signal(signal) = stop { signal } else { 0 };
        let _ = tracee.request(libc::PTRACE_SYSCALL as i64, 0, signal as usize);
        false
    }

    /// Starts the next call, or restores the thread if there is none.
    fn next(&mut self, tracee: Tracee) -> bool {
        let Progress { registers, blocked, instruction, left, has_entered } = &mut *self.0;
        let Some(Protection { address, length, access }) = left.pop() else {
            tracee.edit_registers(|all| *all = *registers);
            let _ = tracee.request(libc::PTRACE_SETSIGMASK as i64, size_of::<u64>(), (&raw const *blocked) as usize);
            return false;
        };
        tracee.edit_registers(|all| aim(all, *instruction, libc::SYS_mprotect, &[address, length, access as u64]));
        *has_entered = false;
        tracee.finish_call();
        true
    }
}

/// Sets the registers so that a call is what the thread does next.
fn aim(all: &mut libc::user_regs_struct, instruction: u64, number: i64, arguments: &[u64]) {
    #[cfg(target_arch = "x86_64")]
    {
        (all.rip, all.rax, all.orig_rax) = (instruction, number as u64, u64::MAX);
        let registers = [&mut all.rdi, &mut all.rsi, &mut all.rdx, &mut all.r10, &mut all.r8, &mut all.r9];
        registers.into_iter().zip(arguments).for_each(|(register, value)| *register = *value);
    }
    #[cfg(target_arch = "aarch64")]
    {
        (all.pc, all.regs[8]) = (instruction, number as u64);
        all.regs[..arguments.len()].copy_from_slice(arguments);
    }
}

impl Tracee {
    /// The address of the instruction that made the call at which it is stopped, unless a signal has broken that off.
    pub(crate) fn call_instruction(self) -> Option<u64> {
        let is_broken_off = self.result().is_some_and(|result| RESTARTS.contains(&result));
        self.frame().filter(|_| !is_broken_off).map(|(next, _)| next - INSTRUCTION_BYTES)
    }

    /// The address of its `SIGSEGV`, if that is mapped and the access was not allowed.
    pub(crate) fn forbidden_address(self) -> Option<u64> {
        let info = ptrace::getsiginfo(Pid::from_raw(self.0)).ok().filter(|info| info.si_code == SEGV_ACCERR)?;
        // SAFETY: a `SIGSEGV` with this code has an address.
        Some(unsafe { info.si_addr() } as u64)
    }

    /// Makes its `SIGSEGV` a `SIGBUS` at the same address. Gives whether it can get one.
    pub(crate) fn turn_fault_into_bus_error(self) -> bool {
        if let Ok(mut info) = ptrace::getsiginfo(Pid::from_raw(self.0)) {
            (info.si_signo, info.si_code) = (libc::SIGBUS, libc::BUS_ADRERR);
            let _ = ptrace::setsiginfo(Pid::from_raw(self.0), &info);
        }
        let status = std::fs::read(format!("/proc/{}/status", self.0)).unwrap_or_default();
        let has_bus =
            |set: &str| u64::from_str_radix(set.trim(), 16).is_ok_and(|set| set >> (libc::SIGBUS - 1) & 1 == 1);
        let status = String::from_utf8_lossy(&status);
        !status.lines().filter_map(|line| line.strip_prefix("SigBlk:").or(line.strip_prefix("SigIgn:"))).any(has_bus)
    }
}
