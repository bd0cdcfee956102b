//! A batch of values for each of a model's inputs. The samples are their rows, or every combination
//! of them in HEBench's order, in which the last input varies fastest.

mod pairing;
mod windows;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use wattrig_model::Interface;
use wattrig_proto::limits::MESSAGE_BYTES;
use wattrig_proto::v1;
use wattrig_records::{Truth, Values};
use wattrig_types::text::one_of;
use wattrig_types::{ByteSize, ElementType, Fault, Sha256, TensorSpec};
use windows::{set_windows, share_window};

use crate::answers::Reader;
use crate::files::entries;
use crate::keys::{BATCH_SIZE, Combine, DataKeys, MAX_SAMPLES};
use crate::layout::INPUTS;
use crate::npy::Array;
use crate::source::{Opened, Sample, Source};

const EXPECTED: &str = "expected";
/// What the analysis takes.
const BYTES_PER_CHECKED_VALUE: u64 = 64;

struct Combinations {
    inputs: Vec<Input>,
    combine: Combine,
    /// Each has a row for every sample of the whole batches, whatever the windows.
    expected: Vec<(Array, Vec<usize>)>,
}

struct Input {
    name: String,
    values: Array,
    element: ElementType,
    /// Of one value.
    shape: Vec<usize>,
    window: Range<usize>,
}

pub(crate) fn open(
    folder: &Path,
    keys: &DataKeys,
    model: &Interface,
    scored: bool,
) -> Result<Opened, Fault> {
    let arrays = arrays_for(&model.inputs, &folder.join(INPUTS))?;
    let mut inputs = Vec::new();
    for (spec, array) in model.inputs.iter().zip(arrays) {
        let values = array.ok_or_else(|| {
            let path = folder.join(INPUTS).join(file_name(spec));
            Fault::new(
                format!("the model's input {spec} has no values"),
                format!("save them as {}", path.display()),
            )
        })?;
        inputs.push(Input::new(spec, values)?);
    }
    let folder = folder.join(EXPECTED);
    let arrays = match folder.exists().then(|| arrays_for(&model.outputs, &folder)) {
        Some(arrays) if scored => arrays?,
        // Timing needs them only to tell how the rows go together.
        arrays => arrays.and_then(Result::ok).unwrap_or_default(),
    };
    let counts: Vec<usize> = inputs.iter().map(Input::count).collect();
    let with_files = model.outputs.iter().zip(&arrays);
    let expected = with_files.filter_map(|(output, array)| Some((output, array.as_ref()?)));
    let combine = Combine::decide(keys.combine, &counts, &Vec::from_iter(expected))?;
    set_windows(&mut inputs, keys)?;
    if combine == Combine::Rows {
        share_window(&mut inputs)?;
    }
    let mut this = Combinations { inputs, combine, expected: Vec::new() };
    this.check_size()?;
    if !scored {
        return Ok((Arc::new(this), None));
    }

    let mut checked = Vec::new();
    for (output, array) in arrays.into_iter().enumerate() {
        let Some(array) = array else { continue };
        checked.push((output, array.is_float()));
        let shape = this.result_shape(&array)?;
        this.expected.push((array, shape));
    }
    if checked.is_empty() {
        let path = folder.join(file_name(&model.outputs[0]));
        let help = format!("save them as {}, or use --mode performance", path.display());
        return Err(Fault::new("there are no expected results to check against", help));
    }
    this.check_memory()?;
    let reader = Reader::of_tensors(model, &checked, keys, combine == Combine::Rows);
    Ok((Arc::new(this), Some(reader)))
}

/// A file has its tensor's name, or its place from 0.
fn arrays_for(tensors: &[TensorSpec], folder: &Path) -> Result<Vec<Option<Array>>, Fault> {
    let names: Vec<String> = tensors.iter().map(file_name).collect();
    let mut arrays: Vec<Option<Array>> = tensors.iter().map(|_| None).collect();
    for path in entries(folder)? {
        let name = crate::files::name(&path);
        let Some(place) = place_of(&name, name.trim_end_matches(".npy"), &names) else {
            let help = one_of(&name, names.iter().map(String::as_str));
            return Err(Fault::new(
                format!("{} is named after no tensor of the model", path.display()),
                help,
            ));
        };
        if let Some(twin) = arrays[place].replace(Array::open(&path)?) {
            let message = format!(
                "{} and {} are both for {}",
                twin.path.display(),
                path.display(),
                tensors[place]
            );
            return Err(Fault::new(message, "remove one"));
        }
    }
    Ok(arrays)
}

fn file_name(tensor: &TensorSpec) -> String {
    format!("{}.npy", tensor.name.replace(['/', ':'], "_"))
}

fn place_of(name: &str, number: &str, names: &[String]) -> Option<usize> {
    let by_number = || number.parse().ok().filter(|&place| place < names.len());
    names.iter().position(|known| known == name).or_else(by_number)
}

impl Input {
    fn new(spec: &TensorSpec, values: Array) -> Result<Self, Fault> {
        let Some((&count @ 1.., part)) = values.shape.split_first() else {
            let message = format!("{} has no values", values.path.display());
            return Err(Fault::new(message, "stack one or more along its first axis"));
        };
        let shape = values.fit(part, spec).map_err(|fault| Fault {
            help: format!("{}; the file's first axis counts the samples", fault.help),
            ..fault
        })?;
        Ok(Self { name: spec.name.clone(), values, element: spec.element, shape, window: 0..count })
    }

