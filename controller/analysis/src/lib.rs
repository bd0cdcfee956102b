//! Turns a results folder's raw records into metrics and findings. It writes no result file, and
//! draws no figure.
//!
//! Start at `study`, which calls the formulas and checks in `performance`, `power` and `accuracy`.
//! `metrics` and `findings` declare what those modules can produce. `results` holds the values.
//!
//! Internal to wattrig: this API may change in any release.

pub mod accuracy;
mod alignment;
mod bounded;
pub mod breakdown;
pub mod findings;
mod health;
pub mod import;
pub mod metrics;
pub mod notation;
pub mod pass;
pub mod performance;
pub mod power;
pub mod results;
pub mod spool;
pub mod statistics;
pub mod study;
pub mod trace;
pub mod uncertainty;
pub mod wiring;

pub use alignment::{Alignment, AlignmentError};
pub use bounded::Bounded;
pub use health::{HEALTH_COLUMNS, HostHealth};
