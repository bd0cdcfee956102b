//! Writes a built-in model (a network with random weights, which wattrig generates) as TFLite.
//! The axes of its images are batch, rows, columns and channels.

use flatbuffers::{FlatBufferBuilder, TableFinishedWIPOffset, UnionWIPOffset, WIPOffset};

use super::schema::{self, operator, operator_code, subgraph, tensor, vtable_offset};
use crate::network::{Activation, Convolution, Network, Operation, Padding, Shape, little_endian};

/// In TFLite's schema, `code` is a `BuiltinOperator`, and `options_type` is a `BuiltinOptions`.
#[derive(Clone, Copy)]
struct OperatorType {
    code: u8,
    options_type: u8,
}

const AVERAGE_POOL_2D: OperatorType = OperatorType { code: 1, options_type: 5 };
const CONCATENATION: OperatorType = OperatorType { code: 2, options_type: 10 };
const CONV_2D: OperatorType = OperatorType { code: 3, options_type: 1 };
const DEPTHWISE_CONV_2D: OperatorType = OperatorType { code: 4, options_type: 2 };
const MAX_POOL_2D: OperatorType = OperatorType { code: 17, options_type: 5 };
const RELU: OperatorType = OperatorType { code: 19, options_type: 0 };
const RESHAPE: OperatorType = OperatorType { code: 22, options_type: 17 };
const SOFTMAX: OperatorType = OperatorType { code: 25, options_type: 9 };

// The values of the schema's enum `Padding`.
const SAME: Value = Value::Byte(0);
const VALID: Value = Value::Byte(1);

const CHANNEL_AXIS: Value = Value::Int(3);
const SOFTMAX_BETA: Value = Value::Float(1.0); // Softmax multiplies its inputs by this factor.
/// By convention buffer 0 is empty. A tensor that is not constant refers to it.
const NO_DATA: usize = 0;
const MAX_POOL_KERNEL: usize = 3; // The height and width of a max pooling's kernel.
const SCHEMA_VERSION: Value = Value::Int(3);

type Table = WIPOffset<TableFinishedWIPOffset>; // The position of a finished FlatBuffers table.

/// The value of a table's field. An `Offset` points to something that is already in the file.
#[derive(Clone, Copy)]
enum Value {
    Byte(u8),
    Int(usize),
    Float(f32),
    Offset(WIPOffset<UnionWIPOffset>),
}

/// A layer in TFLite's terms.
struct Node {
    operator: OperatorType,
    /// The tensor indices of the weights and the bias. They are the operator's last inputs.
    constants: Vec<usize>,
    /// The fields of the operator's options, in the schema's order.
    options: Vec<Value>,
}

impl Node {
    fn new(operator: OperatorType, options: Vec<Value>) -> Self {
        Self { operator, constants: Vec::new(), options }
    }

    fn pool(operator: OperatorType, padding: Value, stride: usize, kernel: usize) -> Self {
        let [stride, kernel] = [stride, kernel].map(Value::Int); // Each for width and height.
        Self::new(operator, vec![padding, stride, stride, kernel, kernel])
    }
}

#[derive(Default)]
struct Writer {
    file: FlatBufferBuilder<'static>,
    buffers: Vec<Table>,
    tensors: Vec<Table>,
    operators: Vec<Table>,
    codes: Vec<Table>, // One `OperatorCode` table for each operator.
}

pub(crate) fn write(network: &Network) -> Vec<u8> {
    let mut writer = Writer::default();
    let empty = writer.table([]);
    writer.buffers.push(empty);
    let mut tensor_indices = vec![writer.tensor("input", &dims(network.input), NO_DATA)];
    for (number, layer) in network.layers.iter().enumerate() {
        let shape = dims(layer.output);
        let node = match &layer.operation {
            Operation::Convolution(convolution) => writer.convolution(convolution),
            // The kernel covers the whole image, whose height and width are `side`.
            Operation::GlobalAveragePool { side } => Node::pool(AVERAGE_POOL_2D, VALID, 1, *side),
            Operation::MaxPool { stride, padding } => match padding {
                Padding::Same => Node::pool(MAX_POOL_2D, SAME, *stride, MAX_POOL_KERNEL),
                Padding::Valid => Node::pool(MAX_POOL_2D, VALID, *stride, MAX_POOL_KERNEL),
            },
            Operation::Concatenation => Node::new(CONCATENATION, vec![CHANNEL_AXIS]),
            Operation::Flatten => Node::new(RESHAPE, vec![writer.int_vector(&shape)]),
            Operation::Softmax => Node::new(SOFTMAX, vec![SOFTMAX_BETA]),
            Operation::Relu => Node::new(RELU, vec![]),
        };
        let output = writer.tensor(&format!("layer_{number}"), &shape, NO_DATA);
        let inputs = layer.inputs.iter().map(|&input| tensor_indices[input]).collect();
        writer.operator(node, inputs, output);
        tensor_indices.push(output);
    }
    writer.finish(tensor_indices[0], tensor_indices[network.layers.len()])
}

