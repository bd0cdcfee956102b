//! The messages and fields of ONNX's schema, `onnx.proto`, that wattrig reads or writes.

use bytes::Bytes;
use prost::Message;

// Values of `TensorProto.DataType`.
pub const FLOAT: i32 = 1;
pub const INT32: i32 = 6;
pub const INT64: i32 = 7;
// Values of `AttributeProto.AttributeType`.
pub const INT: i32 = 2;
pub const INTS: i32 = 7;
// Field numbers of `TensorProto`.
pub const RAW_DATA: u32 = 9;
pub const EXTERNAL_DATA: u32 = 13;
pub const DATA_LOCATION: u32 = 14; // This field holds 1 if the data is in another file, or else 0.

#[derive(Message)]
pub struct Model {
    #[prost(int64, tag = "1")]
    pub ir_version: i64, // The version of the ONNX file format.
    #[prost(string, tag = "2")]
    pub producer_name: String,
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub opset_import: Vec<OperatorSet>,
}

/// A model with only its `metadata_props`, so that its large graph need not be decoded.
#[derive(Message)]
pub struct Properties {
    #[prost(message, repeated, tag = "14")]
    pub metadata_props: Vec<Entry>,
}

/// A key and a value: `StringStringEntryProto`.
#[derive(Message)]
pub struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Message)]
pub struct OperatorSet {
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<Node>,
    #[prost(string, tag = "2")]
    pub name: String,
    /// The graph's constant tensors, such as its weights.
    #[prost(message, repeated, tag = "5")]
    pub initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub output: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "13")]
    pub value_info: Vec<ValueInfo>, // The types and shapes of the tensors between the nodes.
}

#[derive(Message)]
pub struct Node {
    #[prost(string, repeated, tag = "1")]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub output: Vec<String>,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attribute: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String, // The namespace of `op_type`. It is empty for ONNX's standard operators.
}

#[derive(Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int64, optional, tag = "3")]
    pub int: Option<i64>,
    #[prost(bytes = "bytes", tag = "4")]
    pub text: Bytes,
    #[prost(message, optional, tag = "5")]
    pub tensor: Option<Tensor>,
    #[prost(int64, repeated, packed = "false", tag = "8")]
    pub ints: Vec<i64>,
    #[prost(int32, tag = "20")]
    pub r#type: i32,
}

#[derive(Message)]
pub struct Tensor {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(float, repeated, tag = "4")]
    pub float_data: Vec<f32>,
    #[prost(int32, repeated, tag = "5")]
    pub int32_data: Vec<i32>,
    #[prost(int64, repeated, tag = "7")]
    pub int64_data: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "9")]
    pub raw_data: Bytes,
}

#[derive(Message)]
pub struct ValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub r#type: Option<Type>,
}

#[derive(Message)]
pub struct Type {
    #[prost(message, optional, tag = "1")]
    pub tensor: Option<TensorType>,
}

#[derive(Message)]
pub struct TensorType {
    #[prost(int32, tag = "1")]
    pub element: i32, // A value of `TensorProto.DataType`, such as `FLOAT`.
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
}

#[derive(Message)]
pub struct Shape {
    #[prost(message, repeated, tag = "1")]
    pub dim: Vec<Dimension>,
}

#[derive(Message)]
pub struct Dimension {
    /// The size. It is zero if the dimension has a symbolic name instead.
    #[prost(int64, tag = "1")]
    pub value: i64,
}

impl Node {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attribute.iter().find(|attribute| attribute.name == name)
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        // Some exporters omit the value if it is zero.
        Some(self.attribute(name)?.int.unwrap_or(0))
    }

    pub fn int_or(&self, name: &str, default: i32) -> i32 {
        self.int(name).map_or(default, clamp_to_i32)
    }

    pub fn ints(&self, name: &str) -> Option<&[i64]> {
        Some(&self.attribute(name)?.ints)
    }

    pub fn ints_as_sizes(&self, name: &str) -> Option<Vec<usize>> {
        Some(self.ints(name)?.iter().map(|&size| size as usize).collect())
    }
}

impl Tensor {
    /// The tensor's values, if they are a short list of whole numbers, such as a shape.
    pub fn integers(&self) -> Option<Vec<i64>> {
        const MAX_COUNT: i64 = 16;
        let count = match self.dims[..] {
            [] => 1,
            [count @ 0..=MAX_COUNT] => count as usize,
            _ => return None,
        };
        let words = self.raw_data.as_chunks::<4>().0.iter().copied();
        let values: Vec<i64> = match self.data_type {
            INT64 => {
                let raw = self.raw_data.as_chunks().0.iter().copied().map(i64::from_le_bytes);
                raw.chain(self.int64_data.iter().copied()).collect()
            }
            INT32 => {
                let values = words.map(i32::from_le_bytes).chain(self.int32_data.iter().copied());
                values.map(i64::from).collect()
            }
            FLOAT => {
                let floats = words.map(f32::from_le_bytes).chain(self.float_data.iter().copied());
                let whole = floats.map(|value| (value.fract() == 0.0).then_some(value as i64));
                whole.collect::<Option<_>>()?
            }
            _ => return None,
        };
        (values.len() == count).then_some(values)
    }
}

impl ValueInfo {
    /// The declared dimensions, or `None` if the file does not even say how many there are.
    pub fn dims(&self) -> Option<&[Dimension]> {
        Some(&self.r#type.as_ref()?.tensor.as_ref()?.shape.as_ref()?.dim)
    }
}

/// Clamps, because exporters give the operator `Slice` an end of `i64::MAX` to mean "to the end".
pub fn clamp_to_i32(value: i64) -> i32 {
    value.clamp((-i32::MAX).into(), i32::MAX.into()) as i32
}
