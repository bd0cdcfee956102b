//! Formats numbers and names for people, in findings and in tables.

mod difference;
mod numbers;
mod words;

pub(crate) use numbers::labelled_score;
pub use numbers::{
    MetricText, Scale, bounds, decimals, format_metric, interval_of_runs, load, time,
};
pub(crate) use words::and_more;
pub use words::{cell_numbers, counted, param_text, settings, tag_simulated};
