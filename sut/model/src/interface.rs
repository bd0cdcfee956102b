//! The inputs and outputs that a model declares.

use wattrig_types::TensorSpec;

#[derive(Clone, Debug, PartialEq)]
pub struct Interface {
    pub inputs: Vec<TensorSpec>,
    pub outputs: Vec<TensorSpec>,
}

impl Interface {
    /// Gives a size to each open (unsized) input dimension. `shapes` has one sample's shape for
    /// each input. The batch dimension stays open. That is axis 0, if its size in `shapes` is 1.
    pub fn with_shapes(mut self, shapes: &[Vec<usize>]) -> Self {
        for (input, shape) in self.inputs.iter_mut().zip(shapes) {
            for (axis, (declared, &size)) in input.shape.iter_mut().zip(shape).enumerate() {
                let is_batch = axis == 0 && size == 1;
                if declared.is_none() && !is_batch {
                    *declared = Some(size);
                }
            }
        }
        self
    }
}
