//! Where ImageNet's validation set keeps its parts, as Kaggle and the ILSVRC publish it.

use std::path::{Path, PathBuf};

use crate::files::{find, folder_of, name};

const KAGGLE_LABELS: &str = "LOC_val_solution.csv";
const KAGGLE_NAMES: &str = "LOC_synset_mapping.txt";
/// Kaggle's labels are this many folders above its images.
const KAGGLE_DEPTH: usize = 4;
const GROUND_TRUTH: [&str; 2] =
    ["ILSVRC2012_validation_ground_truth.txt", "ILSVRC2015_clsloc_validation_ground_truth.txt"];
const DEVKIT_DATA: [&str; 4] = ["", "data", "devkit/data", "ILSVRC2012_devkit_t12/data"];
const IMAGE_FOLDERS: [&str; 4] =
    ["ILSVRC/Data/CLS-LOC/val", "Data/CLS-LOC/val", "ILSVRC2012_img_val", "val"];
const IMAGE_PREFIX: &str = "ilsvrc2012_val_";

/// The labels of `folder`, which holds `entries`. It may be the top of the set, or its images.
pub(crate) fn labels_of(folder: &Path, entries: &[PathBuf]) -> Option<PathBuf> {
    let holds_images = entries.iter().any(|path| image_number(path).is_some());
    let levels = if holds_images { KAGGLE_DEPTH } else { 0 };
    let mut tops = (0..=levels).map(|level| folder.join("../".repeat(level)));
    tops.find_map(|top| find(&top, KAGGLE_LABELS).or_else(|| ground_truth(&top)))
}

fn ground_truth(top: &Path) -> Option<PathBuf> {
    let folders = DEVKIT_DATA.into_iter().map(|data| top.join(data));
    folders.flat_map(|data| GROUND_TRUTH.map(|file| data.join(file))).find(|file| file.exists())
}

/// The names of the classes that go with Kaggle's labels.
pub(super) fn synset_mapping(labels: &Path) -> Option<PathBuf> {
    find(folder_of(labels), KAGGLE_NAMES)
}

/// `folder` itself, unless it is the top of the set.
pub(super) fn images_folder(folder: &Path) -> PathBuf {
    let mut inner = IMAGE_FOLDERS.into_iter().map(|images| folder.join(images));
    inner.find(|images| images.is_dir()).unwrap_or(folder.into())
}

/// 293 for `ILSVRC2012_val_00000293.JPEG`.
pub(super) fn image_number(image: &Path) -> Option<usize> {
    let name = name(image).to_lowercase();
    name.strip_prefix(IMAGE_PREFIX)?.split('.').next()?.parse().ok()
}
