//! OpenVINO's IR files, versions 10 and 11.

mod count;
mod weights;

use roxmltree::{Document, Node};
use wattrig_types::text::without_bom;
use wattrig_types::{ElementType, TensorSpec};

use crate::graph::Stated;
use crate::{ContentError, Graph, Interface};

const OLDEST_VERSION: u32 = 10;

/// One `<layer>`.
#[derive(Clone, Copy)]
struct Layer<'a>(Node<'a, 'a>);

pub(crate) fn recognises(bytes: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]);
    without_bom(&start).trim_start().starts_with('<') && start.contains("<net")
}

pub(crate) fn read(bytes: &[u8], weights: &[u8]) -> Result<(Interface, Graph), ContentError> {
    let text = std::str::from_utf8(bytes).map_err(|_| ContentError::Damaged)?;
    let document = Document::parse(text).map_err(|_| ContentError::Damaged)?;
    let net = document.root_element();
    let version = number(net, "version").ok_or(ContentError::Damaged)? as u32;
    if version < OLDEST_VERSION {
        return Err(ContentError::OldIr(version));
    }
    weights::check(net, weights.len())?;

    let layers: Vec<Layer> = children(net, "layers").map(Layer).collect();
    let of_kind = |kind| layers.iter().filter(move |layer| layer.kind() == kind);
    let interface = Interface {
        inputs: of_kind("Parameter").map(input).collect::<Result<_, _>>()?,
        outputs: of_kind("Result")
            .map(|result| output(result, net, &layers))
            .collect::<Result<_, _>>()?,
    };
    if interface.outputs.is_empty() {
        return Err(ContentError::Damaged);
    }
    let graph = count::graph(net, &layers, &interface.inputs);
    Ok((interface, graph))
}

fn input(parameter: &Layer) -> Result<TensorSpec, ContentError> {
    let port = parameter.ports("output").next().ok_or(ContentError::Damaged)?;
    spec(parameter.name().into(), parameter.data("element_type"), port)
}

/// An output goes by the name of the layer that makes it, as it does in OpenVINO's C API of 2022.
fn output(result: &Layer, net: Node, layers: &[Layer]) -> Result<TensorSpec, ContentError> {
    let source = || {
        let edge = children(net, "edges").find(|edge| edge.attribute("to-layer") == result.id())?;
        let maker = layers.iter().find(|layer| layer.id() == edge.attribute("from-layer"))?;
        let mut ports = maker.ports("output").enumerate();
        let (index, port) =
            ports.find(|(_, port)| port.attribute("id") == edge.attribute("from-port"))?;
        let several = maker.ports("output").count() > 1;
        Some((
            if several { format!("{}.{index}", maker.name()) } else { maker.name().into() },
            port,
        ))
    };
    let (name, port) = source().ok_or(ContentError::Damaged)?;
    spec(name, port.attribute("precision"), port)
}

fn spec(name: String, precision: Option<&str>, port: Node) -> Result<TensorSpec, ContentError> {
    let Some(element) = precision.and_then(element) else {
        return Err(ContentError::ElementType(name));
    };
    let shape = shape(port).into_iter().map(|dim| dim?.try_into().ok()).collect();
    Ok(TensorSpec { name, element, shape, quantization: None })
}

/// Layers spell a type `f16`, and ports `FP16`.
fn element(precision: &str) -> Option<ElementType> {
    Some(match precision.to_lowercase().as_str() {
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

impl<'a> Layer<'a> {
    fn id(self) -> Option<&'a str> {
        self.0.attribute("id")
    }

    fn name(self) -> &'a str {
        self.0.attribute("name").unwrap_or_default()
    }

    fn kind(self) -> &'a str {
        self.0.attribute("type").unwrap_or_default()
    }

    fn data(self, attribute: &str) -> Option<&'a str> {
        self.0.children().find(|child| child.has_tag_name("data"))?.attribute(attribute)
    }

    /// `side` is `input` or `output`.
    fn ports(self, side: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
        children(self.0, side)
    }
}

/// An open dimension is written as -1.
fn shape(port: Node) -> Stated {
    let dims = port.children().filter(|child| child.has_tag_name("dim"));
    dims.map(|dim| dim.text()?.trim().parse().ok()).collect()
}

/// The elements inside the child of `parent` that has this tag.
fn children<'a>(parent: Node<'a, 'a>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    let lists = parent.children().filter(move |child| child.has_tag_name(tag));
    lists.flat_map(|list| list.children()).filter(Node::is_element)
}

fn number(node: Node, attribute: &str) -> Option<u64> {
    node.attribute(attribute)?.parse().ok()
}
