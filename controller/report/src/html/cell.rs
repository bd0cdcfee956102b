//! One cell's section of the report: its findings, tables, figures and settings. Run `2-0` is
//! repeat 0 of cell 2. A power profile is a curve of the mean power at each moment of a call.

use maud::{Markup, html};
use wattrig_analysis::metrics::{MetricName, MetricSpec};
use wattrig_analysis::results::{Cell, Run};
use wattrig_analysis::study::AnalysedCell;
use wattrig_analysis::{HEALTH_HEADINGS, notation};

use super::charts::Charts;
use super::figure_files::FigureFiles;
use super::markup::{cell_tags, finding, named_row, table, tag_if_simulated, with_code_spans};
use super::timeline::Timeline;
use super::{budget, latency, method, power, time_plots};
use crate::summary::{self, DescribeCell};

/// The limit on the rows in the table of the hosts' health. `results.json` has all the rows.
const MAX_HEALTH_ROWS: usize = 32;

pub(super) fn section(
    AnalysedCell { cell, record: first_run, .. }: &AnalysedCell,
    Charts { timeline, latencies }: &Charts,
    varied_keys: &[String], // The study keys whose values differ between cells.
    starts_expanded: bool,
    figure_files: &mut FigureFiles,
) -> Markup {
    html! {
        details.cell id={ "cell-" (cell.index) } open[starts_expanded] {
            summary { span.note { (cell.index) } " " (cell.title(varied_keys)) (cell_tags(cell)) }
            @for problem in &cell.findings { (finding(problem, /* cells to name */ None)) }
            @if !cell.pool_devices().is_empty() { (pool_table(cell)) }
            @if !cell.per_sensor.is_empty() { (power::per_sensor_table(cell)) }
            (budget::uncertainty_table(cell))
            @if let Some(latencies) = latencies {
                @let name = format!("cell-{}-latency", cell.index);
                (figure_files.add_panels(&name, &cell.title(varied_keys), &latency::panel_figure(latencies, cell.simulated), latency::caption()))
            }
            @if let Some(timeline) = timeline { (timeline_figures(timeline, cell, figure_files)) }
            @if !cell.per_subset.is_empty() { @if let Some(score) = cell.main_score() { (subset_scores(cell, score)) } }
            @for run in cell.per_run.iter().filter(|run| !run.trials.is_empty()) { (trials(run, cell)) }
            (budget::power_bounds_table(cell))
            @if cell.per_run.iter().any(|run| !run.health.is_empty()) { (host_health_table(cell)) }
            @if let Some(record) = first_run { (method::settings(record, cell)) }
        }
    }
}

fn pool_table(cell: &Cell) -> Markup {
    let rows = html! { @for device in cell.pool_devices() { (named_row(&summary::device_row(device), device.simulated)) } };
    table(summary::DEVICE_COLUMNS, rows)
}

fn host_health_table(cell: &Cell) -> Markup {
    let hosts =
        cell.per_run.iter().flat_map(|run| run.health.iter().map(|host| (run.repeat, host.row())));
    let rows = html! {
        @for (repeat, row) in hosts.take(MAX_HEALTH_ROWS) {
            tr { td { (cell.index) "-" (repeat) } @for entry in row { td { (entry) } } }
        }
    };
    html! {
        details {
            summary { "Hosts during the timed phase" (tag_if_simulated(cell.simulated)) }
            (table(["run"].iter().chain(&HEALTH_HEADINGS), rows))
        }
    }
}

fn timeline_figures(timeline: &Timeline, cell: &Cell, figure_files: &mut FigureFiles) -> Markup {
    let has_power = !timeline.power.is_empty();
    let prefix = format!("cell-{}", cell.index);
    let timeline_caption = html! {
        @if let Some(queries) = &timeline.queries {
            "Run " (cell.index) "-" (timeline.repeat) ". "
            @if has_power { "Power, on the controller's clock, and the " } @else { "The " }
            "timed queries: " (queries.caption()) "."
        } @else { "The recorded power." }
        @for (index, (sensor, _)) in timeline.power.iter().enumerate() {
            " " span class={ "key sensor-" (index % time_plots::COLOURS) } { (sensor) }
        }
    };
    let close_up_caption = html! {
        "The end of that run, with a row for each device. Each sample is a bar: pale from its "
        "issue to its answer, and dark while the runtime runs it."
        @if has_power { " Each short line in the power plot is one reading. Its length is the time that the reading averages." }
    };
    html! {
        (figure_files.add_drawing(&format!("{prefix}-timeline"), &time_plots::overview(timeline, cell.simulated), timeline_caption))
        @if let Some(close_up) = &timeline.close_up {
            (figure_files.add_drawing(&format!("{prefix}-close-up"), &time_plots::close_up(close_up, cell.simulated), close_up_caption))
        }
        @for (number, profile) in timeline.profiles.iter().enumerate() {
            (power::profile(profile, cell.simulated, &format!("{prefix}-profile-{number}"), figure_files))
        }
    }
}

/// Shows the main score on each of the random parts into which the key `subsets` splits the data.
fn subset_scores(cell: &Cell, score: MetricName) -> Markup {
    let MetricSpec { label, unit, .. } = score.spec();
    html! {
        details {
            summary { "By subset: " (label) (tag_if_simulated(cell.simulated)) }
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

/// Each trial is stored as an attempt at the run, and is shown with that attempt's number.
fn trials(run: &Run, cell: &Cell) -> Markup {
    // In Server the load is a query rate. Otherwise it is the samples per query, called streams.
    let load_is_streams = cell.params.get("scenario").is_some_and(|name| name != "Server");
    html! {
        details {
            summary { "Peak search of run " (cell.index) "-" (run.repeat) (tag_if_simulated(cell.simulated)) }
            dl {
                @for trial in &run.trials {
                    dt { "trial " (trial.attempt) ": " (notation::format_load(trial.load, load_is_streams)) }
                    dd { @if let Some(why) = &trial.failure { "failed: " (with_code_spans(why)) } @else { "passed" } }
                }
            }
        }
    }
}
