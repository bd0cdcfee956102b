//! Reads the XML of an OpenVINO IR (Intermediate Representation) graph. Its root `<net>` lists
//! layers and edges. An edge joins an output port of one layer to an input port of another.

use roxmltree::Node;
use wattrig_types::ElementType;

use crate::open_dimensions::PartialShape;

/// One `<layer>` element.
#[derive(Clone, Copy)]
pub(super) struct Layer<'a>(pub Node<'a, 'a>);

/// Identifies a port: one input or output of a layer. An id is `None` if the file leaves it out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PortId<'a> {
    pub layer: Option<&'a str>,
    port: Option<&'a str>,
}

pub(super) struct Edge<'a> {
    pub from: PortId<'a>,
    pub to: PortId<'a>,
}

impl<'a> Layer<'a> {
    pub fn id(self) -> Option<&'a str> {
        self.0.attribute("id")
    }

    pub fn name(self) -> &'a str {
        self.0.attribute("name").unwrap_or_default()
    }

    /// The operator's name. A `Parameter` is an input of the model, and a `Result` is an output.
    pub fn operator(self) -> &'a str {
        self.0.attribute("type").unwrap_or_default()
    }

    /// One of the layer's settings, which are the attributes of its `<data>` element.
    pub fn setting(self, attribute: &str) -> Option<&'a str> {
        self.0.children().find(|child| child.has_tag_name("data"))?.attribute(attribute)
    }

    pub fn input_ports(self) -> impl Iterator<Item = Node<'a, 'a>> {
        list_items(self.0, "input")
    }

    pub fn output_ports(self) -> impl Iterator<Item = Node<'a, 'a>> {
        list_items(self.0, "output")
    }

    pub fn port_id(self, port: Node<'a, 'a>) -> PortId<'a> {
        PortId { layer: self.id(), port: port.attribute("id") }
    }
}

pub(super) fn edges<'a>(net: Node<'a, 'a>) -> impl Iterator<Item = Edge<'a>> {
    list_items(net, "edges").map(|edge| Edge {
        from: PortId { layer: edge.attribute("from-layer"), port: edge.attribute("from-port") },
        to: PortId { layer: edge.attribute("to-layer"), port: edge.attribute("to-port") },
    })
}

/// Returns the size of each dimension. The file writes an open one as -1, which becomes `None`.
pub(super) fn port_shape(port: Node) -> PartialShape {
    let dims = port.children().filter(|child| child.has_tag_name("dim"));
    dims.map(|dim| dim.text()?.trim().parse().ok()).collect()
}

/// Parses a type's name, which has the form `f16` in a layer and `FP16` in a port.
pub(super) fn element_type(name: &str) -> Option<ElementType> {
    Some(match name.to_lowercase().as_str() {
        "f32" | "fp32" => ElementType::Float32,
        "f16" | "fp16" => ElementType::Float16,
        "u8" => ElementType::Uint8,
        "i8" => ElementType::Int8,
        "i16" => ElementType::Int16,
        "i32" => ElementType::Int32,
        "i64" => ElementType::Int64,
        "boolean" | "bool" => ElementType::Bool,
        _ => return None,
    })
}

/// The elements inside the list `<tag>`, which is a child of `parent`.
pub fn list_items<'a>(parent: Node<'a, 'a>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    let lists = parent.children().filter(move |child| child.has_tag_name(tag));
    lists.flat_map(|list| list.children()).filter(Node::is_element)
}
