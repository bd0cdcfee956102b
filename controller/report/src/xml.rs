//! Turns markup into the text of an XML file, for SVG figures and JUnit results.

use wattrig_types::escape::for_terminal;

/// Replaces the characters that XML forbids: most control characters, U+FFFE and U+FFFF.
pub(crate) fn as_xml(markup: maud::Markup) -> String {
    let text = for_terminal(&markup.into_string()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{text}\n")
}
