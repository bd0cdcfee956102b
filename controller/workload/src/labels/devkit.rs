//! Reads the labels ("ground truth") in the development kit (devkit) of the ImageNet challenge,
//! ILSVRC. Line N of the labels file has the class of image N, in the devkit's own numbering.
//!
//! Models number the classes differently: sorted by their ids in the WordNet dictionary, such as
//! `n01440764`. A second file of the devkit, the class map, gives the WordNet id of each number.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use wattrig_types::text::{self, numbered_lines};
use wattrig_types::{Fault, files};

use super::fields::{class_number, is_separator_or_space};
use super::image_list::{ClassCount, ImageList, Label, ListedImage};
use super::{imagenet, matlab};
use crate::files::{
    cannot_read, find_ignoring_case, folder_of, has_extension, is_image_or_npy, list_folder,
};

const CLASS_MAP_FILES: [&str; 2] = ["map_clsloc.txt", "meta.mat"]; // Text, or MATLAB's format.
const CLASS_MAP_HELP: &str = "use the devkit's file as it was published";

/// Maps each of the devkit's numbers to the model's class.
#[derive(Debug, PartialEq)]
pub struct DevkitClasses(pub BTreeMap<i64, i64>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GroundTruthLine {
    pub line_number: usize,
    /// The class in the model's numbering.
    pub class: i64,
}

/// Returns whether most non-empty lines have only a number.
pub(super) fn is_ground_truth(text: &str) -> bool {
    let lines = numbered_lines(text).map(|(_, line)| words(line)).filter(|words| !words.is_empty());
    let numbers = lines.clone().filter_map(|words| only_number(&words));
    2 * numbers.count() > lines.count()
}

/// Labels the images under `folder`. `text` is the content of the labels `file`. `class_map` is the
/// path in the study key `class_names`. Without it, the map must be in the same folder as `file`.
pub(super) fn read(
    folder: &Path,
    file: &Path,
    text: &str,
    class_map: Option<&Path>,
) -> Result<ImageList, Fault> {
    let class_map = class_map.map_or_else(|| find_class_map(file), |path| Ok(path.into()))?;
    let bytes = files::read(&class_map).map_err(cannot_read(&class_map, CLASS_MAP_HELP))?;
    let classes = DevkitClasses::parse(&class_map, &bytes)?;
    let labels = parse_devkit_labels(file, text, &classes)?;

    let folder = imagenet::images_folder(folder);
    let mut paths = list_folder(&folder)?;
    paths.retain(|path| is_image_or_npy(path));
    let mut images = Vec::new();
    for (path, index) in paths.iter().zip(label_indices(&paths, labels.len(), file)?) {
        let image = ListedImage::found_in(&folder, path, Label::Class(labels[index].class))?;
        images.push(ListedImage { line: Some(labels[index].line_number), ..image });
    }
    let class_count = Some(ClassCount::stated_in_data(&class_map, classes.0.len()));
    Ok(ImageList { folder, labels_file: Some(file.into()), images, class_count, categories: None })
}

fn find_class_map(ground_truth: &Path) -> Result<PathBuf, Fault> {
    let folder = folder_of(ground_truth);
    let found = CLASS_MAP_FILES.into_iter().find_map(|name| find_ignoring_case(folder, name));
    let file = ground_truth.display();
    let map = CLASS_MAP_FILES.join(" or ");
    found.ok_or_else(|| Fault::new(
        format!("{file} has a number alone on each line, as the ILSVRC devkit does. The devkit and models order the classes differently, and the devkit's {map}, which converts the order, is not in the same folder"),
        "put that file there; or, if the numbers already are the model's class numbers, put each image's file name before its number",
    ))
}

/// Returns each image's index among the `count` labels in `file`. ImageNet's file names contain the
/// image's number, so a subset of the images works. With other names, the counts must be equal.
fn label_indices(images: &[PathBuf], count: usize, file: &Path) -> Result<Vec<usize>, Fault> {
    let found = images.len();
    let file = file.display();
    let from_names = images.iter().map(|image| imagenet::image_number(image)?.checked_sub(1));
    match from_names.collect::<Option<Vec<usize>>>() {
        Some(indices) if matches!(indices.iter().max(), Some(&last) if last < count) => Ok(indices),
        None if found == count => Ok((0..count).collect()),
        _ => Err(Fault::new(
            format!("{file} has {count} labels, which do not match the {found} images found"),
            "line N labels the Nth image by file name; give --data the folder of those images",
        )),
    }
}

/// Parses `text`, which is the content of `file`. Header lines may come before the first number.
pub fn parse_devkit_labels(
    file: &Path,
    text: &str,
    DevkitClasses(classes): &DevkitClasses,
) -> Result<Vec<GroundTruthLine>, Fault> {
    let mut labels = Vec::new();
    for (line_number, line) in numbered_lines(text) {
        let words = words(line);
        let is_header = labels.is_empty() && line.contains(char::is_alphabetic);
        if words.is_empty() || is_header {
            continue;
        }
        let Some(&class) = only_number(&words).and_then(|number| classes.get(&number)) else {
            let file = file.display();
            return Err(Fault::new(
                format!("{file}:{line_number}: `{line}` is not one of the devkit's class numbers"),
                format!("each line must be a number from 1 to {}", classes.len()),
            ));
        };
        labels.push(GroundTruthLine { line_number, class });
    }
    Ok(labels)
}

impl DevkitClasses {
    /// Parses a class map: a `meta.mat`, or text with a WordNet id and a number on each line.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Fault> {
        let numbers_and_ids = if has_extension(path, "mat") {
            matlab::read_classes(bytes)
        } else {
            Ok(parse_text_class_map(&text::decode(path, bytes)?))
        };
        numbers_and_ids.and_then(|pairs| Self::from_wordnet_ids(&pairs)).map_err(|cause| {
            Fault::new(format!("cannot read {}: {cause}", path.display()), CLASS_MAP_HELP)
        })
    }

    fn from_wordnet_ids(pairs: &[(i64, String)]) -> Result<Self, &'static str> {
        let sorted_ids: BTreeSet<&String> = pairs.iter().map(|(_, id)| id).collect();
        let class_of_id: BTreeMap<&String, i64> = sorted_ids.into_iter().zip(0..).collect();
        let map = BTreeMap::from_iter(pairs.iter().map(|(number, id)| (*number, class_of_id[id])));
        let has_every_number = map.keys().copied().eq(1..=pairs.len() as i64);
        if map.is_empty() || !has_every_number || class_of_id.len() != map.len() {
            return Err("it does not give each class number, from 1 up, a WordNet id of its own");
        }
        Ok(Self(map))
    }
}

/// Skips lines without an id and a number. `from_wordnet_ids` then refuses a gap in the numbers.
fn parse_text_class_map(text: &str) -> Vec<(i64, String)> {
    let pairs = numbered_lines(text).filter_map(|(_, line)| match words(line)[..] {
        [id, number, ..] if is_wordnet_id(id) => Some((class_number(number)?, id.to_lowercase())),
        _ => None,
    });
    pairs.collect()
}

fn is_wordnet_id(word: &str) -> bool {
    let digits = word.strip_prefix(['n', 'N']).unwrap_or_default();
    digits.len() == 8 && digits.bytes().all(|byte| byte.is_ascii_digit())
}

fn words(line: &str) -> Vec<&str> {
    line.split(|c| is_separator_or_space(c) || c == '"').filter(|word| !word.is_empty()).collect()
}

fn only_number(words: &[&str]) -> Option<i64> {
    if let [only] = words { class_number(only) } else { None }
}
