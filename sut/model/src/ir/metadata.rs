//! Reads an OpenVINO IR file's named values about the model, and the options of its conversion.

use roxmltree::Document;

use crate::metadata::Metadata;

/// The XML elements to read. `model_info` has values for Model API, a library of OpenVINO. The
/// converter's options are in `conversion_parameters` (in IR v11) or `cli_parameters` (in IR v10).
const SECTIONS: [&str; 3] = ["model_info", "conversion_parameters", "cli_parameters"];

/// Returns `None` if the file is not valid XML.
pub(crate) fn metadata(bytes: &[u8]) -> Option<Metadata> {
    let document = Document::parse(str::from_utf8(bytes).ok()?).ok()?;
    let mut metadata = Metadata::default();
    for section in document.root_element().children().flat_map(|part| part.children()) {
        let section_name = section.tag_name().name();
        if !SECTIONS.contains(&section_name) {
            continue;
        }
        for entry in section.children() {
            let name = entry.attribute("name").unwrap_or(entry.tag_name().name());
            if let Some(value) = entry.attribute("value") {
                metadata.properties.insert(format!("{section_name} {name}"), value.into());
            }
        }
    }
    Some(metadata)
}
