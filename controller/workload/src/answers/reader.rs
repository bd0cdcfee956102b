//! Turns a model's output tensors into an answer. Other files of this folder build `AnswerReader`s.

use std::sync::Arc;

use itertools::Itertools;
use wattrig_records::{Answer, Scoring};
use wattrig_types::{ElementType, Fault, Quantization, Tensor, TensorSpec};

use crate::keys::DataKeys;

#[derive(Clone)]
pub struct AnswerReader {
    /// How an answer is compared with the correct one.
    pub scoring: Scoring,
    output_count: usize,
    read: Arc<ReadFn>,
    /// The index and quantization of the output with the class scores. Only a classifier has one.
    pub(super) scores_output: Option<(usize, Option<Quantization>)>,
}

/// Takes one tensor for each output of the model. An error says why the tensors are not an answer.
type ReadFn = dyn Fn(&[Tensor]) -> Result<Answer, String> + Send + Sync;

impl AnswerReader {
    pub(super) fn new(
        scoring: Scoring,
        outputs: &[TensorSpec],
        read: impl Fn(&[Tensor]) -> Result<Answer, String> + Send + Sync + 'static,
    ) -> Self {
        Self { scoring, output_count: outputs.len(), read: Arc::new(read), scores_output: None }
    }

    pub(crate) fn for_translator(outputs: &[TensorSpec]) -> Result<Self, Fault> {
        let Some(index) = outputs.iter().position(TensorSpec::is_text) else {
            let requirement = "BLEU needs a manifest whose output has element = \"text\"";
            return Err(wrong_kind_of_model("translator", outputs, requirement));
        };
        let scoring = Scoring::Translation(Default::default());
        Ok(Self::new(scoring, outputs, move |outputs| read_text(&outputs[index])))
    }

    /// Returns the answer in the outputs of one inference, or else [`Answer::Unreadable`].
    pub fn read(&self, outputs: &[Tensor]) -> Answer {
        if outputs.len() != self.output_count {
            let cause = format!("got {} outputs, expected {}", outputs.len(), self.output_count);
            return Answer::Unreadable(cause);
        }
        (self.read)(outputs).unwrap_or_else(Answer::Unreadable)
    }

    /// Returns a copy whose rules for scoring take the values that the user set in `keys`.
    pub(crate) fn with_keys(&self, keys: &DataKeys) -> Self {
        let mut reader = self.clone();
        match &mut reader.scoring {
            Scoring::Classification(rules) => {
                rules.label_offset = keys.label_offset.unwrap_or(rules.label_offset);
            }
            Scoring::Detection(rules) => {
                rules.label_offset = keys.label_offset.unwrap_or(rules.label_offset);
                rules.box_order = keys.box_order.unwrap_or(rules.box_order);
                rules.class_numbering = keys.class_numbering.unwrap_or(rules.class_numbering);
            }
            // These have no classes. `Combinations` compares the outputs with expected tensors.
            Scoring::Translation(_) | Scoring::Combinations(_) => {}
        }
        reader
    }
}

fn read_text(output: &Tensor) -> Result<Answer, String> {
    match (output.element(), str::from_utf8(output.data())) {
        (ElementType::Uint8, Ok(text)) => Ok(Answer::Text(text.trim_end_matches('\0').into())),
        _ => Err("the output is not UTF-8".into()),
    }
}

pub(super) fn wrong_kind_of_model(kind: &str, outputs: &[TensorSpec], requirement: &str) -> Fault {
    Fault::new(
        format!("the model is not a {kind}: its outputs are {}", outputs.iter().join(", ")),
        format!("{requirement}; use --mode performance, or data for this model's workload"),
    )
}
