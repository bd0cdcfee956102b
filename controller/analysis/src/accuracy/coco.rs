//! Mean average precision (mAP) for boxes, as pycocotools computes COCO's main score.
//!
//! A box matches an object if their intersection over union (IoU) reaches a threshold. The mean is
//! over all categories, and thresholds from 0.5 to 0.95. A "crowd" marks many objects with one box.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};
use wattrig_records::AnnotatedObject;

use crate::statistics::mean;

const THRESHOLD_COUNT: usize = 10; // A `level` is the index of one of these IoU thresholds.
const RECALL_STEPS: usize = 100;
const MAX_BOXES_PER_IMAGE_AND_CATEGORY: usize = 100;
/// As in pycocotools, an unmatched box is a false positive only if it has this area, in pixels.
const COUNTED_AREAS: std::ops::RangeInclusive<f64> = 0.0..=1e10;

#[derive(Clone, Copy, Debug)]
pub struct DetectedBox {
    pub category_id: i64,
    /// Left, top, width and height, in pixels.
    pub bbox: [f64; 4],
    pub score: f64,
}

/// An image's true objects, and the boxes that the model detected in it.
pub struct Image<'a> {
    pub id: i64,
    pub objects: &'a [AnnotatedObject],
    pub detected: Vec<DetectedBox>,
}

/// The result of matching every detected box with the true objects, for each category.
pub struct Evaluation(Vec<Category>);

#[derive(Default)]
struct Category {
    /// For each object that is not a crowd, the index of its image.
    object_images: Vec<usize>,
    boxes: Vec<EvaluatedBox>, // The box with the highest confidence score is first.
}

struct EvaluatedBox {
    image_index: usize,
    score: f64,
    /// The box's outcome at each IoU threshold.
    outcomes: [Outcome; THRESHOLD_COUNT],
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Hit,
    Miss, // A false positive: the box matches no object.
    /// The box lies in a crowd, or its area is outside `COUNTED_AREAS`.
    Ignored,
}

impl Evaluation {
    pub fn new(images: &[Image]) -> Self {
        let mut categories = BTreeMap::<i64, Category>::new();
        for (index, image) in images.iter().enumerate() {
            let objects = image.objects.iter().into_group_map_by(|object| object.category_id);
            let detected = image.detected.iter().into_group_map_by(|each| each.category_id);
            for id in objects.keys().chain(detected.keys()).unique() {
                let objects = objects.get(id).cloned().unwrap_or_default();
                let detected = detected.get(id).cloned().unwrap_or_default();
                categories.entry(*id).or_default().add_image(index, objects, detected);
            }
        }
        // Ties are common, and their order changes the mAP. pycocotools puts low image ids first.
        for Category { boxes, .. } in categories.values_mut() {
            boxes.sort_by(|a, b| {
                let by_image_id = images[a.image_index].id.cmp(&images[b.image_index].id);
                b.score.total_cmp(&a.score).then(by_image_id)
            });
        }
        Self(categories.into_values().collect())
    }

    /// Returns the mAP, or `None` if there is no object. Image `i` counts `weights[i]` times, so
    /// that a bootstrap can resample the images.
    pub fn mean_average_precision(&self, weights: &[u32]) -> Option<f64> {
        let all = iproduct!(&self.0, 0..THRESHOLD_COUNT);
        mean(all.filter_map(|(category, level)| category.average_precision(level, weights)))
    }
}

