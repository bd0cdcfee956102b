//! The size of one sample, from what a model declares.

use wattrig_model::Interface;
use wattrig_proto::limits::MESSAGE_BYTES;
use wattrig_types::{ByteSize, Fault, TensorSpec};

/// With the open sides of its image inputs filled in.
pub(super) fn with_image_size(
    model: &Interface,
    size: Option<[usize; 2]>,
) -> Result<Interface, Fault> {
    let mut model = model.clone();
    let Some([width, height]) = size else { return Ok(model) };
    let mut is_used = false;
    for input in &mut model.inputs {
        let sides = match &mut input.shape[..] {
            [_, Some(3), rows, columns] | [_, rows, columns, Some(3)] => {
                [(rows, height), (columns, width)]
            }
            _ => continue,
        };
        if sides.map(|(side, size)| *side.get_or_insert(size) == size) != [true; 2] {
            let message =
                format!("`image_size` is {width}x{height}, and the model's input is {input}");
            return Err(Fault::new(
                message,
                "leave it out: it is for a model that leaves the size open",
            ));
        }
        is_used = true;
    }
    let unused = || {
        Fault::new("`image_size` would have no effect: the model takes no image", "leave it out")
    };
    is_used.then_some(model).ok_or_else(unused)
}

/// The shape of one sample for this input: an open first dimension is the batch, and is 1.
pub(super) fn sample_shape(input: &TensorSpec) -> Result<Vec<usize>, Fault> {
    let Some(shape) = input.sample_shape() else {
        let help = match input.shape[..] {
            _ if input.is_text() => "give --data a folder with its sentences in source.txt",
            [_, Some(3), _, _] | [_, _, _, Some(3)] => {
                "give the size, as in --set image_size=300x300"
            }
            _ => {
                "export the model with a fixed input shape, or give --data with .npy files in inputs/"
            }
        };
        return Err(Fault::new(format!("the model's input {input} has no fixed size"), help));
    };
    // Its figures "per sample" would really be per batch.
    if let [batch @ (2..), _, _, _] = shape[..] {
        let message = format!("the model's input {input} is a fixed batch of {batch}");
        return Err(Fault::new(message, "export the model with a batch of 1, or an open one"));
    }
    checked(input, shape)
}

/// Refuses a shape that cannot be sent.
pub(super) fn checked(input: &TensorSpec, shape: Vec<usize>) -> Result<Vec<usize>, Fault> {
    match input.element.bytes_for(&shape) {
        Some(1..=MESSAGE_BYTES) => Ok(shape),
        _ => Err(Fault::new(
            format!(
                "the model's input {input} is empty, or over {}",
                ByteSize(MESSAGE_BYTES as u64)
            ),
            "check that the model is whole, or export it with a smaller input",
        )),
    }
}

/// `given` as a shape that the input takes, if it is one with or without the batch's dimension.
pub(super) fn fitted(input: &TensorSpec, given: &[usize]) -> Option<Vec<usize>> {
    let fits = |shape: &Vec<usize>| {
        let mut sides = input.shape.iter().zip(shape);
        shape.len() == input.shape.len() && sides.all(|(due, is)| due.is_none_or(|due| due == *is))
    };
    [given.into(), [&[1], given].concat()].into_iter().find(fits)
}
