//! The table of a study's main metrics, with a row for each cell. The terminal, the report and the
//! Markdown and LaTeX exports all show it.

use itertools::Itertools;
use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::notation::{param_text, settings_text, tag_simulated};
use wattrig_analysis::results::Cell;

use super::{CONFIDENCE_NOTE, DescribeCell, SIMULATED_NOTE, UNCERTAINTY_NOTE, metric_text};

/// The first metric columns. The main scores follow, then the agreement with a reference device.
const COLUMNS: [MetricName; 8] = [
    MetricName::MlperfScore,
    MetricName::TimePerSampleNs,
    MetricName::LatencyP90Ns,
    MetricName::TokensPerS,
    MetricName::PowerAvgW,
    MetricName::EnergyPerSampleJ,
    MetricName::EnergyPerTokenJ,
    MetricName::TopsPerW,
];
/// These study keys affect every metric. Each gets a column, or is in the legend if it is constant.
const LOAD_KEYS: [&str; 3] = ["scenario", "samples_per_query", "target_qps"];
const PAUSES_NOTE: &str = "Power and energy include the pauses between queries; time per sample and operations per watt do not.";
const ANSWERS_FROM_NOTE: &str =
    "The accuracy shown for a simulated stick was measured on the device that answers_from names.";
const OFFLINE_NOTE: &str = "Offline has only one query, so its latency is the time for all the samples. A faster device may be given more samples.";

type CellPredicate<'a> = &'a dyn Fn(&Cell) -> bool;

pub struct CellTable {
    pub titles: Vec<String>,
    /// A row for each cell, in order. It starts with the cell's index, model and target.
    pub rows: Vec<Vec<String>>,
    pub metric_columns: std::ops::Range<usize>,
    pub legend: Vec<String>, // Notes to show below the table.
}

impl CellTable {
    /// `varied` lists the study keys whose values differ between the cells. Each gets a column.
    pub fn new(cells: &[&Cell], varied: &[String]) -> Self {
        let mut columns = COLUMNS.to_vec();
        columns.extend(MetricName::main_scores());
        columns.push(MetricName::Agreement);
        columns.retain(|&name| cells.iter().any(|cell| needs_column(cell, name)));
        let has_invalid = cells.iter().any(|cell| !cell.valid);
        let mut with_power_scope = cells.iter().filter(|cell| cell.power_scope.is_some());
        let shows_scope = with_power_scope.any(|cell| cell.power_scope_text() != "the device");

        let load_keys = LOAD_KEYS.map(String::from).into_iter().filter(|key| !varied.contains(key));
        let (shared, unshared): (Vec<_>, Vec<_>) =
            load_keys.partition(|key| cells.iter().map(|cell| cell.params.get(key)).all_equal());
        let keys = [varied, &unshared].concat();

        let mut titles = Vec::from(["cell", "model", "target"].map(String::from));
        titles.extend_from_slice(&keys);
        let metric_columns = titles.len()..titles.len() + columns.len();
        titles.extend(columns.iter().map(|&name| column_title(name).to_owned()));
        titles.extend(shows_scope.then(|| "power of".into())); // What the sensors measure.
        titles.extend(has_invalid.then(|| "invalid".into()));

        let mut rows = Vec::new();
        for cell in cells {
            let target = tag_simulated(&cell.target, cell.simulated);
            let mut row = vec![cell.index.to_string(), cell.model.clone(), target];
            for key in &keys {
                row.push(cell.params.get(key).and_then(param_text).unwrap_or("-".into()));
            }
            for &name in &columns {
                let text = applies(name, cell).then(|| metric_text(cell, name).to_string());
                row.push(text.unwrap_or("-".into()));
            }
            row.extend(shows_scope.then(|| cell.power_scope_text()));
            let invalid = cell.findings.iter().filter(|one| one.is_invalid());
            row.extend(has_invalid.then(|| invalid.map(|one| one.code).join(", ")));
            rows.push(row);
        }
        Self { titles, rows, metric_columns, legend: legend(cells, &shared) }
    }
}

/// Returns the metric's label, or a shorter title that keeps the table narrow.
fn column_title(name: MetricName) -> &'static str {
    match name {
        MetricName::MlperfScore => "peak",
        MetricName::PowerAvgW => "power",
        MetricName::EnergyPerSampleJ => "energy per sample",
        MetricName::Agreement => "agreement",
        _ => name.spec().label,
    }
}

/// Returns each note that applies to at least one of the cells.
fn legend(cells: &[&Cell], shared_keys: &[String]) -> Vec<String> {
    let load =
        cells.first().map(|cell| settings_text(shared_keys, &cell.params)).unwrap_or_default();
    let load_note = format!("In every cell, {load}.");
    let notes: [(&str, CellPredicate); 8] = [
        (SIMULATED_NOTE, &|cell| cell.simulated),
        (&load_note, &|_| !load.is_empty()),
        (PAUSES_NOTE, &|cell| {
            cell.scenario_sets_query_rate() && cell.value(MetricName::PowerAvgW).is_some()
        }),
        (OFFLINE_NOTE, &|cell| cell.text_param("scenario") == "Offline"),
        (CONFIDENCE_NOTE, &|cell| {
            // `low` is the lower end of the 95% confidence interval.
            cell.metric(MetricName::TimePerSampleNs).is_some_and(|time| time.low.is_some())
        }),
        (UNCERTAINTY_NOTE, &|cell| {
            cell.metric(MetricName::PowerAvgW).is_some_and(|power| power.uncertainty.is_some())
        }),
        (ANSWERS_FROM_NOTE, &|cell| {
            cell.main_score().is_some() && !cell.text_param("answers_from").is_empty()
        }),
        ("An invalid finding voids only the metrics that it affects.", &|cell| !cell.valid),
    ];
    let notes = notes.into_iter().filter(|(_, applies)| cells.iter().any(|cell| applies(cell)));
    notes.map(|(text, _)| text.into()).collect()
}

/// A metric that was measured and then voided keeps its column, which shows `invalid`.
fn needs_column(cell: &Cell, name: MetricName) -> bool {
    let is_voided = cell.is_void(name) && !cell.per_run.is_empty();
    (cell.value(name).is_some() || is_voided) && applies(name, cell)
}

/// The MLPerf score is shown only for a peak search, where it is the highest valid load (`peak`).
fn applies(name: MetricName, cell: &Cell) -> bool {
    name != MetricName::MlperfScore || cell.text_param("mode") == "peak"
}
