//! Turns markup into the text of an XML file, for SVG figures and JUnit results.

use wattrig_types::escape::for_terminal; // Writes a control character as text, such as `\u{1b}`.

/// Adds the XML declaration. Escapes or replaces the characters that XML forbids.
pub(crate) fn as_xml(markup: maud::Markup) -> String {
    let text = for_terminal(&markup.into_string()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{text}\n")
}
