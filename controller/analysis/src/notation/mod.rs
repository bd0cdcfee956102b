//! How numbers and names are written for people, in findings and in tables.

mod difference;
mod numbers;
mod words;

pub(crate) use numbers::labelled_score;
pub use numbers::{Entry, Scale, bounds, decimals, interval_of_runs, load, time, written};
pub use words::{cell_numbers, counted, marked, plain, settings};
