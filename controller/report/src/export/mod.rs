//! Exports a folder's results in formats that other tools read. `docs/studies.md` describes them.

mod assets;
mod cells;
mod document;
mod hada;
mod instances;
mod perfetto;
mod table;

use std::path::Path;

use assets::Asset;
use wattrig_analysis::findings::FindingCode;
use wattrig_analysis::study::Analysis;
use wattrig_records::files::{replace_all, write_all};
use wattrig_records::{Folder, FolderError};
use wattrig_types::Fault;

use crate::summary::CellTable;

/// The name and the text of each file.
type Files = Vec<(String, String)>;

const STILL_RUNNING: &str = "the study is still running, so these are its results so far";
const LOST_RUNS: [FindingCode; 2] = [FindingCode::RunDamaged, FindingCode::RunMissing];

/// For each `Asset` (one model on one target), writes a CSV of its runs and a JSON description.
pub(crate) fn write_exported_results(analysis: &Analysis, to: &Path) -> Result<(), FolderError> {
    let assets = Asset::all(analysis);
    let names = Asset::file_names_after_last_run(analysis);
    let files = assets.iter().flat_map(|asset| asset.files(&asset.runs_with_uncertainties()));
    let may_delete = |old_file: &str| names.iter().any(|name| name == old_file);
    replace_all(to, &Files::from_iter(files), may_delete)
}

/// A folder that has been analysed for export.
pub struct Exporter<'a> {
    folder: &'a Folder,
    analysis: Analysis,
}

impl<'a> Exporter<'a> {
    pub fn read(folder: &'a Folder) -> Result<Self, Fault> {
        Ok(Self { folder, analysis: Analysis::read(folder)? })
    }

    /// Returns a warning for each run that is damaged or missing, and one if the study is not over.
    pub fn omissions(&self) -> Vec<String> {
        let mut omissions = Vec::new();
        for cell in self.analysis.results() {
            let lost = cell.findings.iter().filter(|finding| LOST_RUNS.contains(&finding.code));
            omissions.extend(lost.map(|loss| format!("cell {}: {}", cell.index, loss.message)));
        }
        omissions.extend(self.analysis.is_running.then_some(STILL_RUNNING.into()));
        omissions
    }

    pub fn has_a_damaged_run(&self) -> bool {
        let mut findings = self.analysis.cells.iter().flat_map(|analysed| &analysed.cell.findings);
        findings.any(|finding| finding.code == FindingCode::RunDamaged)
    }

    /// Writes CSV tables with a row for each sample ("instance") of each cell.
    pub fn instances(&self, to: &Path) -> Result<(), Fault> {
        let mut files = Files::new();
        for asset in Asset::all(&self.analysis) {
            let table = instances::table(&asset, self.folder)?;
            if !table.is_empty() {
                files.extend(asset.files(&table));
            }
        }
        write_unless_empty(to, &files, self.folder)
    }

    /// Writes the results for HADA, a tool that chooses hardware. Returns what had to be left out.
    pub fn hada(&self, to: &Path) -> Result<Vec<String>, Fault> {
        let (files, omissions) = hada::files(&self.analysis);
        write_unless_empty(to, &files, self.folder).map(|()| omissions)
    }

    /// Writes the performance passes of `runs` (`CELL-REPEAT`; all if empty) for Perfetto's viewer.
    pub fn perfetto(&self, runs: &[String], to: &Path) -> Result<(), Fault> {
        perfetto::write(self, runs, to)
    }

    /// Returns a table with a row for each cell.
    pub fn csv(&self) -> String {
        cells::table(&self.analysis).to_csv()
    }

    pub fn markdown(&self) -> String {
        document::markdown(&self.cell_table())
    }

    pub fn latex(&self) -> String {
        document::latex(&self.cell_table())
    }

    fn cell_table(&self) -> CellTable {
        let keys_that_differ_between_cells = &self.analysis.study.varied;
        CellTable::new(&self.analysis.results(), keys_that_differ_between_cells)
    }
}

fn write_unless_empty(to: &Path, files: &Files, from: &Folder) -> Result<(), Fault> {
    if files.is_empty() { Err(nothing_to_export(from)) } else { Ok(write_all(to, files)?) }
}

fn nothing_to_export(folder: &Folder) -> Fault {
    let name = folder.path().display();
    let help =
        format!("`wattrig report {name}` lists the runs; imported runs have no per-query records");
    Fault::new(format!("{name} has no run that this format can hold"), help)
}
