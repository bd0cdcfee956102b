//! Finds which images a data folder has, and the label of each: its class, or the objects in it.

mod class_folders;
mod class_names;
mod coco;
mod devkit; // The labels in ImageNet's development kit.
mod fields; // Splits a line of a label file.
mod image_list;
pub(crate) mod imagenet;
mod list;
mod location;
mod matlab; // The development kit's `meta.mat`.

use std::path::Path;

use class_names::ClassNames;
pub use devkit::{DevkitClasses, GroundTruthLine, parse_ground_truth};
pub(crate) use image_list::{ClassCount, ImageList};
pub use image_list::{Label, ListedImage};
pub use location::LabelLocation;
use wattrig_types::{Fault, text};

/// Parses a list of the images in `folder`, with optional class names, for tests and fuzzers.
pub fn parse_list(
    folder: &Path,
    list: &[u8],
    names: Option<&[u8]>,
) -> Result<Vec<ListedImage>, Fault> {
    let [path, names_path] = ["labels", "class_names"].map(Path::new);
    let names = names.map(|bytes| ClassNames::parse(names_path, &text::decode(names_path, bytes)?));
    let names = names.transpose()?;
    Ok(list::parse(folder, path, &text::decode(path, list)?, names.as_ref())?.images)
}

/// Parses COCO annotations of the images in `folder`, for tests and fuzzers.
pub fn parse_coco(folder: &Path, annotations: &[u8]) -> Result<Vec<ListedImage>, Fault> {
    let path = Path::new("labels");
    Ok(coco::parse(folder, path, &text::decode(path, annotations)?, &Default::default())?.images)
}