    fn count(&self) -> usize {
        self.values.shape[0]
    }
}

impl Combinations {
    fn check_size(&self) -> Result<(), Fault> {
        if self.len() > MAX_SAMPLES {
            let message = format!("{} make over {MAX_SAMPLES} combinations", self.describe());
            return Err(Fault::new(message, format!("narrow an input with `{BATCH_SIZE}NAME`")));
        }
        if self.sample_bytes() > MESSAGE_BYTES {
            let message = format!("one combination is over {}", ByteSize(MESSAGE_BYTES as u64));
            return Err(Fault::new(message, "use smaller inputs"));
        }
        Ok(())
    }

    fn check_memory(&self) -> Result<(), Fault> {
        let each: usize =
            self.expected.iter().map(|(_, shape)| shape.iter().product::<usize>()).sum();
        let values = (each as u64).saturating_mul(self.len() as u64);
        let (needed, free) =
            (values.saturating_mul(BYTES_PER_CHECKED_VALUE), v1::HostInfo::memory_available_here());
        // A size of 0 is not known.
        if needed <= free || free == 0 {
            return Ok(());
        }
        Err(Fault::new(
            format!(
                "checking {values} values needs about {}, and the controller's free memory is {}",
                ByteSize(needed),
                ByteSize(free)
            ),
            format!("narrow an input with `{BATCH_SIZE}NAME`, or check fewer outputs"),
        ))
    }

    fn result_shape(&self, expected: &Array) -> Result<Vec<usize>, Fault> {
        let counts: Vec<usize> = self.inputs.iter().map(Input::count).collect();
        self.combine.result_shape(&counts, expected).ok_or_else(|| {
            let noun = if self.combine == Combine::Rows { "sample" } else { "combination" };
            Fault::new(
                format!(
                    "{} has the shape {:?}, and batches of {counts:?} make {} {noun}s",
                    expected.path.display(),
                    expected.shape,
                    self.combine.samples(&counts)
                ),
                format!("give it a row for each {noun} of the whole batches, whatever the windows"),
            )
        })
    }

    /// Where the result of these values is, in a file of expected ones.
    fn expected_row(&self, values: &[usize]) -> usize {
        let pairs = self.inputs.iter().zip(values);
        match self.combine {
            Combine::Rows => values.iter().copied().max().unwrap_or(0),
            Combine::All => pairs.fold(0, |row, (input, value)| row * input.count() + value),
        }
    }

    /// Which value of each input a result has.
    fn values(&self, mut result: usize) -> Vec<usize> {
        if self.combine == Combine::Rows {
            let windows = self.inputs.iter().map(|input| &input.window);
            return windows.map(|window| window.start + result % window.len()).collect();
        }
        let mut values = vec![0; self.inputs.len()];
        for (value, Input { window, .. }) in values.iter_mut().zip(&self.inputs).rev() {
            (result, *value) = (result / window.len(), window.start + result % window.len());
        }
        values
    }
}

impl Source for Combinations {
    fn len(&self) -> usize {
        self.combine.samples(&Vec::from_iter(self.inputs.iter().map(|input| input.window.len())))
    }

    fn shapes(&self) -> Vec<Vec<usize>> {
        self.inputs.iter().map(|input| input.shape.clone()).collect()
    }

    fn sample_bytes(&self) -> usize {
        self.inputs.iter().filter_map(|input| input.element.bytes_for(&input.shape)).sum()
    }

    fn describe(&self) -> String {
        let window = |Input { name, shape, window, .. }: &Input| match window.len() {
            1 => format!("`{name}` {} (of shape {shape:?})", window.start),
            _ => {
                format!("`{name}` {} to {} (each of shape {shape:?})", window.start, window.end - 1)
            }
        };
        let windows = Vec::from_iter(self.inputs.iter().map(window));
        match self.combine {
            Combine::Rows => format!("the rows {}", windows.join(" with ")),
            Combine::All => format!("the values {}", windows.join(" by ")),
        }
    }

    fn sample(&self, index: usize) -> Result<Sample, Fault> {
        let tensor =
            |(input, value): (&Input, _)| input.values.tensor(value, input.element, &input.shape);
        let tensors = self.inputs.iter().zip(self.values(index)).map(tensor);
        Ok(Sample { tensors: tensors.collect::<Result<_, _>>()?, ..Sample::default() })
    }

    fn check(&self, index: usize) -> Result<Vec<Sha256>, Fault> {
        let truth = serde_json::to_vec(&self.truth(index)?).expect("plain values become JSON");
        let tensors = self.sample(index)?.tensors;
        Ok(tensors
            .iter()
            .map(|tensor| Sha256::of(tensor.data()))
            .chain([Sha256::of(&truth)])
            .collect())
    }

    fn truth(&self, index: usize) -> Result<Option<Truth>, Fault> {
        let values = self.values(index);
        let expected = |(array, shape): &(Array, Vec<usize>)| {
            let numbers = array.numbers(self.expected_row(&values), shape.iter().product())?;
            Ok(Values { shape: shape.clone(), exact: !array.is_float(), numbers })
        };
        let expected = self.expected.iter().map(expected).collect::<Result<_, Fault>>()?;
        Ok(Some(Truth::Tensors { values, expected }))
    }
}

#[cfg(test)]
mod tests;
