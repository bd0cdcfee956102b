//! Opens a data folder of ready-made tensors. Its subfolder `inputs` has a NumPy array for each
//! input of the model. Each row (an index of the first axis) is one tensor. The optional subfolder
//! `expected` has the correct outputs.
//!
//! Either sample N has row N of each input (study key `combine=rows`), or every combination of rows
//! is a sample (`combine=all`) and the last input varies fastest, as in the benchmark HEBench.

mod combine;
mod input;
mod samples;
mod tensor_files;
#[cfg(test)]
mod tests;
mod used_rows;

use std::path::Path;
use std::sync::Arc;

use input::{InputArray, row_counts};
use samples::TensorSamples;
use tensor_files::{npy_name, open_files_for};
use used_rows::{set_used_rows, use_same_rows};
use wattrig_types::{Fault, TensorSpec};

use crate::answers::{AnswerReader, OutputToCompare};
use crate::keys::Combine;
use crate::request::DataRequest;
use crate::sample_source::OpenedData;

pub(crate) const INPUTS_FOLDER: &str = "inputs";
const EXPECTED_FOLDER: &str = "expected";

pub(crate) fn open(folder: &Path, request: DataRequest) -> Result<OpenedData, Fault> {
    let DataRequest { keys, model, will_be_scored, .. } = request;
    let mut inputs = open_inputs(&model.inputs, &folder.join(INPUTS_FOLDER))?;
    let expected_folder = folder.join(EXPECTED_FOLDER);
    let expected_files = match open_files_for(&model.outputs, &expected_folder) {
        Ok(files) => files,
        Err(fault) if will_be_scored && expected_folder.exists() => return Err(fault),
        // With no scoring, the files are optional: their shapes only help to choose `combine`.
        Err(_) => Default::default(),
    };
    let expected = expected_files.iter().map(|(&index, file)| (&model.outputs[index], file));
    let combine = Combine::decide(keys.combine, &row_counts(&inputs), &Vec::from_iter(expected))?;
    // The user may select a range of an input's rows. `Combine::Rows` applies it to other inputs.
    set_used_rows(&mut inputs, keys)?;
    if combine == Combine::Rows {
        use_same_rows(&mut inputs)?;
    }
    let mut samples = TensorSamples::new(inputs, combine)?;
    if !will_be_scored {
        return Ok(OpenedData { samples: Arc::new(samples), answer_reader: None });
    }

    if expected_files.is_empty() {
        let path = expected_folder.join(npy_name(&model.outputs[0]));
        let help = format!("save the outputs as {}, or use --mode performance", path.display());
        return Err(Fault::new("there are no expected outputs to check against", help));
    }
    let mut checked = Vec::new();
    for (index, file) in expected_files {
        checked.push(OutputToCompare { index, expects_floats: file.is_float() });
        samples.add_expected_output(file)?;
    }
    samples.check_memory()?; // The controller needs enough free memory to compare all outputs.
    let answer_reader = Some(AnswerReader::for_tensors(model, checked, keys, combine));
    Ok(OpenedData { samples: Arc::new(samples), answer_reader })
}

fn open_inputs(specs: &[TensorSpec], folder: &Path) -> Result<Vec<InputArray>, Fault> {
    let mut files = open_files_for(specs, folder)?;
    let mut inputs = Vec::new();
    for (index, spec) in specs.iter().enumerate() {
        let Some(file) = files.remove(&index) else {
            let help = format!("save its values as {}", folder.join(npy_name(spec)).display());
            return Err(Fault::new(format!("the model's input {spec} has no values"), help));
        };
        inputs.push(InputArray::new(spec, file)?);
    }
    Ok(inputs)
}
