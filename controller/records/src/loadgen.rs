//! The parts of `run.json` that say how the settings of LoadGen, the query generator, were chosen.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wattrig_loadgen::Config;
use wattrig_types::Fault;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoadgenRecord {
    /// Exact mode: wattrig used the settings as given, ran no pilot, and did not extend the run.
    pub exact: bool,
    /// Each setting that was given, by its name in MLPerf's LoadGen.
    pub config: Config,
    /// The study key or `file:line` that gave each setting. MLPerf's official values have no entry.
    pub sources: BTreeMap<String, String>,
    /// How many samples are loaded at once, unless `config` overrides it.
    pub performance_samples: usize,
    pub user_conf: Option<ConfRecord>,
    pub audit_config: Option<ConfRecord>,
    /// Warnings about conf lines and study keys whose effect is not what a user would expect.
    pub warnings: Vec<Fault>,
    /// How long the agents took to answer the controller's request to describe their hosts.
    pub describe_ns: u64,
}

/// A copy of a file of LoadGen settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConfRecord {
    pub path: String,
    pub text: String,
}

/// A search for the highest load that the target can keep up with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PeakRecord {
    pub end: PeakEnd,
    pub trials: Vec<Trial>,
}

/// How a peak search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PeakEnd {
    /// The run that was kept as the result passed at the peak load.
    Confirmed,
    /// No load passed. The run that was kept as the result has a light load, to show why.
    NotFound,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// The trial's records are in `attempts/<attempt>/`.
    pub attempt: usize,
    /// The queries per second in Server, or the samples per query in PeriodicMultiStream.
    pub load: f64,
    /// Why the target did not keep up. `None` if it did.
    pub failure: Option<String>,
}
