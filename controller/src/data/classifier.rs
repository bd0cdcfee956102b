//! From a classifier's scores to its five best classes.

use wattrig_results::records::Scoring;
use wattrig_types::{ElementType, Fault, Tensor, TensorSpec};

use super::labels::Entry;

/// TensorFlow's ImageNet models put a background class before ImageNet's thousand.
const CLASSES_WITH_BACKGROUND: usize = 1001;

pub(crate) struct Classifier {
    /// Which of the model's outputs holds the scores.
    output: usize,
    pub scoring: Scoring,
}

impl Classifier {
    pub(super) fn new(
        outputs: &[TensorSpec],
        entries: &[Entry],
        label_offset: Option<i64>,
    ) -> Result<Self, Fault> {
        let vectors =
            outputs.iter().enumerate().filter_map(|(at, spec)| Some((at, vector_length(spec)?)));
        let [(output, classes)] = vectors.collect::<Vec<_>>()[..] else {
            let outputs: Vec<String> = outputs.iter().map(TensorSpec::to_string).collect();
            return Err(Fault::new(
                format!("the model is no classifier: it gives {}", outputs.join(", ")),
                "accuracy needs one output with a score for each class; use --mode performance",
            ));
        };
        let has_background =
            classes == CLASSES_WITH_BACKGROUND && entries.iter().all(|entry| entry.label < 1000);
        let label_offset = label_offset.unwrap_or(has_background.into());
        let is_class = |entry: &Entry| (0..classes as i64).contains(&(entry.label + label_offset));
        if let Some(Entry { file, label }) = entries.iter().find(|entry| !is_class(entry)) {
            return Err(Fault::new(
                format!(
                    "{file} has the label {label}, which with a `label_offset` of {label_offset} is none of the model's {classes} classes"
                ),
                "check that the data is this model's; for labels that count from 1, --set label_offset=-1",
            ));
        }
        Ok(Self { output, scoring: Scoring { classes, label_offset } })
    }

    /// Ties go to the lowest class. All `None` if the scores are not all numbers.
    pub fn best(&self, outputs: &[Tensor]) -> [Option<u32>; 5] {
        let scores = outputs.get(self.output).map(scores).unwrap_or_default();
        if scores.len() != self.scoring.classes || scores.iter().any(|score| score.is_nan()) {
            return [None; 5];
        }
        let mut best = [None; 5];
        for rank in 0..best.len() {
            let others = (0..).zip(&scores).filter(|(class, _)| !best.contains(&Some(*class)));
            best[rank] =
                others.reduce(|a, b| if b.1 > a.1 { b } else { a }).map(|(class, _)| class);
        }
        best
    }
}

/// The length of an output that is one list of several numbers.
fn vector_length(output: &TensorSpec) -> Option<usize> {
    let dims = output.shape.iter().enumerate().map(|(axis, dim)| dim.or((axis == 0).then_some(1)));
    let mut long = dims.filter(|dim| *dim != Some(1));
    long.next()?.filter(|_| long.next().is_none())
}

/// Quantization keeps the order of scores, so it need not be undone.
fn scores(tensor: &Tensor) -> Vec<f64> {
    match tensor.element() {
        ElementType::Float32 => tensor.decode(|bytes| f32::from_le_bytes(bytes).into()),
        ElementType::Float16 => tensor.decode(|bytes| half::f16::from_le_bytes(bytes).into()),
        ElementType::Uint8 | ElementType::Bool => tensor.decode(|[byte]| byte.into()),
        ElementType::Int8 => tensor.decode(|bytes| i8::from_le_bytes(bytes).into()),
        ElementType::Int16 => tensor.decode(|bytes| i16::from_le_bytes(bytes).into()),
        ElementType::Int32 => tensor.decode(|bytes| i32::from_le_bytes(bytes).into()),
        ElementType::Int64 => tensor.decode(|bytes| i64::from_le_bytes(bytes) as f64),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classifier(
        shapes: &[&[usize]],
        label: i64,
        offset: Option<i64>,
    ) -> Result<Classifier, Fault> {
        let spec = |shape: &&[usize]| TensorSpec {
            name: "y".into(),
            element: ElementType::Int8,
            shape: shape.iter().copied().map(Some).collect(),
            quantization: None,
        };
        let outputs: Vec<TensorSpec> = shapes.iter().map(spec).collect();
        Classifier::new(&outputs, &[Entry { file: "a.jpg".into(), label }], offset)
    }

    #[test]
    fn the_background_class_is_skipped_only_where_there_is_one() {
        let offset = |classes, label, given| {
            classifier(&[&[1, classes]], label, given).map(|c| c.scoring.label_offset).ok()
        };
        assert_eq!(offset(1001, 999, None), Some(1));
        assert_eq!(offset(1001, 1000, None), Some(0));
        assert_eq!(offset(1001, 5, Some(0)), Some(0));
        assert_eq!(offset(1000, 999, None), Some(0));
        assert_eq!(offset(1000, 1000, None), None);
    }

    #[test]
    fn the_scores_are_the_one_output_that_is_a_list() {
        assert_eq!(classifier(&[&[1], &[1, 10, 1, 1]], 0, None).unwrap().output, 1);
        assert!(classifier(&[&[1, 10, 4], &[1, 10], &[1, 10], &[1]], 0, None).is_err());
    }

    #[test]
    fn the_best_come_first_and_ties_go_to_the_lowest_class() {
        let best = |tensor: Tensor| classifier(&[tensor.shape()], 0, None).unwrap().best(&[tensor]);
        let scores = [-100_i8, 7, 90, 7, -1, 90].map(|score| score as u8).to_vec();
        assert_eq!(
            best(Tensor::new(ElementType::Int8, vec![1, 6], scores).unwrap()),
            [2, 5, 1, 3, 4].map(Some)
        );

        let floats = |values: [f32; 2]| {
            Tensor::new(ElementType::Float32, vec![2], values.map(f32::to_le_bytes).concat())
                .unwrap()
        };
        assert_eq!(best(floats([0.1, 0.9])), [Some(1), Some(0), None, None, None]);
        assert_eq!(best(floats([0.1, f32::NAN])), [None; 5]);
    }
}
