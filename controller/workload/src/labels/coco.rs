//! Reads the boxes for object detection from a JSON file in the format of the COCO data set.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};
use wattrig_records::{AnnotatedImage, AnnotatedObject};
use wattrig_types::Fault;

use super::image_list::{ImageList, Label, ListedImage};
use crate::files::cannot_read;
use crate::keys::DataKeys;

pub(super) const HELP: &str =
    "it needs COCO's `images`, `annotations` and `categories`, as docs/data.md shows";

/// The whole JSON file, which COCO calls `instances_*.json`.
#[derive(Deserialize)]
struct Instances {
    images: Vec<Image>,
    annotations: Vec<Annotation>,
    categories: Vec<Category>,
}

#[derive(Deserialize)]
struct Image {
    #[serde(deserialize_with = "integer")]
    id: i64,
    file_name: String,
    #[serde(deserialize_with = "integer")]
    width: u32,
    #[serde(deserialize_with = "integer")]
    height: u32,
}

/// One object in one image.
#[derive(Deserialize)]
struct Annotation {
    #[serde(deserialize_with = "integer")]
    id: i64,
    #[serde(deserialize_with = "integer")]
    image_id: i64,
    #[serde(deserialize_with = "integer")]
    category_id: i64,
    /// The box's left edge, top edge, width and height, in pixels.
    bbox: [f64; 4],
    iscrowd: Option<Flag>, // Whether the box is around a group of objects.
}

#[derive(Deserialize)]
struct Category {
    #[serde(deserialize_with = "integer")]
    id: i64,
    #[serde(default)]
    name: serde_json::Value,
    #[serde(default)]
    supercategory: serde_json::Value,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected `iscrowd` to be 0 or 1")]
enum Flag {
    Number(f64),
    Bool(bool),
}

/// Reads an integer that may be written as `640.0`, as Python's pandas does.
fn integer<'de, D: Deserializer<'de>, T: TryFrom<i64>>(input: D) -> Result<T, D::Error> {
    let number = serde_json::Number::deserialize(input)?;
    let whole_float = number.as_f64().filter(|&float| float == f64::from(float as i32));
    let integer = number.as_i64().or(whole_float.map(|float| float as i64));
    let in_range = integer.and_then(|integer| integer.try_into().ok());
    in_range.ok_or_else(|| serde::de::Error::custom(format!("{number} is not a valid id or size")))
}

pub(super) fn parse(
    folder: &Path,
    file: &Path,
    text: &str,
    keys: &DataKeys,
) -> Result<ImageList, Fault> {
    let mut instances: Instances = serde_json::from_str(text).map_err(cannot_read(file, HELP))?;
    // The key `class_numbering` says whether a class number is a category's id or its position in
    // the file. If the user sets it, it refers to the categories as listed, so all are kept.
    if keys.class_numbering.is_none() && instances.starts_with_parent() {
        instances.categories.remove(0);
    }
    let categories = Some(instances.categories.iter().map(|category| category.id).collect());
    let images = instances.into_images().map_err(|fault| fault.prefixed(file.display()))?;
    let folder = images_folder(folder, file, &images[0].file);
    Ok(ImageList { folder, labels_file: Some(file.into()), images, class_count: None, categories })
}

impl Instances {
    /// The tool Roboflow lists a category 0 with no objects, as the parent of the real categories.
    fn starts_with_parent(&self) -> bool {
        let [parent @ Category { id: 0, .. }, others @ ..] = &self.categories[..] else {
            return false;
        };
        parent.name.is_string()
            && others.iter().any(|category| category.supercategory == parent.name)
            && self.annotations.iter().all(|annotation| annotation.category_id != 0)
    }

    /// The images keep their order, because MLPerf's `accuracy-coco.py` finds them by list index.
    fn into_images(self) -> Result<Vec<ListedImage>, Fault> {
        let Self { images, annotations, categories } = self;
        let image_ids = unique_values("images", "id", images.iter().map(|image| image.id))?;
        unique_values("images", "file_name", images.iter().map(|image| &image.file_name))?;
        unique_values("annotations", "id", annotations.iter().map(|annotation| annotation.id))?;
        let category_ids = unique_values("categories", "id", categories.iter().map(|one| one.id))?;
        if images.is_empty() {
            return Err(Fault::new("it lists no images", HELP));
        }
        let mut objects_by_image: HashMap<i64, Vec<AnnotatedObject>> = HashMap::new();
        for annotation in annotations {
            annotation.check(&image_ids, &category_ids)?;
            let Annotation { id, image_id, category_id, bbox, iscrowd } = annotation;
            let iscrowd = matches!(iscrowd, Some(Flag::Number(1.0..) | Flag::Bool(true)));
            let object = AnnotatedObject { id, category_id, bbox, iscrowd };
            objects_by_image.entry(image_id).or_default().push(object);
        }
        let listed = images.into_iter().map(|Image { id, file_name, width, height }| {
            let objects = objects_by_image.remove(&id).unwrap_or_default();
            let label = Label::Objects(AnnotatedImage { id, width, height, objects });
            ListedImage { file: file_name, line: None, label }
        });
        Ok(listed.collect())
    }
}

impl Annotation {
    fn check(&self, image_ids: &HashSet<i64>, category_ids: &HashSet<i64>) -> Result<(), Fault> {
        let [_, _, width, height] = self.bbox;
        let problem = if !image_ids.contains(&self.image_id) {
            format!("refers to the image {}, which is not listed", self.image_id)
        } else if !category_ids.contains(&self.category_id) {
            format!("refers to the category {}, which is not listed", self.category_id)
        } else if width < 0.0 || height < 0.0 {
            format!("has the `bbox` {:?}, whose width or height is negative", self.bbox)
        } else {
            return Ok(());
        };
        Err(Fault::new(format!("the annotation {} {problem}", self.id), "correct it, or remove it"))
    }
}

/// Collects the values of `field` in the JSON array `list`, and refuses a value that occurs twice.
fn unique_values<T: std::hash::Hash + Eq + std::fmt::Display>(
    list: &str,
    field: &str,
    values: impl Iterator<Item = T>,
) -> Result<HashSet<T>, Fault> {
    let mut seen = HashSet::new();
    for value in values {
        if let Some(duplicate) = seen.replace(value) {
            let message = format!("two of its `{list}` have the `{field}` {duplicate}");
            return Err(Fault::new(message, "give each entry a different value"));
        }
    }
    Ok(seen)
}

/// Returns the folder that has `first_image`. COCO keeps the images of `instances_val2017.json` in
/// the subfolder `val2017`.
fn images_folder(folder: &Path, annotations: &Path, first_image: &str) -> PathBuf {
    let stem = annotations.file_stem().unwrap_or_default().to_string_lossy();
    let subset = stem.rsplit('_').next().unwrap_or_default();
    let candidates = [folder.into(), folder.join(subset), folder.join("images")];
    candidates.into_iter().find(|one| one.join(first_image).exists()).unwrap_or(folder.into())
}
