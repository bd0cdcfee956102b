//! Reads one energy measurement (a "session") of the "runner", the tool of MLPerf Tiny 1.3 and up.
//! The timed series of inferences ("trials") are in the runner's JSON file, or in what it printed.

mod printout;
mod trials;

use wattrig_types::Fault;

use super::imported_run::{ImportedPower, ImportedRun};
use super::tool_files::{RESULTS_TXT, TRIALS_JSON, ToolFiles};

/// Whether the session measured energy. The JSON file has power readings; the printout has none.
pub fn has_energy(files: &ToolFiles) -> bool {
    trials::has_energy(&files.text_or_empty(TRIALS_JSON))
        || printout::has_energy(&files.text_or_empty(RESULTS_TXT))
}

/// Whether this runner or the older tool EnergyRunner wrote the files, with or without energy data.
pub fn is_session_of_any_kind(files: &ToolFiles) -> bool {
    trials::is_from_runner(&files.text_or_empty(TRIALS_JSON))
        || printout::is_from_runner(&files.text_or_empty(RESULTS_TXT))
}

pub fn parse(files: &ToolFiles) -> Result<ImportedRun, Fault> {
    let printed = files.text_or_empty(RESULTS_TXT);
    let (timed_series, power) = match files.text(TRIALS_JSON) {
        Ok(json) => trials::parse(&json)?,
        Err(_) => (printout::parse(&printed)?, ImportedPower::default()),
    };
    let target = "MLPerf Tiny device";
    Ok(ImportedRun::of_timed_series(target, timed_series, power, &printed))
}
