//! The content of `events.jsonl`: the phases of a pass, and what else happened during it.

use serde::{Deserialize, Serialize};
use wattrig_loadgen::CutShort;
use wattrig_types::{ControllerClock, Fault, Stamp};

use crate::JsonLine;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    /// The first line of every pass.
    Begin {
        simulated: bool, // One of the target's devices or sensors is simulated.
        /// The first timed sample's sequence number: 0, unless it continues the accuracy pass's.
        #[serde(default)]
        first_sample: u64,
    },
    /// The calendar time at `at_ns`, just before a timed phase. Only the MLPerf logs use it.
    WallClock {
        at_ns: Stamp<ControllerClock>,
        unix_ns: u64,
    },
    /// A limit such as `max_query_count` ended the timed phase early. `by` says which one.
    CutShort {
        by: CutShort,
    },
    /// Written when the phase ends. A timed phase ends with its last answer.
    Phase {
        phase: Phase,
        start_ns: Stamp<ControllerClock>,
        end_ns: Stamp<ControllerClock>,
    },
    /// How long a device took for its first sample after it loaded the model.
    FirstInference {
        device: String,
        duration_ns: i64,
    },
    /// The mean time per call of one device of a pool in the warm-up, when it worked alone.
    Alone {
        device: String,
        duration_ns: i64,
    },
    /// One step of a wiring check, in which half of a pool was kept busy. Write a device's index in
    /// the run's `devices` in binary: it was busy if digit `bit` (0 is the lowest) equals `set`.
    /// For each `bit`, the step with `set` false comes directly before the one with `set` true.
    Turn {
        bit: u32,
        set: bool,
        start_ns: Stamp<ControllerClock>,
        end_ns: Stamp<ControllerClock>,
    },
    /// The processor time of one host in a pool's timed phase. `host` is `None` for the controller.
    /// `total_ns` is summed over the cores, and `busy_ns` is the part of it that was not idle.
    ProcessorUse {
        host: Option<String>,
        cores: u32,
        busy_ns: u64,
        total_ns: u64,
        thread_ns: u64, // Of the agent's or controller's one thread that carries all queries.
    },
    /// Why a sample failed. Only the first few failures get an event; `queries.csv` marks them all.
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
    /// A device that shares a sensor with the target, but is not part of it, was used in the pass.
    BystanderUsed {
        device: String,
    },
    /// A host stopped answering clock probes. The controller continues to send them.
    ProbesFailed {
        at_ns: Stamp<ControllerClock>,
        host: String,
        fault: Fault,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    Idle,
    WarmUp,
    /// A short test of the target's speed, from which wattrig chooses the timed phase's load.
    Pilot,
    /// Every device works for a short time, so that its sensors show a step in power.
    Pulse,
    Timed,
}

impl JsonLine for Event {
    const FILE: &'static str = "events.jsonl";
}
