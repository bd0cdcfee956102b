//! Computes the open dimensions in a TFLite or OpenVINO graph from the size of the model's input.
//!
//! Only the usual layers of convolutional networks have a rule here. After any other layer the
//! dimensions stay open, and the model's multiply-adds cannot be counted.

use wattrig_types::TensorSpec;

use crate::layer_work::{LayerShapes, element_count};

/// The size of each dimension of a tensor. `None` is an open dimension.
pub(crate) type PartialShape = Vec<Option<u64>>;

/// No real layer has more axes, inputs or padding values. A damaged file could claim millions.
pub(crate) const MAX_AXES_OR_INPUTS: usize = 64;

/// How the shape of a layer's output follows from the shapes of its inputs.
pub(crate) enum ShapeRule {
    /// A convolution or a pooling layer, with an entry for each spatial axis.
    SlidingWindow(Vec<KernelAxis>),
    /// The number of elements that are added along each axis.
    Pad(Vec<i64>),
    /// For each axis of the output, the axis of the input that it comes from.
    Transpose(Vec<i64>),
    /// The axis along which the inputs are joined. A negative axis counts from the end.
    Concatenate(i64),
    /// A reshape. The rule applies only if the result's shape is [batch, elements of one sample].
    Flatten,
    /// An operation on each element, with NumPy's broadcasting rules.
    Broadcast,
}

/// How a layer's kernel slides along one axis of the input.
pub(crate) struct KernelAxis {
    pub axis: usize,
    pub kernel: u64,
    pub stride: u64,
    pub dilation: u64,
    /// The padding on both sides together. `None` means enough to keep the size at a stride of 1.
    pub padding: Option<u64>,
    /// Whether a last position at which the kernel only partly fits gives an output too.
    pub rounds_up: bool,
}

pub(crate) fn partial_shape(input: &TensorSpec) -> PartialShape {
    input.shape.iter().map(|size| size.map(|size| size as u64)).collect()
}

/// Gives the open dimensions of `shape` the sizes that `known` has for them.
pub(crate) fn fill_open(shape: &mut PartialShape, known: &[Option<u64>]) {
    if shape.len() == known.len() {
        shape.iter_mut().zip(known).for_each(|(size, known)| *size = size.or(*known));
    }
}

impl ShapeRule {
    /// Gives sizes to the open dimensions of `output`, as far as `inputs` determine them.
    pub fn fill(&self, output: &mut PartialShape, inputs: &[&PartialShape]) {
        if inputs.iter().all(|input| input.len() <= MAX_AXES_OR_INPUTS)
            && let Some(known) = self.output_shape(inputs)
        {
            fill_open(output, &known);
        }
    }

    fn output_shape(&self, inputs: &[&PartialShape]) -> Option<PartialShape> {
        let mut shape = (*inputs.first()?).clone();
        match self {
            Self::SlidingWindow(kernel_axes) => {
                for kernel_axis in kernel_axes {
                    let size = shape.get_mut(kernel_axis.axis)?;
                    *size = size.and_then(|size| kernel_axis.output_size(size));
                }
            }
            Self::Pad(added) if added.len() == shape.len() => {
                for (size, &added) in shape.iter_mut().zip(added) {
                    *size = size.and_then(|size| size.checked_add_signed(added));
                }
            }
            Self::Pad(_) => return None,
            Self::Transpose(axes) => {
                return axes.iter().map(|&axis| shape.get(axis as usize).copied()).collect();
            }
            Self::Concatenate(axis) => {
                let axis = axis.checked_rem_euclid(shape.len() as i64)? as usize;
                let mut sizes = inputs.iter().map(|input| *input.get(axis)?);
                shape[axis] = sizes.try_fold(0_u64, |sum, size| sum.checked_add(size?));
            }
            Self::Flatten => {
                let [None, sizes @ ..] = &shape[..] else { return None };
                let length = sizes.iter().try_fold(1_u64, |total, &size| total.checked_mul(size?));
                return Some(vec![None, length]);
            }
            Self::Broadcast => return Some(broadcast(inputs)),
        }
        Some(shape)
    }
}

