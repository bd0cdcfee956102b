//! Writes ONNX files. The field numbers come from `onnx.proto`.

const FLOAT: i64 = 1;
const UINT8: i64 = 2;
const INT64: i64 = 7;

/// The encoded fields of a `GraphProto`.
#[derive(Default)]
pub struct Graph(pub Vec<u8>);

impl Graph {
    pub fn input(&mut self, name: &str, shape: &[i64]) {
        self.0.extend(field(11, value(name, shape)));
    }

    pub fn output(&mut self, name: &str, shape: &[i64]) {
        self.0.extend(field(12, value(name, shape)));
    }

    /// Adds weights that have a shape but no values. Counting operations needs only the shape.
    pub fn weights(&mut self, name: &str, shape: &[i64]) {
        self.0.extend(field(5, [numbers(1, shape), number(2, FLOAT), field(8, name)].concat()));
    }

    /// Adds weights that are stored in the file `location`. `part` is their offset and length, or
    /// `None` for the whole file.
    pub fn external(&mut self, name: &str, location: &str, part: Option<(usize, usize)>) {
        let mut tensor =
            [number(2, UINT8), field(8, name), entry(13, "location", location)].concat();
        if let Some((offset, length)) = part {
            tensor.extend(entry(13, "offset", &offset.to_string()));
            tensor.extend(entry(13, "length", &length.to_string()));
        }
        self.0.extend(field(5, [tensor, number(14, 1)].concat()));
    }

    /// Adds weights like [`Self::external`], but stores their data in the model's own file.
    pub fn internal(&mut self, name: &str, data: &[u8]) {
        self.0.extend(field(5, [number(2, UINT8), field(8, name), field(9, data)].concat()));
    }

    pub fn list(&mut self, name: &str, values: &[i64]) {
        self.0.extend(field(5, Self::integers(name, values)));
    }

    pub fn scalar(&mut self, name: &str, value: i64) {
        self.0.extend(field(5, [number(2, INT64), number(7, value), field(8, name)].concat()));
    }

    /// Encodes a one-dimensional `TensorProto` of 64-bit integers.
    pub fn integers(name: &str, values: &[i64]) -> Vec<u8> {
        [number(1, values.len() as i64), number(2, INT64), numbers(7, values), field(8, name)]
            .concat()
    }

    pub fn node(&mut self, operator: &str, inputs: &[&str], output: &str, attributes: &[Vec<u8>]) {
        let inputs = inputs.iter().map(|name| field(1, name));
        let attributes = attributes.iter().map(|attribute| field(5, attribute));
        let parts = inputs.chain([field(2, output), field(4, operator)]).chain(attributes);
        self.0.extend(field(1, parts.collect::<Vec<_>>().concat()));
    }

    pub fn finish(&self) -> Vec<u8> {
        [number(1, 7), field(2, "tests"), field(7, &self.0), field(8, number(2, 13))].concat()
    }
}

/// Encodes a `StringStringEntryProto` as the field with the number `tag`.
pub fn entry(tag: u64, key: &str, value: &str) -> Vec<u8> {
    field(tag, [field(1, key), field(2, value)].concat())
}

/// Encodes an `AttributeProto` with one integer.
pub fn int(name: &str, value: i64) -> Vec<u8> {
    [field(1, name), number(3, value)].concat()
}

/// Encodes an `AttributeProto` with a list of integers.
pub fn ints(name: &str, values: &[i64]) -> Vec<u8> {
    [field(1, name), numbers(8, values)].concat()
}

/// Encodes the `ValueInfoProto` of a float tensor. In `shape`, -1 is an open dimension.
fn value(name: &str, shape: &[i64]) -> Vec<u8> {
    let dim = |&size: &i64| field(1, if size == -1 { field(2, "n") } else { number(1, size) });
    let tensor = [number(1, FLOAT), field(2, shape.iter().flat_map(dim).collect::<Vec<_>>())];
    [field(1, name), field(2, field(1, tensor.concat()))].concat()
}

/// Encodes a length-delimited protobuf field.
pub fn field(tag: u64, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    [&varint(tag << 3 | 2), &varint(content.len() as u64), content].concat()
}

/// Encodes a varint protobuf field.
pub fn number(tag: u64, value: i64) -> Vec<u8> {
    [varint(tag << 3), varint(value as u64)].concat()
}

fn numbers(tag: u64, values: &[i64]) -> Vec<u8> {
    values.iter().flat_map(|&value| number(tag, value)).collect()
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}
