//! The ILSVRC devkit's ground truth: a number on each line, for each image in turn. The numbers are
//! the devkit's own. Models have the classes in the order of their WordNet ids.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use wattrig_types::Fault;
use wattrig_types::text::{self, numbered_lines};

use super::list::{SEPARATORS, class_number};
use super::{Classes, Entry, Label, Listing, imagenet, is_sample, matlab, relative};
use crate::files::{entries, find, folder_of, has_extension};

const MAPS: [&str; 2] = ["map_clsloc.txt", "meta.mat"];
const MAP_HELP: &str = "use the devkit's file as it was published";

/// The model's class for each of the devkit's numbers.
#[derive(Debug, PartialEq)]
pub struct Synsets(pub BTreeMap<i64, i64>);

/// Whether most of its lines are a number alone.
pub(super) fn is_ground_truth(text: &str) -> bool {
    let lines = numbered_lines(text).map(|(_, line)| words(line)).filter(|words| !words.is_empty());
    let are_numbers: Vec<bool> = lines.map(|words| lone_number(&words).is_some()).collect();
    2 * are_numbers.iter().filter(|&&is_number| is_number).count() > are_numbers.len()
}

/// `map` is the key `class_names`.
pub(super) fn read(
    folder: &Path,
    file: &Path,
    text: &str,
    map: Option<&Path>,
) -> Result<Listing, Fault> {
    let map = map.map_or_else(|| map_beside(file), |map| Ok(map.into()))?;
    let bytes = wattrig_types::files::read(&map).map_err(|error| {
        Fault::caused(format!("cannot read {}", map.display()), &error, MAP_HELP)
    })?;
    let synsets = Synsets::parse(&map, &bytes)?;
    let labels = parse_ground_truth(file, text, &synsets)?;

    let folder = imagenet::images_folder(folder);
    let mut images = entries(&folder)?;
    images.retain(|path| is_sample(path));
    let mut listing = Listing {
        file: Some(file.into()),
        classes: Some(Classes::listed_in(&map, synsets.0.len())),
        ..Listing::default()
    };
    for (image, place) in images.iter().zip(places(&images, labels.len(), file)?) {
        let (line, class) = labels[place];
        let file = relative(image, &folder)?;
        listing.entries.push(Entry { file, line: Some(line), label: Label::Class(class) });
    }
    Ok(Listing { folder, ..listing })
}

fn map_beside(ground_truth: &Path) -> Result<PathBuf, Fault> {
    MAPS.into_iter().find_map(|name| find(folder_of(ground_truth), name)).ok_or_else(|| {
        Fault::new(
            format!(
                "{} has a number alone on each line, as the ILSVRC devkit does. The devkit orders the classes otherwise than models do, and its {} is not beside it",
                ground_truth.display(),
                MAPS.join(" or ")
            ),
            "put that file there; or, if the numbers are the model's own, put each image's file name before its number",
        )
    })
}

/// Which of the `count` labels each image has. ImageNet's own names say, so some may be missing.
fn places(images: &[PathBuf], count: usize, file: &Path) -> Result<Vec<usize>, Fault> {
    let numbers = images.iter().map(|image| imagenet::image_number(image)?.checked_sub(1));
    match numbers.collect::<Option<Vec<usize>>>() {
        Some(places) if !places.is_empty() && places.iter().all(|&place| place < count) => {
            Ok(places)
        }
        None if images.len() == count => Ok((0..count).collect()),
        _ => Err(Fault::new(
            format!(
                "{} has {count} labels, which are not those of these {} images",
                file.display(),
                images.len()
            ),
            "line N is for the Nth image by name: give --data the folder of those images",
        )),
    }
}

/// Each label's line, and the model's class for it. There may be titles above the first.
pub fn parse_ground_truth(
    file: &Path,
    text: &str,
    synsets: &Synsets,
) -> Result<Vec<(usize, i64)>, Fault> {
    let mut labels = Vec::new();
    for (line_number, line) in numbered_lines(text) {
        let words = words(line);
        let is_title = labels.is_empty() && line.contains(char::is_alphabetic);
        if words.is_empty() || is_title {
            continue;
        }
        let class = lone_number(&words).and_then(|number| synsets.0.get(&number));
        let class = class.ok_or_else(|| {
            Fault::new(
                format!(
                    "{}:{line_number}: `{line}` is none of the devkit's classes",
                    file.display()
                ),
                format!("each line is a number from 1 to {}", synsets.0.len()),
            )
        })?;
        labels.push((line_number, *class));
    }
    Ok(labels)
}

impl Synsets {
    /// A `meta.mat`, or text with a WordNet id and the devkit's number on each line.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Fault> {
        let unfit = |why| Fault::new(format!("cannot read {}: {why}", path.display()), MAP_HELP);
        let pairs = match has_extension(path, "mat") {
            true => matlab::leaf_synsets(bytes).map_err(unfit)?,
            false => listed_synsets(&text::decode(path, bytes)?),
        };
        let sorted: BTreeSet<&String> = pairs.iter().map(|(_, id)| id).collect();
        let classes: BTreeMap<&String, i64> = sorted.into_iter().zip(0..).collect();
        let map = BTreeMap::from_iter(pairs.iter().map(|(number, id)| (*number, classes[id])));
        let is_whole = map.keys().copied().eq(1..=pairs.len() as i64) && classes.len() == map.len();
        if map.is_empty() || !is_whole {
            return Err(unfit("it does not give each number from 1 a WordNet id of its own"));
        }
        Ok(Self(map))
    }
}

/// Other lines are titles. If one was meant for a class, its number is missed.
fn listed_synsets(text: &str) -> Vec<(i64, String)> {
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
    let words = line.split(|c: char| c.is_whitespace() || SEPARATORS.contains(&c) || c == '"');
    words.filter(|word| !word.is_empty()).collect()
}

fn lone_number(words: &[&str]) -> Option<i64> {
    if let [only] = words { class_number(only) } else { None }
}
