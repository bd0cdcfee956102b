//! Computes the speed metrics of a performance pass, and checks whether they can be trusted.

mod operations; // Computes TOPS.
pub(crate) mod peak; // Checks the result of a peak search.
pub(crate) mod polling; // Warns if the study key `polling` may have changed a result.
pub(crate) mod pool; // Checks whether a host or a USB bus limits a pool's speed.
mod remedy; // Chooses the setting that the user should change after the verdict INVALID.
pub(crate) mod slow_link;
pub(crate) mod steadiness; // Checks that the metrics are stable, within a run and between runs.
pub(crate) mod sticks; // Warns about the USB links and the clock speeds of sticks.
pub(crate) mod timing; // Computes the latency, throughput, device time and overhead.
pub(crate) mod usage; // Counts the samples, the calls and the busy time of each device.
pub(crate) mod verdict;
pub(crate) mod warnings; // Warns about timings that are correct, but easy to misunderstand.

pub use slow_link::SlowLink;
pub use verdict::explain_overload;
pub use warnings::check_loadgen_settings;
