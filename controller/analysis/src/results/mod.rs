//! The contents of `results.json`.

mod cell;
mod paired;
mod run;
mod scorecard;
mod shares;

pub use cell::{Cell, Preprocessing};
pub use paired::{AnswerChanges, Baseline, PairedComparison, PairedDifference};
pub use run::{ClockOffset, Run, SubsetAccuracy};
pub use scorecard::ScoreBasis;
pub(crate) use scorecard::{SampleSet, Scorecard};
use serde::Serialize;
pub use shares::{DeviceResults, SensorResults};

use crate::findings::FindingCode;

#[derive(Clone, Debug, Serialize)]
pub struct Results {
    pub format_version: u32,
    /// The name of the study's file.
    pub study: Option<String>,
    /// The keys whose values tell the cells apart, beside model and target.
    pub varied: Vec<String>,
    /// The study was still running, so these are the results so far.
    pub running: bool,
    pub cells: Vec<Cell>,
}

impl Results {
    pub fn to_json(&self) -> String {
        wattrig_records::files::to_json(self)
    }

    /// A run that is yet to be made is not lacking.
    pub fn lacks_a_run(&self) -> bool {
        let mut missing = self.cells.iter().filter_map(Cell::missing_run);
        missing.any(|finding| finding.code != FindingCode::RunPending)
    }

    pub fn is_valid(&self) -> bool {
        self.cells.iter().all(|cell| cell.valid)
    }
}
