//! Formats numbers and names for people, in findings and in tables.
//! [`interval_of_runs`] formats a metric's 95% confidence interval over the runs of a cell.

mod difference;
mod numbers;
mod words;

pub(crate) use numbers::format_name_and_score;
pub use numbers::{
    MetricText, Scale, decimals_needed, format_bounds, format_load, format_metric,
    interval_of_runs, time,
};
pub(crate) use words::and_more;
pub use words::{cell_numbers, count_of, param_text, settings_text, tag_simulated};
