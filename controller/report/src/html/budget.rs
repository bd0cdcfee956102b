//! The tables of a cell's errors in power and energy. The uncertainty budget shows the share of the
//! variance from each cause. A worst case assumes that every error has its largest possible value.

use itertools::Itertools;
use maud::{Markup, html};
use wattrig_analysis::metrics::{MetricName, MetricSpec, Source};
use wattrig_analysis::notation::{format_bounds, format_metric, interval_of_runs};
use wattrig_analysis::results::Cell;
use wattrig_analysis::uncertainty::{ErrorSource, SensorClass, Uncertain};

use super::markup::{table, tag_if_simulated, with_code_spans};

/// The energy per sample is left out, because it has nearly the same budget as average power.
const METRICS_WITH_BUDGET: [MetricName; 3] =
    [MetricName::PowerAvgW, MetricName::PowerIdleW, MetricName::EnergyAboveIdlePerSampleJ];
const BOUND_WIDTH_CAUSES: [&str; 4] =
    ["uncertain reading times", "the sensor's normal pauses", "missing readings", "sensor error"];

/// Returns empty HTML if no uncertainty was computed for the cell.
pub(super) fn uncertainty_table(cell: &Cell) -> Markup {
    let columns = METRICS_WITH_BUDGET.into_iter().filter(|name| cell.metric(*name).is_some());
    let columns = columns.filter_map(|name| Some((name, cell.budgets.get(&name)?))).collect_vec();
    if columns.is_empty() {
        return html! {};
    }
    let shares = columns.iter().map(|(_, budget)| budget.shares()).collect_vec();
    // The cause with the largest share in the first column comes first.
    let sources = shares.iter().flat_map(|shares| shares.keys()).sorted().dedup();
    let sources = sources.sorted_by(|&a, &b| {
        let [a, b] = [a, b].map(|source| shares[0].get(source).copied().unwrap_or_default());
        b.total_cmp(&a)
    });
    html! {
        h4 { "Uncertainty budget" (tag_if_simulated(cell.simulated)) }
        div.scroll {
            table.metrics.budget {
                thead {
                    tr {
                        th scope="col" { "share of the variance" }
                        @for (name, budget) in &columns {
                            th scope="col" {
                                (name.spec().label)
                                div.note { (format_metric(budget.value, cell.metrics[name], name.spec().unit)) }
                            }
                        }
                    }
                }
                tbody {
                    @for source in sources {
                        tr {
                            th scope="row" { (source.label()) }
                            @for share in shares.iter().map(|shares| shares.get(source)) {
                                td { @if let Some(share) = share { (share_bar(*share)) } }
                            }
                        }
                    }
                }
            }
        }
        @for (name, budget) in columns.iter().unique_by(|(_, budget)| largest_source(budget)) {
            (advice(cell, *name, budget))
        }
    }
}

fn share_bar(share: f64) -> Markup {
    html! {
        span.share { span style=(format!("width: {:.0}%", 100.0 * share)) {} }
        @if share < 0.005 { "under 1%" } @else { (format!("{:.0}%", 100.0 * share)) }
    }
}

fn largest_source(budget: &Uncertain) -> Option<ErrorSource> {
    budget.shares().into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(source, _)| source)
}

/// Says how to reduce the largest cause of uncertainty. That depends on the class of the sensors.
fn advice(cell: &Cell, name: MetricName, budget: &Uncertain) -> Markup {
    let classes = cell.per_sensor.iter().filter(|one| one.counted).map(|one| one.class);
    // The classes rise from an INA219, to another sensor that the user wired, to a built-in one.
    // The user can change the least about the highest class, so its advice suits all the sensors.
    let class = classes.max().unwrap_or(SensorClass::UserWired);
    html! {
        @if let Some(source) = largest_source(budget) {
            p.note {
                "The largest cause of uncertainty in the " (name.spec().label) " is " (source.label()) ". To shrink it, "
                (with_code_spans(source.remedy(class))) "."
            }
        }
    }
}

/// Shows each metric's worst case beside the 95% interval from the spread between the runs.
pub(super) fn power_bounds_table(cell: &Cell) -> Markup {
    let power_metrics = MetricName::needing(Source::Power).into_iter();
    let metrics = power_metrics.filter_map(|name| Some((name, cell.metric(name)?)));
    let metrics = metrics.filter(|(_, metric)| metric.bound_low.is_some()).collect_vec();
    html! {
        @if !metrics.is_empty() {
            details {
                summary { "Worst cases" (tag_if_simulated(cell.simulated)) }
                p.note { "A worst case assumes that every error has its largest possible value, and that the power could have been anywhere in the sensor's range while the sensor was not measuring." }
                div.scroll {
                    table.metrics {
                        thead { tr { td {} th scope="col" { "worst case" } th scope="col" { "95% interval from the spread of the runs alone" } } }
                        tbody {
                            @for (name, metric) in metrics {
                                @let MetricSpec { label, unit, .. } = name.spec();
                                tr {
                                    th scope="row" { (label) }
                                    td { (format_bounds(metric, unit)) }
                                    td { (interval_of_runs(metric, unit)) }
                                }
                            }
                        }
                    }
                }
                (bound_width_table(cell))
            }
        }
    }
}

/// Shows what each cause adds to the distance between a sensor's energy bounds, in % of the energy.
fn bound_width_table(cell: &Cell) -> Markup {
    let rows = html! {
        @for sensor in &cell.per_sensor {
            @if let Some(parts) = sensor.bound_width_percent {
                tr { td { (sensor.name) } @for part in parts.to_array() { td { (format!("{part:.2}%")) } } }
            }
        }
    };
    table(["width of the energy's bounds, by cause"].iter().chain(&BOUND_WIDTH_CAUSES), rows)
}
