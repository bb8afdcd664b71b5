//! System V shared memory, semaphores and message queues, which outlive the process that made them.

use std::ptr::null_mut;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Ipc {
    Memory,
    Semaphores,
    Queue,
}

impl Ipc {
    pub(crate) fn exists(self, key: i32) -> bool {
        // SAFETY: the calls take only numbers, and without `IPC_CREAT` a key other than `IPC_PRIVATE` makes nothing.
        key != libc::IPC_PRIVATE
            && unsafe {
                match self {
                    Self::Memory => libc::shmget(key, 0, 0),
                    Self::Semaphores => libc::semget(key, 0, 0),
                    Self::Queue => libc::msgget(key, 0),
                }
            } >= 0
    }

    pub(crate) fn remove(self, id: i32) {
        // SAFETY: `IPC_RMID` reads no buffer.
        unsafe {
            match self {
                Self::Memory => libc::shmctl(id, libc::IPC_RMID, null_mut()),
                Self::Semaphores => libc::semctl(id, 0, libc::IPC_RMID),
                Self::Queue => libc::msgctl(id, libc::IPC_RMID, null_mut()),
            }
        };
    }
}
