//! Reads one energy measurement (a "session") of MLPerf Tiny's runner, its test program since v1.3.
//! The timed series of inferences ("trials") are in the runner's JSON file, or in what it printed.

mod printout;
mod trials;

use wattrig_types::Fault;

use super::imported_run::{ImportedPower, ImportedRun};
use super::tool_files::{RESULTS_TXT, TRIALS_JSON, ToolFiles};

pub fn has_energy(files: &ToolFiles) -> bool {
    trials::has_energy(&files.text_or_empty(TRIALS_JSON))
        || printout::has_energy(&files.text_or_empty(RESULTS_TXT))
}

/// Whether this runner or EEMBC's EnergyRunner wrote the files, with or without measuring energy.
pub fn is_from_runner(files: &ToolFiles) -> bool {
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
    Ok(ImportedRun::of_runner(target, timed_series, power, &printed))
}
