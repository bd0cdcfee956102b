//! The rules for counting the multiply-adds of one layer, which all file formats share.

use std::collections::HashSet;
use std::hash::Hash;

use wattrig_types::Work;

/// The shapes of the tensors of a convolution or a dense layer, for one sample.
pub(crate) struct LayerShapes {
    pub input: Vec<u64>,
    pub weights: Vec<u64>,
    pub output: Vec<u64>,
}

impl LayerShapes {
    /// The work of a layer in which each output value needs one filter, of the shape `filter`.
    /// Like all counts here, it is `None` if a shape is missing or the count overflows.
    pub fn work_over_outputs(&self, filter: &[u64]) -> Option<Work> {
        self.work(&self.output, filter)
    }

    /// The work of a transposed convolution: each input value is multiplied by a whole `filter`.
    pub fn work_over_inputs(&self, filter: &[u64]) -> Option<Work> {
        self.work(&self.input, filter)
    }

    /// The work of multiplying the matrices `input` and `weights`. Either may be transposed.
    pub fn matrix_product_work(&self) -> Option<Work> {
        let inner_size = match (&self.input[..], &self.weights[..], &self.output[..]) {
            ([length], ..) | (_, [length], _) => *length, // One of the two is a vector.
            // One of `a` and `b` equals `rows`. The other is the inner size, which is summed over.
            ([.., a, b], _, [.., rows, _]) => a.checked_mul(*b)?.checked_div(*rows)?,
            _ => return None,
        };
        self.work_over_outputs(&[inner_size])
    }

    fn work(&self, shape: &[u64], filter: &[u64]) -> Option<Work> {
        // A shape that the file leaves out is empty, and would otherwise count as one element.
        if shape.is_empty() || self.weights.is_empty() {
            return None;
        }
        let multiply_adds = element_count(shape)?.checked_mul(element_count(filter)?)?;
        Some(Work { multiply_adds, weights: element_count(&self.weights)? })
    }
}

/// Whether `operator` is one of `names`, which are separated by spaces.
pub(crate) fn is_listed(names: &str, operator: &str) -> bool {
    names.split(' ').any(|name| name == operator)
}

/// The number of elements in a tensor, or `None` if the number overflows.
pub(crate) fn element_count(shape: &[u64]) -> Option<u64> {
    shape.iter().try_fold(1_u64, |count, &dim| count.checked_mul(dim))
}

/// The ids of the tensors that do not depend on a model's inputs. A runtime computes such tensors
/// once, when it loads the model, so they add no work to a sample.
pub(crate) struct ConstantTensors<Id>(pub HashSet<Id>);

impl<Id: Eq + Hash> ConstantTensors<Id> {
    /// Call this for each operator, in order. If all the operator's inputs are constant, it records
    /// the outputs as constant too, and returns true.
    pub fn mark_if_constant(
        &mut self,
        inputs: impl IntoIterator<Item = Id>,
        outputs: impl IntoIterator<Item = Id>,
    ) -> bool {
        let mut inputs = inputs.into_iter().peekable();
        let is_constant = inputs.peek().is_some() && inputs.all(|input| self.0.contains(&input));
        if is_constant {
            self.0.extend(outputs);
        }
        is_constant
    }
}
