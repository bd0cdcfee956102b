//! Writes `report.html`, which is one file that loads nothing else. Each figure is also written to
//! an SVG file of its own.

mod axis;
mod budget; // The tables of the causes of uncertainty.
mod cell;
mod charts; // The data for each cell's figures.
mod drawing;
mod figure_files;
mod latency;
mod markup;
mod method;
mod overview;
mod paired; // Compares the answers of two cells, sample by sample.
mod panels; // A figure that has several plots.
mod paper; // The figures that compare cells, in the style of Libutti et al. (docs/studies.md).
mod power;
mod time_plots;
mod timeline;

pub(crate) use charts::CellCharts;
use charts::MAX_CELLS_WITH_FIGURES;
use figure_files::FigureFiles;
use markup::tag_if_simulated;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use wattrig_analysis::notation::count_of;
use wattrig_analysis::study::Analysis;
use wattrig_records::{Folder, FolderError, files};
use wattrig_types::escape::for_terminal as escape_control_chars;

use crate::summary::MAX_CELLS_AS_COLUMNS;

/// The most HTML that the sections of all cells may have together. It keeps the page under 5 MB.
const MAX_SECTIONS_BYTES: usize = 3_000_000;

pub fn write(analysis: &Analysis, charts: CellCharts, folder: &Folder) -> Result<(), FolderError> {
    let mut figure_files = FigureFiles::default();
    let page = page(analysis, charts, &mut figure_files);
    // Old figures are removed, because a resumed study may have voided the metrics that they show.
    let figure_folder = folder.path().join(figure_files::FOLDER);
    let FigureFiles(names_and_contents) = figure_files;
    files::replace_all(&figure_folder, &names_and_contents, figure_files::is_figure)?;
    files::write(&folder.report_path(), escape_control_chars(&page.into_string()).as_bytes())
}

fn page(analysis: &Analysis, charts: CellCharts, figure_files: &mut FigureFiles) -> Markup {
    let study = &analysis.study;
    let cells = analysis.results();
    let first_run_per_cell = analysis.cells.iter().filter_map(|analysed| analysed.record.as_ref());
    let title = study.name.as_deref().unwrap_or("wattrig report");
    let runs: usize = cells.iter().map(|cell| cell.per_run.len()).sum();
    let varied_keys = &study.varied; // The study keys whose values differ between the cells.
    // The study key `subsets` splits the data at random. A figure shows each part's accuracy.
    let has_subsets = cells.iter().any(|cell| !cell.per_subset.is_empty());
    let has_study_file = study.name.is_some(); // Only a study from a file has a name.
    let has_figures = has_study_file || cells.len() > 1 || has_subsets;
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
                @if let Some(run) = first_run_per_cell.min_by_key(|run| &run.started_utc) {
                    p.note { (count_of(runs, "run")) " of " (count_of(cells.len(), "cell")) ", measured starting at " (run.started_utc) " with wattrig " (run.controller.version) "." }
                }
                @if analysis.is_running {
                    p.banner { "The study is still running. These are its results so far." }
                }
                @if cells.iter().any(|cell| cell.simulated) {
                    p.banner {
                        "Values marked" (tag_if_simulated(true)) " come from a simulation of the hardware. "
                        "They say nothing about any real device."
                    }
                }
                section #answer { h2 { "Summary" } (overview::best_cells_and_findings(&cells, varied_keys)) }
                @if has_figures { section #figures { h2 { "Figures" } (paper::draw(&cells, varied_keys, figure_files)) } }
                section #results { h2 { "Results" } (overview::table(&cells, varied_keys)) }
                (paired::section(&cells, varied_keys))
                section #cells { h2 { "Latency and power, cell by cell" } (cell_sections(analysis, charts, figure_files)) }
                section #method { h2 { "Method" } (method::method(analysis)) }
                script { (PreEscaped(include_str!("zoom.js"))) }
            }
        }
    }
}

/// Shows the first cells that fit into the page. Every cell up to `MAX_CELLS_WITH_FIGURES` adds its
/// figures to `svgs`, even if it does not fit.
fn cell_sections(analysis: &Analysis, mut charts: CellCharts, svgs: &mut FigureFiles) -> Markup {
    let count = analysis.cells.len();
    let mut text = String::new();
    let mut shown = 0;
    for (number, analysed) in analysis.cells.iter().enumerate().take(MAX_CELLS_WITH_FIGURES) {
        let expanded = number == 0 || count <= MAX_CELLS_AS_COLUMNS; // If there are few cells, expand all.
        let charts = charts.take(analysed);
        let section = cell::section(analysed, &charts, &analysis.study.varied, expanded, svgs).0;
        let none_left_out = shown == number;
        if none_left_out && text.len() + section.len() <= MAX_SECTIONS_BYTES {
            text.push_str(&section);
            shown += 1;
        }
    }
    html! {
        (PreEscaped(text))
        @if shown < count {
            p.note { "To keep this page small, it leaves out the cells from number " (shown) " to the last. The folder " code { (figure_files::FOLDER) } " has the figures of the first " (count.min(MAX_CELLS_WITH_FIGURES)) " cells." }
        }
    }
}
