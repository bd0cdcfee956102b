//! The CSV tables of a results folder. Each struct is one row, and its fields are the columns.

mod query_line;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use wattrig_types::escape::for_csv;
use wattrig_types::{AgentClock, ControllerClock, Sha256, Stamp, nanos};

use crate::{Answer, AnswerLine};

pub trait CsvRow: Serialize + DeserializeOwned {
    const FILE: &'static str;
    /// The column names, separated by spaces. Even a table with no rows gets this header.
    const HEADER: &'static str;
}

/// Escapes a name that a user chose, so that a spreadsheet cannot take it for a formula.
fn escaped<S: Serializer>(name: &str, output: S) -> Result<S::Ok, S::Error> {
    output.serialize_str(&for_csv(name))
}

fn escaped_if_some<S: Serializer>(name: &Option<String>, output: S) -> Result<S::Ok, S::Error> {
    name.as_deref().map(for_csv).serialize(output)
}

/// Declares a table: its file, and a struct whose fields are its columns.
macro_rules! table {
    ($(#[$doc:meta])* $file:literal => $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $kind:ty,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $kind,)*
        }

        impl CsvRow for $name {
            const FILE: &'static str = $file;
            const HEADER: &'static str = stringify!($($field)*);
        }
    };
}

table! {
    /// One sample of the timed phase. The rows are in the order in which the answers arrived.
    "queries.csv" => QueryRow {
        query: u64,
        sample: u64, // `query` and `sample` are sequence numbers, in the order of sending.
        sample_index: u32, // The sample's index in the data set.
        /// The writer escapes the name with [`for_csv`], once for all of the device's rows.
        device: std::sync::Arc<str>,
        status: SampleStatus,
        /// When the query was due, when it was sent, and when this sample's answer came. All three
        /// are on the controller's clock, counted from the start of the timed phase.
        scheduled_ns: i64,
        issued_ns: i64,
        completed_ns: i64,
        /// When the agent received the sample. `departed_ns` is when the agent sent the answer.
        arrived_ns: Stamp<AgentClock>,
        invoke_start_ns: Stamp<AgentClock>,
        invoke_end_ns: Stamp<AgentClock>,
        departed_ns: Stamp<AgentClock>,
        simulated: bool, // Whether the device is simulated.
    }
}

impl QueryRow {
    pub fn is_ok(&self) -> bool {
        self.status == SampleStatus::Ok
    }

    /// Returns the time of the round trip, minus the time that the sample spent at the agent.
    pub fn in_transit_ns(&self) -> i64 {
        self.completed_ns - self.issued_ns - nanos(self.departed_ns.since(self.arrived_ns))
    }

    /// Returns the start and end of the runtime's invoke call, on the agent's clock.
    pub fn invoke_span(&self) -> (i64, i64) {
        (self.invoke_start_ns.nanos(), self.invoke_end_ns.nanos())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SampleStatus {
    Ok,
    Failed,
}

table! {
    /// One reading, on its power agent's clock. `edge_error_ns` is the largest error of its start
    /// and of its end.
    "power.csv" => PowerRow {
        #[serde(serialize_with = "escaped")]
        sensor: String,
        sequence: u64, // Counts the readings. A skipped one was lost on the way to the controller.
        start_ns: Stamp<AgentClock>,
        end_ns: Stamp<AgentClock>,
        edge_error_ns: i64,
        length_error_ns: i64, // The largest error of the time from the start to the end.
        /// Empty for a sensor that gives only a power.
        voltage_v: Option<f64>,
        current_a: Option<f64>,
        clipped: bool,
        simulated: bool, // Whether the sensor is simulated.
        /// A run from an early release may lack this column and the columns after it.
        #[serde(default)]
        power_w: Option<f64>, // If it is empty, the power is the voltage times the current.
        #[serde(default)]
        missed: u32, // How many measurements the agent failed to fetch since the previous row.
        #[serde(default)]
        after_reset: bool, // The sensor has reset itself since the previous reading.
        /// The row is a spot reading: one short measurement at a random time, and not an average.
        #[serde(default)]
        probe: bool,
        /// What an NVIDIA card's power gauge showed, as a check on the card's energy counter.
        #[serde(default)]
        gauge_w: Option<f64>,
    }
}

impl PowerRow {
    pub fn watts(&self) -> f64 {
        self.power_w.or_else(|| Some(self.voltage_v? * self.current_a?)).unwrap_or(f64::NAN)
    }
}

table! {
    /// One clock probe: the controller sends it, the agent receives and answers it, and it returns.
    "clock.csv" => ClockProbeRow {
        #[serde(serialize_with = "escaped")]
        host: String,
        sent_ns: Stamp<ControllerClock>,
        received_ns: Stamp<AgentClock>,
        answered_ns: Stamp<AgentClock>,
        returned_ns: Stamp<ControllerClock>,
    }
}

table! {
    /// One loaded sample: its file, its ground truth, and the hash of the tensors that it became.
    "samples.csv" => SampleRow {
        sample_index: u32,
        #[serde(serialize_with = "escaped_if_some")]
        file: Option<String>,
        label: Option<i64>,
        sha256: Sha256,
        preprocess_ns: Option<i64>, // How long its preprocessing took, if that was timed.
    }
}

table! {
    /// A classifier's five best classes for one sample, best first. No label offset is applied.
    "outputs.csv" => OutputRow {
        sample: u64, // As in `QueryRow`.
        sample_index: u32,
        /// A column is empty if the model has too few classes, or if its scores were not numbers.
        class1: Option<u32>,
        class2: Option<u32>,
        class3: Option<u32>,
        class4: Option<u32>,
        class5: Option<u32>,
        postprocess_ns: i64, // How long it took to turn the model's outputs into these classes.
    }
}

impl OutputRow {
    pub fn new(line: &AnswerLine) -> Self {
        let AnswerLine { sample, sample_index, postprocess_ns, ref answer } = *line;
        let [class1, class2, class3, class4, class5] =
            if let Answer::Classes(classes) = answer { *classes } else { [None; 5] };
        Self { sample, sample_index, class1, class2, class3, class4, class5, postprocess_ns }
    }
}

impl From<OutputRow> for AnswerLine {
    fn from(row: OutputRow) -> Self {
        let OutputRow { sample, sample_index, postprocess_ns, .. } = row;
        let answer = match [row.class1, row.class2, row.class3, row.class4, row.class5] {
            [None, ..] => Answer::Unreadable("the scores were not a number for each class".into()),
            classes => Answer::Classes(classes),
        };
        Self { sample, sample_index, postprocess_ns, answer }
    }
}

table! {
    /// The health of a device's host between two checks. What the host cannot report is empty.
    "health.csv" => HealthRow {
        #[serde(serialize_with = "escaped")]
        host: String,
        start_ns: Stamp<ControllerClock>,
        end_ns: Stamp<ControllerClock>,
        temperature_c: Option<f64>,
        throttled: Option<bool>,
        under_voltage: Option<bool>,
        other_load_cores: Option<f64>, // How many cores other programs kept busy.
        cores: Option<u32>,
        usb_resets: Option<usize>,
        /// The USB ports that were reset, separated by spaces.
        usb_ports: String,
        simulated: bool, // Whether the run is simulated.
    }
}
