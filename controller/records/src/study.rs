//! The content of `study.json`: a study's lab, and its planned cells.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wattrig_types::Sha256;

use crate::Params;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StudyRecord {
    pub format_version: u32,
    /// A random id that each of the study's runs stores too. Old wattrig releases wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The study file's name, without its extension. `None` if there is no study file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The study keys that differ between cells, except model and target. The cells go through
    /// their values as nested loops do, with the last key as the innermost loop.
    #[serde(default)]
    pub varied: Vec<String>,
    /// The seed that shuffles the runs. Without it, all runs of a cell precede the next cell's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shuffle_seed: Option<Seed>,
    pub lab: LabRecord,
    pub cells: Vec<CellRecord>,
}

/// Stored as text, since many JSON readers round 64-bit numbers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Seed(pub u64);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LabRecord {
    /// Each host's address.
    pub hosts: BTreeMap<String, String>,
    pub devices: BTreeMap<String, LabDeviceRecord>,
    /// A lab file's device on a fleet is a pool. Maps its name to its members' names in `devices`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pools: BTreeMap<String, Vec<String>>,
    /// Each device's kind and each sensor's description, by name. A resumed study must match them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub described: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LabDeviceRecord {
    /// The addresses of the device and of its sensors, each as `host/name`.
    pub at: String,
    pub sensors: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CellRecord {
    pub index: usize,
    pub model: String,
    pub target: String,
    pub simulated: bool, // Whether any device or sensor of the target is simulated.
    pub repeats: usize,
    pub params: Params,
    /// Hashes of the `model`, the `data` used and LoadGen's files `user_conf` and `audit_config`.
    #[serde(default)]
    pub inputs: BTreeMap<String, Sha256>,
    /// Set if another tool made the run. That tool's files are then the only records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<ImportRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportRecord {
    pub source: ImportSource,
    /// The folder that held the tool's files.
    pub from: String,
    /// The flag `--inferences`: the inferences in each timed period of EEMBC's tool EnergyRunner.
    pub inferences: Option<u64>,
}

/// A benchmark tool whose runs can be imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum ImportSource {
    #[strum(to_string = "MLPerf")]
    Mlperf,
    #[strum(to_string = "EEMBC")]
    Eembc,
    #[strum(to_string = "MLPerf Tiny")]
    Tiny,
}

impl ImportSource {
    /// Says in words how the tool computes its power or energy.
    pub fn method(self) -> &'static str {
        match self {
            Self::Mlperf => "the unweighted mean of the power meter's readings in the timed phase",
            Self::Eembc => "the median over the periods that the device marked as timed",
            Self::Tiny => "the median over the tool's repeated measurements",
        }
    }
}

impl CellRecord {
    pub const MODEL: &str = "model"; // A key of `inputs`, as is the next.
    pub const DATA: &str = "data";
}

impl TryFrom<String> for Seed {
    type Error = std::num::ParseIntError;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl From<Seed> for String {
    fn from(Seed(seed): Seed) -> Self {
        seed.to_string()
    }
}
