//! Writes a network as TFLite, channels last.

use flatbuffers::{FlatBufferBuilder, TableFinishedWIPOffset, UnionWIPOffset, WIPOffset};

use super::schema::{self, operator, operator_code, slot, subgraph, tensor};
use crate::network::{Activation, Convolution, Network, Operation, Shape, little_endian};

/// A `BuiltinOperator`, and the `BuiltinOptions` table that goes with it.
#[derive(Clone, Copy)]
struct Operator {
    code: u8,
    options_type: u8,
}

const AVERAGE_POOL_2D: Operator = Operator { code: 1, options_type: 5 };
const CONCATENATION: Operator = Operator { code: 2, options_type: 10 };
const CONV_2D: Operator = Operator { code: 3, options_type: 1 };
const DEPTHWISE_CONV_2D: Operator = Operator { code: 4, options_type: 2 };
const MAX_POOL_2D: Operator = Operator { code: 17, options_type: 5 };
const RELU: Operator = Operator { code: 19, options_type: 0 };
const RESHAPE: Operator = Operator { code: 22, options_type: 17 };
const SOFTMAX: Operator = Operator { code: 25, options_type: 9 };

const SAME: Value = Value::Byte(0);
const VALID: Value = Value::Byte(1);
const CHANNEL_AXIS: Value = Value::Int(3);

type Table = WIPOffset<TableFinishedWIPOffset>;

#[derive(Clone, Copy)]
enum Value {
    Byte(u8),
    Int(usize),
    Float(f32),
    Offset(WIPOffset<UnionWIPOffset>),
}

#[derive(Default)]
struct Writer {
    file: FlatBufferBuilder<'static>,
    buffers: Vec<Table>,
    tensors: Vec<Table>,
    operators: Vec<Table>,
    codes: Vec<Table>,
}

pub(crate) fn write(network: &Network) -> Vec<u8> {
    let mut writer = Writer::default();
    // By convention buffer 0 is empty, and stands for "no data".
    let empty = writer.table([]);
    writer.buffers.push(empty);
    let mut values = vec![writer.tensor("input", &dims(network.input), 0)];
    for (number, layer) in network.layers.iter().enumerate() {
        let shape = dims(layer.output);
        let (kind, constants, options) = match &layer.operation {
            Operation::Convolution(convolution) => writer.convolution(convolution),
            Operation::Mean(side) => {
                let [stride, window] = [1, *side].map(Value::Int);
                (AVERAGE_POOL_2D, vec![], vec![VALID, stride, stride, window, window])
            }
            Operation::MaxPool { stride, padded } => {
                let [stride, window] = [*stride, 3].map(Value::Int);
                let padding = if *padded { SAME } else { VALID };
                (MAX_POOL_2D, vec![], vec![padding, stride, stride, window, window])
            }
            Operation::Concatenation => (CONCATENATION, vec![], vec![CHANNEL_AXIS]),
            Operation::Flatten => (RESHAPE, vec![], vec![writer.integers(&shape)]),
            Operation::Softmax => (SOFTMAX, vec![], vec![Value::Float(1.0)]),
            Operation::Relu => (RELU, vec![], vec![]),
        };
        let output = writer.tensor(&format!("layer_{number}"), &shape, 0);
        let inputs: Vec<usize> =
            layer.inputs.iter().map(|&at| values[at]).chain(constants).collect();
        writer.operator(kind, &inputs, output, options);
        values.push(output);
    }
    writer.finish(values[0], values[network.layers.len()])
}

impl Writer {
    fn convolution(&mut self, conv: &Convolution) -> (Operator, Vec<usize>, Vec<Value>) {
        let [filters, depth, rows, columns] = conv.weight_shape;
        let stride = Value::Int(conv.stride);
        let activation = Value::Byte(match conv.activation {
            Activation::None => 0,
            Activation::Relu => 1,
            Activation::Relu6 => 3,
        });
        let (kind, shape, options) = if conv.depthwise {
            let options = vec![SAME, stride, stride, Value::Int(1), activation];
            (DEPTHWISE_CONV_2D, [1, rows, columns, filters], options)
        } else {
            (CONV_2D, [filters, rows, columns, depth], vec![SAME, stride, stride, activation])
        };
        // Each block goes from (channel, pixel) order to (pixel, channel).
        let (pixels, channels) = (rows * columns, shape[3]);
        let weights = conv.weights.chunks(pixels * channels).flat_map(|block| {
            (0..block.len()).map(move |at| block[at % channels * pixels + at / channels])
        });
        let constants = vec![
            self.constant(&shape, little_endian(weights)),
            self.constant(&[filters], little_endian(conv.bias.iter().copied())),
        ];
        (kind, constants, options)
    }

    fn constant(&mut self, shape: &[usize], data: Vec<u8>) -> usize {
        // A vector follows its four-byte length, so the floats in it are aligned.
        let data = Value::Offset(self.file.create_vector(&data).as_union_value());
        let buffer = self.table([(schema::buffer::DATA, data)]);
        self.buffers.push(buffer);
        let number = self.buffers.len() - 1;
        self.tensor(&format!("constant_{number}"), shape, number)
    }

    /// A float32 tensor, that being the default type.
    fn tensor(&mut self, name: &str, shape: &[usize], buffer: usize) -> usize {
        let fields = [
            (tensor::SHAPE, self.integers(shape)),
            (tensor::BUFFER, Value::Int(buffer)),
            (tensor::NAME, Value::Offset(self.file.create_string(name).as_union_value())),
        ];
        let tensor = self.table(fields);
        self.tensors.push(tensor);
        self.tensors.len() - 1
    }

    fn operator(&mut self, kind: Operator, inputs: &[usize], output: usize, options: Vec<Value>) {
        let code = self.table([
            (operator_code::DEPRECATED_BUILTIN_CODE, Value::Byte(kind.code)),
            (operator_code::BUILTIN_CODE, Value::Int(kind.code.into())),
        ]);
        let fields = [
            (operator::OPCODE_INDEX, Value::Int(self.codes.len())),
            (operator::INPUTS, self.integers(inputs)),
            (operator::OUTPUTS, self.integers(&[output])),
            (operator::OPTIONS_TYPE, Value::Byte(kind.options_type)),
            (operator::OPTIONS, Value::Offset(self.table((0..).zip(options)).as_union_value())),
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
            (subgraph::INPUTS, self.integers(&[input])),
            (subgraph::OUTPUTS, self.integers(&[output])),
            (subgraph::OPERATORS, operators),
        ];
        let graph = self.table(fields);
        let graphs = Value::Offset(self.file.create_vector(&[graph]).as_union_value());
        let model = self.table([
            (schema::model::VERSION, Value::Int(3)),
            (schema::model::OPERATOR_CODES, codes),
            (schema::model::SUBGRAPHS, graphs),
            (schema::model::BUFFERS, buffers),
        ]);
        self.file.finish(model, Some(schema::IDENTIFIER));
        self.file.finished_data().to_vec()
    }

    fn integers(&mut self, values: &[usize]) -> Value {
        let values = values.iter().map(|&value| value as i32);
        Value::Offset(self.file.create_vector_from_iter(values).as_union_value())
    }

    fn table(&mut self, fields: impl IntoIterator<Item = (u16, Value)>) -> Table {
        let start = self.file.start_table();
        for (field, value) in fields {
            match value {
                Value::Byte(value) => self.file.push_slot_always(slot(field), value),
                Value::Int(value) => self.file.push_slot_always(slot(field), value as i32),
                Value::Float(value) => self.file.push_slot_always(slot(field), value),
                Value::Offset(value) => self.file.push_slot_always(slot(field), value),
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
