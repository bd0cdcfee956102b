//! The parts of `run.json` that say how the settings of LoadGen, the query generator, were chosen.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wattrig_loadgen::Config;
use wattrig_types::Fault;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoadgenRecord {
    /// Exact mode: wattrig ran no pilot. Only in a peak search did it choose a rate or run length.
    pub exact: bool,
    /// The settings that were not left to LoadGen's defaults, by their names in LoadGen.
    pub config: Config,
    /// For each setting that the user gave, the study key or the `file:line` that gave it.
    pub sources: BTreeMap<String, String>,
    /// The number of loaded samples, unless `config` has `performance_sample_count_override`.
    pub performance_samples: usize,
    pub user_conf: Option<ConfRecord>,    // LoadGen's `user.conf`.
    pub audit_config: Option<ConfRecord>, // LoadGen's `audit.config`, for compliance tests.
    /// Warnings about ignored or overridden settings, and conf file lines that LoadGen misreads.
    pub warnings: Vec<Fault>,
    /// How long the agents took to describe their hosts. Logged as `get_sut_name_duration_ns`.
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
    pub end: PeakSearchEnd,
    pub trials: Vec<Trial>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PeakSearchEnd {
    /// After the trials, the target kept up with the peak load in a last run, which is the result.
    Confirmed,
    /// No load was confirmed. The result is a run at the first trial's load or less, to show why.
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
