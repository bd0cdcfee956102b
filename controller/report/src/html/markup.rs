//! Small pieces of HTML that many parts of the report use.

use maud::{Markup, Render, html};
use wattrig_analysis::findings::{Finding, Severity};
use wattrig_analysis::results::Cell;

/// Returns a table of metrics, which scrolls sideways if the page is too narrow.
pub(super) fn table(titles: impl IntoIterator<Item: Render>, rows: Markup) -> Markup {
    html! {
        div.scroll {
            table.metrics {
                thead { tr { @for title in titles { th scope="col" { (title) } } } }
                tbody { (rows) }
            }
        }
    }
}

/// Returns a table row whose first text is the name of a device or a sensor.
pub(super) fn named_row(texts: &[String], simulated: bool) -> Markup {
    html! { tr { td { (texts[0]) (tag_if_simulated(simulated)) } @for text in &texts[1..] { td { (text) } } } }
}

/// `place` names the cells that have the finding. It is `None` in a cell's own section.
pub(super) fn finding(finding: &Finding, place: Option<String>) -> Markup {
    let is_invalid = finding.severity == Severity::Invalid;
    html! {
        div.finding.invalid[is_invalid] {
            code { (finding.code) } " " @if let Some(place) = place { (place) ": " } (with_code_spans(&finding.message))
            @if let (true, [only_metric]) = (is_invalid, &finding.affects[..]) { ". Only " code { (only_metric) } " is void." }
            div.note { (with_code_spans(&finding.help)) }
        }
    }
}

/// Shows the parts of a message that are between backticks as code.
pub(super) fn with_code_spans(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub(super) fn cell_tags(cell: &Cell) -> Markup {
    html! { (tag_if_simulated(cell.simulated)) @if !cell.valid { " " span.tag.invalid { "invalid" } } }
}

pub(super) fn tag_if_simulated(simulated: bool) -> Markup {
    html! { @if simulated { " " span.tag { "simulated" } } }
}
