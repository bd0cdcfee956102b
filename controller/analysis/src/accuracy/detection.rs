//! Scores an object detector. It converts the detector's boxes to COCO's categories and to pixels,
//! and computes their mean average precision (mAP). In the code, `spec` says how to read the boxes,
//! and `weights` says how many times each image counts in a bootstrap (random resampling).

use std::collections::BTreeMap;

use wattrig_records::{AnnotatedImage, Answer, BoxOrder, Detection, FoundBox, Numbering, Truth};

use super::coco::{DetectedBox, Evaluation, Image, intersection_over_union};
use super::{Prediction, ScoreData, Scorer, csv_field};
use crate::findings::{Finding, FindingCode};
use crate::metrics::{Metric, MetricName, Metrics};
use crate::statistics::Bootstrap;

/// An mAP up to this value may be luck. Even a wrong `class_numbering` (a category's id, or its
/// position in the list) can score this much, as both agree on COCO's first 11 categories.
const MAX_MAP_BY_LUCK: f64 = 0.05;
/// Two boxes show the same object if their intersection over union (IoU) reaches this value.
const MIN_SAME_OBJECT_IOU: f64 = 0.5;
/// When two devices are compared, a box with at least this score needs a match, of any score.
const MIN_CONFIDENT_SCORE: f32 = 0.5;
/// The id for a class that has no category. As in pycocotools, its boxes are not counted.
const NO_CATEGORY: i64 = -1;

fn category(spec: &Detection, found: &FoundBox) -> i64 {
    let number = found.class.saturating_sub(spec.label_offset);
    match spec.class_numbering {
        Numbering::Id => number,
        // The number is a position in the list of categories, counted from 1.
        Numbering::Place => {
            let index = usize::try_from(number.saturating_sub(1)).ok();
            index.and_then(|index| spec.categories.get(index)).copied().unwrap_or(NO_CATEGORY)
        }
    }
}

/// Returns the top, left, bottom and right edges, as fractions of the image's size.
fn edges(spec: &Detection, &FoundBox { corners: [a, b, c, d], .. }: &FoundBox) -> [f32; 4] {
    match spec.box_order {
        BoxOrder::Yxyx => [a, b, c, d],
        BoxOrder::Xyxy => [b, a, d, c],
    }
}

/// Computes in float32, as MLPerf's `accuracy-coco.py` does, so that both give the same mAP.
fn in_pixels(spec: &Detection, found: &FoundBox, width: u32, height: u32) -> DetectedBox {
    let [top, left, bottom, right] = edges(spec, found);
    let [width, height] = [width, height].map(|pixels| pixels as f32);
    let left = left * width;
    let top = top * height;
    let bbox = [left, top, right * width - left, bottom * height - top].map(f64::from);
    DetectedBox { category_id: category(spec, found), bbox, score: found.score.into() }
}

fn to_coco<'a>(spec: &Detection, image: &'a AnnotatedImage, answer: &Answer) -> Option<Image<'a>> {
    let AnnotatedImage { id, width, height, objects } = image;
    let found = boxes(answer)?.iter();
    let detected = found.map(|one| in_pixels(spec, one, *width, *height)).collect();
    Some(Image { id: *id, objects, detected })
}

fn evaluate(spec: &Detection, predictions: &[&Prediction]) -> Evaluation {
    let images =
        predictions.iter().filter_map(|one| to_coco(spec, image(one)?, one.answer.as_ref()?));
    Evaluation::new(&images.collect::<Vec<_>>())
}

/// Returns the mAP of one image. It is 0 if the image has no object, or the answer has no boxes.
pub fn map_score_of_image(spec: &Detection, image: &AnnotatedImage, answer: &Answer) -> f64 {
    let evaluation = to_coco(spec, image, answer).map(|found| Evaluation::new(&[found]));
    evaluation.and_then(|one| one.mean_average_precision(&[1])).unwrap_or(0.0) // A weight of 1.
}

