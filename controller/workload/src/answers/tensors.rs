//! Reads a model's outputs as plain values, to compare them later with expected tensors.

use wattrig_model::Interface;
use wattrig_records::{Answer, Combinations, Scoring, TensorValues};

use super::reader::AnswerReader;
use crate::keys::{Combine, DataKeys};

/// The tests of the ONNX project allow this relative error. Near zero, it allows almost nothing.
const DEFAULT_RELATIVE_TOLERANCE: f64 = 1e-3;
/// The allowed error is this, plus the relative tolerance times the expected value's magnitude.
const DEFAULT_ABSOLUTE_TOLERANCE: f64 = 1e-5;

/// An output of the model for which the data has expected values.
pub(crate) struct OutputToCompare {
    pub index: usize,
    /// Floats are compared within a tolerance, after any quantization of the output is undone.
    /// Integers are compared exactly, as the model returns them.
    pub expects_floats: bool,
}

impl AnswerReader {
    pub(crate) fn for_tensors(
        model: &Interface,
        checked: Vec<OutputToCompare>,
        keys: &DataKeys,
        combine: Combine, // How samples are made from the rows (whole tensors) of the data files.
    ) -> Self {
        // `Combinations` is the workload whose outputs are compared with expected tensors.
        let scoring = Scoring::Combinations(Combinations {
            inputs: model.inputs.iter().map(|input| input.name.clone()).collect(),
            outputs: checked.iter().map(|one| model.outputs[one.index].name.clone()).collect(),
            absolute_tolerance: keys.absolute_tolerance.unwrap_or(DEFAULT_ABSOLUTE_TOLERANCE),
            relative_tolerance: keys.relative_tolerance.unwrap_or(DEFAULT_RELATIVE_TOLERANCE),
            by_rows: combine == Combine::Rows,
        });
        let specs = model.outputs.clone();
        Self::new(scoring, &model.outputs, move |outputs| {
            let values = checked.iter().map(|&OutputToCompare { index, expects_floats }| {
                let quantization = if expects_floats { specs[index].quantization } else { None };
                let numbers = outputs[index].dequantized(quantization);
                let shape = outputs[index].shape().into();
                TensorValues { shape, exact: !expects_floats, numbers }
            });
            Ok(Answer::Tensors(values.collect()))
        })
    }
}