impl Writer {
    fn convolution(&mut self, conv: &Convolution) -> Node {
        let [filters, filter_channels, rows, columns] = conv.weight_shape;
        let stride = Value::Int(conv.stride);
        let activation = Value::Byte(match conv.activation {
            Activation::None => 0,
            Activation::Relu => 1,
            Activation::Relu6 => 3,
        });
        let (node, shape) = if conv.depthwise {
            let depth_multiplier = Value::Int(1);
            let options = vec![SAME, stride, stride, depth_multiplier, activation];
            (Node::new(DEPTHWISE_CONV_2D, options), [1, rows, columns, filters])
        } else {
            let options = vec![SAME, stride, stride, activation];
            (Node::new(CONV_2D, options), [filters, rows, columns, filter_channels])
        };
        // Transpose each block from [channel][kernel position] to TFLite's [position][channel].
        let area = rows * columns;
        let channels = shape[3]; // A block is one filter or, if depthwise, all the filters.
        let weights = conv.weights.chunks(area * channels).flat_map(|block| {
            (0..block.len()).map(move |index| block[index % channels * area + index / channels])
        });
        let weights = self.add_constant(&shape, little_endian(weights));
        let bias = self.add_constant(&[filters], little_endian(conv.bias.iter().copied()));
        Node { constants: vec![weights, bias], ..node }
    }

    /// Returns the index of the new tensor.
    fn add_constant(&mut self, shape: &[usize], data: Vec<u8>) -> usize {
        // The bytes follow the vector's four-byte length, so the floats among them are aligned.
        let data = Value::Offset(self.file.create_vector(&data).as_union_value());
        let buffer = self.table([(schema::buffer::DATA, data)]);
        self.buffers.push(buffer);
        let number = self.buffers.len() - 1;
        self.tensor(&format!("constant_{number}"), shape, number)
    }

    /// Adds a tensor, and returns its index. Its type is float32, which is the schema's default.
    fn tensor(&mut self, name: &str, shape: &[usize], buffer: usize) -> usize {
        let fields = [
            (tensor::SHAPE, self.int_vector(shape)),
            (tensor::BUFFER, Value::Int(buffer)),
            (tensor::NAME, Value::Offset(self.file.create_string(name).as_union_value())),
        ];
        let tensor = self.table(fields);
        self.tensors.push(tensor);
        self.tensors.len() - 1
    }

    fn operator(&mut self, node: Node, mut inputs: Vec<usize>, output: usize) {
        inputs.extend(node.constants);
        let options = (0..).zip(node.options);
        let code = self.table([
            (operator_code::DEPRECATED_BUILTIN_CODE, Value::Byte(node.operator.code)),
            (operator_code::BUILTIN_CODE, Value::Int(node.operator.code.into())),
        ]);
        let fields = [
            (operator::OPCODE_INDEX, Value::Int(self.codes.len())),
            (operator::INPUTS, self.int_vector(&inputs)),
            (operator::OUTPUTS, self.int_vector(&[output])),
            (operator::OPTIONS_TYPE, Value::Byte(node.operator.options_type)),
            (operator::OPTIONS, Value::Offset(self.table(options).as_union_value())),
        ];
        let operator = self.table(fields);
        self.codes.push(code);
        self.operators.push(operator);
    }

    fn finish(mut self, input: usize, output: usize) -> Vec<u8> {
        let [tensors, operators, codes, buffers] =
            [&self.tensors, &self.operators, &self.codes, &self.buffers]
                .map(|tables| Value::Offset(self.file.create_vector(tables).as_union_value()));
        let fields = [
            (subgraph::TENSORS, tensors),
            (subgraph::INPUTS, self.int_vector(&[input])),
            (subgraph::OUTPUTS, self.int_vector(&[output])),
            (subgraph::OPERATORS, operators),
        ];
        let graph = self.table(fields);
        let graphs = Value::Offset(self.file.create_vector(&[graph]).as_union_value());
        let model = self.table([
            (schema::model::VERSION, SCHEMA_VERSION),
            (schema::model::OPERATOR_CODES, codes),
            (schema::model::SUBGRAPHS, graphs),
            (schema::model::BUFFERS, buffers),
        ]);
        self.file.finish(model, Some(schema::IDENTIFIER));
        self.file.finished_data().to_vec()
    }

    fn int_vector(&mut self, values: &[usize]) -> Value {
        let values = values.iter().map(|&value| value as i32);
        Value::Offset(self.file.create_vector_from_iter(values).as_union_value())
    }

    fn table(&mut self, fields: impl IntoIterator<Item = (u16, Value)>) -> Table {
        let start = self.file.start_table();
        for (field, value) in fields {
            let entry = vtable_offset(field);
            match value {
                Value::Byte(value) => self.file.push_slot_always(entry, value),
                Value::Int(value) => self.file.push_slot_always(entry, value as i32),
                Value::Float(value) => self.file.push_slot_always(entry, value),
                Value::Offset(value) => self.file.push_slot_always(entry, value),
            }
        }
        self.file.end_table(start)
    }
}

fn dims(shape: Shape) -> Vec<usize> {
    match shape {
        Shape::Image { side, channels } => vec![1, side, side, channels],
        Shape::Vector(length) => vec![1, length],
    }
}
