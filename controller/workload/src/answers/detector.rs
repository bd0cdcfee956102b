//! Reads the boxes that an object detector found. The model must be like an SSD (single-shot
//! detector) that has already removed its overlapping boxes (non-maximum suppression).

use itertools::{Itertools, izip};
use wattrig_records::{Answer, BoxOrder, Detection, FoundBox, Numbering, Scoring};
use wattrig_types::{Fault, Tensor, TensorSpec};

use super::reader::{AnswerReader, wrong_kind_of_model};
use crate::keys::DataKeys;

/// The COCO data set has 80 categories. Their ids go from 1 to 90, and ten ids are unused.
const COCO_CATEGORIES: usize = 80;
const MAX_COCO_ID: i64 = 90;
const UNUSED_COCO_IDS: [i64; 10] = [12, 26, 29, 30, 45, 66, 68, 69, 71, 83];

#[derive(Clone, Copy)]
struct OutputIndices {
    boxes: usize,
    classes: usize,
    scores: usize,
    /// The output that says how many boxes were found. The other boxes are padding.
    count: Option<usize>,
}

// TFLite's post-processing operator has four outputs with no useful names, and the model's file
// often gives no shapes for them. Their order depends on which TensorFlow converted the model.
const TFLITE_OUTPUT_COUNT: usize = 4;
const FROM_TENSORFLOW_1: OutputIndices =
    OutputIndices { boxes: 0, classes: 1, scores: 2, count: Some(3) };
const FROM_TENSORFLOW_2: OutputIndices =
    OutputIndices { scores: 0, boxes: 1, count: Some(2), classes: 3 };

impl OutputIndices {
    fn from_names(outputs: &[TensorSpec]) -> Option<Self> {
        Some(Self {
            boxes: find_output(outputs, &["box"])?,
            classes: find_output(outputs, &["class", "label"])?,
            scores: find_output(outputs, &["score"])?,
            count: find_output(outputs, &["num", "count"]),
        })
    }
}

/// Returns the index of the output whose name contains one of `words`. The shortest name wins,
/// because TensorFlow may export `raw_detection_boxes` beside the wanted `detection_boxes`.
fn find_output(outputs: &[TensorSpec], words: &[&str]) -> Option<usize> {
    let names = outputs.iter().map(|output| output.name.to_lowercase());
    let matching = names.positions(|name| words.iter().any(|word| name.contains(word)));
    matching.min_by_key(|&index| outputs[index].name.len())
}

/// Returns whether the outputs are like the `bboxes`, `labels` and `scores` of the SSD-ResNet34
/// that PyTorch exported, whose boxes have x before y. TensorFlow's export has `detection_` names.
pub(crate) fn is_pytorch_ssd_resnet34(outputs: &[TensorSpec]) -> bool {
    OutputIndices::from_names(outputs).is_some_and(|indices| {
        indices.count.is_none() && !outputs[indices.boxes].name.starts_with("detection_")
    })
}