impl Category {
    fn add_image(
        &mut self,
        image_index: usize,
        objects: Vec<&AnnotatedObject>,
        mut detected: Vec<&DetectedBox>,
    ) {
        detected.sort_by(|a, b| b.score.total_cmp(&a.score));
        self.object_images
            .extend(objects.iter().filter(|object| !object.iscrowd).map(|_| image_index));

        let mut is_matched = vec![[false; THRESHOLD_COUNT]; objects.len()];
        for entry in detected.into_iter().take(MAX_BOXES_PER_IMAGE_AND_CATEGORY) {
            let overlaps = objects.iter().map(|object| overlap(entry.bbox, object)).collect_vec();
            let outcomes = std::array::from_fn(|level| {
                // A crowd can match many boxes, but a box prefers any single object to a crowd.
                let best = (0..objects.len())
                    .filter(|&i| objects[i].iscrowd || !is_matched[i][level])
                    .filter(|&i| overlaps[i] >= iou_threshold(level))
                    .max_by(|&a, &b| {
                        let by_kind = objects[b].iscrowd.cmp(&objects[a].iscrowd);
                        by_kind.then(overlaps[a].total_cmp(&overlaps[b]))
                    });
                best.inspect(|&i| is_matched[i][level] = true);
                match best.map(|i| objects[i]) {
                    Some(object) if object.iscrowd => Outcome::Ignored,
                    // As in pycocotools, where 0 means "no match", the id 0 is never a hit.
                    Some(object) if object.id != 0 => Outcome::Hit,
                    _ if COUNTED_AREAS.contains(&area(entry.bbox)) => Outcome::Miss,
                    _ => Outcome::Ignored,
                }
            });
            self.boxes.push(EvaluatedBox { image_index, score: entry.score, outcomes });
        }
    }

    /// Returns `None` if the category has no object.
    fn average_precision(&self, level: usize, weights: &[u32]) -> Option<f64> {
        let object_count: u32 = self.object_images.iter().map(|&image| weights[image]).sum();
        if object_count == 0 {
            return None;
        }
        // The curve holds the recall and the precision after each hit.
        let mut curve = Vec::new();
        let mut hits = 0.0;
        let mut hits_and_misses = 0.0;
        for entry in self.boxes.iter().filter(|entry| entry.outcomes[level] != Outcome::Ignored) {
            let weight = f64::from(weights[entry.image_index]);
            hits_and_misses += weight;
            if entry.outcomes[level] == Outcome::Hit && weight > 0.0 {
                hits += weight;
                curve.push((hits / f64::from(object_count), hits / hits_and_misses));
            }
        }
        // Each recall step adds the best precision at that recall or a higher one.
        let mut sum = 0.0;
        let mut best_precision = 0.0_f64;
        for recall in (0..=RECALL_STEPS).rev().map(|step| step as f64 * 0.01) {
            while let Some((_, precision)) = curve.pop_if(|(reached, _)| *reached >= recall) {
                best_precision = best_precision.max(precision);
            }
            sum += best_precision;
        }
        Some(sum / (RECALL_STEPS + 1) as f64)
    }
}

/// Returns threshold number `level`, exactly as pycocotools computes it with `numpy.linspace`. Its
/// rounding matters, because the IoU of boxes with integer corners can equal a threshold.
fn iou_threshold(level: usize) -> f64 {
    let last = THRESHOLD_COUNT - 1;
    if level == last { 0.95 } else { level as f64 * ((0.95 - 0.5) / last as f64) + 0.5 }
}

/// Returns the IoU or, if the object is a crowd, the share of `bbox` that lies in the crowd.
fn overlap(bbox: [f64; 4], object: &AnnotatedObject) -> f64 {
    if object.iscrowd {
        intersection(bbox, object.bbox).map_or(0.0, |shared| shared / area(bbox))
    } else {
        intersection_over_union(bbox, object.bbox)
    }
}

pub(super) fn intersection_over_union(a: [f64; 4], b: [f64; 4]) -> f64 {
    intersection(a, b).map_or(0.0, |shared| shared / (area(a) + area(b) - shared))
}

/// Returns the area that two boxes share, if they share any.
fn intersection(a: [f64; 4], b: [f64; 4]) -> Option<f64> {
    let [width, height] = [0, 1]
        .map(|axis| (a[axis] + a[axis + 2]).min(b[axis] + b[axis + 2]) - a[axis].max(b[axis]));
    if width <= 0.0 || height <= 0.0 { None } else { Some(width * height) }
}

fn area([_, _, width, height]: [f64; 4]) -> f64 {
    width * height
}
