//! Tests the real INA219 driver, clock alignment and analysis against the true values of a
//! simulation, with many random seeds. No real clock is read. Unless a name says otherwise, a time
//! is in nanoseconds on the controller's clock.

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
