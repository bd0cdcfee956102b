//! What a report opens with: the answer, what is invalid, and the table of figures.

use itertools::Itertools;
use maud::{Markup, html};
use wattrig_analysis::findings::Severity;
use wattrig_analysis::results::Cell;

use super::{finding, prose, simulated_tag, tags};
use crate::summary::{
    ALL_BARRED, Answer, DescribeCell, Listing, MAX_COLUMNS, ModelAnswers, QUESTIONS, Summary,
    answers, grouped,
};

const MAX_ROWS: usize = 1000;

pub(super) fn answer(cells: &[&Cell], varied: &[String]) -> Markup {
    let answers = answers(cells);
    let findings = grouped(cells);
    let (invalid, warnings): (Vec<_>, Vec<_>) =
        findings.iter().partition(|one| one.finding.severity == Severity::Invalid);
    html! {
        @for model in answers.iter().take(MAX_ROWS) {
            h3 { (model.model) @if model.simulated { " " (simulated_tag()) } }
            div.cards { @for question in QUESTIONS { (cards(model, question, varied)) } }
        }
        h3 { "What is invalid" }
        @if invalid.is_empty() { p { "Nothing." } }
        @for alike in invalid { (finding(alike.finding, Some(alike.place()))) }
        @if !warnings.is_empty() {
            details open {
                summary { "Warnings: " (warnings.iter().map(|one| one.finding.code).join(", ")) }
                @for alike in warnings { (finding(alike.finding, Some(alike.place()))) }
            }
        }
    }
}

fn cards(model: &ModelAnswers, question: &str, varied: &[String]) -> Markup {
    let answers = Vec::from_iter(model.answers.iter().filter(|answer| answer.question == question));
    let is_barred = model.barred_questions.contains(&question);
    html! {
        @for answer in &answers { (card(answer, varied)) }
        @if answers.is_empty() {
            div.card.empty {
                div.question { (question) }
                div.note { @if is_barred { (ALL_BARRED) } @else { "no cell has that figure" } }
            }
        }
    }
}

fn card(answer: &Answer, varied: &[String]) -> Markup {
    let Answer { question, caveat, winner, figure, of, notes, tied } = answer;
    html! {
        div.card {
            div.question { (question) @if let Some(caveat) = caveat { ": " (caveat) } }
            (contender(winner, varied))
            @if let Some(tied) = tied { div.note { "or" } (contender(tied, varied)) }
            div { strong { (figure.value) } " " span.note { (figure.spread) } " " (of) }
            @for note in notes { div.note { (note) } }
        }
    }
}

fn contender(cell: &Cell, varied: &[String]) -> Markup {
    html! {
        a.winner href={ "#cell-" (cell.index) } { (cell.target) }
        @if !cell.valid { " " span.tag.invalid { "invalid in part" } }
        div.note { (wattrig_analysis::notation::settings(varied, &cell.params)) }
    }
}

pub(super) fn table(cells: &[&Cell], varied: &[String]) -> Markup {
    if cells.len() <= MAX_COLUMNS && varied.is_empty() {
        return by_column(cells);
    }
    let Listing { titles, rows, figures, legend } = Listing::new(cells, varied);
    html! {
        div.scroll {
            table.figures.listing {
                thead { tr { @for (at, title) in titles.iter().enumerate() { th.number[figures.contains(&at)] scope="col" { (title.replace('_', " ")) } } } }
                tbody {
                    @for (row, cell) in rows.iter().zip(cells).take(MAX_ROWS) {
                        tr {
                            td { a href={ "#cell-" (cell.index) } { (cell.index) } }
                            td { (cell.model) }
                            td { (cell.target) @if cell.simulated { " " (simulated_tag()) } }
                            @for (at, text) in row.iter().enumerate().skip(3) {
                                @let (figure, spread) = text.split_at(text.find(['±', '(']).filter(|_| figures.contains(&at)).unwrap_or(text.len()));
                                td.number[figures.contains(&at)] { (figure) span.note { (spread) } }
                            }
                        }
                    }
                }
            }
        }
        p.note { (prose(&legend.join(" "))) @if rows.len() > MAX_ROWS { " These are the first " (MAX_ROWS) " cells: results.json has them all." } }
    }
}

fn by_column(cells: &[&Cell]) -> Markup {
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
                                div.note { (cell.model) br; (cell.load()) @if let Some(setup) = cell.setup() { br; (setup) } }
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