/// Whether each box in `theirs` whose score reaches `MIN_CONFIDENT_SCORE` has a match in `ours`.
fn matches_all(spec: &Detection, ours: &[FoundBox], theirs: &[FoundBox]) -> bool {
    let mut confident = theirs.iter().filter(|found| found.score >= MIN_CONFIDENT_SCORE);
    confident.all(|found| ours.iter().any(|own| is_same_object(spec, own, found)))
}

/// Uses an image of size 1 × 1, since size does not change an IoU. Equal boxes always match.
fn is_same_object(spec: &Detection, a: &FoundBox, b: &FoundBox) -> bool {
    let iou = intersection_over_union(in_pixels(spec, a, 1, 1).bbox, in_pixels(spec, b, 1, 1).bbox);
    a == b || (a.class == b.class && iou >= MIN_SAME_OBJECT_IOU)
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
        let map = Metric::resampled(predictions.len(), |weights| {
            evaluation.mean_average_precision(weights)
        });
        [(MetricName::Map, map)].into()
    }

    /// Returns the mAP of each resample, so that two passes can be compared.
    fn data_to_compare(&self, predictions: &[&Prediction]) -> BTreeMap<MetricName, ScoreData> {
        let evaluation = evaluate(self, predictions);
        let bootstrap =
            Bootstrap::new(predictions.len(), |weights| evaluation.mean_average_precision(weights));
        bootstrap.map(|map| (MetricName::Map, ScoreData::Resampled(map))).into_iter().collect()
    }

    /// Converts each box to COCO's category id and to the order of `edges`, to compare two models.
    fn to_data_classes(&self, answer: Answer) -> Answer {
        let Answer::Boxes(found) = answer else { return answer };
        let renumbered = found.iter().map(|one| FoundBox {
            class: category(self, one),
            score: one.score,
            corners: edges(self, one),
        });
        Answer::Boxes(renumbered.collect())
    }

    fn agree(&self, ours: &Answer, theirs: &Answer) -> bool {
        let Some((ours, theirs)) = boxes(ours).zip(boxes(theirs)) else { return false };
        matches_all(self, ours, theirs) && matches_all(self, theirs, ours)
    }

    fn csv_header(&self) -> Vec<String> {
        ["file", "image_id", "objects", "boxes"].map(String::from).into()
    }

    fn csv_row(&self, prediction: &Prediction) -> Vec<String> {
        vec![
            csv_field(prediction.sample.file.as_ref()),
            csv_field(image(prediction).map(|image| image.id)),
            csv_field(image(prediction).map(|image| image.objects.len())),
            csv_field(prediction.answer.as_ref().and_then(boxes).map(<[_]>::len)),
        ]
    }

    /// Returns seven float32 values for each box, which MLPerf's `accuracy-coco.py` reads.
    fn mlperf_response(&self, sample_index: u32, answer: &Answer) -> Vec<u8> {
        let numbers = boxes(answer).into_iter().flatten().flat_map(|found| {
            let [top, left, bottom, right] = edges(self, found);
            let category = category(self, found) as f32;
            [sample_index as f32, top, left, bottom, right, found.score, category]
        });
        numbers.flat_map(f32::to_le_bytes).collect()
    }

    fn max_score_by_guessing(&self) -> Option<f64> {
        Some(MAX_MAP_BY_LUCK)
    }

    fn check(&self, predictions: &[&Prediction]) -> Option<Finding> {
        let images = predictions.iter().filter_map(|prediction| image(prediction));
        // COCO's `iscrowd` marks a group of objects, which is not scored.
        let mut objects =
            images.flat_map(|image| &image.objects).filter(|object| !object.iscrowd).peekable();
        if objects.peek().is_none() {
            let message = "the images have no annotated object to detect";
            let finding = Finding::new(FindingCode::NoAccuracy, message, "use more of the data");
            return Some(finding.invalid().affecting(self.metric_names()));
        }
        objects.find(|object| object.id == 0)?; // There is no finding unless an id is 0.
        let message =
            "as in pycocotools, a box that matches the annotation whose id is 0 counts as wrong";
        let help = "number the annotations from 1";
        let finding = Finding::new(FindingCode::AnnotationZero, message, help);
        Some(finding.affecting(self.metric_names()))
    }
}
