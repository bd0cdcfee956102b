//! `report.html`, one file with nothing to fetch, and its figures as files of their own.

mod axis;
mod budget;
mod cell;
mod charts;
mod drawing;
mod figures;
mod gallery;
mod latency;
mod method;
mod opening;
mod paired;
mod paper;
mod power;
mod sheet;
mod timeline;

pub(crate) use charts::CellCharts;
use charts::MAX_DRAWN;
use gallery::Gallery;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use wattrig_analysis::findings::{Finding, Severity};
use wattrig_analysis::notation::counted;
use wattrig_analysis::results::Cell;
use wattrig_analysis::study::Analysis;
use wattrig_records::{Folder, FolderError, files};
use wattrig_types::escape::visible;

use crate::summary::MAX_COLUMNS;

/// The cells' own parts of the page stop here, which keeps the whole under 5 MB.
const MAX_CELL_BYTES: usize = 3_000_000;

pub(crate) fn write(
    analysis: &Analysis,
    charts: CellCharts,
    folder: &Folder,
) -> Result<(), FolderError> {
    let (mut gallery, figures) = (Gallery::default(), folder.path().join(gallery::FOLDER));
    let page = page(analysis, charts, &mut gallery);
    // A run that was resumed may have voided what an earlier figure showed.
    files::replace_all(&figures, &gallery.0, gallery::is_figure)?;
    files::write(&folder.report_path(), visible(&page.into_string()).as_bytes())
}

fn page(analysis: &Analysis, charts: CellCharts, gallery: &mut Gallery) -> Markup {
    let (study, cells) = (&analysis.study, analysis.results());
    let records = analysis.cells.iter().filter_map(|analysed| analysed.record.as_ref());
    let title = study.name.as_deref().unwrap_or("wattrig report");
    let runs: usize = cells.iter().map(|cell| cell.per_run.len()).sum();
    let has_sweep = study.name.is_some()
        || cells.len() > 1
        || cells.iter().any(|cell| !cell.per_subset.is_empty());
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) (PreEscaped(drawing::STYLE)) }
            }
            body {
                h1 { (title) }
                @if let Some(run) = records.min_by_key(|run| &run.started_utc) {
                    p.note { (counted(runs, "run")) " of " (counted(cells.len(), "cell")) ", measured from " (run.started_utc) " with wattrig " (run.controller.version) "." }
                }
                @if analysis.is_running {
                    p.banner { "The study is still running. These are its results so far." }
                }
                @if cells.iter().any(|cell| cell.simulated) {
                    p.banner {
                        "Figures marked " (simulated_tag()) " come from a model of the hardware. "
                        "They say nothing about any real device."
                    }
                }
                section #answer { h2 { "The answer" } (opening::answer(&cells, &study.varied)) }
                @if has_sweep { section #figures { h2 { "Figures" } (paper::figures(&cells, &study.varied, gallery)) } }
                section #results { h2 { "Results" } (opening::table(&cells, &study.varied)) }
                (paired::section(&cells, &study.varied))
                section #cells { h2 { "Latency and power, cell by cell" } (cell_sections(analysis, charts, gallery)) }
                section #method { h2 { "Method" } (method::method(analysis)) }
                script { (PreEscaped(include_str!("zoom.js"))) }
            }
        }
    }
}

fn cell_sections(analysis: &Analysis, mut charts: CellCharts, gallery: &mut Gallery) -> Markup {
    let (mut text, mut shown, count) = (String::new(), 0, analysis.cells.len());
    for (number, analysed) in analysis.cells.iter().enumerate().take(MAX_DRAWN) {
        let open = number == 0 || count <= MAX_COLUMNS;
        let section =
            cell::section(analysed, &charts.take(analysed), &analysis.study.varied, open, gallery)
                .into_string();
        if shown == number && text.len() + section.len() <= MAX_CELL_BYTES {
            text.push_str(&section);
            shown += 1;
        }
    }
    html! {
        (PreEscaped(text))
        @if shown < count {
            p.note { "To keep this page small, it leaves out the cells from " (shown) " on. The folder " code { (gallery::FOLDER) } " has the figures of the first " (count.min(MAX_DRAWN)) "." }
        }
    }
}

/// With the cells that have it, where that is not plain.
fn finding(finding: &Finding, place: Option<String>) -> Markup {
    let is_invalid = finding.severity == Severity::Invalid;
    html! {
        div.finding.invalid[is_invalid] {
            code { (finding.code) } " " @if let Some(place) = place { (place) ": " } (prose(&finding.message))
            @if let (true, [only]) = (is_invalid, &finding.affects[..]) { ". Only " code { (only) } " is void." }
            div.note { (prose(&finding.help)) }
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