impl AnswerReader {
    /// `categories` has the ids of the data's categories, in the order of the annotations' file.
    pub(crate) fn for_detector(
        specs: &[TensorSpec],
        categories: Vec<i64>,
        keys: &DataKeys,
    ) -> Result<Self, Fault> {
        let by_name = OutputIndices::from_names(specs);
        if by_name.is_none() && specs.len() != TFLITE_OUTPUT_COUNT {
            let requirement = "mAP needs three outputs whose names contain `box`, `class` and `score`, or the four outputs of TFLite's post-processing operator";
            return Err(wrong_kind_of_model("detector", specs, requirement));
        }
        // Among MLPerf's and TFLite's detectors, only SSD-ResNet34 has no output for the count.
        let is_ssd_resnet34 = by_name.is_some_and(|indices| indices.count.is_none());
        let class_numbering = match keys.class_numbering {
            Some(numbering) => numbering,
            None if is_ssd_resnet34 => number_by_place(&categories)?,
            None => Numbering::Id,
        };
        let default_order =
            if is_pytorch_ssd_resnet34(specs) { BoxOrder::Xyxy } else { BoxOrder::Yxyx };
        // TFLite's operator counts classes from 0, and COCO's ids start at 1.
        let default_offset = if by_name.is_some() { 0 } else { -1 };
        let scoring = Scoring::Detection(Detection {
            categories,
            class_numbering,
            label_offset: keys.label_offset.unwrap_or(default_offset),
            box_order: keys.box_order.unwrap_or(default_order),
        });
        let min_score = keys.score_threshold.map_or(f32::MIN, |threshold| threshold as f32);
        let owned_specs = specs.to_vec();
        Ok(Self::new(scoring, specs, move |outputs| {
            // The boxes have more dimensions than the other outputs.
            let are_boxes_first = outputs[0].shape().len() > outputs[1].shape().len();
            let by_shape = if are_boxes_first { FROM_TENSORFLOW_1 } else { FROM_TENSORFLOW_2 };
            let mut boxes = read_boxes(outputs, &owned_specs, by_name.unwrap_or(by_shape))?;
            boxes.retain(|found| found.score >= min_score);
            Ok(Answer::Boxes(boxes))
        }))
    }
}

/// SSD-ResNet34's class number is the category's place (position) in `categories`, counted from 1.
/// That is safe to assume only for COCO's list, or for a list in which each id equals its place.
fn number_by_place(categories: &[i64]) -> Result<Numbering, Fault> {
    let count = categories.len();
    let coco_ids = (1..=MAX_COCO_ID).filter(|id| !UNUSED_COCO_IDS.contains(id));
    let are_coco = coco_ids.eq(categories.iter().copied());
    let are_ids_places = (1..=count as i64).eq(categories.iter().copied());
    // 81 to 91 categories may be COCO's plus unused ids or a background, which get no class number.
    let may_have_unused_ids = (COCO_CATEGORIES + 1..=MAX_COCO_ID as usize + 1).contains(&count);
    if are_coco || (are_ids_places && !may_have_unused_ids) {
        return Ok(Numbering::Place);
    }
    Err(Fault::new(
        format!(
            "this kind of model numbers its classes by their position in the list of categories, and these {count} are not COCO's 80 in order"
        ),
        "in the annotations, list all of the model's `categories` in the model's order, even unused ones; if they are already listed that way, add --set class_numbering=place; if the model gives category ids, add --set class_numbering=id",
    ))
}

fn read_boxes(
    outputs: &[Tensor],
    specs: &[TensorSpec],
    indices: OutputIndices,
) -> Result<Vec<FoundBox>, String> {
    let [corners, classes, scores] = [indices.boxes, indices.classes, indices.scores]
        .map(|index| outputs[index].dequantized(specs[index].quantization));
    let max_boxes = scores.len();
    let count = match indices.count {
        None => Some(max_boxes),
        Some(index) => match outputs[index].dequantized(specs[index].quantization)[..] {
            [count] => as_integer(count).and_then(|count| count.try_into().ok()),
            _ => None,
        },
    };
    let have_same_length = classes.len() == max_boxes && corners.len() == 4 * max_boxes;
    let Some(count) = count.filter(|&count| have_same_length && count <= max_boxes) else {
        let shapes: Vec<_> = outputs.iter().map(Tensor::shape).collect();
        return Err(format!(
            "outputs of the shapes {shapes:?} are not boxes, classes, scores and their count"
        ));
    };
    let boxes = izip!(corners.as_chunks().0, classes, scores).take(count);
    boxes.map(|(corners, class, score)| found_box(corners, class, score)).collect()
}

fn found_box(corners: &[f64; 4], class: f64, score: f64) -> Result<FoundBox, String> {
    let corners = corners.map(|coordinate| coordinate as f32);
    let score = score as f32;
    if !corners.iter().chain([&score]).all(|number| number.is_finite()) {
        return Err("a box or its score is not a number".into());
    }
    let class = as_integer(class).ok_or_else(|| format!("a box has the class {class}"))?;
    Ok(FoundBox { class, score, corners })
}

fn as_integer(number: f64) -> Option<i64> {
    (number.fract() == 0.0).then_some(number as i64)
}

