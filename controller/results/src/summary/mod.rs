//! The table of headline figures, in words and units, that the terminal and the report both show.

mod answer;
mod contest;
mod devices;
mod findings;
mod listing;
mod notation;
mod paired;
mod repeated;
mod sensors;

use std::fmt;

pub use answer::{ALL_BARRED, Answer, ModelAnswers, QUESTIONS, answers};
pub use devices::DEVICE_COLUMNS;
pub use findings::{Alike, cell_numbers, grouped};
pub use listing::Listing;
use notation::decimals;
pub(crate) use notation::{Scale, Unit, bounds, interval_of_runs, written};
pub use notation::{counted, load, plain, settings, time};
pub use paired::{PairedRow, paired_rows};
pub use repeated::faults_once;
pub(crate) use repeated::findings_once;
pub use sensors::SENSOR_COLUMNS;

use crate::import::SCORE_UNIT;
use crate::metrics::{Metric, Name};
use crate::results::{Cell, Finding};

/// A row for each figure that some cell has, and a column for each cell.
pub struct Summary {
    /// Speed, power and accuracy. A group with no rows is left out.
    pub groups: Vec<Vec<Row>>,
    /// What the notations in use mean.
    pub legend: Vec<String>,
}

pub struct Row {
    pub label: &'static str,
    pub entries: Vec<Entry>,
}

#[derive(Default)]
pub struct Entry {
    pub figure: String,
    /// Its uncertainty, or its interval.
    pub spread: String,
}

/// A study of more cells than this has a row for each, and not a column.
pub const MAX_COLUMNS: usize = 4;
pub const SIMULATED: &str = "SIMULATED figures come from a model, not from hardware.";
const INTERVALS: &str = "± is the 95% interval over the runs.";
const UNCERTAINTY: &str =
    "On power and energy, ± is the 95% uncertainty: sensor, unseen time, clocks and any repeats.";

const GROUPS: [&[(Name, &str, Unit)]; 3] = [
    &[
        (Name::LatencyP50Ns, "latency p50", Unit::Nanoseconds),
        (Name::LatencyP90Ns, "latency p90", Unit::Nanoseconds),
        (Name::LatencyP99Ns, "latency p99", Unit::Nanoseconds),
        (Name::MlperfScore, "MLPerf score", Unit::Score),
        (Name::ThroughputPerS, "throughput", Unit::PerSecond),
        (Name::TokensPerS, "token throughput", Unit::TokensPerSecond),
        (Name::Tops, "operations", Unit::Tops),
        (Name::DeviceP50Ns, "device time p50", Unit::Nanoseconds),
        (Name::FirstInferenceNs, "first inference", Unit::Nanoseconds),
        (Name::OverheadP50Ns, "overhead p50", Unit::Nanoseconds),
        (Name::DeviceBusyPercent, "device busy", Unit::Percent),
    ],
    &[
        (Name::PowerIdleW, "idle power", Unit::Watts),
        (Name::PowerAvgW, "average power", Unit::Watts),
        (Name::PowerPeakW, "peak power", Unit::Watts),
        (Name::EnergyPerSampleJ, "energy per inference", Unit::Joules),
        (Name::EnergyAboveIdlePerSampleJ, "the same above idle", Unit::Joules),
        (Name::EnergyPerQueryJ, "energy per query", Unit::Joules),
        (Name::EnergyPerTokenJ, "energy per token", Unit::Joules),
        (Name::TopsPerW, "operations per watt", Unit::TopsPerWatt),
        (Name::AlignmentBoundNs, "clocks aligned to", Unit::Nanoseconds),
    ],
    &[
        (Name::Top1, "top-1", Unit::Share),
        (Name::Top5, "top-5", Unit::Share),
        (Name::Map, "mAP", Unit::Share),
        (Name::Bleu, "BLEU", Unit::Points),
        (Name::WithinTolerance, "within tolerance", Unit::Share),
        (Name::ReferenceAccuracy, "the reference's", Unit::Share),
        (Name::Agreement, "agreement with it", Unit::Share),
    ],
];

impl Name {
    /// Its label and unit, if it is in the summary.
    pub(crate) fn heading(self) -> (&'static str, Unit) {
        let row = GROUPS.into_iter().flatten().find(|(name, ..)| *name == self);
        row.map(|&(_, label, unit)| (label, unit)).expect("it is a headline figure")
    }

    /// Such as `top-1 82.4%`.
    pub(crate) fn accuracy_of(self, metric: Metric) -> String {
        let (label, unit) = self.heading();
        format!("{label} {}", written(metric.value.unwrap_or_default(), metric, unit).figure)
    }
}

