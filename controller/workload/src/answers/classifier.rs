//! From a classifier's scores to its five best classes.

use wattrig_records::{Answer, Classification, Scoring};
use wattrig_types::{Fault, Tensor, TensorSpec};

use super::{Reader, not_a};
use crate::labels::{Classes, Listing};

/// TensorFlow's ImageNet models put a background class before ImageNet's thousand.
const CLASSES_WITH_BACKGROUND: usize = 1001;
/// What the makers of models call such a class.
const BACKGROUND_NAMES: [&str; 4] = ["background", "dummy", "???", "unused"];
/// Scores that add up to no more than this are probabilities. Quantized ones are rounded.
const MAX_TOTAL_PROBABILITY: f64 = 1.1;

impl Reader {
    /// `names` are the model's own for its classes, if it has any.
    pub(crate) fn of_classes(
        outputs: &[TensorSpec],
        listing: &Listing,
        names: &[String],
        offset: Option<i64>,
    ) -> Result<Self, Fault> {
        let vectors =
            outputs.iter().enumerate().filter_map(|(at, spec)| Some((at, vector_length(spec)?)));
        let [(output, classes)] = vectors.collect::<Vec<_>>()[..] else {
            return Err(not_a(
                "classifier",
                outputs,
                "top-1 needs one output with a score for each class",
            ));
        };
        let label_offset = match offset {
            Some(given) => given,
            None => {
                let usual = usual_offset(listing, names, classes)?;
                let mut offsets = [usual, 0, -1].into_iter();
                offsets
                    .find(|&offset| check_labels(listing, classes, offset).is_ok())
                    .unwrap_or(usual)
            }
        };
        check_labels(listing, classes, label_offset)?;
        let scoring = Scoring::Classification(Classification { classes, label_offset });
        // Quantization keeps the order of scores, so it need not be undone.
        let reader =
            Self::new(scoring, outputs, move |outputs| best(&outputs[output].numbers(), classes));
        Ok(Self { scores: Some((output, outputs[output].quantization)), ..reader })
    }

    /// A classifier's for each class, whether it gives those or logits. Other models have none.
    pub(crate) fn probabilities(&self, outputs: &[Tensor]) -> Vec<f32> {
        let scores = self.scores.and_then(|(at, steps)| Some(outputs.get(at)?.real_numbers(steps)));
        let mut scores = scores.unwrap_or_default();
        if !scores.iter().all(|score| score.is_finite()) {
            return Vec::new();
        }
        let total: f64 = scores.iter().sum();
        if total > MAX_TOTAL_PROBABILITY || scores.iter().any(|&score| score < 0.0) {
            let highest = scores.iter().copied().fold(f64::MIN, f64::max);
            scores.iter_mut().for_each(|score| *score = (*score - highest).exp());
            let total: f64 = scores.iter().sum();
            scores.iter_mut().for_each(|score| *score /= total);
        }
        scores.into_iter().map(|probability| probability as f32).collect()
    }
}

/// Refuses a label that, with this offset, is none of the model's classes.
pub(crate) fn check_labels(listing: &Listing, classes: usize, offset: i64) -> Result<(), Fault> {
    for entry in &listing.entries {
        let label = entry.class().unwrap_or_default();
        if !(0..classes as i64).contains(&(label + offset)) {
            let fault = Fault::new(
                format!(
                    "{} has the label {label}, which with a `label_offset` of {offset} is none of the model's {classes} classes",
                    entry.file
                ),
                "check that the data is this model's; for labels that count from 1, --set label_offset=-1",
            );
            return Err(listing.blame(entry, fault));
        }
    }
    Ok(())
}

