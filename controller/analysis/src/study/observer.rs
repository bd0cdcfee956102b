//! A way for the report to see each pass while the analysis has it in memory.
//!
//! A pass can hold millions of queries, so it is read once and dropped before the next one.

use std::path::Path;

use wattrig_records::{FolderError, RunRecord};

use crate::accuracy::Predictions;
use crate::pass::Pass;
use crate::power::PowerTraces;
use crate::results::Run;

/// Receives the passes of a study, cell by cell and run by run. Each `Path` is the pass's folder.
///
/// If a method cannot read a file, the run is left out as damaged. Other errors end the analysis.
pub trait PassObserver {
    /// Receives the scored answers of the target, or of its reference device.
    fn predictions(&mut self, _: &Predictions, _: &Path) -> Result<(), FolderError> {
        Ok(())
    }

    fn accuracy_pass(&mut self, _: &RunRecord, _: &Pass, _: &Path) -> Result<(), FolderError> {
        Ok(())
    }

    fn performance_pass(&mut self, _: &PerformancePass) -> Result<(), FolderError> {
        Ok(())
    }
}

/// A performance pass whose analysis is complete.
pub struct PerformancePass<'a> {
    pub record: &'a RunRecord,
    pub pass: &'a Pass, // The pass's raw records.
    pub folder: &'a Path,
    pub run: &'a Run, // The run's metrics and findings.
    pub power: &'a PowerTraces,
}

/// The observer for callers that want only the results.
pub(super) struct NoObserver;

impl PassObserver for NoObserver {}
