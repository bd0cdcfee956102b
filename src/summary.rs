//! Prints a summary of a folder's results in the terminal. In this file, `varied` lists the study
//! keys whose values differ between the cells.

use wattrig_analysis::findings::{Finding, Severity};
use wattrig_analysis::notation::tag_simulated;
use wattrig_analysis::results::{Cell, Results};
use wattrig_records::Folder;
use wattrig_report::summary::{
    BestCell, CellTable, DEVICE_COLUMNS, DescribeCell, MAX_CELLS_AS_COLUMNS, NO_WINNER_NOTE,
    SENSOR_COLUMNS, SIMULATED_NOTE, Summary, best_cells, device_row, group_findings, paired_rows,
    sensor_row,
};
use wattrig_types::escape::on_one_line;

use crate::terminal::{self, BOLD, DIM, ERROR, Stream, WARNING, print, print_styled, print_table};

/// The terminal shows at most this many comparisons of two cells' answers.
const MAX_PAIRED_ROWS: usize = 3;

pub fn print_summary(results: &Results, folder: &Folder) {
    let cells: Vec<&Cell> = results.cells.iter().collect();
    if has_row_per_cell(results) {
        print_row_per_cell(&cells, &results.varied);
    } else {
        print_column_per_cell(&cells);
    }
    print_paired(&cells, &results.varied);
    print_findings(results, Stream::Stdout);
    let is_from_study_file = results.study.is_some();
    if is_from_study_file {
        print_winners(&cells, &results.varied);
    }
    print(&format!("\nresults  {}\n", folder.results_path().display()));
    print(&format!("report   {}\n", folder.report_path().display()));
}

/// Whether the table has a row for each cell. Otherwise it has a column for each cell.
fn has_row_per_cell(results: &Results) -> bool {
    results.cells.len() > MAX_CELLS_AS_COLUMNS || !results.varied.is_empty()
}

fn print_row_per_cell(cells: &[&Cell], varied: &[String]) {
    let CellTable { titles, rows, legend, .. } = CellTable::new(cells, varied);
    print("\n");
    print_table([titles].into_iter().chain(rows).collect());
    print_legend(&legend);
}

/// Prints how a cell's answers differ from another cell's or a reference device's, if they do.
fn print_paired(cells: &[&Cell], varied: &[String]) {
    let mut rows = paired_rows(cells);
    rows.retain(|row| row.comparison.answers.changed > 0);
    for row in rows.iter().take(MAX_PAIRED_ROWS) {
        let candidate = row.candidate_title(varied);
        let cell_numbers = row.cell_numbers();
        let title = format!("{candidate} ({cell_numbers}) against {}", row.baseline_title(varied));
        print_heading(&tag_simulated(&title, row.comparison.simulated));
        if let Some(main_score_difference) = row.headline() {
            print(&format!("  {main_score_difference}, paired\n"));
        }
        print(&format!("  {}\n", row.comparison.answers));
    }
    if rows.len() > MAX_PAIRED_ROWS {
        print_legend(&["The HTML report has more of these paired comparisons.".into()]);
    }
}

/// Prints the best cell of each model for each question, such as which cell is the fastest.
fn print_winners(cells: &[&Cell], varied: &[String]) {
    for winners in best_cells(cells) {
        print_heading(&tag_simulated(winners.model, winners.simulated));
        winners.winners.iter().for_each(|answer| print_winner(answer, varied));
        for question in winners.unanswered_questions {
            print(&format!("  {question:<14} {NO_WINNER_NOTE}\n"));
        }
    }
}

fn print_winner(answer: &BestCell, varied: &[String]) {
    let BestCell { question, caveat, winner, value, value_suffix, notes, tied_rival } = answer;
    let caveat = caveat.map(|caveat| format!("{caveat}: ")).unwrap_or_default();
    let mut winners = cell_name(winner, varied);
    if let Some(rival) = tied_rival {
        winners += &format!(" or {}. The first of these", cell_name(rival, varied));
    }
    print(&format!("  {question:<14} {caveat}{winners}: {value} {value_suffix}\n"));
    notes.iter().for_each(|note| print(&format!("  {:<14} {note}\n", "")));
}

