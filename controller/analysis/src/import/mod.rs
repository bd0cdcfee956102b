//! The metrics and findings of a run that another benchmark tool made. The metrics follow that
//! tool's own method, so they equal the results that the tool published.

mod mlperf;
mod power_log;
mod session; // One execution of a microcontroller "runner": EEMBC's EnergyRunner or MLPerf Tiny's.

use itertools::Itertools;
use wattrig_records::import::{ImportedRun, Measurements};
use wattrig_records::{CellRecord, ImportSource};

use crate::findings::Finding;
use crate::results::Cell;

pub fn analyse(record: &CellRecord, tool: ImportSource, imported: &ImportedRun) -> Cell {
    let (mut runs, findings) = match &imported.measurements {
        Measurements::Mlperf(logged) => mlperf::analyse(logged), // Gives only one run.
        Measurements::Runner(session) => session::analyse(session, tool),
    };
    for finding in findings.iter().filter(|finding| finding.is_invalid()) {
        runs.iter_mut().for_each(|run| run.void(&finding.affects)); // `affects` has metric names.
    }
    let metric_names = runs.iter().flat_map(|run| run.metrics.keys()).unique();
    Cell {
        valid: !findings.iter().any(Finding::is_invalid),
        metrics: metric_names.map(|&name| (name, session::median(&runs, name))).collect(),
        params: imported.params.clone(),
        power_scope: Some(imported.scope),
        imported: Some(tool),
        per_run: runs,
        findings,
        ..Cell::planned(record) // Gives the other fields, as for a cell without results.
    }
}
