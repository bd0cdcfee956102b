//! One flat table of a folder's cells, with each metric's uncertainty, interval and bounds.

use std::collections::BTreeSet;

use itertools::Itertools;
use wattrig_analysis::metrics::{Metric, MetricName};
use wattrig_analysis::study::Analysis;

use super::table::{Role, Table};

type Part = fn(Metric) -> Option<f64>;

const PARTS: [(&str, Part); 6] = [
    ("", |metric| metric.value),
    ("_low", |metric| metric.low),
    ("_high", |metric| metric.high),
    ("_bound_low", |metric| metric.bound_low),
    ("_bound_high", |metric| metric.bound_high),
    ("_uncertainty", |metric| metric.uncertainty),
];

pub(super) fn table(analysis: &Analysis) -> Table {
    let (cells, mut table) = (analysis.results(), Table::default());
    let each = || cells.iter();
    table.add("cell", Role::Label, each().map(|cell| cell.index));
    table.add("model", Role::Label, each().map(|cell| cell.model.as_str()));
    table.add("target", Role::Label, each().map(|cell| cell.target.as_str()));
    table.add("simulated", Role::Label, each().map(|cell| cell.simulated));
    table.add("valid", Role::Label, each().map(|cell| cell.valid));
    table.add("runs", Role::Label, each().map(|cell| cell.per_run.len()));
    table.add(
        "images",
        Role::Label,
        each().map(|cell| {
            Some(cell.metric(MetricName::Top1).or_else(|| cell.metric(cell.main_score()?))?.n)
        }),
    );
    table.add("power_scope", Role::Label, each().map(|cell| Some(cell.power_scope?.to_string())));
    for key in &analysis.study.varied {
        table.add(key, Role::Hyperparameter, each().map(|cell| cell.params.get(key).cloned()));
    }
    for &name in each().flat_map(|cell| cell.metrics.keys()).collect::<BTreeSet<_>>() {
        for (suffix, part) in PARTS {
            table.add(
                format!("{name}{suffix}"),
                Role::Metric,
                each().map(|cell| part(cell.metric(name)?)),
            );
        }
    }
    let codes = each().map(|cell| cell.findings.iter().map(|one| one.code).join(" "));
    table.add("findings", Role::Label, codes);
    table
}
