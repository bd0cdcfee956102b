//! Turns markup into the text of an XML file, for SVG figures and JUnit results.

use wattrig_types::escape::visible;

/// Replaces the characters that XML forbids: most control characters, U+FFFE and U+FFFF.
pub(crate) fn as_xml(markup: maud::Markup) -> String {
    let text = visible(&markup.into_string()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{text}\n")
}
