//! The report's account of one cell.

use maud::{Markup, html};
use wattrig_analysis::metrics::{MetricName, MetricSpec};
use wattrig_analysis::results::{Cell, Run};
use wattrig_analysis::study::AnalysedCell;
use wattrig_analysis::{HEALTH_COLUMNS, notation};

use super::charts::Charts;
use super::gallery::Gallery;
use super::latency::Latencies;
use super::timeline::Timeline;
use super::{budget, figures, finding, method, power, prose, simulated_tag, tags};
use crate::summary;
use crate::summary::DescribeCell;

/// results.json has them all.
const MAX_HEALTH_ROWS: usize = 32;

pub(super) fn section(
    AnalysedCell { cell, record, .. }: &AnalysedCell,
    Charts { timeline, latency }: &Charts,
    varied: &[String],
    open: bool,
    gallery: &mut Gallery,
) -> Markup {
    html! {
        details.cell id={ "cell-" (cell.index) } open[open] {
            summary { span.note { (cell.index) } " " (cell.title(varied)) (tags(cell)) }
            @for one in &cell.findings { (finding(one, None)) }
            @if !cell.pool_devices().is_empty() { (shares(cell)) }
            @if !cell.per_sensor.is_empty() { (power::sensors(cell)) }
            (budget::budget(cell))
            @if let Some(latency) = latency {
                @let name = format!("cell-{}-latency", cell.index);
                (gallery.sheet(&name, &cell.title(varied), &latency.sheet(cell.simulated), Latencies::caption()))
            }
            @if let Some(timeline) = timeline { (timeline_figures(timeline, cell, gallery)) }
            @if let Some(score) = cell.main_score().filter(|_| !cell.per_subset.is_empty()) { (subsets(cell, score)) }
            @for run in cell.per_run.iter().filter(|run| !run.trials.is_empty()) { (trials(run, cell)) }
            (budget::worst_cases(cell))
            @if cell.per_run.iter().any(|run| !run.health.is_empty()) { (health(cell)) }
            @if let Some(record) = record { (method::settings(record, cell)) }
        }
    }
}

fn shares(cell: &Cell) -> Markup {
    html! {
        div.scroll {
            table.figures {
                thead { tr { @for title in summary::DEVICE_COLUMNS { th scope="col" { (title) } } } }
                tbody {
                    @for device in cell.pool_devices() {
                        tr {
                            @let [name, figures @ ..] = summary::device_row(device);
                            td { (name) @if device.simulated { " " (simulated_tag()) } }
                            @for figure in figures { td { (figure) } }
                        }
                    }
                }
            }
        }
    }
}

fn health(cell: &Cell) -> Markup {
    let rows =
        cell.per_run.iter().flat_map(|run| run.health.iter().map(|host| (run.repeat, host.row())));
    html! {
        details {
            summary { "Hosts during the timed phase" @if cell.simulated { " " (simulated_tag()) } }
            div.scroll {
                table.figures {
                    thead { tr { th scope="col" { "run" } @for title in HEALTH_COLUMNS { th scope="col" { (title) } } } }
                    tbody {
                        @for (repeat, row) in rows.take(MAX_HEALTH_ROWS) {
                            tr { td { (cell.index) "-" (repeat) } @for entry in row { td { (entry) } } }
                        }
                    }
                }
            }
        }
    }
}

fn timeline_figures(timeline: &Timeline, cell: &Cell, gallery: &mut Gallery) -> Markup {
    let has_power = !timeline.power.is_empty();
    let name = |what: &str| format!("cell-{}-{what}", cell.index);
    let whole = html! {
        @if let Some(queries) = &timeline.queries {
            "Run " (cell.index) "-" (timeline.repeat) ". "
            @if has_power { "Power, on the controller's clock, over the " } @else { "The " }
            "timed queries: " (queries.how_drawn()) "."
        } @else { "The recorded power." }
        @for (index, (sensor, _)) in timeline.power.iter().enumerate() {
            " " span class={ "key sensor-" (index % figures::COLOURS) } { (sensor) }
        }
    };
    let end = html! {
        "The end of that run, with a row of samples for each device: pale from issue to "
        "answer, dark inside the runtime's invoke call."
        @if has_power { " Each dash of power is one reading, as long as it was averaged." }
    };
    html! {
        (gallery.drawing(&name("timeline"), &figures::overview(timeline, cell.simulated), whole))
        @if let Some(close_up) = &timeline.close_up {
            (gallery.drawing(&name("close-up"), &figures::close_up(close_up, cell.simulated), end))
        }
        @for (number, folded) in timeline.profiles.iter().enumerate() {
            (power::profile(folded, cell.simulated, &name(&format!("profile-{number}")), gallery))
        }
    }
}

fn subsets(cell: &Cell, score: MetricName) -> Markup {
    let MetricSpec { label, unit, .. } = score.spec();
    html! {
        details {
            summary { "By subset: " (label) @if cell.simulated { " " (simulated_tag()) } }
            dl {
                @for subset in &cell.per_subset {
                    @let metric = subset.metrics[&score];
                    dt { "subset " (subset.subset) }
                    dd { @match metric.value { Some(value) => (notation::format_metric(value, metric, unit)), None => "-" } }
                }
            }
        }
    }
}

fn trials(run: &Run, cell: &Cell) -> Markup {
    let streams = cell.params.get("scenario").is_some_and(|name| name != "Server");
    html! {
        details {
            summary { "Peak search of run " (cell.index) "-" (run.repeat) @if cell.simulated { " " (simulated_tag()) } }
            dl {
                @for trial in &run.trials {
                    dt { "trial " (trial.attempt) ": " (notation::load(trial.load, streams)) }
                    dd { @if let Some(why) = &trial.failure { "failed: " (prose(why)) } @else { "passed" } }
                }
            }
        }
    }
}
