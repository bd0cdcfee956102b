//! COCO's mean average precision for boxes, as pycocotools computes its headline figure: over IoU
//! thresholds from 0.5 to 0.95, objects of every size, and 100 boxes a category in each image.

use std::collections::BTreeMap;

use wattrig_records::Object;

use crate::statistics::mean;

const THRESHOLDS: usize = 10;
const RECALL_STEPS: usize = 100;
const MAX_BOXES: usize = 100;
/// In square pixels. Even "every size" has a limit.
const AREAS: std::ops::RangeInclusive<f64> = 0.0..=1e10;

#[derive(Clone, Copy, Debug)]
pub struct DetectedBox {
    pub category_id: i64,
    /// Left, top, width and height, in pixels.
    pub bbox: [f64; 4],
    pub score: f64,
}

pub struct Image<'a> {
    pub id: i64,
    pub objects: &'a [Object],
    pub detected: Vec<DetectedBox>,
}

/// Every box, matched with the objects. What is left is to count.
pub struct Evaluation(Vec<Category>);

#[derive(Default)]
struct Category {
    /// The image of each object that is no crowd.
    objects: Vec<usize>,
    /// The most confident first.
    boxes: Vec<Judged>,
}

struct Judged {
    image: usize,
    score: f64,
    /// At each threshold.
    outcomes: [Outcome; THRESHOLDS],
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Hit,
    Miss,
    /// It lies in a crowd.
    Ignored,
}

impl Evaluation {
    pub fn new(images: &[Image]) -> Self {
        let mut categories = BTreeMap::<i64, Category>::new();
        for (number, Image { objects, detected, .. }) in images.iter().enumerate() {
            let mut parts = BTreeMap::<i64, (Vec<&Object>, Vec<&DetectedBox>)>::new();
            objects.iter().for_each(|one| parts.entry(one.category_id).or_default().0.push(one));
            detected.iter().for_each(|one| parts.entry(one.category_id).or_default().1.push(one));
            for (id, (objects, detected)) in parts {
                categories.entry(id).or_default().add(number, objects, detected);
            }
        }
        // Equal scores are common in quantized models, and their order changes the figure.
        for Category { boxes, .. } in categories.values_mut() {
            let id = |one: &Judged| images[one.image].id;
            boxes.sort_by(|a, b| b.score.total_cmp(&a.score).then(id(a).cmp(&id(b))));
        }
        Self(categories.into_values().collect())
    }

    /// With each image counted so many times. `None` if there is no object to find.
    pub fn mean_average_precision(&self, weights: &[u32]) -> Option<f64> {
        let at_each = |category| (0..THRESHOLDS).map(move |threshold| (category, threshold));
        let all = self.0.iter().flat_map(at_each);
        mean(all.filter_map(|(category, at)| Category::average_precision(category, at, weights)))
    }
}

impl Category {
    fn add(&mut self, image: usize, mut objects: Vec<&Object>, mut detected: Vec<&DetectedBox>) {
        objects.sort_by_key(|object| object.iscrowd);
        detected.sort_by(|a, b| b.score.total_cmp(&a.score));
        self.objects.extend(objects.iter().filter(|object| !object.iscrowd).map(|_| image));

        let mut taken = vec![[false; THRESHOLDS]; objects.len()];
        for one in detected.into_iter().take(MAX_BOXES) {
            let overlaps: Vec<f64> = objects
                .iter()
                .map(|object| overlap(one.bbox, object.bbox, object.iscrowd))
                .collect();
            let outcomes = std::array::from_fn(|at| {
                let best = |crowd: bool| {
                    let free = (0..objects.len())
                        .filter(|&i| objects[i].iscrowd == crowd && (crowd || !taken[i][at]));
                    let near = free.filter(|&i| overlaps[i] >= threshold(at));
                    near.max_by(|&a, &b| overlaps[a].total_cmp(&overlaps[b]))
                };
                let matched = best(false).or_else(|| best(true));
                matched.inspect(|&i| taken[i][at] = true);
                match matched.map(|i| objects[i]) {
                    Some(object) if object.iscrowd => Outcome::Ignored,
                    // pycocotools writes 0 for "no match", so it loses a match with that id.
                    Some(object) if object.id != 0 => Outcome::Hit,
                    _ if AREAS.contains(&(one.bbox[2] * one.bbox[3])) => Outcome::Miss,
                    _ => Outcome::Ignored,
                }
            });
            self.boxes.push(Judged { image, score: one.score, outcomes });
        }
    }

    fn average_precision(&self, threshold: usize, weights: &[u32]) -> Option<f64> {
        let objects: u32 = self.objects.iter().map(|&image| weights[image]).sum();
        // The recall and the precision after each hit.
        let (mut curve, mut hits, mut judged) = (Vec::new(), 0, 0);
        for Judged { image, outcomes, .. } in self.boxes.iter().filter(|_| objects > 0) {
            let (outcome, weight) = (outcomes[threshold], weights[*image]);
            judged += if outcome == Outcome::Ignored { 0 } else { weight };
            if outcome == Outcome::Hit && weight > 0 {
                hits += weight;
                let share = |whole: u32| f64::from(hits) / f64::from(whole);
                curve.push((share(objects), share(judged)));
            }
        }
        // At each recall, the best precision at that recall or beyond.
        let (mut sum, mut best) = (0.0, 0.0_f64);
        for recall in (0..=RECALL_STEPS).rev().map(|step| step as f64 * 0.01) {
            while let Some((_, precision)) = curve.pop_if(|(reached, _)| *reached >= recall) {
                best = best.max(precision);
            }
            sum += best;
        }
        (objects > 0).then(|| sum / (RECALL_STEPS + 1) as f64)
    }
}

/// To the last bit as `numpy.linspace` makes them: boxes on whole pixels do land on these.
fn threshold(at: usize) -> f64 {
    let last = THRESHOLDS - 1;
    if at == last { 0.95 } else { at as f64 * ((0.95 - 0.5) / last as f64) + 0.5 }
}

/// Intersection over union; or, for a crowd, over the box alone.
pub(super) fn overlap(one: [f64; 4], other: [f64; 4], crowd: bool) -> f64 {
    let shared = |axis: usize| {
        let end = (one[axis] + one[axis + 2]).min(other[axis] + other[axis + 2]);
        end - one[axis].max(other[axis])
    };
    let (width, height) = (shared(0), shared(1));
    if width <= 0.0 || height <= 0.0 {
        return 0.0;
    }
    let (both, area) = (width * height, one[2] * one[3]);
    both / if crowd { area } else { area + other[2] * other[3] - both }
}
