//! The tables and sentences that summarise a study, both in the terminal and in the report.

mod answer; // The best cell for each question, such as "fastest".
mod describe;
mod findings;
mod hardware;
mod listing;
mod paired;
mod ranking;

pub use answer::{BestCell, ModelBestCells, NO_WINNER_NOTE, QUESTIONS, best_cells};
pub use describe::DescribeCell;
pub use findings::{FindingGroup, group_findings};
pub use hardware::{DEVICE_COLUMNS, SENSOR_COLUMNS, device_row, sensor_row};
pub use listing::CellTable;
pub use paired::{PairedRow, paired_rows};
use strum::VariantArray;
use wattrig_analysis::metrics::{Group, MetricName, Source, Unit};
use wattrig_analysis::notation::{MetricText, format_metric, time};
use wattrig_analysis::results::Cell;
use wattrig_records::import::TOKEN_SCORE_KEY; // Marks an imported language model's token rate.

/// A table with a row for each metric that some cell has, and a column for each cell.
pub struct Summary {
    /// The rows for speed, for power and for accuracy. A group with no rows is left out.
    pub groups: Vec<Vec<Row>>,
    /// The notes that explain the table.
    pub legend: Vec<String>,
}

pub struct Row {
    pub label: &'static str,
    pub entries: Vec<MetricText>,
}

/// A study with more cells than this is shown as a [`CellTable`], which has a row for each cell.
pub const MAX_CELLS_AS_COLUMNS: usize = 4;
pub const SIMULATED_NOTE: &str = "SIMULATED values come from a simulation, not from hardware.";
const CONFIDENCE_NOTE: &str = "± is the 95% interval over the runs.";
/// This note lists the causes: sensor errors, gaps, clock alignment, and differences between runs.
const UNCERTAINTY_NOTE: &str = "On power and energy, ± is the 95% uncertainty: sensor, unmeasured time, clocks and any repeats.";

impl Summary {
    pub fn new(cells: &[&Cell]) -> Self {
        let mut groups = Vec::new();
        for &group in Group::VARIANTS {
            let mut rows = Vec::new();
            if group == Group::Power && is_measured(cells, MetricName::PowerAvgW) {
                let scopes = cells.iter().map(|cell| plain_text(cell.power_scope_text()));
                rows.push(Row { label: "power of", entries: scopes.collect() });
            }
            for name in MetricName::all() {
                if name.spec().summary == Some(group) && needs_row(cells, name) {
                    let entries = cells.iter().map(|cell| metric_text(cell, name));
                    rows.push(Row { label: name.spec().label, entries: entries.collect() });
                }
            }
            groups.push(rows);
        }
        groups.retain(|rows| !rows.is_empty());
        Self { groups, legend: legend(cells) }
    }
}

fn is_measured(cells: &[&Cell], name: MetricName) -> bool {
    cells.iter().any(|cell| cell.value(name).is_some())
}

fn needs_row(cells: &[&Cell], name: MetricName) -> bool {
    let has_value = is_measured(cells, name);
    let is_voided = cells.iter().any(|cell| cell.is_void(name));
    match name {
        MetricName::AlignmentBoundNs => has_value && is_measured(cells, MetricName::PowerAvgW),
        MetricName::TopsPerW => has_value || (is_voided && is_measured(cells, MetricName::Tops)),
        _ => has_value || is_voided,
    }
}

fn legend(cells: &[&Cell]) -> Vec<String> {
    let mut legend = Vec::new();
    if let Some(tool) = cells.iter().find_map(|cell| cell.imported) {
        let method = tool.method();
        legend.push(format!("Imported, by {tool}'s method: {method}. It gives no uncertainty."));
    }
    let mut medians = cells.iter().filter_map(|cell| cell.metrics.get(&MetricName::LatencyP50Ns));
    if medians.any(|latency| latency.low.is_some()) {
        legend.push(CONFIDENCE_NOTE.into());
    }
    let mut metrics = cells.iter().flat_map(|cell| &cell.metrics);
    if metrics.any(|(name, metric)| name.needs(Source::Power) && metric.uncertainty.is_some()) {
        legend.push(UNCERTAINTY_NOTE.into());
    }
    let peaks = cells.iter().filter_map(|cell| cell.metrics.get(&MetricName::PowerPeakW));
    if let Some(averaging_ns) = peaks.filter_map(|peak| peak.averaging_ns).max() {
        let window = time(averaging_ns as f64);
        legend.push(format!("Peak power is the highest reading: a mean over {window}."));
    }
    let may_have_pauses = cells.iter().any(|cell| cell.scenario_sets_query_rate());
    if is_measured(cells, MetricName::Tops) && may_have_pauses {
        legend.push("Operations per second exclude the pauses between queries; throughput and power include them.".into());
    }
    if cells.iter().any(|cell| cell.params.get("batch").is_some_and(|batch| batch != 1)) {
        legend.push("Device time is the time of one call, for a whole batch.".into());
    }
    if MetricName::main_scores().any(|name| is_measured(cells, name)) {
        legend.push(
            "An accuracy comes with its 95% interval over the samples, whose number is n.".into(),
        );
    }
    legend
}

fn plain_text(value: String) -> MetricText {
    MetricText { value, ..MetricText::default() }
}

/// Formats a cell's metric for a table. A metric without a value is `invalid` or `-`.
fn metric_text(cell: &Cell, name: MetricName) -> MetricText {
    let metric = cell.metrics.get(&name).copied().unwrap_or_default();
    let Some(value) = metric.value else {
        return plain_text(if cell.is_void(name) { "invalid" } else { "-" }.into());
    };
    let unit = name.spec().unit; // `Score` marks MLPerf's result, whose unit depends on the test.
    let unit = match (unit, cell.text_param("scenario")) {
        (Unit::Score, "SingleStream" | "MultiStream") => Unit::Nanoseconds,
        (Unit::Score, "PeriodicMultiStream") => Unit::Streams, // Samples per query.
        (Unit::Score, _) if cell.params.contains_key(TOKEN_SCORE_KEY) => Unit::TokensPerSecond,
        (Unit::Score, _) => Unit::PerSecond, // Server and Offline.
        _ if name == MetricName::ReferenceAccuracy => {
            cell.main_score().map_or(unit, |score| score.spec().unit) // Reference device's score.
        }
        (unit, _) => unit,
    };
    format_metric(value, metric, unit)
}
