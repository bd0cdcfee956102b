//! From a detector's boxes to COCO's figure.

use std::collections::BTreeMap;

use wattrig_records::{AnnotatedImage, Answer, BoxOrder, Detection, FoundBox, Numbering, Truth};

use super::coco::{DetectedBox, Evaluation, Image, overlap};
use super::{Prediction, ScoreBasis, Scorer, field};
use crate::findings::{Finding, FindingCode};
use crate::metrics::{Metric, MetricName, Metrics};
use crate::statistics::Bootstrap;

/// The two numberings agree on COCO's first eleven categories, which is worth a few points.
const MIN_CREDIBLE: f64 = 0.05;
/// Two devices agree if each has a box on this much of every box that the other is this sure of.
const SAME_BOX: f64 = 0.5;
const SURE: f32 = 0.5;
/// For a class that is no category. As in pycocotools, its boxes count for nothing.
const NO_CATEGORY: i64 = -1;

fn category(task: &Detection, found: &FoundBox) -> i64 {
    let number = found.class.saturating_sub(task.label_offset);
    let at = |place: i64| task.categories.get(usize::try_from(place.checked_sub(1)?).ok()?);
    match task.class_numbering {
        Numbering::Id => number,
        Numbering::Place => at(number).copied().unwrap_or(NO_CATEGORY),
    }
}

/// Top, left, bottom and right.
fn corners(task: &Detection, &FoundBox { corners: [a, b, c, d], .. }: &FoundBox) -> [f32; 4] {
    match task.box_order {
        BoxOrder::Yxyx => [a, b, c, d],
        BoxOrder::Xyxy => [b, a, d, c],
    }
}

/// In float32, as MLPerf's `accuracy-coco.py` has it, so that both give one figure.
fn in_pixels(task: &Detection, found: &FoundBox, width: u32, height: u32) -> DetectedBox {
    let ([top, left, bottom, right], width, height) =
        (corners(task, found), width as f32, height as f32);
    let (left, top) = (left * width, top * height);
    let bbox = [left, top, right * width - left, bottom * height - top].map(f64::from);
    DetectedBox { category_id: category(task, found), bbox, score: found.score.into() }
}

fn as_found<'a>(task: &Detection, image: &'a AnnotatedImage, answer: &Answer) -> Option<Image<'a>> {
    let AnnotatedImage { id, width, height, objects } = image;
    let found = boxes(answer)?.iter();
    let detected = found.map(|one| in_pixels(task, one, *width, *height)).collect();
    Some(Image { id: *id, objects, detected })
}

fn evaluate(task: &Detection, predictions: &[&Prediction]) -> Evaluation {
    let images =
        predictions.iter().filter_map(|one| as_found(task, image(one)?, one.answer.as_ref()?));
    Evaluation::new(&images.collect::<Vec<_>>())
}

/// The mAP of this image alone. It is 0 if the image has no object, or the answer no boxes.
pub fn precision_on(task: &Detection, image: &AnnotatedImage, answer: &Answer) -> f64 {
    let evaluation = as_found(task, image, answer).map(|found| Evaluation::new(&[found]));
    evaluation.and_then(|one| one.mean_average_precision(&[1])).unwrap_or(0.0)
}

fn covers(task: &Detection, ours: &[FoundBox], theirs: &[FoundBox]) -> bool {
    let bbox = |found| in_pixels(task, found, 1, 1).bbox;
    theirs.iter().filter(|sure| sure.score >= SURE).all(|sure| {
        let is_same = |own: &FoundBox| {
            let own_box = in_pixels(task, own, 1, 1).bbox;
            own == sure
                || (own.class == sure.class && overlap(own_box, bbox(sure), false) >= SAME_BOX)
        };
        ours.iter().any(is_same)
    })
}

fn boxes(answer: &Answer) -> Option<&[FoundBox]> {
    if let Answer::Boxes(boxes) = answer { Some(boxes) } else { None }
}

fn image(prediction: &Prediction) -> Option<&AnnotatedImage> {
    if let Some(Truth::Image(image)) = &prediction.truth { Some(image) } else { None }
}

impl Scorer for Detection {
    fn metric_names(&self) -> &'static [MetricName] {
        &[MetricName::Map]
    }

    fn sample_noun(&self) -> &'static str {
        "image"
    }

    fn score(&self, predictions: &[&Prediction]) -> Metrics {
        let evaluation = evaluate(self, predictions);
        let figure = |weights: &[u32]| evaluation.mean_average_precision(weights);
        [(MetricName::Map, Metric::resampled(predictions.len(), figure))].into()
    }

    fn marks(&self, predictions: &[&Prediction]) -> BTreeMap<MetricName, ScoreBasis> {
        let evaluation = evaluate(self, predictions);
        let bootstrap =
            Bootstrap::new(predictions.len(), |weights| evaluation.mean_average_precision(weights));
        bootstrap.map(|map| (MetricName::Map, ScoreBasis::Resampled(map))).into_iter().collect()
    }

    fn restate(&self, answer: Answer) -> Answer {
        let Answer::Boxes(found) = answer else { return answer };
        let restated = found.iter().map(|one| FoundBox {
            class: category(self, one),
            score: one.score,
            corners: corners(self, one),
        });
        Answer::Boxes(restated.collect())
    }

    fn agree(&self, ours: &Answer, theirs: &Answer) -> bool {
        let both = boxes(ours).zip(boxes(theirs));
        both.is_some_and(|(ours, theirs)| covers(self, ours, theirs) && covers(self, theirs, ours))
    }

    fn csv_header(&self) -> Vec<String> {
        ["file", "image_id", "objects", "boxes"].map(String::from).into()
    }

    fn csv_row(&self, prediction: &Prediction) -> Vec<String> {
        vec![
            field(prediction.sample.file.as_ref()),
            field(image(prediction).map(|image| image.id)),
            field(image(prediction).map(|image| image.objects.len())),
            field(prediction.answer.as_ref().and_then(boxes).map(<[_]>::len)),
        ]
    }

    /// Seven float32s for each box: what `accuracy-coco.py` reads.
    fn mlperf_response(&self, sample_index: u32, answer: &Answer) -> Vec<u8> {
        let numbers = |found: &FoundBox| {
            let [top, left, bottom, right] = corners(self, found);
            [
                sample_index as f32,
                top,
                left,
                bottom,
                right,
                found.score,
                category(self, found) as f32,
            ]
        };
        boxes(answer).into_iter().flatten().flat_map(numbers).flat_map(f32::to_le_bytes).collect()
    }

    fn chance(&self) -> Option<f64> {
        Some(MIN_CREDIBLE)
    }

    fn findings(&self, predictions: &[&Prediction]) -> Option<Finding> {
        let images = predictions.iter().filter_map(|prediction| image(prediction));
        let mut objects =
            images.flat_map(|image| &image.objects).filter(|object| !object.iscrowd).peekable();
        if objects.peek().is_none() {
            let (message, help) = ("the images hold no object to find", "use more of the data");
            return Some(
                Finding::new(FindingCode::NoAccuracy, message, help)
                    .invalid()
                    .only_metrics(self.metric_names()),
            );
        }
        objects.any(|object| object.id == 0).then(|| {
            Finding::new(
                FindingCode::AnnotationZero,
                "as in pycocotools, a box that finds the annotation whose id is 0 counts as wrong",
                "number the annotations from 1",
            )
            .only_metrics(self.metric_names())
        })
    }
}
