//! The data for one input of a model: a NumPy array in which each row is a whole input tensor.

use std::fmt;
use std::ops::Range;

use wattrig_types::{ElementType, Fault, TensorSpec};

use crate::npy::NpyFile;

pub(super) struct InputArray {
    pub name: String,
    pub file: NpyFile,
    pub element: ElementType,
    /// The shape of one row's tensor, as the model takes it.
    pub shape: Vec<usize>,
    /// Each sample takes one row. The study key `value_index.NAME` is the first row, and
    /// `batch_size.NAME` is the number of rows. That key is unrelated to the key `batch`.
    pub used_rows: Range<usize>,
}

impl InputArray {
    pub fn new(spec: &TensorSpec, file: NpyFile) -> Result<Self, Fault> {
        let Some((&rows @ 1.., row_shape)) = file.shape.split_first() else {
            let message = format!("{} has no rows", file.path.display());
            let help = "give the array one or more samples along its first axis";
            return Err(Fault::new(message, help));
        };
        let shape = file.shape_for_input(row_shape, spec).map_err(|fault| Fault {
            help: format!("{}; the file's first axis counts the samples", fault.help),
            ..fault
        })?;
        Ok(Self { name: spec.name.clone(), file, element: spec.element, shape, used_rows: 0..rows })
    }

    pub fn row_count(&self) -> usize {
        self.file.shape[0]
    }
}

pub(super) fn row_counts(inputs: &[InputArray]) -> Vec<usize> {
    inputs.iter().map(InputArray::row_count).collect()
}

/// Writes the input's name, and then the indices of its first and last used rows.
impl fmt::Display for InputArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, shape, used_rows: Range { start, end }, .. } = self;
        match end - start {
            1 => write!(f, "`{name}` {start} (of shape {shape:?})"),
            _ => write!(f, "`{name}` {start} to {} (each of shape {shape:?})", end - 1),
        }
    }
}
