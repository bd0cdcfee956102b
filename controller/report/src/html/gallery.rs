//! The figures of a report, each of which is also a file.

use maud::{Markup, html};

use super::drawing::Drawing;
use super::sheet::Sheet;

pub(super) const FOLDER: &str = "figures";

/// Each file's name and text.
#[derive(Default)]
pub(super) struct Gallery(pub Vec<(String, String)>);

/// Whether a report could have drawn a file of this name. A user's own files are left alone.
pub(super) fn is_figure(file: &str) -> bool {
    let Some(name) = file.strip_suffix(".svg") else { return false };
    let of_cell = ["cell--latency", "cell--timeline", "cell--close-up", "cell--profile-"];
    super::paper::NAMES.contains(&name)
        || of_cell.contains(&name.replace(|c: char| c.is_ascii_digit(), "").as_str())
}

impl Gallery {
    pub fn drawing(&mut self, name: &str, drawing: &Drawing, caption: Markup) -> Markup {
        self.figure(name, drawing, html! { div.scroll.wide { (drawing.inline()) } }, caption)
    }

    pub fn sheet(&mut self, name: &str, label: &str, sheet: &Sheet, caption: Markup) -> Markup {
        self.figure(name, &sheet.whole(label), sheet.inline(), caption)
    }

    fn figure(&mut self, name: &str, whole: &Drawing, inline: Markup, caption: Markup) -> Markup {
        let file = format!("{name}.svg");
        let link = html! { a.file href={ (FOLDER) "/" (file) } { "SVG" } };
        self.0.push((file, whole.to_file()));
        html! { figure id=(name) { (inline) figcaption { (caption) " " (link) } } }
    }
}