impl Summary {
    pub fn new(cells: &[&Cell]) -> Self {
        let metrics = |name| cells.iter().filter_map(move |cell| cell.metrics.get(&name));
        let measured = |name| metrics(name).any(|metric| metric.value.is_some());
        let voided = |name| cells.iter().any(|cell| cell.voids(name));
        let shown = |name| match name {
            Name::AlignmentBoundNs => measured(Name::PowerAvgW) && measured(name),
            Name::TopsPerW => measured(name) || (voided(name) && measured(Name::Tops)),
            _ => measured(name) || voided(name),
        };
        let row = |&(name, label, unit): &(Name, &'static str, Unit)| {
            let entries = cells.iter().map(|cell| entry(cell, name, unit)).collect();
            shown(name).then_some(Row { label, entries })
        };
        let mut groups = GROUPS.map(|rows| rows.iter().filter_map(row).collect::<Vec<_>>());
        if measured(Name::PowerAvgW) {
            let entry = |cell: &&Cell| Entry { figure: cell.enclosure(), ..Entry::default() };
            groups[1]
                .insert(0, Row { label: "power of", entries: cells.iter().map(entry).collect() });
        }

        let mut legend = Vec::new();
        if let Some(source) = cells.iter().find_map(|cell| cell.imported) {
            let method = source.method();
            legend.push(format!(
                "Imported, by {source}'s method: {method}. It gives no uncertainty."
            ));
        }
        if metrics(Name::LatencyP50Ns).any(|metric| metric.low.is_some()) {
            legend.push(INTERVALS.into());
        }
        if Name::POWER.into_iter().flat_map(metrics).any(|metric| metric.uncertainty.is_some()) {
            legend.push(UNCERTAINTY.into());
        }
        if let Some(averaging) = metrics(Name::PowerPeakW).filter_map(|m| m.averaging_ns).max() {
            let over = time(averaging as f64);
            legend.push(format!("Peak power is the highest reading: a mean over {over}."));
        }
        if measured(Name::Tops) && cells.iter().any(|cell| cell.is_paced()) {
            legend.push("Operations a second leave out the pauses between queries; throughput and power do not.".into());
        }
        if cells.iter().any(|cell| cell.params.get("batch").is_some_and(|batch| batch != 1)) {
            legend.push("Device time is that of one call, for a whole batch.".into());
        }
        if Name::SCORES.into_iter().any(measured) {
            legend.push("An accuracy comes with its 95% interval over the n samples.".into());
        }
        Self { groups: groups.into_iter().filter(|rows| !rows.is_empty()).collect(), legend }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.figure, self.spread).trim_end())
    }
}

pub fn marked(name: &str, simulated: bool) -> String {
    format!("{name}{}", if simulated { " SIMULATED" } else { "" })
}

impl Cell {
    /// The scenario and what sets its load, such as `Server at 50/s`.
    pub fn load(&self) -> String {
        let number = |key| self.params.get(key).and_then(|value| value.as_f64());
        let peak = if self.word("mode") == "peak" { " (peak search)" } else { "" };
        match (self.word("scenario"), number("target_qps"), number("samples_per_query")) {
            ("Server", Some(rate), _) => format!("Server at {rate}/s{peak}"),
            (scenario, Some(rate), Some(samples)) => {
                format!("{scenario} of {samples} at {rate}/s{peak}")
            }
            (scenario, _, Some(samples)) => format!("{scenario} of {samples}{peak}"),
            (scenario, ..) => format!("{scenario}{peak}"),
        }
    }

    /// Its load may have been fitted to its target, so that a slower target's queries take no longer.
    pub(crate) fn is_saturated(&self) -> bool {
        self.word("scenario") == "Offline" || self.word("mode") == "peak"
    }

    /// Its model, its target, and its values of these keys.
    pub fn title(&self, keys: &[String]) -> String {
        format!("{} on {}", self.model, self.contender(keys))
    }

    /// Its target, and its values of these keys.
    pub fn contender(&self, keys: &[String]) -> String {
        let settings = settings(keys, &self.params);
        format!("{}{}{settings}", self.target, if settings.is_empty() { "" } else { ", " })
    }

    pub(crate) fn word(&self, key: &str) -> &str {
        self.params.get(key).and_then(|word| word.as_str()).unwrap_or_default()
    }

    /// How much was timed, such as `2 runs, 4012 samples in 10.0 s`.
    pub fn extent(&self) -> Option<String> {
        let samples: usize = self.per_run.iter().map(|run| run.samples).sum();
        let duration: i64 = self.per_run.iter().map(|run| run.duration_ns).sum();
        let runs = if self.per_run.len() > 1 {
            format!("{} runs, ", self.per_run.len())
        } else {
            String::new()
        };
        (samples > 0).then(|| format!("{runs}{samples} in {:.1} s", duration as f64 / 1e9))
    }

    /// Nothing but its MLPerf score is void.
    pub(crate) fn is_only_mlperf_invalid(&self) -> bool {
        let mut invalid = self.findings.iter().filter(|f| f.severity == crate::Severity::Invalid);
        invalid.all(|finding| finding.affects == [Name::MlperfScore])
    }

    /// Its runs are valid by MLPerf's rules, and its target sustained their load.
    fn kept_up(&self) -> bool {
        let codes = [Finding::MLPERF_INVALID, Finding::FALLING_BEHIND, Finding::NO_PEAK];
        !self.findings.iter().any(|finding| codes.contains(&finding.code))
    }

    fn is_paced(&self) -> bool {
        matches!(self.word("scenario"), "Server" | "PeriodicMultiStream")
    }

    fn voids(&self, name: Name) -> bool {
        let invalid = self.findings.iter().filter(|f| f.severity == crate::Severity::Invalid);
        invalid.into_iter().any(|finding| finding.affects.contains(&name))
    }
}

fn entry(cell: &Cell, name: Name, unit: Unit) -> Entry {
    let metric = cell.metrics.get(&name).copied().unwrap_or_default();
    entry_of(cell, name, metric, unit)
}

fn entry_of(cell: &Cell, name: Name, metric: Metric, unit: Unit) -> Entry {
    let Metric { value: Some(value), .. } = metric else {
        let figure = if cell.voids(name) { "invalid" } else { "-" };
        return Entry { figure: figure.into(), ..Entry::default() };
    };
    let unit = match (unit, cell.word("scenario")) {
        (Unit::Score, "SingleStream" | "MultiStream") => Unit::Nanoseconds,
        (Unit::Score, "PeriodicMultiStream") => Unit::Streams,
        (Unit::Score, _) if cell.params.contains_key(SCORE_UNIT) => Unit::TokensPerSecond,
        (Unit::Score, _) => Unit::PerSecond,
        _ if name == Name::ReferenceAccuracy => cell.score().map_or(unit, |own| own.heading().1),
        (unit, _) => unit,
    };
    written(value, metric, unit)
}
