//! Reads OpenVINO's IR (Intermediate Representation), versions 10 and 11. An IR is a graph in an
//! `.xml` file, with its weights in a `.bin` file. A `Parameter` layer is an input of the model,
//! and a `Result` layer is an output. A port is one input or output of a layer.

mod count;
mod metadata;
mod shapes;
mod weights;
mod xml;

use std::collections::HashMap;

pub(crate) use metadata::metadata;
use roxmltree::{Document, Node};
use wattrig_types::TensorSpec;
use wattrig_types::text::decode_lossy;
use xml::{Layer, edges, element_type, list_items, port_shape};

use crate::error::{ContentError, ContentResult};
use crate::graph::Graph;
use crate::interface::Interface;
use crate::read_budget::ReadBudget;

const MIN_VERSION: u32 = 10;
/// The root tag `<net` must be within this distance of the start of the file.
const HEADER_BYTES: usize = 1024;

pub(crate) fn is_this_format(bytes: &[u8]) -> bool {
    let header = &bytes[..bytes.len().min(HEADER_BYTES)];
    decode_lossy(header).trim_start().starts_with('<')
        && header.windows(4).any(|tag| tag == b"<net")
}

/// `shapes` sizes open dimensions. It is empty, or has each input's whole shape for a batch of 1.
pub(crate) fn read(
    bytes: &[u8],
    weights: &[u8],
    shapes: &[Vec<usize>],
) -> ContentResult<(Interface, Graph)> {
    let text = std::str::from_utf8(bytes).map_err(|_| ContentError::Damaged)?;
    let document = Document::parse(text).map_err(|_| ContentError::Damaged)?;
    let net = document.root_element();
    let version = net.attribute("version").and_then(|text| text.parse().ok());
    let version = version.ok_or(ContentError::Damaged)?;
    if version < MIN_VERSION {
        return Err(ContentError::OldIr(version));
    }
    weights::check_offsets_fit_bin_file(net, weights.len())?;

    let layers: Vec<Layer> = list_items(net, "layers").map(Layer).collect();
    let parameters = layers.iter().filter(|layer| layer.operator() == "Parameter");
    let inputs = parameters.map(input_spec).collect::<Result<_, _>>()?;
    let outputs = output_specs(net, &layers, bytes)?;
    if outputs.is_empty() {
        return Err(ContentError::Damaged);
    }
    let interface = Interface { inputs, outputs }.with_shapes(shapes);
    let graph = count::operators_and_multiply_adds(net, &layers, &interface.inputs, weights);
    Ok((interface, graph))
}

fn input_spec(parameter: &Layer) -> ContentResult<TensorSpec> {
    let port = parameter.output_ports().next().ok_or(ContentError::Damaged)?;
    tensor_spec(parameter.name().into(), parameter.setting("element_type"), port)
}

struct OutputPort<'a> {
    layer_name: &'a str,
    /// The port's index among its layer's outputs, if the layer has several.
    index: Option<usize>,
    node: Node<'a, 'a>,
}

/// An output has the name of the layer that produces it, as in OpenVINO's C API of 2022.
fn output_specs(net: Node, layers: &[Layer], file: &[u8]) -> ContentResult<Vec<TensorSpec>> {
    // Refuses a file that is reread too often: many outputs can refer to one very large layer.
    let read_limit = ReadBudget::for_file(file);
    let mut first_source_by_layer = HashMap::new(); // The first port that feeds each layer.
    for edge in edges(net) {
        first_source_by_layer.entry(edge.to.layer).or_insert(edge.from);
    }
    let mut ports = HashMap::new();
    for layer in layers {
        let layer_name = layer.name();
        let has_several = layer.output_ports().count() > 1;
        for (index, node) in layer.output_ports().enumerate() {
            let port = OutputPort { layer_name, index: has_several.then_some(index), node };
            ports.entry(layer.port_id(node)).or_insert(port);
        }
    }
    let mut specs = Vec::new();
    for result in layers.iter().filter(|layer| layer.operator() == "Result") {
        let port = first_source_by_layer.get(&result.id()).and_then(|id| ports.get(id));
        let &OutputPort { layer_name, index, node } = port.ok_or(ContentError::Damaged)?;
        read_limit.spend(layer_name.len() + node.range().len())?;
        let name = index.map_or_else(|| layer_name.into(), |index| format!("{layer_name}.{index}"));
        specs.push(tensor_spec(name, node.attribute("precision"), node)?);
    }
    Ok(specs)
}

fn tensor_spec(name: String, type_name: Option<&str>, port: Node) -> ContentResult<TensorSpec> {
    let element = type_name.and_then(element_type);
    let Some(element) = element else { return Err(ContentError::ElementType(name)) };
    let shape = port_shape(port).into_iter().map(|dim| dim?.try_into().ok()).collect();
    Ok(TensorSpec { name, element, shape, quantization: None })
}
