//! Reads a classifier's five best classes from its scores, and chooses the label offset. The offset
//! is the number that is added to a label of the data to get the model's class.

use itertools::Itertools;
use wattrig_records::{Answer, Classification, Scoring};
use wattrig_types::{Fault, Tensor, TensorSpec};

use super::reader::{AnswerReader, wrong_kind_of_model};
use crate::labels::{ClassCount, ImageList};

const IMAGENET_CLASSES: usize = 1000;
/// TensorFlow's ImageNet models put a "background" class before the real classes.
const IMAGENET_WITH_BACKGROUND: usize = IMAGENET_CLASSES + 1;
/// The names that published models give to a background class.
const BACKGROUND_NAMES: [&str; 4] = ["background", "dummy", "???", "unused"];
/// Scores whose sum is at most this are probabilities. Quantization can make the sum exceed 1.
const MAX_TOTAL_PROBABILITY: f64 = 1.1;

impl AnswerReader {
    /// `class_names` are the model's own, if any. `given_offset` is the study key `label_offset`.
    pub(crate) fn for_classifier(
        outputs: &[TensorSpec],
        list: &ImageList,
        class_names: &[String],
        given_offset: Option<i64>,
    ) -> Result<Self, Fault> {
        let vectors =
            (0..).zip(outputs).filter_map(|(index, spec)| Some((index, vector_length(spec)?)));
        let Ok((index, classes)) = vectors.exactly_one() else {
            let requirement = "top-1 needs one output with a score for each class";
            return Err(wrong_kind_of_model("classifier", outputs, requirement));
        };
        let label_offset = match given_offset {
            Some(offset) => offset,
            None => {
                let likely = likely_offset(list, class_names, classes)?;
                let mut offsets = [likely, 0, -1].into_iter(); // -1 suits labels that count from 1.
                let valid = offsets.find(|&offset| check_labels(list, classes, offset).is_ok());
                valid.unwrap_or(likely)
            }
        };
        check_labels(list, classes, label_offset)?;
        let scoring = Scoring::Classification(Classification { classes, label_offset });
        // Quantization keeps the order of scores, so it need not be undone.
        let mut reader = Self::new(scoring, outputs, move |outputs| {
            top_five(&outputs[index].numbers(), classes)
        });
        reader.scores_output = Some((index, outputs[index].quantization));
        Ok(reader)
    }

    /// Returns each class's probability. Scores that are not probabilities go through a softmax.
    /// The list is empty if the model is not a classifier, or if a score is not finite.
    pub(crate) fn probabilities(&self, outputs: &[Tensor]) -> Vec<f32> {
        let Some((index, quantization)) = self.scores_output else { return vec![] };
        let Some(output) = outputs.get(index) else { return vec![] };
        let mut scores = output.dequantized(quantization);
        if !scores.iter().all(|score| score.is_finite()) {
            return vec![];
        }
        let total: f64 = scores.iter().sum();
        if total > MAX_TOTAL_PROBABILITY || scores.iter().any(|&score| score < 0.0) {
            softmax(&mut scores);
        }
        scores.into_iter().map(|probability| probability as f32).collect()
    }
}

fn softmax(scores: &mut [f64]) {
    let highest = scores.iter().copied().fold(f64::MIN, f64::max);
    scores.iter_mut().for_each(|score| *score = (*score - highest).exp());
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
}

/// Checks that each label plus `offset` is a class of a model that has `classes` classes.
pub(crate) fn check_labels(list: &ImageList, classes: usize, offset: i64) -> Result<(), Fault> {
    for image in &list.images {
        let label = image.class().unwrap_or_default();
        if !(0..classes as i64).contains(&(label + offset)) {
            let file = &image.file;
            let message = format!(
                "{file} has the label {label}, and after adding the `label_offset` of {offset}, it matches none of the model's {classes} classes"
            );
            let help = "check that the data is meant for this model; for labels that count from 1, use --set label_offset=-1";
            return Err(list.cite_labels_file(image, Fault::new(message, help)));
        }
    }
    Ok(())
}

/// Guesses the label offset by checking whether the model or the data has a background class. The
/// preprocessing search on labelled images may later choose another offset.
fn likely_offset(list: &ImageList, class_names: &[String], classes: usize) -> Result<i64, Fault> {
    let has_background = match class_names {
        [first, ..] if class_names.len() == classes => {
            BACKGROUND_NAMES.iter().any(|name| first.to_lowercase().contains(name))
        }
        _ => classes == IMAGENET_WITH_BACKGROUND,
    };
    let Some(ClassCount { count, listed_in, .. }) = &list.class_count else {
        return Ok(i64::from(classes == IMAGENET_WITH_BACKGROUND && has_background));
    };
    match *count {
        count if count == classes => Ok(0),
        count if count + 1 == classes && has_background => Ok(1),
        // The model's class names show that its extra class is not the first.
        IMAGENET_CLASSES if classes == IMAGENET_WITH_BACKGROUND => Ok(0),
        IMAGENET_WITH_BACKGROUND if classes == IMAGENET_CLASSES => Ok(-1),
        // The data's 10 classes, for example, may not be the first 10 of a model's 1000 classes.
        count => Err(Fault::new(
            format!("{listed_in} has {count} classes, and the model has {classes}"),
            "list all the model's classes in order, with no header, in --set class_names=FILE; or, \
             if the data's classes are consecutive classes of the model, give the model's number \
             for the first one with --set label_offset=N",
        )),
    }
}

