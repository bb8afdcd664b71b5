//! A reference persistence core, and the suites that crash it.

pub mod campaign;
pub mod checkpoint;
pub mod continuity;
mod contract;
mod folder;
pub mod rpo;
pub mod schema;
pub mod store;

use lastwrite::Suite;

/// Every built-in scenario.
pub fn suite() -> Suite {
    Suite::new()
        .with_all(campaign::matrix("campaign", campaign::Reference))
        .with_all(campaign::matrix("campaign-sqlite", campaign::Sqlite))
        .with_all(rpo::suite())
        .with_all(continuity::suite())
        .with_all(schema::suite())
        .with_all(checkpoint::suite())
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/own-store.md")]
struct OwnStore;
