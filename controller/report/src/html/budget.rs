//! The report's account of where a cell's uncertainty comes from, and of its worst cases.

use itertools::Itertools;
use maud::{Markup, html};
use wattrig_analysis::metrics::{MetricName, MetricSpec, Source};
use wattrig_analysis::notation::{bounds, format_metric, interval_of_runs};
use wattrig_analysis::results::Cell;
use wattrig_analysis::uncertainty::{ErrorSource, SensorClass, Uncertain};

use super::{prose, simulated_tag};

/// The figures whose budgets are shown. That of the energy per inference is much like the first.
const SHOWN: [MetricName; 3] =
    [MetricName::PowerAvgW, MetricName::PowerIdleW, MetricName::EnergyAboveIdlePerSampleJ];
const BOUND_CAUSES: [&str; 4] = ["clocks, edges", "between windows", "gaps", "sensor error"];

/// Nothing, for a cell with no uncertainty.
pub(super) fn budget(cell: &Cell) -> Markup {
    let columns = SHOWN.into_iter().filter(|name| cell.metric(*name).is_some());
    let columns = columns.filter_map(|name| Some((name, cell.budgets.get(&name)?))).collect_vec();
    let Some((_, first)) = columns.first() else { return html! {} };
    let shares = columns.iter().map(|(_, figure)| figure.shares()).collect_vec();
    let leading = first.shares();
    let share_of = |source: &ErrorSource| leading.get(source).copied().unwrap_or_default();
    let sources = shares.iter().flat_map(|shares| shares.keys()).sorted().dedup();
    let sources = sources.sorted_by(|a, b| share_of(b).total_cmp(&share_of(a)));
    html! {
        h4 { "Uncertainty budget" @if cell.simulated { " " (simulated_tag()) } }
        div.scroll {
            table.figures.budget {
                thead {
                    tr {
                        th scope="col" { "share of the variance" }
                        @for (name, figure) in &columns {
                            th scope="col" {
                                (name.spec().label)
                                div.note { (format_metric(figure.value, cell.metrics[name], name.spec().unit)) }
                            }
                        }
                    }
                }
                tbody {
                    @for source in sources {
                        tr {
                            th scope="row" { (source.label()) }
                            @for share in shares.iter().map(|shares| shares.get(source)) {
                                td { @if let Some(share) = share { (bar(*share)) } }
                            }
                        }
                    }
                }
            }
        }
        @for (name, figure) in columns.iter().unique_by(|(_, figure)| largest(figure)) {
            (advice(cell, *name, figure))
        }
    }
}

fn bar(share: f64) -> Markup {
    html! {
        span.share { span style=(format!("width: {:.0}%", 100.0 * share)) {} }
        @if share < 0.005 { "under 1%" } @else { (format!("{:.0}%", 100.0 * share)) }
    }
}

fn largest(figure: &Uncertain) -> Option<ErrorSource> {
    figure.shares().into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(source, _)| source)
}

fn advice(cell: &Cell, name: MetricName, figure: &Uncertain) -> Markup {
    let classes = cell.per_sensor.iter().filter(|one| one.counted).map(|one| one.class);
    let class = classes.max().unwrap_or(SensorClass::Wired);
    html! {
        @if let Some(source) = largest(figure) {
            p.note {
                "The largest term of the " (name.spec().label) " is " (source.label()) ". To shrink it, "
                (prose(source.remedy(class))) "."
            }
        }
    }
}

/// The intervals over the runs alone, the worst cases, and what the worst cases are made of.
pub(super) fn worst_cases(cell: &Cell) -> Markup {
    let figures = MetricName::needing(Source::Power)
        .into_iter()
        .filter_map(|name| Some((name, cell.metric(name)?)));
    let figures = figures.filter(|(_, metric)| metric.bound_low.is_some()).collect_vec();
    html! {
        @if !figures.is_empty() {
            details {
                summary { "Worst cases" @if cell.simulated { " " (simulated_tag()) } }
                p.note { "In a worst case every error is at its limit, and the time that a sensor did not see holds any power that it can read." }
                div.scroll {
                    table.figures {
                        thead { tr { td {} th scope="col" { "worst case" } th scope="col" { "95% over the runs alone" } } }
                        tbody {
                            @for (name, metric) in figures {
                                @let MetricSpec { label, unit, .. } = name.spec();
                                tr {
                                    th scope="row" { (label) }
                                    td { (bounds(metric, unit)) }
                                    td { (interval_of_runs(metric, unit)) }
                                }
                            }
                        }
                    }
                }
                (bound_causes(cell))
            }
        }
    }
}

fn bound_causes(cell: &Cell) -> Markup {
    html! {
        div.scroll {
            table.figures {
                thead {
                    tr {
                        th scope="col" { "width of the energy's bounds, from" }
                        @for cause in BOUND_CAUSES { th scope="col" { (cause) } }
                    }
                }
                tbody {
                    @for sensor in &cell.per_sensor {
                        @if let Some(parts) = sensor.bound_width_percent {
                            tr {
                                td { (sensor.name) }
                                @for part in parts.to_array() { td { (format!("{part:.2}%")) } }
                            }
                        }
                    }
                }
            }
        }
    }
}