/// Returns the five classes with the highest scores, the best first. The lower class wins a tie.
fn top_five(scores: &[f64], classes: usize) -> Result<Answer, String> {
    if scores.len() != classes || scores.iter().any(|score| score.is_nan()) {
        return Err("the scores were not a number for each class".into());
    }
    let mut top = [None; 5];
    for rank in 0..top.len() {
        let remaining = (0..).zip(scores).filter(|(class, _)| !top.contains(&Some(*class)));
        let best = remaining.reduce(|best, next| if next.1 > best.1 { next } else { best });
        top[rank] = best.map(|(class, _score)| class);
    }
    Ok(Answer::Classes(top))
}

/// Returns the length of an output that is a vector: exactly one of its dimensions is not 1.
fn vector_length(output: &TensorSpec) -> Option<usize> {
    output.sample_shape()?.into_iter().filter(|&size| size != 1).exactly_one().ok()
}

#[cfg(test)]
mod tests {
    use wattrig_types::ElementType;

    use super::*;
    use crate::labels::{Label, ListedImage};

    /// Makes a reader for a model with outputs of these shapes, and for one image with `label`.
    fn classifier(
        shapes: &[&[usize]],
        label: i64,
        data_classes: Option<usize>,
        given_offset: Option<i64>,
    ) -> Result<AnswerReader, Fault> {
        let outputs = shapes.iter().map(|shape| TensorSpec {
            name: "y".into(),
            element: ElementType::Int8,
            shape: shape.iter().copied().map(Some).collect(),
            quantization: None,
        });
        let image = ListedImage { file: "a.jpg".into(), line: None, label: Label::Class(label) };
        let list = ImageList {
            images: vec![image],
            class_count: data_classes
                .map(|count| ClassCount::stated_in_data("names".as_ref(), count)),
            ..ImageList::default()
        };
        AnswerReader::for_classifier(&Vec::from_iter(outputs), &list, &[], given_offset)
    }

    #[test]
    fn the_background_class_is_skipped_only_where_there_is_one() {
        // Each case has the model's classes, a label, the data's classes, the key `label_offset`,
        // and the offset that is wanted. `None` as the last means an error.
        let cases = [
            (1001, 999, None, None, Some(1)),
            (1001, 1000, None, None, Some(0)),
            (1001, 5, None, Some(0), Some(0)),
            (1000, 999, None, None, Some(0)),
            (1000, 1000, None, None, Some(-1)),
            (1000, 1001, None, None, None),
            (1001, 5, Some(1001), None, Some(0)),
            (1001, 5, Some(1000), None, Some(1)),
            (1000, 5, Some(1001), None, Some(-1)),
            (1000, 5, Some(10), None, None),
            (1000, 5, Some(10), Some(20), Some(20)),
        ];
        for case @ (classes, label, data_classes, given_offset, want) in cases {
            let reader = classifier(&[&[1, classes]], label, data_classes, given_offset).ok();
            assert_eq!(reader.and_then(|reader| reader.scoring.label_offset()), want, "{case:?}");
        }
    }

    #[test]
    fn the_only_vector_output_gives_the_top_five_and_the_lower_class_wins_a_tie() {
        let scores = [-100_i8, 7, 90, 7, -1, 90].map(|score| score as u8).to_vec();
        let outputs = [(vec![1], vec![0]), (vec![1, 6, 1], scores)]
            .map(|(shape, data)| Tensor::new(ElementType::Int8, shape, data).unwrap());
        let reader = classifier(&[&[1], &[1, 6, 1]], 0, None, None).unwrap();
        assert_eq!(reader.read(&outputs), Answer::Classes([2, 5, 1, 3, 4].map(Some)));
        assert!(classifier(&[&[1, 10, 4], &[1, 10], &[1, 10], &[1]], 0, None, None).is_err());

        let two_classes = Answer::Classes([Some(1), Some(0), None, None, None]);
        assert_eq!(top_five(&[0.1, 0.9], 2), Ok(two_classes));
        assert!(top_five(&[0.1, f64::NAN], 2).is_err() && top_five(&[0.1], 2).is_err());
    }
}
