//! A study's headline figures with a row for each cell, for the terminal, the report and a paper.

use itertools::Itertools;
use wattrig_analysis::findings::Severity;
use wattrig_analysis::metrics::{Metric, MetricName, Unit};
use wattrig_analysis::notation::{param_text, settings, tag_simulated};
use wattrig_analysis::results::Cell;

use super::{INTERVALS, SIMULATED, UNCERTAINTY, entry_of};
use crate::summary::DescribeCell;

const COLUMNS: [(MetricName, &str, Unit); 13] = [
    (MetricName::MlperfScore, "peak", Unit::Score),
    (MetricName::TimePerSampleNs, "time per sample", Unit::Nanoseconds),
    (MetricName::LatencyP90Ns, "latency p90", Unit::Nanoseconds),
    (MetricName::TokensPerS, "token throughput", Unit::TokensPerSecond),
    (MetricName::PowerAvgW, "power", Unit::Watts),
    (MetricName::EnergyPerSampleJ, "energy per sample", Unit::Joules),
    (MetricName::EnergyPerTokenJ, "energy per token", Unit::Joules),
    (MetricName::TopsPerW, "operations per watt", Unit::TopsPerWatt),
    (MetricName::Top1, "top-1", Unit::Share),
    (MetricName::Map, "mAP", Unit::Share),
    (MetricName::Bleu, "BLEU", Unit::Points),
    (MetricName::WithinTolerance, "within tolerance", Unit::Share),
    (MetricName::Agreement, "agreement", Unit::Share),
];
/// No figure can be read without these, so each is in a column or in the legend.
const LOAD_KEYS: [&str; 3] = ["scenario", "samples_per_query", "target_qps"];
const PAUSES: &str = "Power and energy include the pauses between queries; time per sample and operations per watt do not.";
const OFFLINE: &str =
    "Offline's latency is the length of its one query, which may be sized to its target.";

pub struct Listing {
    pub titles: Vec<String>,
    /// In the order of the cells. Each starts with the cell's number.
    pub rows: Vec<Vec<String>>,
    /// The columns that hold figures.
    pub figures: std::ops::Range<usize>,
    pub legend: Vec<String>,
}

impl Listing {
    /// `varied` are the keys that get a column.
    pub fn new(cells: &[&Cell], varied: &[String]) -> Self {
        let any = |test: &dyn Fn(&Cell) -> bool| cells.iter().any(|cell| test(cell));
        let shown = |(name, ..): &(MetricName, _, _)| {
            any(&|cell| {
                let is_tried =
                    cell.value(*name).is_some() || (cell.voids(*name) && !cell.per_run.is_empty());
                is_tried && applies(*name, cell)
            })
        };
        let columns: Vec<_> = COLUMNS.into_iter().filter(shown).collect();
        let has_invalid = any(&|cell| !cell.valid);
        let has_host = any(&|cell| cell.power_scope.is_some() && cell.enclosure() != "the device");

        let load_keys = LOAD_KEYS.map(String::from).into_iter().filter(|key| !varied.contains(key));
        let (differing, shared): (Vec<_>, Vec<_>) = load_keys
            .partition(|key| any(&|cell| cell.params.get(key) != cells[0].params.get(key)));
        let keys = [varied, &differing].concat();

        let mut titles = Vec::from(["cell", "model", "target"].map(String::from));
        titles.extend_from_slice(&keys);
        let figures = titles.len()..titles.len() + columns.len();
        titles.extend(columns.iter().map(|(_, title, _)| title.to_string()));
        titles.extend(has_host.then(|| "power of".into()));
        titles.extend(has_invalid.then(|| "invalid".into()));

        let row = |cell: &&Cell| {
            let mut row = vec![
                cell.index.to_string(),
                cell.model.clone(),
                tag_simulated(&cell.target, cell.simulated),
            ];
            row.extend(
                keys.iter()
                    .map(|key| cell.params.get(key).and_then(param_text).unwrap_or("-".into())),
            );
            row.extend(columns.iter().map(|&(name, _, unit)| {
                if !applies(name, cell) {
                    return "-".into();
                }
                entry_of(cell, name, cell.metric(name).unwrap_or_default(), unit).to_string()
            }));
            row.extend(has_host.then(|| cell.enclosure()));
            let invalid = cell.findings.iter().filter(|one| one.severity == Severity::Invalid);
            row.extend(has_invalid.then(|| invalid.map(|one| one.code).join(", ")));
            row
        };

        let has = |name, part: fn(Metric) -> Option<f64>| {
            any(&|cell| cell.metric(name).and_then(part).is_some())
        };
        let lender = |cell: &Cell| {
            cell.main_score().is_some() && !cell.text_param("answers_from").is_empty()
        };
        let load = cells.first().map(|cell| settings(&shared, &cell.params)).unwrap_or_default();
        let legend = [
            (any(&|cell| cell.simulated), SIMULATED),
            (!load.is_empty(), &format!("In every cell, {load}.")),
            (any(&|cell| cell.is_paced() && cell.value(MetricName::PowerAvgW).is_some()), PAUSES),
            (any(&|cell| cell.text_param("scenario") == "Offline"), OFFLINE),
            (has(MetricName::TimePerSampleNs, |metric| metric.low), INTERVALS),
            (has(MetricName::PowerAvgW, |metric| metric.uncertainty), UNCERTAINTY),
            (any(&lender), "A simulated stick's accuracy is that of a runtime on a processor."),
            (has_invalid, "An invalid finding voids only the figures that it affects."),
        ];
        let legend = legend.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.into());
        Self { titles, rows: cells.iter().map(row).collect(), figures, legend: legend.collect() }
    }
}

/// A score is a peak only if it was searched for.
fn applies(name: MetricName, cell: &Cell) -> bool {
    name != MetricName::MlperfScore || cell.text_param("mode") == "peak"
}
