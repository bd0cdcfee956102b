//! Finds the labels and the images of ImageNet's validation set. The set is published in two forms:
//! by the website Kaggle, and by the ImageNet challenge (ILSVRC) with its development kit (devkit).

use std::path::{Path, PathBuf};

use crate::files::{file_name, find_ignoring_case, folder_of};

const KAGGLE_LABELS: &str = "LOC_val_solution.csv";
const KAGGLE_CLASS_NAMES: &str = "LOC_synset_mapping.txt";
/// Kaggle's labels are this many folders above its images, so the search goes up at most this far.
const KAGGLE_IMAGE_DEPTH: usize = 4;
const DEVKIT_LABELS: [&str; 2] =
    ["ILSVRC2012_validation_ground_truth.txt", "ILSVRC2015_clsloc_validation_ground_truth.txt"];
/// Where the devkit's file of labels may be, relative to the set's top folder.
const DEVKIT_FOLDERS: [&str; 4] = ["", "data", "devkit/data", "ILSVRC2012_devkit_t12/data"];
/// Where the images may be, relative to the set's top folder.
const IMAGE_FOLDERS: [&str; 4] =
    ["ILSVRC/Data/CLS-LOC/val", "Data/CLS-LOC/val", "ILSVRC2012_img_val", "val"];
const IMAGE_PREFIX: &str = "ilsvrc2012_val_";

/// `folder` is the set's top folder or its folder of images. `contents` are the entries in it.
pub(crate) fn find_labels(folder: &Path, contents: &[PathBuf]) -> Option<PathBuf> {
    let holds_images = contents.iter().any(|path| image_number(path).is_some());
    let max_levels_up = if holds_images { KAGGLE_IMAGE_DEPTH } else { 0 };
    let mut top_folders = (0..=max_levels_up).map(|levels| folder.join("../".repeat(levels)));
    top_folders.find_map(|top| {
        find_ignoring_case(&top, KAGGLE_LABELS).or_else(|| find_devkit_labels(&top))
    })
}

fn find_devkit_labels(top_folder: &Path) -> Option<PathBuf> {
    let folders = DEVKIT_FOLDERS.into_iter().map(|folder| top_folder.join(folder));
    let mut files = folders.flat_map(|folder| DEVKIT_LABELS.map(|file| folder.join(file)));
    files.find(|file| file.exists())
}

pub(super) fn find_kaggle_class_names(labels_file: &Path) -> Option<PathBuf> {
    find_ignoring_case(folder_of(labels_file), KAGGLE_CLASS_NAMES)
}

/// Returns the folder of images below `folder`, or `folder` itself if there is none.
pub(super) fn images_folder(folder: &Path) -> PathBuf {
    let mut candidates = IMAGE_FOLDERS.into_iter().map(|images| folder.join(images));
    candidates.find(|images| images.is_dir()).unwrap_or(folder.into())
}

/// Returns the number in an image's name, such as 293 for `ILSVRC2012_val_00000293.JPEG`.
pub(super) fn image_number(image: &Path) -> Option<usize> {
    let name = file_name(image).to_lowercase();
    name.strip_prefix(IMAGE_PREFIX)?.split('.').next()?.parse().ok()
}
