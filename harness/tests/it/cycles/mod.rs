//! A second crash, and work between crashes.

mod commands;
mod in_memory;
mod log;
mod promises;
mod second_crash;
