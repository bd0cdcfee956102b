//! Makes the table of the CSV export: a row for each cell, and several columns for each metric.

use std::collections::BTreeSet;

use itertools::Itertools;
use wattrig_analysis::metrics::{Metric, MetricName};
use wattrig_analysis::study::Analysis;

use super::table::{Role, Table};

type MetricField = fn(Metric) -> Option<f64>;

/// Each column's suffix, and its field. `low` to `high` is the 95% confidence interval over the
/// repeats, or for an accuracy over the samples. A power or an energy also has worst cases
/// (`bound_low` and `bound_high`), and a ± value from all causes of error (`uncertainty`).
const METRIC_COLUMNS: [(&str, MetricField); 6] = [
    ("", |metric| metric.value),
    ("_low", |metric| metric.low),
    ("_high", |metric| metric.high),
    ("_bound_low", |metric| metric.bound_low),
    ("_bound_high", |metric| metric.bound_high),
    ("_uncertainty", |metric| metric.uncertainty),
];

pub(super) fn table(analysis: &Analysis) -> Table {
    let cells = analysis.results();
    let mut table = Table::default();
    table.add("cell", Role::Description, cells.iter().map(|cell| cell.index));
    table.add("model", Role::Description, cells.iter().map(|cell| cell.model.as_str()));
    table.add("target", Role::Description, cells.iter().map(|cell| cell.target.as_str()));
    table.add("simulated", Role::Description, cells.iter().map(|cell| cell.simulated));
    table.add("valid", Role::Description, cells.iter().map(|cell| cell.valid));
    table.add("runs", Role::Description, cells.iter().map(|cell| cell.per_run.len()));
    let scores = cells
        .iter()
        .map(|cell| cell.metric(MetricName::Top1).or_else(|| cell.metric(cell.main_score()?)));
    // `images` counts the scored samples, even if they are not images.
    table.add("images", Role::Description, scores.map(|score| Some(score?.n)));
    let scopes = cells.iter().map(|cell| Some(cell.power_scope?.to_string()));
    table.add("power_scope", Role::Description, scopes);
    // A hyperparameter here is a study key that differs between the cells.
    for key in &analysis.study.varied {
        let values = cells.iter().map(|cell| cell.params.get(key).cloned());
        table.add(key, Role::Hyperparameter, values);
    }
    for &name in cells.iter().flat_map(|cell| cell.metrics.keys()).collect::<BTreeSet<_>>() {
        for (suffix, field) in METRIC_COLUMNS {
            let values = cells.iter().map(|cell| field(cell.metric(name)?));
            table.add(format!("{name}{suffix}"), Role::Metric, values);
        }
    }
    let codes = cells.iter().map(|cell| cell.findings.iter().map(|each| each.code).join(" "));
    table.add("findings", Role::Description, codes);
    table
}
