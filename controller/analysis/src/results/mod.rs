//! The types that `results.json` stores: the results of a study, of its cells and of their runs.

mod cell;
mod hardware;
mod paired;
mod run;
mod scorecard; // A summary of an accuracy pass, for comparing two passes sample by sample.

pub use cell::{Cell, Preprocessing};
pub use hardware::{DeviceResults, SensorResults};
pub use paired::{AnswerChanges, Baseline, PairedComparison, PairedDifference};
pub use run::{ClockOffset, Run, SubsetAccuracy};
pub use scorecard::ScoreData;
pub(crate) use scorecard::{SampleSet, Scorecard};
use serde::Serialize;

use crate::findings::FindingCode;

#[derive(Clone, Debug, Serialize)]
pub struct Results {
    pub format_version: u32, // The version of the whole results folder's format.
    pub study: Option<String>, // The name of the study's file, if it has one.
    /// The keys whose values differ between the cells, other than the model and the target.
    pub varied: Vec<String>,
    /// Whether the study was still running when these results were computed.
    pub running: bool,
    pub cells: Vec<Cell>,
}

impl Results {
    pub fn to_json(&self) -> String {
        wattrig_records::files::to_json(self)
    }

    /// Whether a planned run is missing, except for runs that a study in progress has yet to make.
    pub fn lacks_a_run(&self) -> bool {
        let mut missing = self.cells.iter().filter_map(Cell::missing_run_finding);
        missing.any(|finding| finding.code != FindingCode::RunPending)
    }

    /// Whether no cell has a finding of the severity `invalid`.
    pub fn is_valid(&self) -> bool {
        self.cells.iter().all(|cell| cell.valid)
    }
}
