//! From a model's outputs to its answer.

mod classifier;
mod detector;

use std::sync::Arc;

use wattrig_model::Interface;
use wattrig_records::{Answer, Combinations, Scoring, Translation, Values};
use wattrig_types::{Fault, Quantization, Tensor, TensorSpec};

use crate::keys::DataKeys;

pub(crate) use classifier::check_labels;
pub(crate) use detector::gives_corners_x_first;

/// ONNX's own tests allow this much.
const RELATIVE_TOLERANCE: f64 = 1e-3;
/// For values near zero.
const ABSOLUTE_TOLERANCE: f64 = 1e-5;

#[derive(Clone)]
pub struct Reader {
    pub scoring: Scoring,
    outputs: usize,
    read: Arc<Read>,
    /// The place of a classifier's scores among its outputs, and how they are stored.
    scores: Option<(usize, Option<Quantization>)>,
}

/// It is given as many tensors as the model has outputs. Its error is why they are no answer.
type Read = dyn Fn(&[Tensor]) -> Result<Answer, String> + Send + Sync;

impl Reader {
    fn new(
        scoring: Scoring,
        outputs: &[TensorSpec],
        read: impl Fn(&[Tensor]) -> Result<Answer, String> + Send + Sync + 'static,
    ) -> Self {
        Self { scoring, outputs: outputs.len(), read: Arc::new(read), scores: None }
    }

    pub fn read(&self, outputs: &[Tensor]) -> Answer {
        if outputs.len() != self.outputs {
            return Answer::Unreadable(format!(
                "{} of {} outputs came",
                outputs.len(),
                self.outputs
            ));
        }
        (self.read)(outputs).unwrap_or_else(Answer::Unreadable)
    }

    /// The same, but for what these keys say of how answers are held against labels.
    pub(crate) fn with(&self, keys: &DataKeys) -> Self {
        let mut scoring = self.scoring.clone();
        match &mut scoring {
            Scoring::Classification(task) => {
                task.label_offset = keys.label_offset.unwrap_or(task.label_offset);
            }
            Scoring::Detection(task) => {
                task.label_offset = keys.label_offset.unwrap_or(task.label_offset);
                task.box_order = keys.box_order.unwrap_or(task.box_order);
                task.class_numbering = keys.class_numbering.unwrap_or(task.class_numbering);
            }
            Scoring::Translation(_) | Scoring::Combinations(_) => {}
        }
        Self { scoring, ..self.clone() }
    }

    pub(crate) fn of_text(outputs: &[TensorSpec]) -> Result<Self, Fault> {
        let output = outputs.iter().position(TensorSpec::is_text).ok_or_else(|| {
            not_a("translator", outputs, "BLEU needs an output with element = \"text\"")
        })?;
        Ok(Self::new(Scoring::Translation(Translation::default()), outputs, move |outputs| {
            let tensor = &outputs[output];
            let is_text = tensor.element() == wattrig_types::ElementType::Uint8;
            let text = str::from_utf8(tensor.data()).ok().filter(|_| is_text);
            Ok(Answer::Text(text.ok_or("the output is not UTF-8")?.trim_end_matches('\0').into()))
        }))
    }

    /// `checked` has the places of some outputs, and whether real numbers are expected of each.
    pub(crate) fn of_tensors(
        model: &Interface,
        checked: &[(usize, bool)],
        keys: &DataKeys,
        by_rows: bool,
    ) -> Self {
        let scoring = Scoring::Combinations(Combinations {
            inputs: model.inputs.iter().map(|input| input.name.clone()).collect(),
            outputs: checked.iter().map(|&(at, _)| model.outputs[at].name.clone()).collect(),
            absolute_tolerance: keys.absolute_tolerance.unwrap_or(ABSOLUTE_TOLERANCE),
            relative_tolerance: keys.relative_tolerance.unwrap_or(RELATIVE_TOLERANCE),
            by_rows,
        });
        let steps = |&(at, is_real): &(usize, bool)| {
            (at, is_real, model.outputs[at].quantization.filter(|_| is_real))
        };
        let checked: Vec<_> = checked.iter().map(steps).collect();
        Self::new(scoring, &model.outputs, move |outputs| {
            let values = |&(at, is_real, quantization): &(usize, bool, _)| Values {
                shape: outputs[at].shape().into(),
                exact: !is_real,
                numbers: outputs[at].real_numbers(quantization),
            };
            Ok(Answer::Tensors(checked.iter().map(values).collect()))
        })
    }
}

fn not_a(kind: &str, outputs: &[TensorSpec], needed: &str) -> Fault {
    let outputs: Vec<String> = outputs.iter().map(TensorSpec::to_string).collect();
    let message = format!("the model is no {kind}: it gives {}", outputs.join(", "));
    Fault::new(message, format!("{needed}; use --mode performance, or data of the model's kind"))
}
