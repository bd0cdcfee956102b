//! A figure of several panels and a legend. The page lets them flow, and a file fixes them in a grid.

use maud::{Markup, html};

use super::drawing::{BELOW, Drawing, LEFT, TOP, shortened, simulated_mark};

const PANEL_WIDTH: f64 = 430.0;
pub(super) const RIGHT: f64 = PANEL_WIDTH - 14.0;
const KEY_WIDTH: f64 = 30.0;
const KEY_HEIGHT: f64 = 20.0;
/// Of a letter, on the generous side.
const LETTER_WIDTH: f64 = 6.6;

pub(super) struct Sheet {
    pub panels: Vec<Drawing>,
    pub columns: usize,
    /// Each symbol is drawn about the origin.
    pub legend: Vec<(Markup, String)>,
}

/// `plot` lies between [`TOP`] and `bottom`, with its axes.
pub(super) fn panel(
    title: &str,
    label: &str,
    bottom: f64,
    simulated: bool,
    plot: Markup,
) -> Drawing {
    let body = html! {
        text.title x=(LEFT) y=(TOP - 8.0) { (shortened(title, if simulated { 38 } else { 48 })) }
        (simulated_mark(simulated, RIGHT))
        (plot)
    };
    Drawing {
        width: PANEL_WIDTH,
        height: bottom + BELOW + 6.0,
        label: format!("{title}: {label}"),
        body,
    }
}

impl Sheet {
    pub fn inline(&self) -> Markup {
        html! {
            div.legend {
                @for (symbol, label) in &self.legend {
                    span { svg.drawing viewBox="-13 -8 26 16" aria-hidden="true" { (symbol) } (label) }
                }
            }
            div.panels { @for panel in &self.panels { (panel.inline()) } }
        }
    }

    pub fn whole(&self, label: &str) -> Drawing {
        let width = PANEL_WIDTH * self.columns as f64;
        let (mut parts, mut x, mut y) = (Vec::new(), LEFT, KEY_HEIGHT * 0.7);
        for (symbol, label) in &self.legend {
            let label = shortened(label, ((width - LEFT - KEY_WIDTH) / LETTER_WIDTH) as usize);
            let length = KEY_WIDTH + LETTER_WIDTH * label.chars().count() as f64;
            if x > LEFT && x + length > width {
                (x, y) = (LEFT, y + KEY_HEIGHT);
            }
            parts.push(moved(x + 13.0, y, &html! { (symbol) text x="17" y="4" { (label) } }));
            x += length + 10.0;
        }
        y += KEY_HEIGHT * 0.7;
        for row in self.panels.chunks(self.columns) {
            parts.extend(
                (0..)
                    .zip(row)
                    .map(|(column, one)| moved(PANEL_WIDTH * f64::from(column), y, &one.body)),
            );
            y += row.iter().map(|panel| panel.height).fold(0.0, f64::max);
        }
        Drawing {
            width,
            height: y,
            label: label.into(),
            body: html! { @for part in parts { (part) } },
        }
    }
}

pub(super) fn moved(x: f64, y: f64, content: &Markup) -> Markup {
    html! { g transform=(format!("translate({x:.1} {y:.1})")) { (content) } }
}
