//! A figure that has several plots ("panels") and one legend. In the page (`to_html`) the panels
//! wrap to fit the browser's window. In an SVG file (`to_drawing`) they are fixed in a grid.

use maud::{Markup, html};

use super::drawing::{BOTTOM_MARGIN, Drawing, LEFT, TOP, label_if_simulated, shortened};

const PANEL_WIDTH: f64 = 430.0;
pub(super) const RIGHT: f64 = PANEL_WIDTH - 14.0; // The x of a plot's right edge, in pixels.
const SYMBOL_WIDTH: f64 = 30.0; // The pixels reserved for the symbol of a legend entry.
const LEGEND_ROW_HEIGHT: f64 = 20.0;
/// An upper estimate of the width of one letter, in pixels.
const LETTER_WIDTH: f64 = 6.6;

pub(super) struct PanelFigure {
    pub panels: Vec<Drawing>,
    pub columns: usize,
    /// Each entry's symbol, drawn around the origin, and its label.
    pub legend: Vec<(Markup, String)>,
}

/// Makes a panel of `plot`, whose axes span y = [`TOP`] to `bottom`. `label` is for screen readers.
pub fn panel(title: &str, label: &str, bottom: f64, simulated: bool, plot: Markup) -> Drawing {
    let max_title_chars = if simulated { 38 } else { 48 };
    let body = html! {
        text.title x=(LEFT) y=(TOP - 8.0) { (shortened(title, max_title_chars)) }
        (label_if_simulated(simulated, RIGHT))
        (plot)
    };
    let height = bottom + BOTTOM_MARGIN + 6.0;
    Drawing { width: PANEL_WIDTH, height, label: format!("{title}: {label}"), body }
}

impl PanelFigure {
    /// If each row has only one panel, the panels are put side by side.
    pub fn from_rows(rows: Vec<Vec<Drawing>>, legend: Vec<(Markup, String)>) -> Self {
        let longest_row = rows.iter().map(Vec::len).max().unwrap_or(0);
        let panels: Vec<Drawing> = rows.into_iter().flatten().collect();
        Self { columns: if longest_row > 1 { longest_row } else { panels.len() }, panels, legend }
    }

    pub fn to_html(&self) -> Markup {
        html! {
            div.legend {
                @for (symbol, label) in &self.legend {
                    span { svg.drawing viewBox="-13 -8 26 16" aria-hidden="true" { (symbol) } (label) }
                }
            }
            div.panels { @for panel in &self.panels { (panel.to_html()) } }
        }
    }

    pub fn to_drawing(&self, label: &str) -> Drawing {
        let width = PANEL_WIDTH * self.columns as f64;
        let mut parts = Vec::new();
        let mut x = LEFT;
        let mut y = LEGEND_ROW_HEIGHT * 0.7;
        for (symbol, label) in &self.legend {
            let label = shortened(label, ((width - LEFT - SYMBOL_WIDTH) / LETTER_WIDTH) as usize);
            let entry_width = SYMBOL_WIDTH + LETTER_WIDTH * label.chars().count() as f64;
            if x > LEFT && x + entry_width > width {
                x = LEFT;
                y += LEGEND_ROW_HEIGHT;
            }
            parts.push(moved_by(x + 13.0, y, &html! { (symbol) text x="17" y="4" { (label) } }));
            x += entry_width + 10.0;
        }
        y += LEGEND_ROW_HEIGHT * 0.7;
        for row in self.panels.chunks(self.columns) {
            for (column, panel) in row.iter().enumerate() {
                parts.push(moved_by(PANEL_WIDTH * column as f64, y, &panel.body));
            }
            y += row.iter().map(|panel| panel.height).fold(0.0, f64::max);
        }
        let body = html! { @for part in parts { (part) } };
        Drawing { width, height: y, label: label.into(), body }
    }
}

pub(super) fn moved_by(x: f64, y: f64, content: &Markup) -> Markup {
    html! { g transform=(format!("translate({x:.1} {y:.1})")) { (content) } }
}
