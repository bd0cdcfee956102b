use std::fmt;

use serde::{Deserialize, Serialize};

/// Where an imported cell came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportRecord {
    pub source: ImportSource,
    /// The folder that its files were in.
    pub from: String,
    /// The flag `--inferences`.
    pub inferences: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ImportSource {
    Mlperf,
    Eembc,
    Tiny,
}

impl ImportSource {
    /// How its figures come about, for people.
    pub fn method(self) -> &'static str {
        match self {
            Self::Mlperf => "the plain mean of the analyzer's rows in the timed phase",
            Self::Eembc => "the median of the windows between the device's marks",
            Self::Tiny => "the median of the runner's trials",
        }
    }
}

impl fmt::Display for ImportSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mlperf => "MLPerf",
            Self::Eembc => "EEMBC",
            Self::Tiny => "MLPerf Tiny",
        })
    }
}
