//! Makes each sample from one row of each input's array (a *combination*), and finds its expected
//! outputs. `Combine::Rows` takes row N of each input, and `Combine::All` takes every combination.

use itertools::Itertools;
use wattrig_proto::limits::MAX_MESSAGE_BYTES;
use wattrig_proto::v1;
use wattrig_records::{TensorValues, Truth};
use wattrig_types::{ByteSize, Fault, Sha256};

use super::input::{InputArray, row_counts};
use crate::keys::{Combine, MAX_SAMPLES};
use crate::npy::NpyFile;
use crate::sample_source::{Sample, SampleSource};

const USE_FEWER_ROWS: &str = "set `batch_size.NAME` to use fewer rows of the input called NAME";
/// The memory that the analysis needs to compare one number with its expected value.
const BYTES_PER_CHECKED_VALUE: u64 = 64;

pub(super) struct TensorSamples {
    inputs: Vec<InputArray>,
    combine: Combine,
    expected: Vec<ExpectedOutput>,
}

struct ExpectedOutput {
    /// It has a row for every possible sample, even if study keys limit the inputs' `used_rows`.
    file: NpyFile,
    shape: Vec<usize>, // The shape of one sample's output.
    element_count: usize,
}

impl TensorSamples {
    pub fn new(inputs: Vec<InputArray>, combine: Combine) -> Result<Self, Fault> {
        let samples = Self { inputs, combine, expected: Vec::new() };
        if samples.len() > MAX_SAMPLES {
            let message = format!("{} make over {MAX_SAMPLES} combinations", samples.describe());
            return Err(Fault::new(message, USE_FEWER_ROWS));
        }
        if samples.sample_bytes() > MAX_MESSAGE_BYTES {
            let message = format!("a sample's size is over {}", ByteSize(MAX_MESSAGE_BYTES as u64));
            return Err(Fault::new(message, "use smaller inputs"));
        }
        Ok(samples)
    }

    pub fn add_expected_output(&mut self, file: NpyFile) -> Result<(), Fault> {
        let counts = row_counts(&self.inputs);
        let Some(shape) = self.combine.output_shape(&counts, &file) else {
            let noun = if self.combine == Combine::Rows { "sample" } else { "combination" };
            let NpyFile { path, shape, .. } = file;
            let path = path.display();
            let total = self.combine.sample_count(&counts);
            return Err(Fault::new(
                format!(
                    "{path} has the shape {shape:?}, but the inputs' {counts:?} rows make {total} {noun}s"
                ),
                format!(
                    "give the file a row for each {noun}, including those that the run does not use"
                ),
            ));
        };
        self.expected.push(ExpectedOutput { file, element_count: shape.iter().product(), shape });
        Ok(())
    }

    /// Checks that the controller has enough free memory to compare all expected outputs.
    pub fn check_memory(&self) -> Result<(), Fault> {
        let per_sample: usize = self.expected.iter().map(|output| output.element_count).sum();
        let values = (per_sample as u64).saturating_mul(self.len() as u64);
        let needed = ByteSize(values.saturating_mul(BYTES_PER_CHECKED_VALUE));
        let free = ByteSize(v1::HostInfo::memory_available_here());
        // A size of 0 means that the free memory is not known.
        if needed.0 <= free.0 || free.0 == 0 {
            return Ok(());
        }
        let message = format!(
            "checking {values} values needs about {needed}, and the controller's free memory is {free}"
        );
        Err(Fault::new(message, format!("{USE_FEWER_ROWS}, or check fewer outputs")))
    }

    /// Returns the sample's row in each input. With `All`, the last input's row changes fastest.
    fn input_rows(&self, sample_index: usize) -> Vec<usize> {
        let mut rows = vec![0; self.inputs.len()];
        let mut rest = sample_index;
        for (row, InputArray { used_rows, .. }) in rows.iter_mut().zip(&self.inputs).rev() {
            *row = used_rows.start + rest % used_rows.len();
            if self.combine == Combine::All {
                rest /= used_rows.len();
            }
        }
        rows
    }

    /// Returns the row, in a file of expected outputs, of the sample that uses `input_rows`.
    fn expected_row(&self, input_rows: &[usize]) -> usize {
        match self.combine {
            // An input with a single row is at row 0. All other inputs are at the same row.
            Combine::Rows => input_rows.iter().copied().max().unwrap_or(0),
            Combine::All => (self.inputs.iter().zip(input_rows))
                .fold(0, |index, (input, row)| index * input.row_count() + row),
        }
    }
}

impl ExpectedOutput {
    /// Integers must match exactly: no tolerance applies to them.
    fn read(&self, row: usize) -> Result<TensorValues, Fault> {
        let numbers = self.file.read_numbers(row, self.element_count)?;
        Ok(TensorValues { shape: self.shape.clone(), exact: !self.file.is_float(), numbers })
    }
}

impl SampleSource for TensorSamples {
    fn len(&self) -> usize {
        let counts = self.inputs.iter().map(|input| input.used_rows.len()).collect_vec();
        self.combine.sample_count(&counts)
    }

    fn shapes(&self) -> Vec<Vec<usize>> {
        self.inputs.iter().map(|input| input.shape.clone()).collect()
    }

    fn sample_bytes(&self) -> usize {
        self.inputs.iter().filter_map(|input| input.element.bytes_for(&input.shape)).sum()
    }

    /// Both texts list row numbers. "with" pairs the inputs' rows; "by" means every combination.
    fn describe(&self) -> String {
        match self.combine {
            Combine::Rows => format!("the rows {}", self.inputs.iter().join(" with ")),
            Combine::All => format!("the values {}", self.inputs.iter().join(" by ")),
        }
    }

    fn sample(&self, index: usize) -> Result<Sample, Fault> {
        let mut sample = Sample::default();
        for (input, row) in self.inputs.iter().zip(self.input_rows(index)) {
            sample.tensors.push(input.file.read_tensor(row, input.element, &input.shape)?);
        }
        Ok(sample)
    }

    fn check_and_hash(&self, index: usize) -> Result<Vec<Sha256>, Fault> {
        let truth = serde_json::to_vec(&self.truth(index)?).expect("plain values become JSON");
        let tensors = self.sample(index)?.tensors; // The check is that the sample can be read.
        let tensor_hashes = tensors.iter().map(|tensor| Sha256::of(tensor.data()));
        Ok(tensor_hashes.chain([Sha256::of(&truth)]).collect())
    }

    fn truth(&self, index: usize) -> Result<Option<Truth>, Fault> {
        let input_rows = self.input_rows(index);
        let row = self.expected_row(&input_rows);
        let expected = self.expected.iter().map(|output| output.read(row)).try_collect()?;
        Ok(Some(Truth::Tensors { values: input_rows, expected })) // `values` holds row numbers.
    }
}
