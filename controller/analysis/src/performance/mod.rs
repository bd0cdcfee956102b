//! Computes the speed metrics of a performance pass, and checks whether they can be trusted.

mod operations;
pub(crate) mod peak;
pub(crate) mod polling;
pub(crate) mod pool;
mod remedy;
pub(crate) mod slow_link;
pub(crate) mod steadiness;
pub(crate) mod sticks;
pub(crate) mod timing;
pub(crate) mod usage;
pub(crate) mod verdict;
pub(crate) mod warnings;

pub use slow_link::SlowLink;
pub use verdict::overload;
pub use warnings::settings_findings;
