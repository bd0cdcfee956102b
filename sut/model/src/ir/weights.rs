//! Checks that an OpenVINO IR graph (the `.xml` file) points only to bytes inside its `.bin` file.

use roxmltree::Node;

use crate::error::{ContentError, ContentResult};

/// `net` is the root element of the `.xml` file. `found` is the size of the `.bin` file in bytes.
pub(super) fn check_offsets_fit_bin_file(net: Node, found: usize) -> ContentResult<()> {
    let mut needed = 0;
    for node in net.descendants() {
        let mut types = attribute_values(node, "type").map(str::to_ascii_lowercase);
        let is_constant = types.any(|name| name == "const" || name == "constant");
        for child in node.children() {
            let is_data = child.has_tag_name("data");
            // An IR of version 10 can also keep a mean image (to subtract) in the `.bin` file.
            let points_into_bin = (is_data && is_constant) || child.has_tag_name("mean");
            match (max_attribute(child, "offset"), max_attribute(child, "size")) {
                (Ok(None), Ok(None)) => {}
                // Two whole numbers in `data` are checked even if the layer is not a constant.
                (Ok(Some(offset)), Ok(Some(size))) if points_into_bin || is_data => {
                    let end = offset.checked_add(size).ok_or(ContentError::InvalidOffset)?;
                    needed = needed.max(end);
                }
                _ if points_into_bin => return Err(ContentError::InvalidOffset),
                // Other layers, such as PriorBox, give `offset` or `size` another meaning.
                _ => {}
            }
        }
    }
    if needed > found as u64 { Err(ContentError::ShortWeights { needed, found }) } else { Ok(()) }
}

/// The largest value among the attributes called `name`, or `None` if there is no such attribute.
fn max_attribute(node: Node, name: &str) -> Result<Option<u64>, std::num::ParseIntError> {
    attribute_values(node, name)
        .try_fold(None, |max: Option<u64>, text| Ok(max.max(Some(text.parse()?))))
}

/// The values of the attribute `name` in every XML namespace. If only the first were checked, a
/// valid `x:offset` could hide an invalid `offset`, which OpenVINO reads.
fn attribute_values<'a>(node: Node<'a, 'a>, name: &'a str) -> impl Iterator<Item = &'a str> {
    let named = node.attributes().filter(move |attribute| attribute.name() == name);
    named.map(|attribute| attribute.value())
}
