//! Decides the shape of one sample. The keys `shape` and `image_size`, or the model's metadata,
//! give the sizes of the open dimensions.

use itertools::Itertools;
use wattrig_proto::limits::MAX_MESSAGE_BYTES;
use wattrig_types::text::suggest;
use wattrig_types::{ByteSize, Fault, TensorSpec};

use crate::keys::{DataKeys, InputShape, InputShapes, SHAPE_HELP};
use crate::model_metadata::ModelMetadata;

/// Fills in the open dimensions. Returns a note for the user if the sizes came from the metadata.
pub(crate) fn fill_open_dimensions(
    inputs: &mut [TensorSpec],
    keys: &DataKeys,
    metadata: &ModelMetadata,
) -> Result<Option<String>, Fault> {
    if let Some(shapes) = &keys.shape {
        apply_shapes(inputs, shapes)?;
    }
    let note = match inputs {
        [input] if input.sample_shape().is_none() => apply_metadata(input, keys, metadata),
        _ => None,
    };
    if let Some(size) = keys.image_size {
        apply_image_size(inputs, size)?;
    }
    Ok(note)
}

/// Gives `input` the image shape from the first file of the model that declares one, if it fits.
/// Returns a note for the user, unless `image_size` overrides the width and height.
fn apply_metadata(
    input: &mut TensorSpec,
    keys: &DataKeys,
    metadata: &ModelMetadata,
) -> Option<String> {
    let declaration = metadata.declarations.iter().find(|each| each.image_shape.is_some())?;
    let [channels, height, width] = declaration.image_shape?;
    let [width, height] = keys.image_size.unwrap_or([width, height]);
    let has_channels_last = input.shape.last() == Some(&Some(channels));
    let sizes =
        if has_channels_last { [1, height, width, channels] } else { [1, channels, height, width] };
    let shape = fit_to_input(input, &sizes)?;
    let size = shape.iter().join("x");
    let file = &declaration.file_description;
    let note = format!("the model's input {input} is {size}, according to {file}");
    input.shape = shape.into_iter().map(Some).collect();
    keys.image_size.is_none().then_some(note)
}

/// Applies the key `shape`. A shape that names no input applies to each input that has an open
/// dimension. If no input has an open dimension, it applies to all inputs.
fn apply_shapes(inputs: &mut [TensorSpec], InputShapes(shapes): &InputShapes) -> Result<(), Fault> {
    let any_is_open = inputs.iter().any(|input| input.shape.contains(&None));
    for InputShape { name, sizes } in shapes {
        if let Some(name) = name
            && inputs.iter().all(|input| input.name != *name)
        {
            let message = format!("`shape` names `{name}`, but no input has that name");
            let help = suggest(name, inputs.iter().map(|input| input.name.as_str()));
            return Err(Fault::new(message, help));
        }
        for input in inputs.iter_mut() {
            let applies = match name {
                Some(name) => input.name == *name,
                None => input.shape.contains(&None) || !any_is_open,
            };
            if applies {
                set_shape(input, sizes)?;
            }
        }
    }
    Ok(())
}

fn set_shape(input: &mut TensorSpec, sizes: &[usize]) -> Result<(), Fault> {
    let Some(shape) = fit_to_input(input, sizes) else {
        return Err(Fault::new(
            format!("`shape` gives {}, and the model's input is {input}", sizes.iter().join("x")),
            format!("keep the sizes that the model fixes, and give one for each `?`; {SHAPE_HELP}"),
        ));
    };
    input.shape = shape.into_iter().map(Some).collect();
    Ok(())
}

