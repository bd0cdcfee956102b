//! The files that other benchmark tools write: their names, and their contents in memory.

use std::collections::BTreeMap;
use std::path::PathBuf;

use wattrig_types::Fault;
use wattrig_types::text::decode_lossy;

use crate::ImportSource;
use crate::files::POWER_LOG;
pub use crate::layout::DETAIL_LOG;
use crate::layout::SUMMARY_LOG;

/// Each describes a host of an MLPerf run. The client ran LoadGen, and the server read the power.
pub const CLIENT_JSON: &str = "client.json";
pub const SERVER_JSON: &str = "server.json";
/// The next three files are those of EEMBC's EnergyRunner, a tool that measures microcontrollers.
pub const ENERGY_TRACE: &str = "trace1-energy.bin"; // The energy readings of one recording.
pub const TIMESTAMPS: &str = "trace1-timestamps.json"; // When inferences started and ended.
pub const SCRIPT: &str = "script.async"; // The commands of the measurement.
pub const TRIALS_JSON: &str = "results.json"; // Each measurement that MLPerf Tiny's runner made.
/// The text that EEMBC's EnergyRunner or MLPerf Tiny's runner printed.
pub const RESULTS_TXT: &str = "results.txt";

/// The limit for an imported duration. No run lasts a year, and centuries overflow 64-bit ns.
pub const SECONDS_PER_YEAR: f64 = 366.0 * 24.0 * 3600.0;
pub const TIMESTAMP_PIN_HELP: &str =
    "check the wire to the device's pin that marks the inferences, and run the tool again";

/// The content of each file of one run. The keys are file names such as the constants above.
pub struct ToolFiles(pub BTreeMap<&'static str, Vec<u8>>);

impl ToolFiles {
    /// Reads the files of `tool` that exist. `path` returns where the file with a given name is.
    pub(super) fn read(tool: ImportSource, path: impl Fn(&str) -> PathBuf) -> Result<Self, Fault> {
        let names: &[&str] = match tool {
            ImportSource::Mlperf => &[DETAIL_LOG, POWER_LOG, SUMMARY_LOG, CLIENT_JSON, SERVER_JSON],
            ImportSource::Eembc => &[ENERGY_TRACE, TIMESTAMPS, RESULTS_TXT, SCRIPT],
            ImportSource::Tiny => &[TRIALS_JSON, RESULTS_TXT],
        };
        let mut contents = BTreeMap::new();
        for &name in names.iter().filter(|name| path(name).is_file()) {
            let content = wattrig_types::files::read(path(name)).map_err(|error| {
                let message = format!("cannot read {}", path(name).display());
                Fault::with_cause(message, &error, "check that this user may read it")
            })?;
            contents.insert(name, content);
        }
        Ok(Self(contents))
    }

    pub(super) fn bytes(&self, name: &str) -> Result<&[u8], Fault> {
        let help = "give the folder with all the files of one run (docs/commands.md)";
        let content = self.0.get(name).map(Vec::as_slice);
        content.ok_or_else(|| Fault::new(format!("there is no {name}"), help))
    }

    pub(super) fn text(&self, name: &str) -> Result<String, Fault> {
        self.bytes(name).map(decode_lossy)
    }

    pub(super) fn text_or_empty(&self, name: &str) -> String {
        self.text(name).unwrap_or_default()
    }
}

pub fn damaged_file(message: impl Into<String>) -> Fault {
    Fault::new(message, "use the file as its tool wrote it, whole and unedited")
}
