//! Computes the speed metrics of a performance pass, and checks whether they can be trusted.

mod operations; // Computes TOPS.
pub(crate) mod peak; // Checks the result of a peak search.
pub(crate) mod polling;
pub(crate) mod pool;
mod remedy; // Chooses the setting that the user should change after an INVALID run.
pub(crate) mod slow_link;
pub(crate) mod steadiness; // Checks that the metrics are stable, within a run and between runs.
pub(crate) mod sticks;
pub(crate) mod timing;
pub(crate) mod usage; // Counts the samples, the calls and the busy time of each device.
pub(crate) mod verdict;
pub(crate) mod warnings;

pub use slow_link::SlowLink;
pub use verdict::overload;
pub use warnings::settings_findings;