/// The labelled images may yet show another to be right.
fn usual_offset(listing: &Listing, names: &[String], classes: usize) -> Result<i64, Fault> {
    let first_name = names.first().filter(|_| names.len() == classes);
    let starts_with_background = first_name.map(|name| {
        BACKGROUND_NAMES.iter().any(|background| name.to_lowercase().contains(background))
    });
    let is_imagenets = classes == CLASSES_WITH_BACKGROUND;
    let Some(Classes { count, source, .. }) = &listing.classes else {
        return Ok((is_imagenets && starts_with_background != Some(false)).into());
    };
    let has_background = is_imagenets || starts_with_background == Some(true);
    match *count {
        count if count == classes => Ok(0),
        count if count + 1 == classes && has_background => {
            Ok(starts_with_background.unwrap_or(true).into())
        }
        CLASSES_WITH_BACKGROUND if classes == 1000 => Ok(-1),
        // The tenth of ten folders need not be the tenth of the model's thousand classes.
        count => Err(Fault::new(
            format!("{source} has {count} classes, and the model has {classes}"),
            "list all the model's classes in order, with no header, in --set class_names=FILE; or, \
             if these are consecutive ones, give the number of the first with --set label_offset=N",
        )),
    }
}

/// Ties go to the lowest class.
fn best(scores: &[f64], classes: usize) -> Result<Answer, String> {
    if scores.len() != classes || scores.iter().any(|score| score.is_nan()) {
        return Err("the scores were not a number for each class".into());
    }
    let mut best = [None; 5];
    for rank in 0..best.len() {
        let others = (0..).zip(scores).filter(|(class, _)| !best.contains(&Some(*class)));
        best[rank] = others.reduce(|a, b| if b.1 > a.1 { b } else { a }).map(|(class, _)| class);
    }
    Ok(Answer::Classes(best))
}

/// The length of an output that is one list of several numbers.
fn vector_length(output: &TensorSpec) -> Option<usize> {
    let dims = output.shape.iter().enumerate().map(|(axis, dim)| dim.or((axis == 0).then_some(1)));
    let mut long = dims.filter(|dim| *dim != Some(1));
    long.next()?.filter(|_| long.next().is_none())
}

#[cfg(test)]
mod tests {
    use wattrig_types::ElementType;

    use super::*;
    use crate::labels::{Entry, Label};

    fn classifier(
        shapes: &[&[usize]],
        label: i64,
        named: Option<usize>,
        offset: Option<i64>,
    ) -> Result<Reader, Fault> {
        let spec = |shape: &&[usize]| TensorSpec {
            name: "y".into(),
            element: ElementType::Int8,
            shape: shape.iter().copied().map(Some).collect(),
            quantization: None,
        };
        let entries = vec![Entry { file: "a.jpg".into(), line: None, label: Label::Class(label) }];
        let listing = Listing {
            entries,
            classes: named.map(|count| Classes::listed_in("names".as_ref(), count)),
            ..Listing::default()
        };
        Reader::of_classes(&Vec::from_iter(shapes.iter().map(spec)), &listing, &[], offset)
    }

    #[test]
    fn the_background_class_is_skipped_only_where_there_is_one() {
        // (the model's classes, a label, how many classes have names, the key, the offset)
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
        for case @ (classes, label, named, given, want) in cases {
            let reader = classifier(&[&[1, classes]], label, named, given).ok();
            assert_eq!(reader.and_then(|reader| reader.scoring.label_offset()), want, "{case:?}");
        }
    }

    #[test]
    fn the_best_of_the_one_output_that_is_a_list_come_first_and_ties_go_to_the_lowest_class() {
        let scores = [-100_i8, 7, 90, 7, -1, 90].map(|score| score as u8).to_vec();
        let outputs = [(vec![1], vec![0]), (vec![1, 6, 1], scores)]
            .map(|(shape, data)| Tensor::new(ElementType::Int8, shape, data).unwrap());
        let reader = classifier(&[&[1], &[1, 6, 1]], 0, None, None).unwrap();
        assert_eq!(reader.read(&outputs), Answer::Classes([2, 5, 1, 3, 4].map(Some)));
        assert!(classifier(&[&[1, 10, 4], &[1, 10], &[1, 10], &[1]], 0, None, None).is_err());

        assert_eq!(best(&[0.1, 0.9], 2), Ok(Answer::Classes([Some(1), Some(0), None, None, None])));
        assert!(best(&[0.1, f64::NAN], 2).is_err() && best(&[0.1], 2).is_err());
    }
}
