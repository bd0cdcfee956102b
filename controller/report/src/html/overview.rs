//! The top of the report: the best targets, the findings, and the table of metrics.

use itertools::Itertools;
use maud::{Markup, html};
use wattrig_analysis::results::Cell;

use super::markup::{cell_tags, finding, tag_if_simulated, with_code_spans};
use crate::summary::{
    BestCell, CellTable, DescribeCell, MAX_CELLS_AS_COLUMNS, ModelBestCells, NO_WINNER_NOTE,
    QUESTIONS, Summary, best_cells, group_findings,
};

const MAX_ROWS: usize = 1000; // The most models in the summary, and the most cells in the table.

/// Shows each model's best cells, and the findings. The study keys in `varied` differ among cells.
pub(super) fn best_cells_and_findings(cells: &[&Cell], varied: &[String]) -> Markup {
    let best_by_model = best_cells(cells);
    let findings = group_findings(cells);
    let (invalid, warnings): (Vec<_>, Vec<_>) =
        findings.iter().partition(|one| one.finding.is_invalid());
    html! {
        @for model in best_by_model.iter().take(MAX_ROWS) {
            h3 { (model.model) (tag_if_simulated(model.simulated)) }
            div.cards { @for question in QUESTIONS { (cards(model, question, varied)) } }
        }
        h3 { "What is invalid" }
        @if invalid.is_empty() { p { "Nothing." } }
        @for group in invalid { (finding(group.finding, Some(group.cells_label()))) }
        @if !warnings.is_empty() {
            details open {
                summary { "Warnings: " (warnings.iter().map(|one| one.finding.code).join(", ")) }
                @for group in warnings { (finding(group.finding, Some(group.cells_label()))) }
            }
        }
    }
}

/// Draws a box ("card") for each of the model's winners of a `question`, such as "fastest".
/// An overloaded cell got queries faster than it could answer. It cannot win on speed or energy.
fn cards(model: &ModelBestCells, question: &str, varied: &[String]) -> Markup {
    let winners = Vec::from_iter(model.winners.iter().filter(|best| best.question == question));
    let all_invalid_or_overloaded = model.unanswered_questions.contains(&question);
    html! {
        @for best in &winners { (card(best, varied)) }
        @if winners.is_empty() {
            div.card.empty {
                div.question { (question) }
                div.note { @if all_invalid_or_overloaded { (NO_WINNER_NOTE) } @else { "no cell has that metric" } }
            }
        }
    }
}

fn card(best: &BestCell, varied: &[String]) -> Markup {
    // `caveat` says why the win means little. `tied_rival` is not clearly worse than the winner.
    let BestCell { question, caveat, winner, value, value_suffix, notes, tied_rival } = best;
    html! {
        div.card {
            div.question { (question) @if let Some(caveat) = caveat { ": " (caveat) } }
            (cell_link(winner, varied))
            @if let Some(tied_rival) = tied_rival { div.note { "or" } (cell_link(tied_rival, varied)) }
            div { strong { (value.value) } " " span.note { (value.spread) } " " (value_suffix) }
            @for note in notes { div.note { (note) } }
        }
    }
}

fn cell_link(cell: &Cell, varied: &[String]) -> Markup {
    html! {
        a.winner href={ "#cell-" (cell.index) } { (cell.target) }
        // The tag means that an `invalid` finding voids some of the cell's metrics.
        @if !cell.valid { " " span.tag.invalid { "partly invalid" } }
        div.note { (wattrig_analysis::notation::settings_text(varied, &cell.params)) }
    }
}

pub(super) fn table(cells: &[&Cell], varied: &[String]) -> Markup {
    if cells.len() <= MAX_CELLS_AS_COLUMNS && varied.is_empty() {
        return table_with_cell_columns(cells); // This layout has no place for varied keys.
    }
    let CellTable { titles, rows, metric_columns, legend } = CellTable::new(cells, varied);
    html! {
        div.scroll {
            table.metrics.listing {
                thead { tr { @for (column, title) in titles.iter().enumerate() { th.number[metric_columns.contains(&column)] scope="col" { (title.replace('_', " ")) } } } }
                tbody {
                    @for (row, cell) in rows.iter().zip(cells).take(MAX_ROWS) {
                        tr {
                            td { a href={ "#cell-" (cell.index) } { (cell.index) } }
                            td { (cell.model) }
                            td { (cell.target) (tag_if_simulated(cell.simulated)) }
                            // The row's first three texts are the index, the model and the target.
                            @for (column, text) in row.iter().enumerate().skip(3) {
                                @let is_metric = metric_columns.contains(&column);
                                @let (value, spread) = if is_metric { split_off_spread(text) } else { (text.as_str(), "") };
                                td.number[is_metric] { (value) span.note { (spread) } }
                            }
                        }
                    }
                }
            }
        }
        p.note { (with_code_spans(&legend.join(" "))) @if rows.len() > MAX_ROWS { " These are the first " (MAX_ROWS) " cells: results.json has them all." } }
    }
}

/// Splits a text such as `1.90 W ± 1.5%` into the value and its spread (interval or uncertainty).
fn split_off_spread(text: &str) -> (&str, &str) {
    text.split_at(text.find(['±', '(']).unwrap_or(text.len()))
}

fn table_with_cell_columns(cells: &[&Cell]) -> Markup {
    let summary = Summary::new(cells);
    html! {
        div.scroll {
            table.metrics {
                thead {
                    tr {
                        td {}
                        @for cell in cells {
                            th scope="col" {
                                a href={ "#cell-" (cell.index) } { (cell.target) } (cell_tags(cell))
                                div.note { (cell.model) br; (cell.load_text()) @if let Some(setup) = cell.setup_text() { br; (setup) } }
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
                                    td { (entry.value) " " span.note { (entry.spread) } }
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
