//! The parts of the `.bin` file that an IR points at.

use roxmltree::Node;

use crate::ContentError;

pub(super) fn check(net: Node, found: usize) -> Result<(), ContentError> {
    let mut needed = 0;
    for node in net.descendants() {
        let is_constant = is_constant(node);
        for child in node.children() {
            let is_data = child.has_tag_name("data");
            // Version 10 may keep a mean image among the weights.
            let points = (is_data && is_constant) || child.has_tag_name("mean");
            match (largest(child, "offset"), largest(child, "size")) {
                (Ok(None), Ok(None)) => {}
                (Ok(Some(offset)), Ok(Some(size))) if points || is_data => {
                    needed = needed.max(offset.checked_add(size).ok_or(ContentError::Misplaced)?);
                }
                _ if points => return Err(ContentError::Misplaced),
                // Other layers have other uses for these names, such as PriorBox's offset of 0.5.
                _ => {}
            }
        }
    }
    if needed > found as u64 { Err(ContentError::ShortWeights { needed, found }) } else { Ok(()) }
}

fn is_constant(layer: Node) -> bool {
    values(layer, "type")
        .any(|kind| ["Const", "Constant"].iter().any(|name| kind.eq_ignore_ascii_case(name)))
}

fn largest(node: Node, name: &str) -> Result<Option<u64>, std::num::ParseIntError> {
    values(node, name).try_fold(None, |most: Option<u64>, text| Ok(most.max(Some(text.parse()?))))
}

/// In any namespace: `x:offset` must not hide the `offset` that OpenVINO reads.
fn values<'a>(node: Node<'a, 'a>, name: &'a str) -> impl Iterator<Item = &'a str> {
    node.attributes().filter(move |one| one.name() == name).map(|one| one.value())
}
