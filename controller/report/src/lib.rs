//! Presents the results of the analysis: tables, the HTML report, exports and comparisons. It
//! computes no metric.
//!
//! Internal to wattrig: this API may change in any release.

pub mod compare;
mod derive; // Writes all the files of a results folder that are computed from its raw records.
pub mod export;
mod html;
mod mlperf_logs;
mod predictions; // Lists each answer of an accuracy pass beside the correct answer.
pub mod summary;
mod xml; // Writes the XML text of SVG figures and JUnit results.

pub use derive::derive;
