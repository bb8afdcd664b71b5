//! Reports as a terminal shows them.
//!
//! The text has ANSI styles: print it through `anstream`, which drops them where they are not wanted. No other
//! control character gets through from a report, and colour never carries a meaning alone.

mod classes;
mod finding;
mod layout;
mod scenario;
mod summary;
#[cfg(test)]
mod tests;

pub(crate) use classes::time;
pub use finding::finding;
pub use layout::{count, visible};
pub(crate) use layout::{grouped, visible_lines};
pub use scenario::scenario;
pub use summary::summary;
