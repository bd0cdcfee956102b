//! Decides which run is next: the order of runs, retries, waiting for lost hosts, the search for
//! the peak load, and resuming a stopped study. It leaves sending queries to `crate::run`.

mod order;
mod outages; // Waits for hosts and devices that cannot be reached.
mod peak;
mod preflight; // Checks and prepares the lab before a study's first run.
mod resume;
mod retry;
mod runs;

pub use runs::Schedule;
