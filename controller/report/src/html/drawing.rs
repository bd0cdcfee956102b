//! An SVG image, which is shown in the page and also saved as a file. Lengths are in pixels.

use maud::{Markup, PreEscaped, html};

use super::axis::Axis;

pub(super) const STYLE: &str = include_str!("drawing.css");
pub(super) const LEFT: f64 = 58.0; // The left edge of a plot. The axis's labels are to its left.
pub(super) const TOP: f64 = 26.0; // The top edge of a plot. The image's top left corner is (0, 0).
/// The space under a plot for the horizontal axis's tick marks, labels and title.
pub(super) const BOTTOM_MARGIN: f64 = 44.0;

pub(super) struct Drawing {
    pub width: f64,
    pub height: f64,
    pub label: String, // A description for screen readers.
    pub body: Markup,
}

impl Drawing {
    pub fn to_html(&self) -> Markup {
        html! { svg.drawing viewBox=(self.view_box()) role="img" aria-label=(self.label) { (self.body) } }
    }

    pub fn to_file(&self) -> String {
        crate::xml::as_xml(html! {
            svg.drawing xmlns="http://www.w3.org/2000/svg" viewBox=(self.view_box()) width=(self.width) height=(self.height) {
                title { (self.label) }
                style { (PreEscaped(STYLE)) }
                rect width="100%" height="100%" fill="#fff" {}
                (self.body)
            }
        })
    }

    fn view_box(&self) -> String {
        format!("0 0 {} {}", self.width, self.height)
    }
}

/// Puts the word SIMULATED inside the image, so that a copy of the image keeps it.
pub(super) fn label_if_simulated(simulated: bool, right_x: f64) -> Markup {
    html! {
        @if simulated { text.simulated x=(right_x) y=(TOP - 8.0) text-anchor="end" { "SIMULATED" } }
    }
}

/// Draws the vertical axis: its labels, its title, and grid lines that reach to `right_x`.
pub(super) fn vertical_axis(y: &Axis, right_x: f64, title: &str) -> Markup {
    html! {
        @for (tick_y, label) in y.ticks() {
            line.grid x1=(LEFT) x2=(right_x) y1=(tick_y) y2=(tick_y) {}
            text x=(LEFT - 6.0) y=(tick_y + 4.0) text-anchor="end" { (label) }
        }
        text transform={ "translate(13 " (y.middle_pixel()) ") rotate(-90)" } text-anchor="middle" { (title) }
    }
}

pub(super) fn horizontal_axis(
    ticks: impl IntoIterator<Item = (f64, String)>, // Each tick's x in pixels, and its label.
    right_x: f64,
    bottom_y: f64,
    title: &str,
) -> Markup {
    html! {
        line.axis x1=(LEFT) x2=(right_x) y1=(bottom_y) y2=(bottom_y) {}
        g.ticks transform={ "translate(0 " (bottom_y) ")" } {
            @for (tick_x, label) in ticks {
                line.axis x1=(tick_x) x2=(tick_x) y2="4" {}
                text x=(tick_x) y="18" text-anchor="middle" { (label) }
            }
        }
        text x=(LEFT.midpoint(right_x)) y=(bottom_y + 38.0) text-anchor="middle" { (title) }
    }
}

/// Cuts a long text and ends it with `…`, because SVG does not wrap text.
pub(super) fn shortened(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
