//! The exit codes of the `wattrig` command. Scripts rely on the numbers, so they never change.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// `wattrig compare` found that a metric got worse by more than its limit.
    Regression = 1,
    BadInput = 2,
    /// A finding shows that a result is invalid.
    Invalid = 3,
    /// A planned run is missing, the results cannot be written, or `doctor` has found a fault.
    Incomplete = 4,
    /// Stopped by Ctrl-C.
    Interrupted = 130,
    /// Stopped by SIGTERM.
    Terminated = 143,
}
