//! Reads NumPy's `.npy` files. A file is read one row at a time, so it may be larger than memory.
//! A row is the part of the array that belongs to one sample.

use std::fs::File;
use std::io::{self, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use wattrig_types::{ElementType, Fault, Tensor, TensorSpec};

use crate::shape;

/// An `f64` holds every integer below this limit, 2^53, exactly.
const EXACT_INTEGER_LIMIT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

pub(crate) struct NpyFile {
    pub path: PathBuf,
    pub shape: Vec<usize>,
    element_type: TypeStr,
    file: File,
    header_bytes: u64,
    /// The whole array, reordered. Only for a Fortran-order file, which cannot be read by rows.
    row_major_copy: Option<Vec<u8>>,
}

impl NpyFile {
    pub fn open(path: &Path) -> Result<Self, Fault> {
        Self::try_open(path).map_err(|error| unreadable(path, &error))
    }

    fn try_open(path: &Path) -> io::Result<Self> {
        let mut file = wattrig_types::files::open(path)?;
        let header = NpyHeader::from_reader(&mut file)?;
        let element_type = match header.dtype() {
            DType::Plain(element_type) if is_number(&element_type) => element_type,
            other => return Err(io::Error::other(format!("its dtype is {}", other.descr()))),
        };
        let header_bytes = file.stream_position()?;
        let shape = header.shape();
        let element_bytes = element_type.size_field();
        let expected_bytes = shape.iter().copied().try_fold(element_bytes, u64::checked_mul);
        let data_bytes = file.metadata()?.len() - header_bytes;
        if expected_bytes != Some(data_bytes) {
            let cause = format!("its {data_bytes} bytes of data do not fit its shape {shape:?}");
            return Err(io::Error::other(cause));
        }
        let shape = shape.iter().map(|&size| size as usize).collect();
        let path = path.into();
        let mut npy = Self { path, shape, element_type, file, header_bytes, row_major_copy: None };
        if header.order() == Order::Fortran {
            npy.row_major_copy = Some(npy.read_as_row_major()?);
        }
        Ok(npy)
    }

    pub fn is_float(&self) -> bool {
        self.element_type.type_char() == TypeChar::Float
    }

    /// Returns the shape in which `input` accepts rows of the shape `dims`. The element type is
    /// never converted, because a tensor from the user's file must reach the model unchanged.
    pub fn shape_for_input(&self, dims: &[usize], input: &TensorSpec) -> Result<Vec<usize>, Fault> {
        let type_name = self.type_name();
        let mismatch_help = if type_name != input.element.to_string() {
            format!("save it with .astype(\"{}\")", input.element)
        } else if let Some(shape) = shape::fit_to_input(input, dims) {
            shape::check_sendable(input, &shape)?; // It must fit in one message to an agent.
            return Ok(shape);
        } else {
            "give each sample the input's shape, with or without a batch axis of size 1".into()
        };
        let samples = format!("{} has samples of {type_name} {dims:?}", self.path.display());
        let message = format!("{samples}, and the model's input is {input}");
        Err(Fault::new(message, mismatch_help))
    }

    /// `shape` must come from [`Self::shape_for_input`], and `element` from the same input.
    pub fn read_tensor(
        &self,
        row: usize,
        element: ElementType,
        shape: &[usize],
    ) -> Result<Tensor, Fault> {
        let bytes = self.read_row(row, shape.iter().product())?;
        Ok(Tensor::new(element, shape.into(), bytes).expect("the row fits the input"))
    }

    pub fn read_numbers(&self, row: usize, row_length: usize) -> Result<Vec<f64>, Fault> {
        let bytes = self.read_row(row, row_length)?;
        let elements = bytes.chunks(self.element_bytes());
        let numbers: Vec<f64> = elements.map(|element| self.to_number(element)).collect();
        if !self.is_float() && numbers.iter().any(|number| number.abs() >= EXACT_INTEGER_LIMIT) {
            let problem = "has integers of 2^53 or more, which cannot be compared exactly";
            let message = format!("{} {problem}", self.path.display());
            return Err(Fault::new(message, "save it as float64, to compare with a tolerance"));
        }
        Ok(numbers)
    }

    fn to_number(&self, element: &[u8]) -> f64 {
        let mut padded = [0; 8];
        padded[..element.len()].copy_from_slice(element);
        let bits = u64::from_le_bytes(padded);
        let padding_bits = 64 - 8 * element.len() as u32;
        match (self.element_type.type_char(), element.len()) {
            (TypeChar::Float, 2) => half::f16::from_bits(bits as u16).into(),
            (TypeChar::Float, 4) => f32::from_bits(bits as u32).into(),
            (TypeChar::Float, _) => f64::from_bits(bits),
            // The two shifts copy the sign into the padding.
            (TypeChar::Int, _) => ((bits << padding_bits) as i64 >> padding_bits) as f64,
            _ => bits as f64,
        }
    }

    /// Returns the elements of one row as little-endian bytes.
    fn read_row(&self, row: usize, row_length: usize) -> Result<Vec<u8>, Fault> {
        let elements = row * row_length..(row + 1) * row_length;
        let size = self.element_bytes();
        let mut bytes = match &self.row_major_copy {
            Some(copy) => copy[elements.start * size..elements.end * size].into(),
            None => self.read_elements(elements).map_err(|error| unreadable(&self.path, &error))?,
        };
        if self.element_type.endianness() == Endianness::Big {
            bytes.chunks_mut(size).for_each(<[u8]>::reverse);
        }
        Ok(bytes)
    }

    fn read_elements(&self, elements: Range<usize>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; elements.len() * self.element_bytes()];
        let offset = self.header_bytes + (elements.start * self.element_bytes()) as u64;
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    fn read_as_row_major(&self) -> io::Result<Vec<u8>> {
        let count = self.shape.iter().product();
        let size = self.element_bytes();
        let column_major = self.read_elements(0..count)?;
        let mut row_major = Vec::with_capacity(column_major.len());
        for row_major_index in 0..count {
            let mut rest = row_major_index;
            let mut column_major_index = 0;
            for &axis_length in self.shape.iter().rev() {
                column_major_index = column_major_index * axis_length + rest % axis_length;
                rest /= axis_length;
            }
            row_major.extend(&column_major[column_major_index * size..][..size]);
        }
        Ok(row_major)
    }

    fn element_bytes(&self) -> usize {
        self.element_type.size_field() as usize
    }

    /// Returns NumPy's name for the element type, such as `float32`. wattrig uses the same names.
    fn type_name(&self) -> String {
        let prefix = match self.element_type.type_char() {
            TypeChar::Bool => return "bool".into(),
            TypeChar::Float => "float",
            TypeChar::Int => "int",
            _ => "uint",
        };
        format!("{prefix}{}", 8 * self.element_bytes())
    }
}

fn is_number(element_type: &TypeStr) -> bool {
    use TypeChar::{Bool, Float, Int, Uint};
    matches!(element_type.type_char(), Bool | Float | Int | Uint) && element_type.size_field() <= 8
}

fn unreadable(path: &Path, error: &io::Error) -> Fault {
    let help = "write it with numpy.save, as one array of numbers";
    Fault::with_cause(format!("cannot read the array {}", path.display()), error, help)
}
