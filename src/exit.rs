//! The exit codes of the `wattrig` command. Scripts rely on the numbers, so they never change.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// `wattrig compare` found that a metric got worse by more than its limit.
    Regression = 1,
    BadInput = 2, // The command line or a file is wrong, or another controller is using a device.
    /// A finding shows that a result is invalid.
    Invalid = 3,
    /// A planned run is missing, the results cannot be written, or `wattrig doctor` found a fault.
    Incomplete = 4,
    Interrupted = 130, // Stopped by Ctrl-C.
    Terminated = 143,  // Stopped by SIGTERM.
}
