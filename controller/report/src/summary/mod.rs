//! The table of headline figures, in words and units, that the terminal and the report both show.

mod answer;
mod contest;
mod describe;
mod devices;
mod findings;
mod listing;
mod paired;
mod sensors;

pub use answer::{ALL_BARRED, Answer, ModelAnswers, QUESTIONS, answers};
pub use describe::DescribeCell;
pub use devices::{DEVICE_COLUMNS, device_row};
pub use findings::{Alike, grouped};
pub use listing::Listing;
pub use paired::{PairedRow, paired_rows};
pub use sensors::{SENSOR_COLUMNS, sensor_row};
use strum::VariantArray;
use wattrig_analysis::metrics::{Group, Metric, MetricName, Source, Unit};
use wattrig_analysis::notation::{MetricText, format_metric, time};
use wattrig_analysis::results::Cell;
use wattrig_records::import::SCORE_UNIT;

/// A row for each figure that some cell has, and a column for each cell.
pub struct Summary {
    /// Speed, power and accuracy. A group with no rows is left out.
    pub groups: Vec<Vec<Row>>,
    /// What the notations in use mean.
    pub legend: Vec<String>,
}

pub struct Row {
    pub label: &'static str,
    pub entries: Vec<MetricText>,
}

/// A study of more cells than this has a row for each, and not a column.
pub const MAX_COLUMNS: usize = 4;
pub const SIMULATED: &str = "SIMULATED figures come from a model, not from hardware.";
const INTERVALS: &str = "± is the 95% interval over the runs.";
const UNCERTAINTY: &str =
    "On power and energy, ± is the 95% uncertainty: sensor, unseen time, clocks and any repeats.";

impl Summary {
    pub fn new(cells: &[&Cell]) -> Self {
        let metrics = |name| cells.iter().filter_map(move |cell| cell.metrics.get(&name));
        let measured = |name| metrics(name).any(|metric| metric.value.is_some());
        let voided = |name| cells.iter().any(|cell| cell.voids(name));
        let shown = |name| match name {
            MetricName::AlignmentBoundNs => measured(MetricName::PowerAvgW) && measured(name),
            MetricName::TopsPerW => measured(name) || (voided(name) && measured(MetricName::Tops)),
            _ => measured(name) || voided(name),
        };
        let mut groups = Vec::new();
        for &group in Group::VARIANTS {
            let mut rows = Vec::new();
            if group == Group::Power && measured(MetricName::PowerAvgW) {
                let enclosures = cells.iter().map(|cell| cell.enclosure());
                let entries =
                    enclosures.map(|figure| MetricText { value: figure, ..MetricText::default() });
                rows.push(Row { label: "power of", entries: entries.collect() });
            }
            for name in
                MetricName::all().filter(|&name| name.spec().summary == Some(group) && shown(name))
            {
                let entries = cells.iter().map(|cell| entry(cell, name, name.spec().unit));
                rows.push(Row { label: name.spec().label, entries: entries.collect() });
            }
            groups.push(rows);
        }

        let mut legend = Vec::new();
        if let Some(source) = cells.iter().find_map(|cell| cell.imported) {
            let method = source.method();
            legend.push(format!(
                "Imported, by {source}'s method: {method}. It gives no uncertainty."
            ));
        }
        if metrics(MetricName::LatencyP50Ns).any(|metric| metric.low.is_some()) {
            legend.push(INTERVALS.into());
        }
        if MetricName::needing(Source::Power)
            .into_iter()
            .flat_map(metrics)
            .any(|metric| metric.uncertainty.is_some())
        {
            legend.push(UNCERTAINTY.into());
        }
        if let Some(averaging) =
            metrics(MetricName::PowerPeakW).filter_map(|m| m.averaging_ns).max()
        {
            let over = time(averaging as f64);
            legend.push(format!("Peak power is the highest reading: a mean over {over}."));
        }
        if measured(MetricName::Tops) && cells.iter().any(|cell| cell.is_paced()) {
            legend.push("Operations a second leave out the pauses between queries; throughput and power do not.".into());
        }
        if cells.iter().any(|cell| cell.params.get("batch").is_some_and(|batch| batch != 1)) {
            legend.push("Device time is that of one call, for a whole batch.".into());
        }
        if MetricName::main_scores().any(measured) {
            legend.push("An accuracy comes with its 95% interval over the n samples.".into());
        }
        Self { groups: groups.into_iter().filter(|rows| !rows.is_empty()).collect(), legend }
    }
}

fn entry(cell: &Cell, name: MetricName, unit: Unit) -> MetricText {
    let metric = cell.metrics.get(&name).copied().unwrap_or_default();
    entry_of(cell, name, metric, unit)
}

fn entry_of(cell: &Cell, name: MetricName, metric: Metric, unit: Unit) -> MetricText {
    let Metric { value: Some(value), .. } = metric else {
        let figure = if cell.voids(name) { "invalid" } else { "-" };
        return MetricText { value: figure.into(), ..MetricText::default() };
    };
    let unit = match (unit, cell.text_param("scenario")) {
        (Unit::Score, "SingleStream" | "MultiStream") => Unit::Nanoseconds,
        (Unit::Score, "PeriodicMultiStream") => Unit::Streams,
        (Unit::Score, _) if cell.params.contains_key(SCORE_UNIT) => Unit::TokensPerSecond,
        (Unit::Score, _) => Unit::PerSecond,
        _ if name == MetricName::ReferenceAccuracy => {
            cell.main_score().map_or(unit, |own| own.spec().unit)
        }
        (unit, _) => unit,
    };
    format_metric(value, metric, unit)
}
