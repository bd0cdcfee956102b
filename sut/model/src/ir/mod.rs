//! OpenVINO's IR files, versions 10 and 11.

mod count;
mod metadata;
mod sizes;
mod weights;

use std::collections::HashMap;

pub(crate) use metadata::metadata;
use roxmltree::{Document, Node};
use wattrig_types::text::without_bom;
use wattrig_types::{ElementType, TensorSpec};

use crate::allowance::Allowance;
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

/// See [`Interface::with_shapes`] for `shapes`.
pub(crate) fn read(
    bytes: &[u8],
    weights: &[u8],
    shapes: &[Vec<usize>],
) -> Result<(Interface, Graph), ContentError> {
    let text = std::str::from_utf8(bytes).map_err(|_| ContentError::Damaged)?;
    let document = Document::parse(text).map_err(|_| ContentError::Damaged)?;
    let net = document.root_element();
    let version = net.attribute("version").and_then(|text| text.parse().ok());
    let version = version.ok_or(ContentError::Damaged)?;
    if version < OLDEST_VERSION {
        return Err(ContentError::OldIr(version));
    }
    weights::check(net, weights.len())?;

    let layers: Vec<Layer> = children(net, "layers").map(Layer).collect();
    let parameters = layers.iter().filter(|layer| layer.kind() == "Parameter");
    let interface = Interface {
        inputs: parameters.map(input).collect::<Result<_, _>>()?,
        outputs: outputs(net, &layers, &Allowance::for_file(bytes))?,
    }
    .with_shapes(shapes);
    if interface.outputs.is_empty() {
        return Err(ContentError::Damaged);
    }
    let graph = count::graph(net, &layers, &interface.inputs, weights);
    Ok((interface, graph))
}

fn input(parameter: &Layer) -> Result<TensorSpec, ContentError> {
    let port = parameter.ports("output").next().ok_or(ContentError::Damaged)?;
    spec(parameter.name().into(), parameter.data("element_type"), port)
}

/// An output goes by the name of the layer that makes it, as it does in OpenVINO's C API of 2022.
fn outputs(
    net: Node,
    layers: &[Layer],
    allowance: &Allowance,
) -> Result<Vec<TensorSpec>, ContentError> {
    let (mut sources, mut ports) = (HashMap::new(), HashMap::new());
    for edge in children(net, "edges") {
        let from = (edge.attribute("from-layer"), edge.attribute("from-port"));
        sources.entry(edge.attribute("to-layer")).or_insert(from);
    }
    for layer in layers {
        let (id, name, several) = (layer.id(), layer.name(), layer.ports("output").count() > 1);
        for (index, port) in layer.ports("output").enumerate() {
            ports.entry((id, port.attribute("id"))).or_insert((
                name,
                several.then_some(index),
                port,
            ));
        }
    }
    let output = |result: &Layer| {
        let source = sources.get(&result.id()).and_then(|from| ports.get(from));
        let &(name, index, port) = source.ok_or(ContentError::Damaged)?;
        allowance.spend(name.len() + port.range().len())?;
        let name = index.map_or_else(|| name.into(), |index| format!("{name}.{index}"));
        spec(name, port.attribute("precision"), port)
    };
    layers.iter().filter(|layer| layer.kind() == "Result").map(output).collect()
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
