//! Markup as the text of an XML file, for SVG figures and JUnit results.

use wattrig_types::escape::visible;

/// XML has no way to write most control characters, nor Unicode's last two code points.
pub(crate) fn as_xml(markup: maud::Markup) -> String {
    let text = visible(&markup.into_string()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{text}\n")
}
