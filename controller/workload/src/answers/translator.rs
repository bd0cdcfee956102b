//! Reads the text that a translation model returns.

use wattrig_records::{Answer, Scoring, Translation};
use wattrig_types::{ElementType, Fault, Tensor, TensorSpec};

use super::reader::{Reader, wrong_kind_of_model};

impl Reader {
    pub(crate) fn for_translator(outputs: &[TensorSpec]) -> Result<Self, Fault> {
        let Some(index) = outputs.iter().position(TensorSpec::is_text) else {
            let requirement = "BLEU needs an output with element = \"text\"";
            return Err(wrong_kind_of_model("translator", outputs, requirement));
        };
        let scoring = Scoring::Translation(Translation::default());
        Ok(Self::new(scoring, outputs, move |outputs| read_text(&outputs[index])))
    }
}

fn read_text(output: &Tensor) -> Result<Answer, String> {
    match (output.element(), str::from_utf8(output.data())) {
        (ElementType::Uint8, Ok(text)) => Ok(Answer::Text(text.trim_end_matches('\0').into())),
        _ => Err("the output is not UTF-8".into()),
    }
}
