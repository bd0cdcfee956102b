//! The speed of a performance pass: its formulas, and the checks of whether they can be trusted.

pub(crate) mod caveats;
pub(crate) mod link;
pub(crate) mod peak;
pub(crate) mod polling;
pub(crate) mod pool;
mod remedy;
pub(crate) mod steadiness;
pub(crate) mod sticks;
pub(crate) mod timing;
pub(crate) mod usage;
pub(crate) mod verdict;
mod work;

pub use caveats::settings_findings;
pub use link::SlowLink;
pub use verdict::overload;
