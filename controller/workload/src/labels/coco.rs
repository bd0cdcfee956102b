//! COCO's annotations. Only the boxes are kept.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};
use wattrig_records::{AnnotatedImage, Object};
use wattrig_types::{Fault, text};

use super::{Entry, Label, Listing};
use crate::keys::DataKeys;

const FORM: &str =
    "it needs COCO's `images`, `annotations` and `categories`, as docs/data.md shows";

#[derive(Deserialize)]
struct Instances {
    images: Vec<Image>,
    annotations: Vec<Annotation>,
    categories: Vec<Category>,
}

#[derive(Deserialize)]
struct Image {
    #[serde(deserialize_with = "whole")]
    id: i64,
    file_name: String,
    #[serde(deserialize_with = "whole")]
    width: u32,
    #[serde(deserialize_with = "whole")]
    height: u32,
}

#[derive(Deserialize)]
struct Annotation {
    #[serde(deserialize_with = "whole")]
    id: i64,
    #[serde(deserialize_with = "whole")]
    image_id: i64,
    #[serde(deserialize_with = "whole")]
    category_id: i64,
    bbox: [f64; 4],
    iscrowd: Option<Flag>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected `iscrowd` to be 0 or 1")]
enum Flag {
    Number(f64),
    Truth(bool),
}

#[derive(Deserialize)]
struct Category {
    #[serde(deserialize_with = "whole")]
    id: i64,
    #[serde(default)]
    name: serde_json::Value,
    #[serde(default)]
    supercategory: serde_json::Value,
}

/// A file that has been through pandas may have 640.0.
fn whole<'de, D: Deserializer<'de>, T: TryFrom<i64>>(input: D) -> Result<T, D::Error> {
    let number = serde_json::Number::deserialize(input)?;
    let exact =
        || number.as_f64().filter(|&real| real == f64::from(real as i32)).map(|real| real as i64);
    let whole = number.as_i64().or_else(exact).and_then(|whole| whole.try_into().ok());
    whole.ok_or_else(|| serde::de::Error::custom(format!("{number} is no id or size")))
}

pub(super) fn read(folder: &Path, file: &Path, keys: &DataKeys) -> Result<Listing, Fault> {
    // A numbering that is given counts the categories as the file lists them.
    parse(folder, file, &text::read(file, FORM)?, keys.class_numbering.is_none())
}

pub(super) fn parse(
    folder: &Path,
    file: &Path,
    text: &str,
    drops_heading: bool,
) -> Result<Listing, Fault> {
    let mut instances: Instances = serde_json::from_str(text)
        .map_err(|error| Fault::caused(format!("cannot read {}", file.display()), &error, FORM))?;
    if drops_heading && instances.starts_with_heading() {
        instances.categories.remove(0);
    }
    let categories = Some(instances.categories.iter().map(|category| category.id).collect());
    let entries = instances.entries().map_err(|fault| fault.within(file.display()))?;
    let folder = images_folder(folder, file, &entries[0].file);
    Ok(Listing { folder, file: Some(file.into()), entries, classes: None, categories })
}

impl Instances {
    /// Roboflow lists a category 0 that has no objects, as the supercategory of the real ones.
    fn starts_with_heading(&self) -> bool {
        let [heading @ Category { id: 0, .. }, others @ ..] = &self.categories[..] else {
            return false;
        };
        heading.name.is_string()
            && others.iter().any(|category| category.supercategory == heading.name)
            && self.annotations.iter().all(|annotation| annotation.category_id != 0)
    }

    /// In the order of `images`, by which MLPerf's script knows them. An image may have no object.
    fn entries(self) -> Result<Vec<Entry>, Fault> {
        let Self { images, annotations, categories } = self;
        distinct("images", "id", images.iter().map(|image| image.id))?;
        distinct("images", "file_name", images.iter().map(|image| &image.file_name))?;
        distinct("annotations", "id", annotations.iter().map(|annotation| annotation.id))?;
        let categories =
            distinct("categories", "id", categories.iter().map(|category| category.id))?;
        if images.is_empty() {
            return Err(Fault::new("it lists no images", FORM));
        }
        let mut objects: HashMap<i64, Vec<Object>> =
            images.iter().map(|image| (image.id, Vec::new())).collect();
        for Annotation { id, image_id, category_id, bbox, iscrowd } in annotations {
            let refuse = |why: String| {
                Fault::new(format!("the annotation {id} {why}"), "correct it, or remove it")
            };
            let of_image = objects.get_mut(&image_id);
            let of_image = of_image.ok_or_else(|| {
                refuse(format!("is of the image {image_id}, which is not listed"))
            })?;
            if !categories.contains(&category_id) {
                return Err(refuse(format!(
                    "is of the category {category_id}, which is not listed"
                )));
            }
            if bbox[2] < 0.0 || bbox[3] < 0.0 {
                return Err(refuse(format!(
                    "has the `bbox` {bbox:?}, whose width or height is negative"
                )));
            }
            let iscrowd = matches!(iscrowd, Some(Flag::Number(1.0..) | Flag::Truth(true)));
            of_image.push(Object { id, category_id, bbox, iscrowd });
        }
        let entry = |Image { id, file_name, width, height }| {
            let objects = objects.remove(&id).unwrap_or_default();
            Entry {
                file: file_name,
                line: None,
                label: Label::Objects(AnnotatedImage { id, width, height, objects }),
            }
        };
        Ok(images.into_iter().map(entry).collect())
    }
}

fn distinct<T: std::hash::Hash + Eq + std::fmt::Display>(
    list: &str,
    field: &str,
    values: impl Iterator<Item = T>,
) -> Result<HashSet<T>, Fault> {
    let mut seen = HashSet::new();
    for value in values {
        if let Some(twin) = seen.replace(value) {
            let message = format!("two of its `{list}` have the `{field}` {twin}");
            return Err(Fault::new(message, "give each its own"));
        }
    }
    Ok(seen)
}

/// COCO keeps the images of `instances_val2017.json` in `val2017`.
fn images_folder(folder: &Path, annotations: &Path, first_image: &str) -> PathBuf {
    let stem = annotations.file_stem().unwrap_or_default().to_string_lossy();
    let split = stem.rsplit('_').next().unwrap_or_default();
    let places = [folder.into(), folder.join(split), folder.join("images")];
    places.into_iter().find(|place| place.join(first_image).exists()).unwrap_or(folder.into())
}
