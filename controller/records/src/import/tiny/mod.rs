//! Reads one energy measurement (a "session") of the program that runs MLPerf Tiny since v1.3. Its
//! timed periods of inference ("trials" or "windows") are in a JSON file, or in what it printed.

mod printout;
mod trials;

use wattrig_types::Fault;

use super::imported_run::{ImportedPower, ImportedRun};
use super::tool_files::{PRINTOUT, TINY_TRIALS, ToolFiles};

pub fn has_energy(files: &ToolFiles) -> bool {
    trials::has_energy(&files.text_or_empty(TINY_TRIALS))
        || printout::has_energy(&files.text_or_empty(PRINTOUT))
}

/// Whether the files belong to a session of any kind, of that program or of EEMBC's EnergyRunner.
pub fn is_session(files: &ToolFiles) -> bool {
    trials::is_session(&files.text_or_empty(TINY_TRIALS))
        || printout::is_session(&files.text_or_empty(PRINTOUT))
}

pub fn parse(files: &ToolFiles) -> Result<ImportedRun, Fault> {
    let printed = files.text_or_empty(PRINTOUT);
    let (windows, power) = match files.text(TINY_TRIALS) {
        Ok(json) => trials::parse(&json)?,
        Err(_) => (printout::parse(&printed)?, ImportedPower::default()),
    };
    Ok(ImportedRun::of_session("MLPerf Tiny device", windows, power, &printed))
}
