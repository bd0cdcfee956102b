//! `report.html`: one file, with no script and nothing to fetch.

mod axis;
mod figures;
mod timeline;

use maud::{DOCTYPE, Markup, PreEscaped, html};
pub(crate) use timeline::Timeline;

use crate::analysis::AnalysedCell;
use crate::records::{HostRecord, RunRecord};
use crate::results::{Cell, Run, Severity};
use crate::summary::{self, Summary};

pub(crate) fn render(analysed: &[AnalysedCell]) -> String {
    let cells: Vec<&Cell> = analysed.iter().map(|analysed| &analysed.cell).collect();
    let started = analysed.iter().find_map(|analysed| analysed.record.as_ref());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { "wattrig report" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { "wattrig report" }
                @if let Some(run) = started {
                    p.note { "Measured " (run.started_utc) " with wattrig " (run.controller.version) "." }
                }
                @if cells.iter().any(|cell| cell.simulated) {
                    p.banner {
                        "Figures marked " (simulated_tag()) " come from a model of the hardware. "
                        "They say nothing about any real device."
                    }
                }
                (overview(&cells))
                @for cell in analysed { (section(cell)) }
            }
        }
    };
    page.into_string()
}

fn overview(cells: &[&Cell]) -> Markup {
    let summary = Summary::new(cells);
    html! {
        div.scroll {
            table.figures {
                thead {
                    tr {
                        td {}
                        @for cell in cells {
                            th scope="col" {
                                a href={ "#cell-" (cell.index) } { (cell.target) } (tags(cell))
                                div.note { (cell.model) br; (cell.load()) }
                            }
                        }
                    }
                }
                @for group in &summary.groups {
                    tbody {
                        @for row in group {
                            tr {
                                th scope="row" { (row.label) }
                                @for entry in &row.entries {
                                    td { (entry.figure) " " span.note { (entry.spread) } }
                                }
                            }
                        }
                    }
                }
            }
        }
        p.note { (summary.legend.join(" ")) }
    }
}

fn section(AnalysedCell { cell, record, timeline }: &AnalysedCell) -> Markup {
    html! {
        section id={ "cell-" (cell.index) } {
            h2 { (cell.model) " on " (cell.target) (tags(cell)) }
            @for finding in &cell.findings {
                div.finding.invalid[finding.severity == Severity::Invalid] {
                    code { (finding.code) } " " (prose(&finding.message))
                    div.note { (prose(&finding.help)) }
                }
            }
            @if let Some(timeline) = timeline { (timeline_figures(timeline, cell)) }
            @for run in cell.per_run.iter().filter(|run| !run.trials.is_empty()) { (trials(run, cell)) }
            @if let Some(record) = record { (method(record, cell)) }
        }
    }
}

fn timeline_figures(timeline: &Timeline, cell: &Cell) -> Markup {
    let has_power = !timeline.power.is_empty();
    html! {
        figure {
            (figures::overview(timeline, cell.simulated))
            figcaption {
                "Run " (cell.index) "-" (timeline.repeat) ". "
                @if has_power { "Power, on the controller's clock, over the " } @else { "The " }
                "latency of the timed queries: the mean and the range in each slice of time."
                @for (index, (sensor, _)) in timeline.power.iter().enumerate() {
                    " " span class={ "key sensor-" (index % figures::COLOURS) } { (sensor) }
                }
            }
        }
        figure {
            (figures::close_up(&timeline.close_up, cell.simulated))
            figcaption {
                "The end of that run, with a row of samples for each device: pale from issue to "
                "answer, dark inside the runtime's invoke call."
                @if has_power { " Each dash of power is one reading, as long as it was averaged." }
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
                    dt { "trial " (trial.attempt) ": " (summary::load(trial.load, streams)) }
                    dd { @if let Some(why) = &trial.failure { "failed: " (prose(why)) } @else { "passed" } }
                }
            }
        }
    }
}

fn method(run: &RunRecord, cell: &Cell) -> Markup {
    let host =
        |host: &HostRecord| format!("{}, {}, wattrig {}", host.hostname, host.system, host.version);
    let params = cell.params.iter().filter(|(_, value)| !value.is_null());
    html! {
        details {
            summary { "Method" }
            dl {
                dt { "model" }
                dd { (run.model.name) ", " (run.model.format) ", SHA-256 " code { (run.model.sha256) } }
                dt { "data" }
                dd {
                    (run.data.samples) " samples"
                    @if let Some(folder) = &run.data.folder { " from " (folder) }
                    ": " (run.data.preprocessing)
                    @if let Some(scoring) = run.data.scoring { "; label offset " (scoring.label_offset) }
                }
                @if let Some(extent) = cell.extent() { dt { "samples timed" } dd { (extent) } }
                dt { "settings" }
                dd { @for (key, value) in params { code { (key) " = " (value) } " " } }
                @if let Some(loadgen) = &run.loadgen {
                    dt { "LoadGen" @if loadgen.exact { ", exact mode" } }
                    dd { @for (name, value) in loadgen.config.given() { code { (name) " = " (value) } " " } }
                }
                @for device in &run.devices {
                    dt { "device " (device.name) }
                    dd {
                        (device.kind) " on " (device.host)
                        @for (key, value) in &device.runtime { ", " (key) ": " (value) }
                    }
                }
                @for sensor in &run.sensors {
                    dt { "sensor " (sensor.name) }
                    dd { (sensor.spec.description) @if sensor.spec.simulated { (simulated_tag()) } }
                }
                dt { "controller" } dd { (host(&run.controller)) }
                @for (name, record) in &run.hosts { dt { "host " (name) } dd { (host(record)) } }
            }
        }
    }
}

/// Messages put names between backticks, for the terminal.
fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

fn tags(cell: &Cell) -> Markup {
    html! {
        @if cell.simulated { " " (simulated_tag()) }
        @if !cell.valid { " " span.tag.invalid { "invalid" } }
    }
}

fn simulated_tag() -> Markup {
    html! { span.tag { "simulated" } }
}
