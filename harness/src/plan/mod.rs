//! Chooses what to try within a budget. It is pure: the same arguments always give the same choice.

pub(crate) mod damage;
pub(crate) mod injections;
mod levels;
mod shapes;
#[cfg(test)]
mod tests;
mod worst;

pub(crate) use levels::Levels;
pub(crate) use worst::WorstLosses;