impl KernelAxis {
    fn output_size(&self, size: u64) -> Option<u64> {
        let stride = Some(self.stride).filter(|&stride| stride > 0)?;
        let Some(padding) = self.padding else { return Some(size.div_ceil(stride)) };
        let span = self.kernel.checked_sub(1)?.checked_mul(self.dilation)?.checked_add(1)?;
        let last_start = size.checked_add(padding)?.checked_sub(span)?;
        Some(1 + if self.rounds_up { last_start.div_ceil(stride) } else { last_start / stride })
    }
}

fn broadcast(inputs: &[&PartialShape]) -> PartialShape {
    let rank = inputs.iter().map(|input| input.len()).max().unwrap_or(0);
    let mut shape = vec![Some(1); rank];
    for input in inputs {
        for (size, &other) in shape.iter_mut().rev().zip(input.iter().rev()) {
            *size = match (*size, other) {
                (Some(1), _) | (None, Some(2..)) => other,
                _ => *size,
            };
        }
    }
    shape
}

/// Tracks whether an open first dimension is the batch size, which is 1 for one sample. That stops
/// being true after an operator that changes the dimension, for example to the detection count.
pub(crate) struct BatchTracker {
    open_axis_0_is_batch: bool,
}

impl BatchTracker {
    pub fn new(inputs: &[TensorSpec]) -> Self {
        let other_dimensions_are_fixed = inputs.iter().all(|input| input.sample_shape().is_some());
        let first_is_open = inputs.iter().any(|input| input.shape.first() == Some(&None));
        Self { open_axis_0_is_batch: other_dimensions_are_fixed && first_is_open }
    }

    /// The shape for one sample. Returns `None` if `shape` is `None` or a size is not known.
    pub fn sample_shape(&self, shape: Option<&PartialShape>) -> Option<Vec<u64>> {
        let sizes = shape?.iter().enumerate().map(|(axis, &size)| match size {
            None if axis == 0 && self.open_axis_0_is_batch => Some(1),
            _ => size,
        });
        sizes.collect()
    }

    /// Takes a layer's input, weights and output. Returns `None` unless all their sizes are known.
    pub fn layer_shapes(&self, shapes: [Option<&PartialShape>; 3]) -> Option<LayerShapes> {
        let [input, weights, output] = shapes.map(|shape| self.sample_shape(shape));
        Some(LayerShapes { input: input?, weights: weights?, output: output? })
    }

    /// Call this for each operator, in order, with the shapes of its first input and output.
    pub fn track_batch_axis(
        &mut self,
        operator: &str,
        input: Option<&PartialShape>,
        output: Option<&PartialShape>,
    ) {
        // Parts of the names of operators that can make the first dimension exceed the batch size.
        const GROWS_FIRST: [&str; 7] =
            ["spacetobatch", "roi", "nonmaxsuppression", "nonzero", "where", "tile", "gathernd"];
        // These resize some axis. If the two shapes look equal, that axis must be an open one.
        const RESIZES: [&str; 6] = ["concat", "pad", "slice", "split", "gather", "broadcast"];
        let name = operator.replace('_', "").to_lowercase();
        let changes_first = GROWS_FIRST.iter().any(|part| name.contains(part))
            || (input == output && RESIZES.iter().any(|part| name.contains(part)))
            || (name == "reshape" && self.sample_elements(input) != self.sample_elements(output));
        if changes_first && output.is_some_and(|shape| shape.first() == Some(&None)) {
            self.open_axis_0_is_batch = false;
        }
    }

    fn sample_elements(&self, shape: Option<&PartialShape>) -> Option<u64> {
        element_count(&self.sample_shape(shape)?)
    }
}
