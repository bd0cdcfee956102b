//! An IR's runtime information, and the options that it was converted with.

use roxmltree::Document;

use crate::Metadata;

/// The first is for OpenVINO's Model API. The others hold the Model Optimizer's options, in IR
/// version 11 and version 10.
const SECTIONS: [&str; 3] = ["model_info", "conversion_parameters", "cli_parameters"];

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
