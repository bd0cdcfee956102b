//! Analyses a whole results folder: first each run, then each cell, then the paired accuracies.

mod absent_runs;
mod cell;
mod conditions; // The facts about how a run was measured, such as versions, devices and sensors.
mod observer;
mod run;

pub use cell::AnalysedCell;
use cell::{StoredStudy, analyse_cell};
pub use conditions::{ChangedCondition, changed_conditions};
use observer::NoObserver;
pub use observer::{PassObserver, PerformancePass};
pub use run::check_run;
use wattrig_records::import::read_stored;
use wattrig_records::{FORMAT_VERSION, Folder, FolderError, StudyRecord};

use crate::accuracy::paired::pair_cells;
use crate::import;
use crate::results::{Cell, Results};

/// The study that a results folder describes, and the results of each of its cells.
pub struct Analysis {
    pub study: StudyRecord,
    pub cells: Vec<AnalysedCell>,
    pub is_running: bool, // A controller is still running the study.
}

/// Computes the contents of `results.json` from a folder's raw records.
pub fn analyse(folder: &Folder) -> Result<Results, FolderError> {
    Ok(Analysis::read(folder)?.with_paired_accuracy(folder)?.into_results())
}

impl Analysis {
    /// Analyses every cell of the folder. It needs no permission to write there.
    pub fn read(folder: &Folder) -> Result<Self, FolderError> {
        Self::with_observer(folder, folder.study()?, &mut NoObserver)
    }

    /// Analyses every cell of the folder's `study`, and calls `observer` with each pass.
    pub fn with_observer(
        folder: &Folder,
        study: StudyRecord,
        observer: &mut dyn PassObserver,
    ) -> Result<Self, FolderError> {
        let is_running = folder.is_in_use();
        let stored = StoredStudy { folder, record: &study, is_running };
        let mut cells = Vec::new();
        for planned in &study.cells {
            cells.push(match &planned.imported {
                Some(origin) => {
                    let run = read_stored(folder, planned.index, origin)?;
                    let measuring_tool = origin.source;
                    let cell = import::analyse(planned, measuring_tool, &run);
                    AnalysedCell { cell, record: None, imported_power: Some(run.power) }
                }
                None => analyse_cell(&stored, planned, observer)?,
            });
        }
        Ok(Self { study, cells, is_running })
    }

    /// Compares each cell's accuracy with its reference device, and with its model's first cell on
    /// the same samples. That first cell is compared with the first cells of up to 8 other models.
    pub fn with_paired_accuracy(mut self, folder: &Folder) -> Result<Self, FolderError> {
        pair_cells(folder, self.cells.iter_mut().map(|analysed| &mut analysed.cell))?;
        Ok(self)
    }

    pub fn into_results(self) -> Results {
        Results {
            format_version: FORMAT_VERSION,
            study: self.study.name,
            varied: self.study.varied, // The study keys whose values differ between cells.
            running: self.is_running,
            cells: self.cells.into_iter().map(|analysed| analysed.cell).collect(),
        }
    }

    pub fn results(&self) -> Vec<&Cell> {
        self.cells.iter().map(|analysed| &analysed.cell).collect()
    }
}
