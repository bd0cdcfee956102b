//! Reads the run of another benchmark tool, and makes a results folder of it.
//!
//! The folder keeps the tool's own files as its raw records. Each report parses them again.

mod eembc; // EnergyRunner, a tool of the benchmark consortium EEMBC.
mod imported_run;
mod locate;
mod mlperf;
mod tiny; // MLPerf Tiny, the benchmark for microcontrollers.
mod tool_files;

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

// A `RunnerRun` is from EEMBC or MLPerf Tiny. A `TimedSeries` is one timed phase of inferences.
pub use imported_run::{
    ImportedPower, ImportedRun, Measurements, MlperfRun, MlperfScenario, PowerLog, RunnerRun,
    TOKEN_SCORE_KEY, TimedSeries, Tokens,
};
pub use tool_files::{DETAIL_LOG, RESULTS_TXT, ToolFiles};
use wattrig_types::Fault;

use crate::files::{self, read_error, write_error};
use crate::{
    CellRecord, FORMAT_VERSION, Folder, FolderError, ImportRecord, ImportSource, StudyRecord,
};

/// The folder, inside a run's folder, that holds the tool's files.
const TOOL_FILES_FOLDER: &str = "source";

/// Makes a results folder at `output`. If the run cannot be read, nothing is written there.
/// `inferences` (only for EEMBC) overrides the files' count of inferences in each timed phase.
pub fn import(from: &Path, output: &Path, inferences: Option<u64>) -> Result<Folder, Fault> {
    Folder::check_no_results(output)?;
    let found = locate::find_run(from)?;
    let origin = found.folder.display();
    let record = ImportRecord { source: found.tool, from: origin.to_string(), inferences };
    let run = parse(&record, &found.files).map_err(|fault| fault.prefixed(origin))?;
    let cells = vec![cell_record(&run, record)];
    let study = StudyRecord { format_version: FORMAT_VERSION, cells, ..StudyRecord::default() };
    let folder = Folder::create(output, &study)?;
    let tool_folder = folder.run_path(0, 0).join(TOOL_FILES_FOLDER); // Cell 0, repeat 0.
    fs::create_dir_all(&tool_folder).map_err(write_error(&tool_folder))?;
    for (name, content) in &found.files.0 {
        files::write(&tool_folder.join(name), content)?;
    }
    Ok(folder)
}

/// Reads the run of an imported cell from the files that [`import`] copied into `folder`.
pub fn read_stored(
    folder: &Folder,
    cell: usize,
    record: &ImportRecord,
) -> Result<ImportedRun, FolderError> {
    let tool_folder = folder.run_path(cell, 0).join(TOOL_FILES_FOLDER);
    ToolFiles::read(record.source, |name| tool_folder.join(name))
        .and_then(|files| parse(record, &files))
        .map_err(|fault| read_error(&tool_folder)(io::Error::other(fault.message)))
}

pub fn parse(record: &ImportRecord, files: &ToolFiles) -> Result<ImportedRun, Fault> {
    match (record.source, record.inferences) {
        (ImportSource::Eembc, inferences) => eembc::parse(files, inferences),
        (ImportSource::Mlperf, None) => mlperf::parse(files),
        (ImportSource::Tiny, None) => tiny::parse(files),
        (ImportSource::Mlperf | ImportSource::Tiny, Some(_)) => {
            Err(Fault::new("an MLPerf log has its own count of queries", "leave --inferences out"))
        }
    }
}

/// Returns the cell that describes `run` in `study.json`.
pub fn cell_record(run: &ImportedRun, record: ImportRecord) -> CellRecord {
    CellRecord {
        index: 0,
        model: locate::model_name(Path::new(&record.from)),
        target: run.target.clone(),
        simulated: run.simulated,
        repeats: 1,
        params: run.params.clone(),
        inputs: BTreeMap::new(),
        imported: Some(record),
    }
}
