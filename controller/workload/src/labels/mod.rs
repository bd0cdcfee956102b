//! Finds which images a data folder has, and the label of each: its class, or the objects in it.

mod class_folders;
mod class_names;
mod coco;
mod devkit; // The labels in ImageNet's development kit.
mod fields; // Splits a line of a label file.
mod image_list; // The type that every format of labels is parsed into.
pub(crate) mod imagenet;
mod list; // The format with one line for each image, such as a CSV file.
mod location; // Which file or folders hold the labels.
mod matlab; // The development kit's `meta.mat`.

use std::path::Path;

use class_names::ClassNames;
pub use devkit::{DevkitClasses, GroundTruthLine, parse_devkit_labels};
pub(crate) use image_list::{ClassCount, ImageList};
pub use image_list::{Label, ListedImage};
pub use location::LabelLocation;
use wattrig_types::{Fault, text};

/// For tests and fuzzers: parses a list of the images in `folder`, with optional class names.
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

/// For tests and fuzzers: parses COCO annotations of the images in `folder`.
pub fn parse_coco(folder: &Path, annotations: &[u8]) -> Result<Vec<ListedImage>, Fault> {
    let path = Path::new("labels");
    Ok(coco::parse(folder, path, &text::decode(path, annotations)?, &Default::default())?.images)
}
