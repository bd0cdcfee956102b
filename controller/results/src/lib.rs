//! The results folder: its raw records, and everything that is computed from them.
//!
//! Every figure is a pure function of the folder. The files are a contract that later releases
//! keep; this crate is internal to wattrig, and its API may change in any release.

mod alignment;
mod analysis;
mod attempt;
mod bounded;
mod checksums;
pub mod compare;
pub mod export;
mod files;
mod folder;
mod import;
mod metrics;
pub mod records;
mod report;
mod results;
mod spool;
mod statistics;
pub mod summary;
mod trace;
pub mod uncertainty;
pub mod wiring;

pub use alignment::{Alignment, AlignmentError};
pub use analysis::{
    Answers, HEALTH_COLUMNS, HostHealth, Pass, Query, SlowLink, check_run, coco, overload,
    passing_fault,
};
pub use attempt::Attempt;
pub use bounded::Bounded;
pub use files::Table;
pub use folder::{Folder, FolderError};
pub use import::import;
pub use metrics::{Metric, Name};
pub use results::{Cell, DeviceShare, Finding, Results, SensorShare, Severity};
pub use statistics::Shuffler;
pub use trace::{BoundParts, Profile, Trace};

use analysis::{AnalysedCell, Depth, Source};
use records::StudyRecord;
use wattrig_types::escape::visible;

/// The version of the results folder that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// Computes `results.json`, `report.html`, the figures, the data set and the MLPerf logs from the
/// raw records.
pub fn derive(folder: &Folder) -> Result<Results, FolderError> {
    let _turn = folder.await_turn_to_derive();
    let study = folder.study()?;
    let depth = Depth::Report { marks: report::marks_for(study.cells.len()) };
    let analysis = Analysis::new(folder, study, depth)?.with_pairs(folder)?;
    report::write(&analysis, folder)?;
    export::write_data_set(&analysis, &folder.path().join("dataset"))?;
    let results = analysis.into_results();
    files::write(&folder.results_path(), results.to_json().as_bytes())?;
    Ok(results)
}

/// What [`derive()`] would give, without writing anything.
pub fn analyse(folder: &Folder) -> Result<Results, FolderError> {
    Ok(Analysis::read(folder)?.with_pairs(folder)?.into_results())
}

/// A folder's plan, and what came of each cell.
struct Analysis {
    study: StudyRecord,
    cells: Vec<AnalysedCell>,
    /// A controller is still making the study's runs.
    is_running: bool,
}

impl Analysis {
    fn new(folder: &Folder, study: StudyRecord, depth: Depth) -> Result<Self, FolderError> {
        let is_running = folder.is_in_use();
        let source = Source { folder, study: &study, is_running };
        let cells = study.cells.iter().map(|cell| match &cell.imported {
            Some(record) => import::cell(folder, cell, record),
            None => analysis::cell(&source, cell, depth),
        });
        Ok(Self { cells: cells.collect::<Result<_, _>>()?, study, is_running })
    }

    /// It writes nothing, so the folder may be read-only.
    fn read(folder: &Folder) -> Result<Self, FolderError> {
        Self::new(folder, folder.study()?, Depth::Figures)
    }

    /// Compares the accuracies of the cells that were scored on the same samples.
    fn with_pairs(mut self, folder: &Folder) -> Result<Self, FolderError> {
        analysis::pair_cells(folder, self.cells.iter_mut().map(|analysed| &mut analysed.cell))?;
        Ok(self)
    }

    fn into_results(self) -> Results {
        Results {
            format_version: FORMAT_VERSION,
            study: self.study.name,
            varied: self.study.varied,
            running: self.is_running,
            cells: self.cells.into_iter().map(|analysed| analysed.cell).collect(),
        }
    }

    fn results(&self) -> Vec<&Cell> {
        self.cells.iter().map(|analysed| &analysed.cell).collect()
    }
}

/// Each once, in the order in which they first come.
fn distinct<T: Clone + Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

/// XML has no way to write most control characters, nor Unicode's last two code points.
fn as_xml(markup: maud::Markup) -> String {
    let text = visible(&markup.into_string()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{text}\n")
}
