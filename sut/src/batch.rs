//! Checks whether a model can take a batch, which is several samples in one tensor.

use wattrig_model::Interface;
use wattrig_types::TensorSpec;

use crate::{BackendError, OpenRequest};

/// Returns the shape of each input for a batch. It is for runtimes that can reshape a model.
pub fn input_shapes(model: &Interface, batch: usize) -> Result<Vec<Vec<usize>>, BackendError> {
    model.inputs.iter().map(|input| input_shape(input, batch)).collect()
}

fn input_shape(input: &TensorSpec, batch: usize) -> Result<Vec<usize>, BackendError> {
    match input.sample_shape() {
        Some(shape) if batch == 1 => Ok(shape),
        Some(shape) if shape.first() == Some(&1) => Ok([&[batch], &shape[1..]].concat()),
        Some(_) => {
            Err(reshape_error(batch, format!("its input {input} has no dimension for a batch")))
        }
        None => Err(BackendError::Input(format!("its input {input} has no fixed size"))),
    }
}

/// Fails unless this output has a row for each sample. Some models merge a batch into one answer.
pub fn check_output(shape: &[usize], batch: usize) -> Result<(), BackendError> {
    if batch == 1 || shape.first() == Some(&batch) {
        return Ok(());
    }
    Err(reshape_error(batch, format!("an output has the shape {shape:?}")))
}

/// For a runtime that cannot reshape a model: a batch needs each tensor's first dimension open.
pub fn check_model_allows_batch(request: &OpenRequest, runtime: &str) -> Result<(), BackendError> {
    let batch = request.setup.batch;
    if batch == 1 {
        return Ok(());
    }
    let Interface { inputs, outputs } = request.model.parse()?.interface;
    for tensor in inputs.iter().chain(&outputs) {
        if let Some(Some(_fixed_size)) = tensor.shape.first() {
            let reason = format!("{tensor} has a fixed batch size; {runtime} cannot reshape it");
            return Err(reshape_error(batch, reason));
        }
    }
    Ok(())
}

pub fn reshape_error(batch: usize, reason: impl ToString) -> BackendError {
    BackendError::CannotSetBatch { batch, reason: reason.to_string() }
}
