//! The report's table of accuracies that were measured on the same samples. Each row compares a
//! cell with a baseline: another cell of the study or, if `baseline` is `None`, a reference device.

use maud::{Markup, html};
use wattrig_analysis::metrics::{Metric, MetricName, MetricSpec};
use wattrig_analysis::notation::format_metric;
use wattrig_analysis::results::{Cell, PairedDifference};

use super::markup::tag_if_simulated;
use crate::summary::{PairedRow, paired_rows};

const MAX_ROWS: usize = 200;
const COLUMNS: [&str; 8] = [
    "candidate",
    "baseline",
    "score",
    "difference, in percentage points",
    "right to wrong",
    "wrong to right",
    "wrong to another wrong answer",
    "answers changed",
];

/// Returns nothing if no cell has a baseline. `varied` has the keys that differ between the cells.
pub(super) fn section(cells: &[&Cell], varied: &[String]) -> Markup {
    let rows = paired_rows(cells);
    html! {
        @if !rows.is_empty() {
            section #paired {
                h2 { "Accuracy on the same samples" }
                div.scroll {
                    table.metrics.paired {
                        thead { tr { @for title in COLUMNS { th scope="col" { (title) } } } }
                        @for row in rows.iter().take(MAX_ROWS) { (comparison(row, varied)) }
                    }
                }
                p.note {
                    "A difference is the candidate's score minus the baseline's, with its paired 95% interval. "
                    "It is bold if that interval does not include 0. Cells share a row if they have the same model, the same baseline and the same numbers in this table."
                    @if rows.len() > MAX_ROWS { " These are the first " (MAX_ROWS) " of " (rows.len()) " rows: results.json has them all." }
                }
            }
        }
    }
}

/// Returns a table row for each score. `row.cells` are the candidates that have these same results.
/// Only the first row shows how many answers changed from the baseline to the candidate.
fn comparison(row: &PairedRow, varied: &[String]) -> Markup {
    let answers = row.comparison.answers;
    let mut differences = row.comparison.differences.iter();
    let row_count = differences.len().max(1);
    html! {
        tbody {
            tr {
                td.compared rowspan=(row_count) { (cell_title(row.cells[0], &row.candidate_title(varied), &row.cell_numbers())) }
                td.compared rowspan=(row_count) {
                    @match row.baseline {
                        Some(cell) => (cell_title(cell, &row.baseline_title(varied), &format!("cell {}", cell.index))),
                        None => (row.baseline_title(varied)),
                    }
                }
                @match differences.next() {
                    Some((name, difference)) => (score_columns(*name, difference)),
                    None => td colspan="4" { "too few samples for an interval" },
                }
                td { (count_or_dash(answers.wrong_to_other_wrong)) }
                td { (answers.changed) " " span.note { "of " (answers.samples) } }
            }
            @for (name, difference) in differences { tr { (score_columns(*name, difference)) td colspan="2" {} } }
        }
    }
}

fn cell_title(cell: &Cell, title: &str, cell_numbers: &str) -> Markup {
    html! {
        (title) (tag_if_simulated(cell.simulated))
        div.note { a href={ "#cell-" (cell.index) } { (cell_numbers) } }
    }
}

fn score_columns(name: MetricName, difference: &PairedDifference) -> Markup {
    let MetricSpec { label, unit, .. } = name.spec();
    let candidate =
        format_metric(difference.candidate, /* no interval */ Metric::default(), unit);
    let baseline =
        format_metric(difference.baseline, /* no interval */ Metric::default(), unit);
    let delta = difference.delta;
    html! {
        td { (label) " " (candidate) " " span.note { "from " (baseline) } }
        td {
            @if delta.may_be_zero() { (delta.percentage_points()) } @else { strong { (delta.percentage_points()) } }
            " " span.note { (delta.interval()) }
        }
        td { (count_or_dash(difference.right_to_wrong)) }
        td { (count_or_dash(difference.wrong_to_right)) }
    }
}

fn count_or_dash(answers: Option<usize>) -> String {
    answers.map_or("-".into(), |number| number.to_string())
}
