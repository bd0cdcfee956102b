//! From an SSD's outputs, after its own suppression of overlaps, to its boxes.

use wattrig_records::{Answer, BoxOrder, Detection, FoundBox, Numbering, Scoring};
use wattrig_types::{Fault, Tensor, TensorSpec};

use super::{Reader, not_a};
use crate::keys::DataKeys;

/// Which output holds what.
#[derive(Clone, Copy)]
struct Roles {
    boxes: usize,
    classes: usize,
    scores: usize,
    /// How many of the boxes are real.
    count: Option<usize>,
}

/// TFLite's post-processing operator names no output, and its file often gives no shapes.
const TFLITE_1: Roles = Roles { boxes: 0, classes: 1, scores: 2, count: Some(3) };
const TFLITE_2: Roles = Roles { scores: 0, boxes: 1, count: Some(2), classes: 3 };

impl Roles {
    fn by_name(outputs: &[TensorSpec]) -> Option<Self> {
        // TensorFlow's exports may have `raw_detection_boxes` and the like beside the real ones.
        let find = |words: &[&str]| {
            let named = |spec: &&TensorSpec| {
                words.iter().any(|word| spec.name.to_lowercase().contains(word))
            };
            let shortest = outputs.iter().filter(named).min_by_key(|spec| spec.name.len())?;
            outputs.iter().position(|spec| spec == shortest)
        };
        let (boxes, classes, scores) =
            (find(&["box"])?, find(&["class", "label"])?, find(&["score"])?);
        Some(Self { boxes, classes, scores, count: find(&["num", "count"]) })
    }
}

/// SSD-ResNet34 as PyTorch exported it, whose outputs are `bboxes`, `labels` and `scores`.
pub(crate) fn gives_corners_x_first(outputs: &[TensorSpec]) -> bool {
    Roles::by_name(outputs).is_some_and(|roles| {
        roles.count.is_none() && !outputs[roles.boxes].name.starts_with("detection_")
    })
}

impl Reader {
    pub(crate) fn of_boxes(
        specs: &[TensorSpec],
        categories: Vec<i64>,
        keys: &DataKeys,
    ) -> Result<Self, Fault> {
        let named = Roles::by_name(specs);
        if named.is_none() && specs.len() != 4 {
            let needed = "mAP needs outputs named for boxes, classes and scores, or TFLite's four";
            return Err(not_a("detector", specs, needed));
        }
        let is_resnet34 = named.is_some_and(|roles| roles.count.is_none());
        if is_resnet34 && keys.class_numbering.is_none() && !are_in_known_places(&categories) {
            return Err(Fault::new(
                format!(
                    "this kind of model numbers its classes by their place among the categories, and these {} are not COCO's 80 in order",
                    categories.len()
                ),
                "list all of the model's `categories` in its order, used or not; if they are so, or it gives ids, say so with --set class_numbering=place or id",
            ));
        }
        let usual_order =
            if gives_corners_x_first(specs) { BoxOrder::Xyxy } else { BoxOrder::Yxyx };
        let scoring = Scoring::Detection(Detection {
            categories,
            class_numbering: keys.class_numbering.unwrap_or(if is_resnet34 {
                Numbering::Place
            } else {
                Numbering::Id
            }),
            label_offset: keys.label_offset.unwrap_or(if named.is_some() { 0 } else { -1 }),
            box_order: keys.box_order.unwrap_or(usual_order),
        });
        let steps: Vec<_> = specs.iter().map(|spec| spec.quantization).collect();
        let least = keys.score_threshold.map_or(f32::MIN, |least| least as f32);
        Ok(Self::new(scoring, specs, move |outputs| {
            let boxes_first = outputs[0].shape().len() > outputs[1].shape().len();
            let roles = named.unwrap_or(if boxes_first { TFLITE_1 } else { TFLITE_2 });
            let mut found = boxes(roles, outputs, |at| outputs[at].real_numbers(steps[at]))?;
            found.retain(|one| one.score >= least);
            Ok(Answer::Boxes(found))
        }))
    }
}

/// COCO's; or ones whose ids are their places, and that cannot be its 90 with the unused.
fn are_in_known_places(categories: &[i64]) -> bool {
    const UNUSED_IDS: [i64; 10] = [12, 26, 29, 30, 45, 66, 68, 69, 71, 83];
    let is = |ids: &mut dyn Iterator<Item = i64>| categories.iter().copied().eq(ids);
    is(&mut (1..=90).filter(|id| !UNUSED_IDS.contains(id)))
        || (is(&mut (1..).take(categories.len())) && !(81..=91).contains(&categories.len()))
}

