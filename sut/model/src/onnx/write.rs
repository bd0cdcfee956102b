//! Writes a network as ONNX, opset 13, channels first.

use prost::Message;

use super::schema::{self, Attribute, Graph};
use crate::network::{Activation, Convolution, Network, Operation, Shape, little_endian};

pub(crate) fn write(network: &Network) -> Vec<u8> {
    let mut writer = Writer { graph: Graph::default(), last: "input".into() };
    let mut values = vec![writer.last.clone()];
    for layer in &network.layers {
        let mut inputs: Vec<String> = layer.inputs.iter().map(|&at| values[at].clone()).collect();
        writer.last = inputs.remove(0);
        match &layer.operation {
            Operation::Convolution(convolution) => writer.convolution(convolution),
            Operation::Mean(_) => writer.node("GlobalAveragePool", vec![], vec![]),
            Operation::MaxPool { stride, padded } => {
                let attributes = vec![
                    ints("kernel_shape", &[3; 2]),
                    ints("strides", &[*stride; 2]),
                    ints("pads", &[usize::from(*padded); 4]),
                ];
                writer.node("MaxPool", vec![], attributes);
            }
            Operation::Concatenation => writer.node("Concat", inputs, vec![int("axis", 1)]),
            Operation::Flatten => writer.node("Flatten", vec![], vec![]),
            Operation::Softmax => writer.node("Softmax", vec![], vec![]),
            Operation::Relu => writer.node("Relu", vec![], vec![]),
        }
        values.push(writer.last.clone());
    }
    let graph = Graph {
        name: "builtin".into(),
        input: vec![value("input", network.input)],
        output: vec![value(&writer.last, network.output())],
        ..writer.graph
    };
    let model = schema::Model {
        ir_version: 7,
        producer_name: "wattrig".into(),
        graph: Some(graph),
        opset_import: vec![schema::OperatorSet { version: 13 }],
    };
    model.encode_to_vec()
}

struct Writer {
    graph: Graph,
    /// The name of the value that the next node takes.
    last: String,
}

impl Writer {
    fn convolution(&mut self, conv: &Convolution) {
        let filters = conv.bias.len();
        let constants = vec![
            self.constant(&conv.weight_shape, &conv.weights),
            self.constant(&[filters], &conv.bias),
        ];
        let [before, after] = conv.padding;
        let attributes = vec![
            ints("kernel_shape", &[conv.kernel; 2]),
            ints("strides", &[conv.stride; 2]),
            ints("pads", &[before, before, after, after]),
            int("group", if conv.depthwise { filters } else { 1 }),
        ];
        self.node("Conv", constants, attributes);
        match conv.activation {
            Activation::None => {}
            Activation::Relu => self.node("Relu", vec![], vec![]),
            Activation::Relu6 => {
                let limits = vec![self.constant(&[], &[0.0]), self.constant(&[], &[6.0])];
                self.node("Clip", limits, vec![]);
            }
        }
    }

    fn node(&mut self, operator: &str, others: Vec<String>, attribute: Vec<Attribute>) {
        let output = format!("{operator}_{}", self.graph.node.len());
        let input = std::mem::replace(&mut self.last, output.clone());
        self.graph.node.push(schema::Node {
            input: [input].into_iter().chain(others).collect(),
            output: vec![output],
            op_type: operator.into(),
            attribute,
            ..Default::default()
        });
    }

    fn constant(&mut self, shape: &[usize], values: &[f32]) -> String {
        let name = format!("constant_{}", self.graph.initializer.len());
        self.graph.initializer.push(schema::Tensor {
            dims: signed(shape),
            data_type: schema::FLOAT,
            name: name.clone(),
            raw_data: little_endian(values.iter().copied()).into(),
            ..Default::default()
        });
        name
    }
}

fn value(name: &str, shape: Shape) -> schema::ValueInfo {
    let dims = match shape {
        Shape::Image { side, channels } => signed(&[1, channels, side, side]),
        Shape::Vector(length) => signed(&[1, length]),
    };
    let dim = dims.into_iter().map(|value| schema::Dimension { value }).collect();
    let tensor = schema::TensorType { element: schema::FLOAT, shape: Some(schema::Shape { dim }) };
    schema::ValueInfo { name: name.into(), r#type: Some(schema::Type { tensor: Some(tensor) }) }
}

fn int(name: &str, value: usize) -> Attribute {
    Attribute {
        name: name.into(),
        int: Some(value as i64),
        r#type: schema::INT,
        ..Default::default()
    }
}

fn ints(name: &str, values: &[usize]) -> Attribute {
    Attribute {
        name: name.into(),
        ints: signed(values),
        r#type: schema::INTS,
        ..Default::default()
    }
}

fn signed(values: &[usize]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}