#[cfg(test)]
mod tests {
    use wattrig_types::ElementType;

    use super::*;

    type Output = (&'static [usize], &'static [f32]); // The shape and the values.

    const BOXES: Output = (&[1, 2, 4], &[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]);
    const CLASSES: Output = (&[1, 2], &[17.0, 3.0]);
    const SCORES: Output = (&[1, 2], &[0.9, 0.25]);
    const COUNT: Output = (&[1], &[1.0]);

    /// Returns the scoring as text, and the answer. `names` has spaces between the outputs' names.
    fn read(names: &str, outputs: &[Output], keys: &DataKeys) -> (String, Answer) {
        let element = ElementType::Float32;
        let specs = names.split(' ').map(|name| TensorSpec {
            name: name.into(),
            element,
            shape: vec![],
            quantization: None,
        });
        let tensors = outputs.iter().map(|(shape, values)| {
            let bytes = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
            Tensor::new(element, shape.to_vec(), bytes).unwrap()
        });
        let reader = AnswerReader::for_detector(&Vec::from_iter(specs), vec![], keys).unwrap();
        let Scoring::Detection(detection) = &reader.scoring else { panic!() };
        let Detection { box_order, class_numbering, label_offset, .. } = detection;
        let scoring = format!("{box_order:?} {class_numbering:?} {label_offset}");
        (scoring, reader.read(&Vec::from_iter(tensors)))
    }

    /// The names and orders are those of MLPerf's reference harness, and of TFLite's converters.
    #[test]
    fn the_outputs_of_each_published_detector_are_recognised() {
        let tensorflow =
            "num_detections:0 detection_boxes:0 detection_scores:0 detection_classes:0";
        let no_count = "detection_bboxes:0 detection_classes:0 detection_scores:0";
        let cases: [(_, &[_], _, _); 5] = [
            ("post post:1 post:2 post:3", &[BOXES, CLASSES, SCORES, COUNT], "Yxyx Id -1", 1),
            ("Call:1 Call:3 Call:0 Call:2", &[SCORES, BOXES, COUNT, CLASSES], "Yxyx Id -1", 1),
            (tensorflow, &[COUNT, BOXES, SCORES, CLASSES], "Yxyx Id 0", 1),
            ("bboxes labels scores", &[BOXES, CLASSES, SCORES], "Xyxy Place 0", 2),
            (no_count, &[BOXES, CLASSES, SCORES], "Yxyx Place 0", 2),
        ];
        let all_boxes = [
            FoundBox { class: 17, score: 0.9, corners: [0.1, 0.2, 0.3, 0.4] },
            FoundBox { class: 3, score: 0.25, corners: [0.5, 0.6, 0.7, 0.8] },
        ];
        for (names, outputs, scoring, count) in cases {
            let want = (scoring.into(), Answer::Boxes(all_boxes[..count].into()));
            assert_eq!(read(names, outputs, &DataKeys::default()), want, "{names}");
        }
        let keys = DataKeys { score_threshold: Some(0.5), ..DataKeys::default() };
        let (_, answer) = read("bboxes labels scores", &[BOXES, CLASSES, SCORES], &keys);
        assert_eq!(answer, Answer::Boxes(all_boxes[..1].into()));
    }

    #[test]
    fn outputs_that_are_not_boxes_are_unreadable() {
        let cases = [
            ([BOXES, SCORES, CLASSES, COUNT], "has the class 0.8"), // The f32 0.9 is 0.8999...
            ([BOXES, CLASSES, (&[1, 2], &[f32::NAN, 0.0]), COUNT], "not a number"),
            ([BOXES, CLASSES, SCORES, (&[1], &[3.0])], "their count"),
            ([BOXES, BOXES, SCORES, COUNT], "their count"),
        ];
        for (outputs, want) in cases {
            let (_, answer) = read("a b c d", &outputs, &DataKeys::default());
            assert!(matches!(&answer, Answer::Unreadable(why) if why.contains(want)), "{answer:?}");
        }
    }
}
