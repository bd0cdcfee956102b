use std::fmt;

use serde::{Deserialize, Serialize};
use wattrig_loadgen::CutShort;
use wattrig_types::{ControllerClock, Fault, Stamp};

use crate::Line;

/// A line of `events.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    /// The first line of every pass.
    Begin {
        simulated: bool,
        /// The sequence number of its first timed sample.
        #[serde(default)]
        first_sample: u64,
    },
    /// The date, just before a timed phase. Only the MLPerf logs use it.
    WallClock {
        at_ns: Stamp<ControllerClock>,
        unix_ns: u64,
    },
    /// A limit ended the timed phase.
    CutShort {
        by: CutShort,
    },
    /// Written when the phase ends. A timed phase ends with its last answer.
    Phase {
        phase: Phase,
        start_ns: Stamp<ControllerClock>,
        end_ns: Stamp<ControllerClock>,
    },
    /// The invoke call of a device's first sample after it loaded the model.
    FirstInference {
        device: String,
        duration_ns: i64,
    },
    /// A pooled device's busy time for each call in the warm-up, while the others were idle.
    Alone {
        device: String,
        duration_ns: i64,
    },
    /// Half of a pool was kept busy: the devices whose place in `devices` has this bit set, or not
    /// set. The two turns of a bit follow each other.
    Turn {
        bit: u32,
        set: bool,
        start_ns: Stamp<ControllerClock>,
        end_ns: Stamp<ControllerClock>,
    },
    /// What the processor of one of a pool's hosts did in a timed phase; with no host, the
    /// controller's. `host.proto` defines the times.
    ProcessorUse {
        host: Option<String>,
        cores: u32,
        busy_ns: u64,
        total_ns: u64,
        thread_ns: u64,
    },
    /// Why a sample failed. Only the first few are explained; `queries.csv` marks them all.
    SampleFailed {
        at_ns: Stamp<ControllerClock>,
        device: String,
        sample: u64,
        fault: Fault,
    },
    SensorFailed {
        at_ns: Stamp<ControllerClock>,
        sensor: String,
        fault: Fault,
    },
    /// A device outside the target, wired to one of its sensors, was in use during the pass.
    BystanderUsed {
        device: String,
    },
    /// A host stopped answering clock probes. It is tried again.
    ProbesFailed {
        at_ns: Stamp<ControllerClock>,
        host: String,
        fault: Fault,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Idle,
    WarmUp,
    Pilot,
    /// Every device is kept busy, to show its sensors a step.
    Pulse,
    Timed,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Idle => "idle",
            Self::WarmUp => "warm-up",
            Self::Pilot => "pilot",
            Self::Pulse => "pulse",
            Self::Timed => "timed",
        })
    }
}

impl Line for Event {
    const FILE: &'static str = "events.jsonl";
}
