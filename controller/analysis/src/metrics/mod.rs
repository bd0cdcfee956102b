//! Metrics: the named numbers of a result, such as `latency_p90_ns`.
//!
//! `declarations.rs` declares each metric once, for the tables, the exports and `docs/metrics.md`.

mod declarations;
mod source;
mod spec;
mod value;

pub use declarations::MetricName;
pub use source::Source;
pub use spec::{Better, Group, MetricSpec, Statistic, Unit};
pub use value::{Budgets, Metric, Metrics};
pub(crate) use value::{combine_budgets, combine_runs};
