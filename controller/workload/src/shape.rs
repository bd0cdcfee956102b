//! The size of one sample, from what a model declares and from the keys.

use itertools::Itertools;
use wattrig_model::Interface;
use wattrig_proto::limits::MESSAGE_BYTES;
use wattrig_types::text::one_of;
use wattrig_types::{ByteSize, Fault, TensorSpec};

use crate::declared::Declared;
use crate::keys::{DataKeys, FORM, InputShape, InputShapes};

/// With its inputs' open dimensions filled in by `shape`, `image_size` or the files beside it. A
/// note says so if those files did.
pub(crate) fn sized(
    model: &Interface,
    keys: &DataKeys,
    declared: &Declared,
) -> Result<(Interface, Option<String>), Fault> {
    let mut model = model.clone();
    if let Some(shapes) = &keys.shape {
        apply_shapes(&mut model.inputs, shapes)?;
    }
    let declaration = declared.declarations.iter().find(|one| one.image_shape.is_some());
    let mut note = None;
    if let ([input], Some(declaration)) = (&mut model.inputs[..], declaration)
        && let Some([channels, height, width]) = declaration.image_shape
        && input.sample_shape().is_none()
    {
        let [width, height] = keys.image_size.unwrap_or([width, height]);
        let layouts = [[1, channels, height, width], [1, height, width, channels]];
        let is_last = input.shape.last() == Some(&Some(channels));
        if let Some(shape) = fitted(input, &layouts[usize::from(is_last)]) {
            note = keys.image_size.is_none().then(|| {
                let sizes = shape.iter().join("x");
                format!("the model's input {input} is {sizes}, by {}", declaration.source)
            });
            input.shape = shape.into_iter().map(Some).collect();
        }
    }
    if let Some(size) = keys.image_size {
        apply_image_size(&mut model.inputs, size)?;
    }
    Ok((model, note))
}

fn apply_shapes(inputs: &mut [TensorSpec], InputShapes(shapes): &InputShapes) -> Result<(), Fault> {
    let any_is_open = inputs.iter().any(|input| input.shape.contains(&None));
    for InputShape { name, sizes } in shapes {
        if let Some(name) = name.as_ref().filter(|name| inputs.iter().all(|one| one.name != **name))
        {
            let help = one_of(name, inputs.iter().map(|input| input.name.as_str()));
            return Err(Fault::new(
                format!("`shape` names `{name}`, which is no input of the model"),
                help,
            ));
        }
        for input in inputs.iter_mut() {
            let is_meant = match name {
                Some(name) => input.name == *name,
                None => input.shape.contains(&None) || !any_is_open,
            };
            if is_meant {
                *input = with_shape(input, sizes)?;
            }
        }
    }
    Ok(())
}

fn with_shape(input: &TensorSpec, sizes: &[usize]) -> Result<TensorSpec, Fault> {
    let shape = fitted(input, sizes).ok_or_else(|| {
        Fault::new(
            format!("`shape` gives {}, and the model's input is {input}", sizes.iter().join("x")),
            format!("keep the sizes that the model fixes, and give one for each `?`; {FORM}"),
        )
    })?;
    Ok(TensorSpec { shape: shape.into_iter().map(Some).collect(), ..input.clone() })
}

fn apply_image_size(inputs: &mut [TensorSpec], [width, height]: [usize; 2]) -> Result<(), Fault> {
    let mut is_used = false;
    for input in inputs {
        let Some(rows) = rows_axis(input) else { continue };
        let mut sides = input.shape[rows..].iter_mut().zip([height, width]);
        if !sides.all(|(side, size)| *side.get_or_insert(size) == size) {
            return Err(Fault::new(
                format!("`image_size` is {width}x{height}, and the model's input is {input}"),
                "leave it out: it is for a model that leaves the size open",
            ));
        }
        is_used = true;
    }
    if is_used {
        return Ok(());
    }
    Err(Fault::new(
        "`image_size` would have no effect: no input of the model is known to be an image",
        "leave it out; for open dimensions of any kind, give --set shape=1x3x224x224 or the like",
    ))
}

/// The axis of an image's rows, which its columns follow. `None` if the input is not known to be one.
fn rows_axis(input: &TensorSpec) -> Option<usize> {
    match input.shape[..] {
        [_, Some(3), _, _] => Some(2),
        [_, _, _, Some(3)] => Some(1),
        [_, Some(1), _, _] => Some(2),
        [_, _, _, Some(1)] => Some(1),
        _ => None,
    }
}

/// The shape of one sample for this input: an open first dimension is the batch, and is 1.
pub(crate) fn sample_shape(input: &TensorSpec) -> Result<Vec<usize>, Fault> {
    let Some(shape) = input.sample_shape() else {
        let help = match rows_axis(input) {
            _ if input.is_text() => "give --data a folder with its sentences in source.txt".into(),
            Some(_) => format!(
                "give the size, as in --set shape={}, or --set image_size=224",
                example(input, "224")
            ),
            None => format!(
                "give a size for each N in --set shape={}:{}, or give --data with .npy files in inputs/",
                input.name,
                example(input, "N")
            ),
        };
        return Err(Fault::new(format!("the model's input {input} has no fixed size"), help));
    };
    // Its figures "per sample" would really be per batch.
    if let [batch @ (2..), _, _, _] = shape[..] {
        return Err(Fault::new(
            format!("the model's input {input} is a fixed batch of {batch}"),
            format!(
                "export the model with a batch of 1, or an open one; then give `shape` a batch of 1, and --set batch={batch}"
            ),
        ));
    }
    checked(input, shape)
}

/// Its shape as the key takes it, with `open` for each open dimension but the batch.
fn example(input: &TensorSpec, open: &str) -> String {
    let mut sizes = input.shape.iter().enumerate().map(|(axis, size)| match size {
        Some(size) => size.to_string(),
        None if axis == 0 => "1".into(),
        None => open.into(),
    });
    sizes.join("x")
}

/// Refuses a shape that cannot be sent.
pub(crate) fn checked(input: &TensorSpec, shape: Vec<usize>) -> Result<Vec<usize>, Fault> {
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
pub(crate) fn fitted(input: &TensorSpec, given: &[usize]) -> Option<Vec<usize>> {
    let fits = |shape: &Vec<usize>| {
        let mut sides = input.shape.iter().zip(shape);
        shape.len() == input.shape.len() && sides.all(|(due, is)| due.is_none_or(|due| due == *is))
    };
    [given.into(), [&[1], given].concat()].into_iter().find(fits)
}
