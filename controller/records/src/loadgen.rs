//! The parts of `run.json` that say how LoadGen's settings came about.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wattrig_loadgen::Config;
use wattrig_types::Fault;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoadgenRecord {
    /// There was no pilot and no lengthening.
    pub exact: bool,
    /// Each setting that was made, from whatever source, by the original's name for it.
    pub config: Config,
    /// The key or the `file:line` that made each, unless it is an official value.
    pub sources: BTreeMap<String, String>,
    /// The samples to load at once, before any override in `config`.
    pub performance_samples: usize,
    pub user_conf: Option<ConfRecord>,
    pub audit_config: Option<ConfRecord>,
    /// The lines and keys that did not do what they seemed to.
    pub warnings: Vec<Fault>,
    /// How long the hosts took to say who they are.
    pub describe_ns: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConfRecord {
    pub path: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PeakRecord {
    pub end: PeakEnd,
    pub trials: Vec<Trial>,
}

/// What the run that counts is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PeakEnd {
    /// The one that confirmed the peak.
    Confirmed,
    /// No load passed, and it is a run at a light one, to show why.
    NotFound,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// Its records are in `attempts/<attempt>/`.
    pub attempt: usize,
    /// Queries a second, or streams.
    pub load: f64,
    /// Why the target did not keep up. `None` if it did.
    pub failure: Option<String>,
}
