//! Writes a built-in network as an ONNX file, with the axes batch, channels, rows, columns.

use prost::Message;

use super::schema::{self, Attribute, Graph};
use crate::network::{Activation, Convolution, Network, Operation, Padding, Shape, little_endian};

const OPERATOR_SET_VERSION: i64 = 13;
/// The version of the ONNX file format that goes with that operator set.
const FORMAT_VERSION: i64 = 7;

pub(crate) fn write(network: &Network) -> Vec<u8> {
    let mut writer = Writer { graph: Graph::default(), current: "input".into() };
    let mut tensor_names = vec![writer.current.clone()];
    for layer in &network.layers {
        let mut inputs: Vec<String> =
            layer.inputs.iter().map(|&tensor| tensor_names[tensor].clone()).collect();
        writer.current = inputs.remove(0);
        match &layer.operation {
            Operation::Convolution(convolution) => writer.convolution(convolution),
            Operation::GlobalAveragePool { .. } => {
                writer.add_node("GlobalAveragePool", vec![], vec![])
            }
            Operation::MaxPool { stride, padding } => {
                let pad = if let Padding::Same = padding { 1 } else { 0 };
                let attributes = vec![
                    ints("kernel_shape", &[3; 2]), // `MaxPool` always has a 3x3 kernel.
                    ints("strides", &[*stride; 2]),
                    ints("pads", &[pad; 4]),
                ];
                writer.add_node("MaxPool", vec![], attributes);
            }
            Operation::Concatenation => writer.add_node("Concat", inputs, vec![int("axis", 1)]),
            Operation::Flatten => writer.add_node("Flatten", vec![], vec![]),
            Operation::Softmax => writer.add_node("Softmax", vec![], vec![]),
            Operation::Relu => writer.add_node("Relu", vec![], vec![]),
        }
        tensor_names.push(writer.current.clone());
    }
    let graph = Graph {
        name: "builtin".into(),
        input: vec![describe_tensor("input", network.input)],
        output: vec![describe_tensor(&writer.current, network.output())],
        ..writer.graph
    };
    let model = schema::Model {
        ir_version: FORMAT_VERSION,
        producer_name: "wattrig".into(),
        graph: Some(graph),
        opset_import: vec![schema::OperatorSet { version: OPERATOR_SET_VERSION }],
    };
    model.encode_to_vec()
}

struct Writer {
    graph: Graph,
    /// The name of the tensor that is the next node's first input.
    current: String,
}

impl Writer {
    fn convolution(&mut self, conv: &Convolution) {
        let filters = conv.bias.len();
        let weights = self.constant(&conv.weight_shape, &conv.weights);
        let bias = self.constant(&[filters], &conv.bias);
        let [before, after] = conv.padding;
        let attributes = vec![
            ints("kernel_shape", &[conv.kernel; 2]),
            ints("strides", &[conv.stride; 2]),
            ints("pads", &[before, before, after, after]),
            int("group", if conv.depthwise { filters } else { 1 }),
        ];
        self.add_node("Conv", vec![weights, bias], attributes);
        match conv.activation {
            Activation::None => {}
            Activation::Relu => self.add_node("Relu", vec![], vec![]),
            Activation::Relu6 => {
                let limits = vec![self.constant(&[], &[0.0]), self.constant(&[], &[6.0])];
                self.add_node("Clip", limits, vec![]);
            }
        }
    }

    fn add_node(&mut self, operator: &str, other_inputs: Vec<String>, attribute: Vec<Attribute>) {
        let output = format!("{operator}_{}", self.graph.node.len());
        let input = std::mem::replace(&mut self.current, output.clone());
        self.graph.node.push(schema::Node {
            input: [input].into_iter().chain(other_inputs).collect(),
            output: vec![output],
            op_type: operator.into(),
            attribute,
            ..Default::default()
        });
    }

    /// Adds a constant tensor, and returns its name.
    fn constant(&mut self, shape: &[usize], values: &[f32]) -> String {
        let name = format!("constant_{}", self.graph.initializer.len());
        self.graph.initializer.push(schema::Tensor {
            dims: to_i64s(shape),
            data_type: schema::FLOAT,
            name: name.clone(),
            raw_data: little_endian(values.iter().copied()).into(),
            ..Default::default()
        });
        name
    }
}

fn describe_tensor(name: &str, shape: Shape) -> schema::ValueInfo {
    let dims = match shape {
        Shape::Image { side, channels } => to_i64s(&[1, channels, side, side]),
        Shape::Vector(length) => to_i64s(&[1, length]),
    };
    let dim = dims.into_iter().map(|value| schema::Dimension { value }).collect();
    let tensor = schema::TensorType { element: schema::FLOAT, shape: Some(schema::Shape { dim }) };
    schema::ValueInfo { name: name.into(), r#type: Some(schema::Type { tensor: Some(tensor) }) }
}

fn int(name: &str, value: usize) -> Attribute {
    let int = Some(value as i64);
    Attribute { name: name.into(), int, r#type: schema::INT, ..Default::default() }
}

fn ints(name: &str, values: &[usize]) -> Attribute {
    let ints = to_i64s(values);
    Attribute { name: name.into(), ints, r#type: schema::INTS, ..Default::default() }
}

fn to_i64s(values: &[usize]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}
