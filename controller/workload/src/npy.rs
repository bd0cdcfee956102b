//! NumPy's `.npy` files. They are read a row at a time, so one may be larger than memory.

use std::fs::File;
use std::io::{self, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use wattrig_types::{ElementType, Fault, Tensor, TensorSpec};

use crate::shape;

const HELP: &str = "write it with numpy.save, as one array of numbers";

const EXACT_BELOW: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

pub(crate) struct Array {
    pub path: PathBuf,
    pub shape: Vec<usize>,
    kind: TypeStr,
    file: File,
    /// Of its data.
    start: u64,
    /// All of it, if its first axis varies fastest in the file.
    reordered: Option<Vec<u8>>,
}

impl Array {
    pub fn open(path: &Path) -> Result<Self, Fault> {
        Self::try_open(path).map_err(|error| unreadable(path, &error))
    }

    fn try_open(path: &Path) -> io::Result<Self> {
        let mut file = wattrig_types::files::open(path)?;
        let header = NpyHeader::from_reader(&mut file)?;
        let kind = match header.dtype() {
            DType::Plain(kind) if is_number(&kind) => kind,
            other => return Err(io::Error::other(format!("it holds {}", other.descr()))),
        };
        let (start, shape) = (file.stream_position()?, header.shape());
        let due = shape.iter().try_fold(kind.size_field(), |bytes, &side| bytes.checked_mul(side));
        let found = file.metadata()?.len() - start;
        if due != Some(found) {
            return Err(io::Error::other(format!(
                "its {found} bytes of data do not fit its shape {shape:?}"
            )));
        }
        let shape = shape.iter().map(|&side| side as usize).collect();
        let mut this = Self { path: path.into(), shape, kind, file, start, reordered: None };
        if header.order() == Order::Fortran {
            this.reordered = Some(this.in_row_major(&this.stored(0..this.count())?));
        }
        Ok(this)
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_float(&self) -> bool {
        self.kind.type_char() == TypeChar::Float
    }

    /// The shape in which the input takes a part of the shape `part`. No type is converted: that
    /// would be preprocessing, which a ready-made tensor is meant to be free of.
    pub fn fit(&self, part: &[usize], input: &TensorSpec) -> Result<Vec<usize>, Fault> {
        let (name, path) = (self.type_name(), self.path.display());
        let unfit = |help| {
            Fault::new(
                format!("{path} has samples of {name} {part:?}, and the model's input is {input}"),
                help,
            )
        };
        if name != input.element.to_string() {
            return Err(unfit(format!("save it with .astype(\"{}\")", input.element)));
        }
        let help = "give each sample the input's shape, with or without the batch's dimension of 1";
        shape::checked(input, shape::fitted(input, part).ok_or_else(|| unfit(help.into()))?)
    }

    /// The `row`th part of that size, in a shape that [`Self::fit`] has given for `element`.
    pub fn tensor(
        &self,
        row: usize,
        element: ElementType,
        shape: &[usize],
    ) -> Result<Tensor, Fault> {
        let bytes = self.part(row, shape.iter().product())?;
        Ok(Tensor::new(element, shape.into(), bytes).expect("it was fitted"))
    }

    /// The `row`th `count` elements, of whatever type.
    pub fn numbers(&self, row: usize, count: usize) -> Result<Vec<f64>, Fault> {
        let number = |bytes: &[u8]| {
            let (mut wide, unused) = ([0; 8], 64 - 8 * bytes.len() as u32);
            wide[..bytes.len()].copy_from_slice(bytes);
            let bits = u64::from_le_bytes(wide);
            match (self.kind.type_char(), bytes.len()) {
                (TypeChar::Float, 2) => half::f16::from_bits(bits as u16).into(),
                (TypeChar::Float, 4) => f32::from_bits(bits as u32).into(),
                (TypeChar::Float, _) => f64::from_bits(bits),
                (TypeChar::Int, _) => ((bits << unused) as i64 >> unused) as f64,
                _ => bits as f64,
            }
        };
        let numbers: Vec<f64> = self.part(row, count)?.chunks(self.size()).map(number).collect();
        if !self.is_float() && numbers.iter().any(|number| number.abs() >= EXACT_BELOW) {
            let message = format!(
                "{} has integers of 2^53 or more, which cannot be compared exactly",
                self.path.display()
            );
            return Err(Fault::new(message, "save it as float64, to compare within the tolerance"));
        }
        Ok(numbers)
    }

    /// Little-endian.
    fn part(&self, row: usize, count: usize) -> Result<Vec<u8>, Fault> {
        let (first, size) = (row * count, self.size());
        let mut bytes = match &self.reordered {
            Some(all) => all[first * size..][..count * size].into(),
            None => {
                self.stored(first..first + count).map_err(|error| unreadable(&self.path, &error))?
            }
        };
        if self.kind.endianness() == Endianness::Big {
            bytes.chunks_mut(size).for_each(<[u8]>::reverse);
        }
        Ok(bytes)
    }

    fn stored(&self, elements: Range<usize>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; elements.len() * self.size()];
        self.file.read_exact_at(&mut bytes, self.start + (elements.start * self.size()) as u64)?;
        Ok(bytes)
    }

    fn in_row_major(&self, stored: &[u8]) -> Vec<u8> {
        let element = |mut number: usize| {
            let place = self.shape.iter().rev().fold(0, |place, &side| {
                let index = number % side;
                number /= side;
                place * side + index
            });
            &stored[place * self.size()..][..self.size()]
        };
        (0..self.count()).flat_map(element).copied().collect()
    }

    fn size(&self) -> usize {
        self.kind.size_field() as usize
    }

    /// NumPy's, which are ours too.
    fn type_name(&self) -> String {
        let family = match self.kind.type_char() {
            TypeChar::Bool => return "bool".into(),
            TypeChar::Float => "float",
            TypeChar::Int => "int",
            _ => "uint",
        };
        format!("{family}{}", 8 * self.size())
    }
}

fn is_number(kind: &TypeStr) -> bool {
    use TypeChar::{Bool, Float, Int, Uint};
    matches!(kind.type_char(), Bool | Float | Int | Uint) && kind.size_field() <= 8
}

fn unreadable(path: &Path, error: &io::Error) -> Fault {
    Fault::caused(format!("cannot read the array {}", path.display()), error, HELP)
}
