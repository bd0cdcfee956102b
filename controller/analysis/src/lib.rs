//! Computes metrics and findings from raw records. It writes no result file, and draws no figure.
//!
//! Read `study` first. It calls the formulas and checks in `performance`, `power` and `accuracy`.
//! `metrics` and `findings` declare what those modules can produce. `results` holds the values.
//!
//! Internal to wattrig: this API may change in any release.

pub mod accuracy;
mod alignment;
mod bounded; // Values with worst-case bounds.
pub mod breakdown; // Splits metrics by sample, by cause of latency, or by time.
pub mod findings;
mod health;
pub mod import; // Runs that another tool measured.
pub mod metrics;
pub mod notation; // Formats numbers and names as text.
pub mod pass;
pub mod performance;
pub mod power;
pub mod results;
pub mod spool; // Long lists that are kept in temporary files.
pub mod statistics;
pub mod study;
pub mod trace;
pub mod uncertainty;
pub mod wiring;

pub use alignment::{Alignment, AlignmentError};
pub use bounded::Bounded;
pub use health::{HEALTH_HEADINGS, HostHealth};
