//! The real driver, alignment and analysis against a known truth, over many seeds. No clock is
//! read: times are the controller's, in nanoseconds.

mod budgets;
mod clocks;
mod corrections;
mod counters;
mod coverage;
mod energy;
mod folded;
mod meter;
mod path;
mod run;
mod stick;

const SEEDS: u64 = 1000;
