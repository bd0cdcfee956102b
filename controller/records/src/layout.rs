//! The version of a results folder, and the names of its files and folders.

/// The version of the results format that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

pub(crate) const STUDY: &str = "study.json";
pub(crate) const RESULTS: &str = "results.json";
pub(crate) const REPORT: &str = "report.html";
pub(crate) const RUNS: &str = "runs"; // The folder of the runs' raw records.
pub const ACCURACY_FOLDER: &str = "accuracy"; // In a run's folder, like the next one.
pub const REFERENCE_FOLDER: &str = "reference"; // The accuracy pass of the `reference` device.

// These derive from the raw records. The folders are beside `study.json`; the files are per pass.
pub const DATASET_FOLDER: &str = "dataset"; // A table of results for each model on each target.
pub const FIGURES: &str = "figures";
pub const PREDICTIONS: &str = "predictions.csv";
pub const SUMMARY_LOG: &str = "mlperf_log_summary.txt";
pub const DETAIL_LOG: &str = "mlperf_log_detail.txt";
pub const ACCURACY_LOG: &str = "mlperf_log_accuracy.json";