fn apply_image_size(inputs: &mut [TensorSpec], [width, height]: [usize; 2]) -> Result<(), Fault> {
    let mut has_effect = false;
    for input in inputs {
        let Some(axis) = height_axis(input) else { continue };
        // The width is on the axis after the height.
        let mut dimensions = input.shape[axis..].iter_mut().zip([height, width]);
        // An open dimension gets the size. A fixed dimension must already have it.
        if !dimensions.all(|(dimension, size)| *dimension.get_or_insert(size) == size) {
            return Err(Fault::new(
                format!("`image_size` is {width}x{height}, and the model's input is {input}"),
                "do not set that key: it is for a model that leaves the size open",
            ));
        }
        has_effect = true;
    }
    if has_effect {
        return Ok(());
    }
    Err(Fault::new(
        "`image_size` would have no effect: no input of the model is known to be an image",
        "do not set that key; for open dimensions of any kind, give a shape, as in --set shape=1x3x224x224",
    ))
}

/// Returns the axis of an image's height, or `None` unless `input` is an image of 1 or 3 channels.
fn height_axis(input: &TensorSpec) -> Option<usize> {
    match input.shape[..] {
        [_, Some(3), _, _] => Some(2),
        [_, _, _, Some(3)] => Some(1),
        [_, Some(1), _, _] => Some(2),
        [_, _, _, Some(1)] => Some(1),
        _ => None,
    }
}

/// Returns the shape of one sample. Only the batch size may be open, and it then becomes 1.
pub(crate) fn sample_shape(input: &TensorSpec) -> Result<Vec<usize>, Fault> {
    let Some(shape) = input.sample_shape() else {
        let is_image = height_axis(input).is_some();
        let example = example_shape(input, if is_image { "224" } else { "N" });
        let help = if input.is_text() {
            "give --data a folder with its sentences in source.txt".into()
        } else if is_image {
            format!("give the size, as in --set shape={example}, or --set image_size=224")
        } else {
            let flag = format!("--set shape={}:{example}", input.name);
            format!("give a size for each N in {flag}, or give --data with .npy files in inputs/")
        };
        return Err(Fault::new(format!("the model's input {input} has no fixed size"), help));
    };
    // With a fixed batch of images, every metric "per sample" would really be per batch.
    if let [batch @ (2..), _, _, _] = shape[..] {
        return Err(Fault::new(
            format!("the model's input {input} is a fixed batch of {batch}"),
            format!(
                "export the model with a batch of 1, or an open batch size; then give `shape` a batch of 1, and --set batch={batch}"
            ),
        ));
    }
    check_sendable(input, &shape)?;
    Ok(shape)
}

/// Formats a shape for the key `shape`, with `placeholder` for each open size except the batch.
fn example_shape(input: &TensorSpec, placeholder: &str) -> String {
    let mut sizes = input.shape.iter().enumerate().map(|(axis, size)| match size {
        Some(size) => size.to_string(),
        None if axis == 0 => "1".into(),
        None => placeholder.into(),
    });
    sizes.join("x")
}

/// Refuses a shape whose tensor is empty, or is too large for one message to an agent.
pub(crate) fn check_sendable(input: &TensorSpec, shape: &[usize]) -> Result<(), Fault> {
    if let Some(1..=MAX_MESSAGE_BYTES) = input.element.bytes_for(shape) {
        return Ok(());
    }
    let limit = ByteSize(MAX_MESSAGE_BYTES as u64);
    let message = format!("the model's input {input} is empty, or larger than {limit}");
    Err(Fault::new(message, "check the model's file, or export it with a smaller input"))
}

/// Returns `sizes`, with a batch size of 1 in front if needed. `None` if they do not fit `input`.
pub(crate) fn fit_to_input(input: &TensorSpec, sizes: &[usize]) -> Option<Vec<usize>> {
    [sizes.into(), [&[1], sizes].concat()].into_iter().find(|shape| accepts(input, shape))
}

fn accepts(input: &TensorSpec, shape: &[usize]) -> bool {
    let mut dimensions = input.shape.iter().zip(shape);
    shape.len() == input.shape.len()
        && dimensions.all(|(required, size)| required.is_none_or(|required| required == *size))
}
