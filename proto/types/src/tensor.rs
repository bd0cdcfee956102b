//! Tensors, which are the inputs and outputs of a model, and the way a model declares them.

use std::fmt;

use bytes::{Bytes, BytesMut};
use serde::{Deserialize, Serialize};

/// A dense array, row-major and little-endian. The size of its data always matches its shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    element: ElementType,
    shape: Vec<usize>,
    data: Bytes,
}

#[derive(Debug, thiserror::Error)]
#[error("{bytes} bytes is the wrong size for a {element} tensor of shape {shape:?}")]
pub struct TensorError {
    element: ElementType,
    shape: Vec<usize>,
    bytes: usize,
}

impl Tensor {
    pub fn new(
        element: ElementType,
        shape: Vec<usize>,
        data: impl Into<Bytes>,
    ) -> Result<Self, TensorError> {
        let data = data.into();
        if element.bytes_for(&shape) != Some(data.len()) {
            return Err(TensorError { element, shape, bytes: data.len() });
        }
        Ok(Self { element, shape, data })
    }

    /// Makes the tensor for the text of one sample. See [`TensorSpec::text`].
    pub fn of_text(text: impl Into<Bytes>) -> Self {
        let data = text.into();
        Self { element: ElementType::Uint8, shape: vec![1, data.len()], data }
    }

    pub fn element(&self) -> ElementType {
        self.element
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn data(&self) -> &Bytes {
        &self.data
    }

    /// Joins tensors along their first dimension. `None` if their types or shapes differ. The
    /// result is stored in `memory`, which a later call can reuse once the result is dropped.
    pub fn stack(parts: &[&Self], memory: &mut BytesMut) -> Option<Self> {
        let Self { element, shape, .. } = *parts.first()?;
        if !parts.iter().all(|part| part.element == *element && part.shape == *shape) {
            return None;
        }
        let mut shape = shape.clone();
        *shape.first_mut()? *= parts.len();
        parts.iter().for_each(|part| memory.extend_from_slice(&part.data));
        Some(Self { element: *element, shape, data: memory.split().freeze() })
    }

    /// Returns one sample (`row`) of a batch. `None` unless the first dimension is `row_count`.
    pub fn row(&self, row: usize, row_count: usize) -> Option<Self> {
        let (&rows, row_shape) = self.shape.split_first()?;
        if rows != row_count || row >= row_count {
            return None;
        }
        let size = self.data.len() / row_count;
        let data = self.data.slice(row * size..(row + 1) * size);
        Some(Self { element: self.element, shape: [&[1], row_shape].concat(), data })
    }

    /// Converts each element from its `N` bytes, with a function such as `f32::from_le_bytes`.
    pub fn decode<const N: usize, T>(&self, read: impl Fn([u8; N]) -> T) -> Vec<T> {
        debug_assert_eq!(N, self.element.size());
        self.data.as_chunks().0.iter().map(|&bytes| read(bytes)).collect()
    }

    /// Returns the stored value of each element, whatever the element type.
    pub fn numbers(&self) -> Vec<f64> {
        match self.element {
            ElementType::Float32 => self.decode(|bytes| f32::from_le_bytes(bytes).into()),
            ElementType::Float16 => self.decode(|bytes| half::f16::from_le_bytes(bytes).into()),
            ElementType::Uint8 | ElementType::Bool => self.decode(|[byte]| byte.into()),
            ElementType::Int8 => self.decode(|bytes| i8::from_le_bytes(bytes).into()),
            ElementType::Int16 => self.decode(|bytes| i16::from_le_bytes(bytes).into()),
            ElementType::Int32 => self.decode(|bytes| i32::from_le_bytes(bytes).into()),
            ElementType::Int64 => self.decode(|bytes| i64::from_le_bytes(bytes) as f64),
        }
    }

    /// Returns the value that each element represents: `quantization`, if set, scales integers.
    pub fn dequantized(&self, quantization: Option<Quantization>) -> Vec<f64> {
        let mut numbers = self.numbers();
        if let Some(Quantization { scale, zero_point }) = quantization
            && !self.element.is_float()
        {
            for number in &mut numbers {
                *number = f64::from(scale) * (*number - f64::from(zero_point));
            }
        }
        numbers
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ElementType {
    Float32,
    Float16,
    Uint8,
    Int8,
    Int16,
    Int32,
    Int64,
    Bool,
}

impl ElementType {
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float32 | Self::Float16)
    }

    /// The bytes in one element.
    pub fn size(self) -> usize {
        match self {
            Self::Uint8 | Self::Int8 | Self::Bool => 1,
            Self::Float16 | Self::Int16 => 2,
            Self::Float32 | Self::Int32 => 4,
            Self::Int64 => 8,
        }
    }

    /// The bytes in a tensor of this type and `shape`, or `None` if the number overflows.
    pub fn bytes_for(self, shape: &[usize]) -> Option<usize> {
        shape.iter().try_fold(self.size(), |bytes, &dim| bytes.checked_mul(dim))
    }
}

/// An input or output as a model declares it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorSpec {
    pub name: String,
    pub element: ElementType,
    /// The size of each dimension. `None` is an open dimension: the model accepts any size there.
    pub shape: Vec<Option<usize>>,
    pub quantization: Option<Quantization>,
}

impl TensorSpec {
    /// Declares a tensor of text: a row of UTF-8 for each sample, zero-padded to the longest row.
    pub fn text(name: String) -> Self {
        Self { name, element: ElementType::Uint8, shape: vec![None; 2], quantization: None }
    }

    pub fn is_text(&self) -> bool {
        self.element == ElementType::Uint8 && self.shape == [None; 2]
    }

    /// Returns `shape`, with 1 for an open first (batch) dimension. `None` if any other is open.
    pub fn sample_shape(&self) -> Option<Vec<usize>> {
        self.shape.iter().enumerate().map(|(axis, dim)| dim.or((axis == 0).then_some(1))).collect()
    }
}

impl fmt::Display for TensorSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_text() {
            return write!(f, "`{}` (text)", self.name);
        }
        let shape: Vec<String> =
            self.shape.iter().map(|dim| dim.map_or("?".into(), |size| size.to_string())).collect();
        write!(f, "`{}` ({} [{}])", self.name, self.element, shape.join(", "))
    }
}

/// The real value of a stored integer `q` is `scale * (q - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quantization {
    pub scale: f32,
    pub zero_point: i32,
}
