//! A folder's results, as the terminal shows them.

use wattrig_analysis::findings::{Finding, Severity};
use wattrig_analysis::notation::tag_simulated;
use wattrig_analysis::results::{Cell, Results};
use wattrig_records::Folder;
use wattrig_report::summary::{
    ALL_BARRED, Answer, DEVICE_COLUMNS, DescribeCell, Listing, MAX_COLUMNS, SENSOR_COLUMNS,
    SIMULATED, Summary, answers, device_row, grouped, paired_rows, sensor_row,
};
use wattrig_types::escape::on_one_line;

use crate::terminal::{BOLD, DIM, ERROR, Stream, WARNING, help, print, print_styled, print_table};

/// The report has the rest.
const MAX_PAIRED_ROWS: usize = 3;

pub fn print_summary(results: &Results, folder: &Folder) {
    let cells: Vec<&Cell> = results.cells.iter().collect();
    if is_listed(results) {
        print_listing(&cells, &results.varied);
    } else {
        print_columns(&cells);
    }
    print_paired(&cells, &results.varied);
    print_findings(results, Stream::Output);
    if results.study.is_some() {
        print_answers(&cells, &results.varied);
    }
    print(&format!("\nresults  {}\n", folder.results_path().display()));
    print(&format!("report   {}\n", folder.report_path().display()));
}

/// With a row for each cell, and not a column.
fn is_listed(results: &Results) -> bool {
    results.cells.len() > MAX_COLUMNS || !results.varied.is_empty()
}

fn print_listing(cells: &[&Cell], varied: &[String]) {
    let Listing { titles, rows, legend, .. } = Listing::new(cells, varied);
    print("\n");
    print_table([titles].into_iter().chain(rows).collect());
    print_legend(&legend);
}

/// Leaves out the cells whose answers are all the same as their baseline's.
fn print_paired(cells: &[&Cell], varied: &[String]) {
    let mut rows = paired_rows(cells);
    rows.retain(|row| row.paired.answers.changed > 0);
    for row in rows.iter().take(MAX_PAIRED_ROWS) {
        let candidate = row.candidate_title(varied);
        let title =
            format!("{candidate} ({}) against {}", row.numbers(), row.baseline_title(varied));
        print_heading(&tag_simulated(&title, row.paired.simulated));
        if let Some(headline) = row.headline() {
            print(&format!("  {headline}, paired\n"));
        }
        print(&format!("  {}\n", row.paired.answers));
    }
    if rows.len() > MAX_PAIRED_ROWS {
        print_legend(&["The report compares more cells on the same samples.".into()]);
    }
}

fn print_answers(cells: &[&Cell], varied: &[String]) {
    for model in answers(cells) {
        print_heading(&tag_simulated(model.model, model.simulated));
        model.answers.iter().for_each(|answer| print_answer(answer, varied));
        for question in model.barred_questions {
            print(&format!("  {question:<14} {ALL_BARRED}\n"));
        }
    }
}

fn print_answer(answer: &Answer, varied: &[String]) {
    let Answer { question, caveat, winner, figure, of, notes, tied } = answer;
    let caveat = caveat.map(|caveat| format!("{caveat}: ")).unwrap_or_default();
    let mut who = contender(winner, varied);
    if let Some(tied) = tied {
        who += &format!(" or {}. The first", contender(tied, varied));
    }
    print(&format!("  {question:<14} {caveat}{who}: {figure} {of}\n"));
    notes.iter().for_each(|note| print(&format!("  {:<14} {note}\n", "")));
}

fn contender(cell: &Cell, varied: &[String]) -> String {
    format!("{} (cell {})", cell.contender(varied), cell.index)
}

fn print_heading(text: &str) {
    print_styled(&format!("\n{}\n", on_one_line(text)), BOLD);
}

fn print_legend(legend: &[String]) {
    if !legend.is_empty() {
        print_styled(&format!("\n{}\n", legend.join("\n")), DIM);
    }
}

fn print_columns(cells: &[&Cell]) {
    let summary = Summary::new(cells);
    if !summary.groups.is_empty() {
        print("\n");
        print_table(rows(cells, &summary));
    }
    for pool in cells.iter().map(|cell| cell.pool_devices()).filter(|pool| !pool.is_empty()) {
        let rows = pool.iter().map(|device| (device_row(device), device.simulated));
        print_shares(DEVICE_COLUMNS, rows);
    }
    for sensors in cells.iter().map(|cell| cell.separate_sensors()).filter(|all| !all.is_empty()) {
        let rows = sensors.iter().map(|sensor| (sensor_row(sensor), sensor.simulated));
        print_shares(SENSOR_COLUMNS, rows);
    }
    let simulated = cells.iter().any(|cell| cell.simulated);
    print_legend(
        &simulated.then(|| SIMULATED.into()).into_iter().chain(summary.legend).collect::<Vec<_>>(),
    );
}

/// With `--json`, which has standard output to itself, they go to standard error.
pub fn print_findings(results: &Results, stream: Stream) {
    let print = |finding: &Finding, place: String| print_finding(finding, &place, stream);
    if is_listed(results) {
        let alike = grouped(&results.cells.iter().collect::<Vec<_>>());
        return alike.iter().for_each(|one| print(one.finding, format!(" {}:", one.place())));
    }
    let models_differ = results.cells.iter().any(|cell| cell.model != results.cells[0].model);
    for cell in &results.cells {
        let place = match results.cells.len() {
            1 => String::new(),
            _ if models_differ => format!(" {}:", cell.title(&[])),
            _ => format!(" {}:", cell.target),
        };
        cell.findings.iter().for_each(|finding| print(finding, place.clone()));
    }
}

fn print_finding(finding: &Finding, place: &str, stream: Stream) {
    if let Stream::Output = stream {
        stream.write("\n");
    }
    match finding.severity {
        Severity::Warning => stream.write_styled(&format!("warning[{}]", finding.code), WARNING),
        Severity::Invalid => stream.write_styled(&format!("invalid[{}]", finding.code), ERROR),
    }
    stream.write(&format!("{place} {}\n{}\n", finding.message, help(&finding.help)));
}

fn rows(cells: &[&Cell], summary: &Summary) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    let mut row = |label: &str, entries: Vec<String>| {
        rows.push(std::iter::once(label.to_owned()).chain(entries).collect());
    };
    let each = |text: fn(&Cell) -> String| cells.iter().map(|cell| text(cell)).collect();
    row("target", each(|cell| tag_simulated(&cell.target, cell.simulated)));
    row("model", each(|cell| cell.model.clone()));
    row("scenario", each(Cell::load));
    for (label, text) in [("setup", Cell::setup as fn(&Cell) -> _), ("samples timed", Cell::extent)]
    {
        if cells.iter().any(|cell| text(cell).is_some()) {
            row(label, cells.iter().map(|cell| text(cell).unwrap_or("-".into())).collect());
        }
    }
    for group in &summary.groups {
        row("", Vec::new());
        for line in group {
            row(line.label, line.entries.iter().map(ToString::to_string).collect());
        }
    }
    rows
}

/// Each row starts with a name, and comes with whether that is simulated.
fn print_shares<const N: usize>(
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
