//! Collects the report's figures as SVG files, and returns the HTML that shows each one.

use maud::{Markup, html};
use wattrig_records::layout::FIGURES;

use super::drawing::Drawing;
use super::panels::PanelFigure;

pub(super) const FOLDER: &str = FIGURES;

/// The file name and the content of each SVG file.
#[derive(Default)]
pub(super) struct FigureFiles(pub Vec<(String, String)>);

/// Whether wattrig could have written a file of this name. Other files belong to the user.
/// Digits are ignored, so `cell--profile-` stands for `cell-0-profile-0`, `cell-3-profile-1`, etc.
pub(super) fn is_figure(file: &str) -> bool {
    let Some(name) = file.strip_suffix(".svg") else { return false };
    let names_without_digits =
        ["cell--latency", "cell--timeline", "cell--close-up", "cell--profile-"];
    // The module `paper` draws figures like those in a paper on USB sticks by Libutti et al.
    super::paper::FILE_NAMES.contains(&name)
        || names_without_digits.contains(&name.replace(|c: char| c.is_ascii_digit(), "").as_str())
}

impl FigureFiles {
    pub fn add_drawing(&mut self, name: &str, drawing: &Drawing, caption: Markup) -> Markup {
        self.add(name, drawing, html! { div.scroll.wide { (drawing.to_html()) } }, caption)
    }

    pub fn add_panels(
        &mut self,
        name: &str,
        alt_text: &str,
        panels: &PanelFigure, // Several plots with one legend.
        caption: Markup,
    ) -> Markup {
        self.add(name, &panels.to_drawing(alt_text), panels.to_html(), caption)
    }

    fn add(&mut self, name: &str, drawing: &Drawing, inline: Markup, caption: Markup) -> Markup {
        let file = format!("{name}.svg");
        let link = html! { a.file href={ (FOLDER) "/" (file) } { "SVG" } };
        self.0.push((file, drawing.to_file()));
        html! { figure id=(name) { (inline) figcaption { (caption) " " (link) } } }
    }
}
