//! Reads a model's outputs as plain values, which are later compared with expected values.

use wattrig_model::Interface;
use wattrig_records::{Answer, Combinations, Scoring, Values};
use wattrig_types::{Quantization, Tensor};

use super::reader::Reader;
use crate::keys::{Combine, DataKeys};

/// ONNX's own tests allow this relative error.
const DEFAULT_RELATIVE_TOLERANCE: f64 = 1e-3;
/// The absolute error that is allowed too, which matters for values near zero.
const DEFAULT_ABSOLUTE_TOLERANCE: f64 = 1e-5;

/// An output of the model for which the data has expected values.
pub(crate) struct CheckedOutput {
    /// The output's position among the model's outputs.
    pub index: usize,
    /// Floats are compared within a tolerance, after any quantization of the output is undone.
    /// Integers are compared exactly, as the model returns them.
    pub expects_floats: bool,
}

impl Reader {
    pub(crate) fn for_tensors(
        model: &Interface,
        checked: Vec<CheckedOutput>,
        keys: &DataKeys,
        combine: Combine,
    ) -> Self {
        let scoring = Scoring::Combinations(Combinations {
            inputs: model.inputs.iter().map(|input| input.name.clone()).collect(),
            outputs: checked.iter().map(|one| model.outputs[one.index].name.clone()).collect(),
            absolute_tolerance: keys.absolute_tolerance.unwrap_or(DEFAULT_ABSOLUTE_TOLERANCE),
            relative_tolerance: keys.relative_tolerance.unwrap_or(DEFAULT_RELATIVE_TOLERANCE),
            by_rows: combine == Combine::Rows,
        });
        let specs = model.outputs.clone();
        Self::new(scoring, &model.outputs, move |outputs| {
            let values = checked
                .iter()
                .map(|one| one.values(&outputs[one.index], specs[one.index].quantization));
            Ok(Answer::Tensors(values.collect()))
        })
    }
}

impl CheckedOutput {
    fn values(&self, output: &Tensor, quantization: Option<Quantization>) -> Values {
        Values {
            shape: output.shape().into(),
            exact: !self.expects_floats,
            numbers: output.real_numbers(if self.expects_floats { quantization } else { None }),
        }
    }
}