fn cell_name(cell: &Cell, varied: &[String]) -> String {
    format!("{} (cell {})", cell.target_label(varied), cell.index)
}

fn print_heading(text: &str) {
    print_styled(&format!("\n{}\n", on_one_line(text)), BOLD);
}

fn print_legend(legend: &[String]) {
    if !legend.is_empty() {
        print_styled(&format!("\n{}\n", legend.join("\n")), DIM);
    }
}

fn print_column_per_cell(cells: &[&Cell]) {
    let summary = Summary::new(cells);
    if !summary.groups.is_empty() {
        print("\n");
        print_table(column_per_cell_rows(cells, &summary));
    }
    for pool in cells.iter().map(|cell| cell.pool_devices()).filter(|pool| !pool.is_empty()) {
        let rows = pool.iter().map(|device| (device_row(device), device.simulated));
        print_devices_or_sensors(DEVICE_COLUMNS, rows);
    }
    for sensors in cells.iter().map(|cell| cell.sensors_to_list()).filter(|all| !all.is_empty()) {
        let rows = sensors.iter().map(|sensor| (sensor_row(sensor), sensor.simulated));
        print_devices_or_sensors(SENSOR_COLUMNS, rows);
    }
    let mut legend = summary.legend;
    if cells.iter().any(|cell| cell.simulated) {
        legend.insert(0, SIMULATED_NOTE.into());
    }
    print_legend(&legend);
}

/// Prints the findings. With `--json`, `stream` is standard error, so the output is only JSON.
pub fn print_findings(results: &Results, stream: Stream) {
    if has_row_per_cell(results) {
        for group in group_findings(&results.cells.iter().collect::<Vec<_>>()) {
            print_finding(group.finding, &format!(" {}:", group.cells_label()), stream);
        }
        return;
    }
    let models_differ = results.cells.iter().any(|cell| cell.model != results.cells[0].model);
    for cell in &results.cells {
        let which_cells = match results.cells.len() {
            1 => String::new(),
            _ if models_differ => format!(" {}:", cell.title(/* keys to show */ &[])),
            _ => format!(" {}:", cell.target),
        };
        cell.findings.iter().for_each(|finding| print_finding(finding, &which_cells, stream));
    }
}

fn print_finding(finding: &Finding, which_cells: &str, stream: Stream) {
    if let Stream::Stdout = stream {
        stream.write("\n");
    }
    match finding.severity {
        Severity::Warning => stream.write_styled(&format!("warning[{}]", finding.code), WARNING),
        Severity::Invalid => stream.write_styled(&format!("invalid[{}]", finding.code), ERROR),
    }
    let help = terminal::format_help(&finding.help);
    stream.write(&format!("{which_cells} {}\n{help}\n", finding.message));
}

fn column_per_cell_rows(cells: &[&Cell], summary: &Summary) -> Vec<Vec<String>> {
    let mut rows = vec![
        row("target", cells.iter().map(|cell| tag_simulated(&cell.target, cell.simulated))),
        row("model", cells.iter().map(|cell| &cell.model)),
        row("scenario", cells.iter().map(|cell| cell.load_text())), // Such as `Server at 50/s`.
    ];
    let setup: fn(&Cell) -> _ = Cell::setup_text;
    for (label, text) in [("setup", setup), ("samples timed", Cell::samples_and_time_text)] {
        if cells.iter().any(|cell| text(cell).is_some()) {
            rows.push(row(label, cells.iter().map(|cell| text(cell).unwrap_or("-".into()))));
        }
    }
    for group in &summary.groups {
        rows.push(vec![String::new()]);
        rows.extend(group.iter().map(|line| row(line.label, line.entries.iter())));
    }
    rows
}

fn row(label: &str, entries: impl Iterator<Item = impl ToString>) -> Vec<String> {
    std::iter::once(label.to_owned()).chain(entries.map(|entry| entry.to_string())).collect()
}

/// Each row's `bool` says whether the device or sensor is simulated.
fn print_devices_or_sensors<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = ([String; N], bool)>,
) {
    let rows = rows.map(|(mut row, simulated)| {
        row[0] = tag_simulated(&row[0], simulated);
        row.into()
    });
    print("\n");
    print_table([titles.map(String::from).into()].into_iter().chain(rows).collect());
}
