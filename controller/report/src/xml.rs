//! Turns markup into the text of an XML file, for SVG figures and JUnit results.

use wattrig_types::escape::for_terminal; // Escapes control characters, except tabs and line breaks.

/// Adds the XML declaration. Replaces control characters, U+FFFE and U+FFFF, which XML forbids.
pub(crate) fn as_xml(markup: maud::Markup) -> String {
    let text = for_terminal(&markup.into_string()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{text}\n")
}