fn boxes(
    roles: Roles,
    outputs: &[Tensor],
    numbers: impl Fn(usize) -> Vec<f64>,
) -> Result<Vec<FoundBox>, String> {
    let [corners, classes, scores] = [roles.boxes, roles.classes, roles.scores].map(&numbers);
    let room = scores.len();
    let count = match roles.count.map(&numbers).as_deref() {
        None => Some(room),
        Some(&[count]) => whole(count).and_then(|count| count.try_into().ok()),
        Some(_) => None,
    };
    let Some(count) =
        count.filter(|&count| count <= room && classes.len() == room && corners.len() == 4 * room)
    else {
        let shapes: Vec<_> = outputs.iter().map(Tensor::shape).collect();
        return Err(format!(
            "outputs of the shapes {shapes:?} are not boxes, classes, scores and their count"
        ));
    };
    let found = |((corners, &class), &score): ((&[f64; 4], &f64), &f64)| {
        let (corners, score) = (corners.map(|corner| corner as f32), score as f32);
        if !corners.iter().chain([&score]).all(|number| number.is_finite()) {
            return Err("a box or its score is not a number".to_owned());
        }
        let class = whole(class).ok_or_else(|| format!("a box has the class {class}"))?;
        Ok(FoundBox { class, score, corners })
    };
    corners.as_chunks().0.iter().zip(&classes).zip(&scores).take(count).map(found).collect()
}

fn whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0).then_some(number as i64)
}

#[cfg(test)]
mod tests {
    use wattrig_types::ElementType;

    use super::*;

    const BOXES: (&[usize], &[f32]) = (&[1, 2, 4], &[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]);
    const CLASSES: (&[usize], &[f32]) = (&[1, 2], &[17.0, 3.0]);
    const SCORES: (&[usize], &[f32]) = (&[1, 2], &[0.9, 0.25]);
    const COUNT: (&[usize], &[f32]) = (&[1], &[1.0]);

    fn read(names: &str, outputs: &[(&[usize], &[f32])], keys: &DataKeys) -> (String, Answer) {
        let element = ElementType::Float32;
        let spec = |name: &str| TensorSpec {
            name: name.into(),
            element,
            shape: vec![],
            quantization: None,
        };
        let tensor = |(shape, values): &(&[usize], &[f32])| {
            Tensor::new(
                element,
                shape.to_vec(),
                Vec::from_iter(values.iter().flat_map(|x| x.to_le_bytes())),
            )
            .unwrap()
        };
        let reader =
            Reader::of_boxes(&Vec::from_iter(names.split(' ').map(spec)), vec![], keys).unwrap();
        let Scoring::Detection(Detection { box_order, class_numbering, label_offset, .. }) =
            reader.scoring
        else {
            panic!()
        };
        (
            format!("{box_order:?} {class_numbering:?} {label_offset}"),
            reader.read(&Vec::from_iter(outputs.iter().map(tensor))),
        )
    }

    /// The names and orders are those of MLPerf's reference harness, and of TFLite's converters.
    #[test]
    fn each_published_layout_is_known() {
        let tensorflow =
            "num_detections:0 detection_boxes:0 detection_scores:0 detection_classes:0";
        let cases: [(_, &[_], _, _); 5] = [
            ("post post:1 post:2 post:3", &[BOXES, CLASSES, SCORES, COUNT], "Yxyx Id -1", 1),
            ("Call:1 Call:3 Call:0 Call:2", &[SCORES, BOXES, COUNT, CLASSES], "Yxyx Id -1", 1),
            (tensorflow, &[COUNT, BOXES, SCORES, CLASSES], "Yxyx Id 0", 1),
            ("bboxes labels scores", &[BOXES, CLASSES, SCORES], "Xyxy Place 0", 2),
            (
                "detection_bboxes:0 detection_classes:0 detection_scores:0",
                &[BOXES, CLASSES, SCORES],
                "Yxyx Place 0",
                2,
            ),
        ];
        let both = [
            FoundBox { class: 17, score: 0.9, corners: [0.1, 0.2, 0.3, 0.4] },
            FoundBox { class: 3, score: 0.25, corners: [0.5, 0.6, 0.7, 0.8] },
        ];
        for (names, outputs, layout, count) in cases {
            let want = (layout.into(), Answer::Boxes(both[..count].into()));
            assert_eq!(read(names, outputs, &DataKeys::default()), want, "{names}");
        }
        let keys = DataKeys { score_threshold: Some(0.5), ..DataKeys::default() };
        assert_eq!(
            read("bboxes labels scores", &[BOXES, CLASSES, SCORES], &keys).1,
            Answer::Boxes(both[..1].into())
        );
    }

    #[test]
    fn outputs_that_are_not_boxes_are_no_answer() {
        let cases = [
            ([BOXES, SCORES, CLASSES, COUNT], "has the class 0.8"),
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
