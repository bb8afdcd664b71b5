//! A reference persistence core, and the suites that crash it.

pub mod campaign;
pub mod rpo;
mod store;

use lastwrite::Suite;

/// Every built-in scenario.
pub fn suite() -> Suite {
    Suite::new().with_all(campaign::suite()).with_all(rpo::suite())
}
