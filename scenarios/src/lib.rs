//! A reference persistence core, and the suites that crash it.

pub mod campaign;
pub mod checkpoint;
mod contract;
mod folder;
pub mod rpo;
pub mod schema;
mod store;

use lastwrite::Suite;

/// Every built-in scenario.
pub fn suite() -> Suite {
    Suite::new()
        .with_all(campaign::suite())
        .with_all(rpo::suite())
        .with_all(schema::suite())
        .with_all(checkpoint::suite())
}
