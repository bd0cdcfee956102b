//! What a report opens with: the answer, what is invalid, and the table of figures.

use maud::{Markup, html};

use super::{finding, prose, simulated_tag, tags};
use crate::results::{Cell, Severity};
use crate::summary::{Answer, Listing, MOST_COLUMNS, Summary, answers, grouped};

const MOST_ROWS: usize = 1000;
/// Each question, and why it may have no answer.
const UNANSWERED: [(&str, &str); 3] = [
    ("fastest", "No cell has a valid time."),
    ("most frugal", "No valid cell has an energy."),
    ("most accurate", "No accuracy was measured."),
];

pub(super) fn answer(cells: &[&Cell], varied: &[String]) -> Markup {
    let answers = answers(cells);
    let findings = grouped(cells);
    let (invalid, warnings): (Vec<_>, Vec<_>) =
        findings.iter().partition(|one| one.finding.severity == Severity::Invalid);
    let same_group = |a: &Answer, b: &Answer| {
        (&a.winner.model, a.winner.simulated) == (&b.winner.model, b.winner.simulated)
    };
    html! {
        @for group in answers.chunk_by(same_group).take(MOST_ROWS) {
            h3 { (group[0].winner.model) @if group[0].winner.simulated { " " (simulated_tag()) } }
            div.cards {
                @for one in group { (card(one, varied)) }
                @for (question, why) in UNANSWERED {
                    @if group.iter().all(|one| one.question != question) { div.card.empty { div.question { (question) } div.note { (why) } } }
                }
            }
        }
        h3 { "What is invalid" }
        @if invalid.is_empty() { p { "Nothing." } }
        @for alike in invalid { (finding(alike.finding, Some(alike.place()))) }
        @if !warnings.is_empty() {
            details open {
                summary { "Warnings: " (warnings.iter().map(|one| one.finding.code).collect::<Vec<_>>().join(", ")) }
                @for alike in warnings { (finding(alike.finding, Some(alike.place()))) }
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
            div { strong { (figure.figure) } " " span.note { (figure.spread) } " " (of) }
            @for note in notes { div.note { (note) } }
        }
    }
}

fn contender(cell: &Cell, varied: &[String]) -> Markup {
    html! {
        a.winner href={ "#cell-" (cell.index) } { (cell.target) }
        @if !cell.valid { " " span.tag.invalid { "invalid in part" } }
        div.note { (crate::summary::settings(varied, &cell.params)) }
    }
}

pub(super) fn table(cells: &[&Cell], varied: &[String]) -> Markup {
    if cells.len() <= MOST_COLUMNS && varied.is_empty() {
        return by_column(cells);
    }
    let Listing { titles, rows, figures, legend } = Listing::new(cells, varied);
    html! {
        div.scroll {
            table.figures.listing {
                thead { tr { @for (at, title) in titles.iter().enumerate() { th.number[figures.contains(&at)] scope="col" { (title.replace('_', " ")) } } } }
                tbody {
                    @for (row, cell) in rows.iter().zip(cells).take(MOST_ROWS) {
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
        p.note { (prose(&legend.join(" "))) @if rows.len() > MOST_ROWS { " These are the first " (MOST_ROWS) " cells: results.json has them all." } }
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
