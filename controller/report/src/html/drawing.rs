//! An image, which stands in the page and in an SVG file of its own.

use maud::{Markup, PreEscaped, html};

use super::axis::Axis;

pub(super) const STYLE: &str = include_str!("drawing.css");
pub(super) const LEFT: f64 = 58.0;
pub(super) const TOP: f64 = 26.0;
/// The room under a plot for its ticks and their title.
pub(super) const BELOW: f64 = 44.0;

pub(super) struct Drawing {
    pub width: f64,
    pub height: f64,
    /// For those who cannot see it.
    pub label: String,
    pub body: Markup,
}

impl Drawing {
    pub fn inline(&self) -> Markup {
        html! { svg.drawing viewBox=(self.view()) role="img" aria-label=(self.label) { (self.body) } }
    }

    pub fn to_file(&self) -> String {
        crate::xml::as_xml(html! {
            svg.drawing xmlns="http://www.w3.org/2000/svg" viewBox=(self.view()) width=(self.width) height=(self.height) {
                title { (self.label) }
                style { (PreEscaped(STYLE)) }
                rect width="100%" height="100%" fill="#fff" {}
                (self.body)
            }
        })
    }

    fn view(&self) -> String {
        format!("0 0 {} {}", self.width, self.height)
    }
}

/// The word is inside the image, so a copy keeps it.
pub(super) fn simulated_mark(simulated: bool, right: f64) -> Markup {
    html! { @if simulated { text.simulated x=(right) y=(TOP - 8.0) text-anchor="end" { "SIMULATED" } } }
}

/// Its ticks, its title, and grid lines that reach to `right`.
pub(super) fn vertical(y: &Axis, right: f64, title: &str) -> Markup {
    html! {
        @for (at, label) in y.ticks() {
            line.grid x1=(LEFT) x2=(right) y1=(at) y2=(at) {}
            text x=(LEFT - 6.0) y=(at + 4.0) text-anchor="end" { (label) }
        }
        text transform={ "translate(13 " (y.middle()) ") rotate(-90)" } text-anchor="middle" { (title) }
    }
}

pub(super) fn horizontal(
    ticks: impl IntoIterator<Item = (f64, String)>,
    right: f64,
    bottom: f64,
    title: &str,
) -> Markup {
    html! {
        line.axis x1=(LEFT) x2=(right) y1=(bottom) y2=(bottom) {}
        g.ticks transform={ "translate(0 " (bottom) ")" } {
            @for (at, label) in ticks {
                line.axis x1=(at) x2=(at) y2="4" {}
                text x=(at) y="18" text-anchor="middle" { (label) }
            }
        }
        text x=(LEFT.midpoint(right)) y=(bottom + 38.0) text-anchor="middle" { (title) }
    }
}

/// SVG does not wrap its text.
pub(super) fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
