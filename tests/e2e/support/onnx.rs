//! Tiny ONNX models, encoded field by field after `onnx.proto`.

use prost::encoding::encode_varint;

pub fn number(field: u64, value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    [field << 3, value].into_iter().for_each(|varint| encode_varint(varint, &mut bytes));
    bytes
}

pub fn nested(field: u64, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = number(field, content.as_ref().len() as u64);
    bytes[0] |= 2;
    [&bytes, content.as_ref()].concat()
}

/// A name and a shape, in which 0 is an open dimension.
type Value<'a> = (&'a str, &'a [u64]);

fn float_value(field: u64, (name, shape): &Value) -> Vec<u8> {
    let dim = |&size: &u64| {
        nested(1, if size == 0 { nested(2, format!("{name}-size")) } else { number(1, size) })
    };
    let tensor = [number(1, 1), nested(2, shape.iter().flat_map(dim).collect::<Vec<_>>())].concat();
    nested(field, [nested(1, name), nested(2, nested(1, tensor))].concat())
}

/// A node is its operator, its inputs and its output.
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

/// Class 0 is red, 1 green and 2 blue.
pub fn colour_classifier() -> Vec<u8> {
    let nodes: [(_, &[_], _); 2] =
        [("GlobalAveragePool", &["image"], "mean"), ("Flatten", &["mean"], "scores")];
    model(&[("image", &[0, 3, 16, 16])], &nodes, &[("scores", &[0, 3])])
}
