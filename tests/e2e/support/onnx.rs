//! Builds tiny ONNX models for tests. The field numbers come from ONNX's `onnx.proto`.

use prost::encoding::encode_varint;

/// Encodes a protobuf field that holds an integer.
pub fn number(field: u64, value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    [field << 3, value].into_iter().for_each(|varint| encode_varint(varint, &mut bytes));
    bytes
}

/// Encodes a protobuf field that holds a string or a message.
pub fn nested(field: u64, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = number(field, content.as_ref().len() as u64);
    bytes[0] |= 2;
    [&bytes, content.as_ref()].concat()
}

/// A tensor's name and shape. A size of 0 means an open dimension.
type Value<'a> = (&'a str, &'a [u64]);

/// Encodes a `ValueInfoProto` for a float32 tensor.
fn float_value(field: u64, (name, shape): &Value) -> Vec<u8> {
    let dim = |&size: &u64| {
        nested(1, if size == 0 { nested(2, format!("{name}-size")) } else { number(1, size) })
    };
    let tensor = [number(1, 1), nested(2, shape.iter().flat_map(dim).collect::<Vec<_>>())].concat();
    nested(field, [nested(1, name), nested(2, nested(1, tensor))].concat())
}

/// Encodes a model with IR version 7 and opset 13. Each node is an operator, its inputs and its
/// output.
pub fn model(inputs: &[Value], nodes: &[(&str, &[&str], &str)], outputs: &[Value]) -> Vec<u8> {
    let mut graph = Vec::new();
    for (operator, inputs, output) in nodes {
        let inputs = inputs.iter().flat_map(|input| nested(1, input)).collect();
        graph.extend(nested(1, [inputs, nested(2, output), nested(4, operator)].concat()));
    }
    graph.extend(inputs.iter().flat_map(|input| float_value(11, input)));
    graph.extend(outputs.iter().flat_map(|output| float_value(12, output)));
    [number(1, 7), nested(7, graph), nested(8, number(2, 13))].concat()
}

/// Encodes a classifier whose scores are the means of an image's channels. Class 0 is red, 1 is
/// green and 2 is blue.
pub fn colour_classifier() -> Vec<u8> {
    let nodes: [(_, &[_], _); 2] =
        [("GlobalAveragePool", &["image"], "mean"), ("Flatten", &["mean"], "scores")];
    model(&[("image", &[0, 3, 16, 16])], &nodes, &[("scores", &[0, 3])])
}
