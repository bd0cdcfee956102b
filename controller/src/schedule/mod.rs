//! Decides which run is next: the order of runs, retries, waiting for lost hosts, the search for
//! the peak load, and resuming a stopped study. Only the folder `run` sends queries.

mod order;
mod outages;
mod peak;
mod preflight;
mod resume;
mod retry;
mod runs;

pub use runs::Schedule;
