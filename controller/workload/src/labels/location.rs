//! Says where the labels of a folder of images are, and reads them from there.

use std::path::{Path, PathBuf};

use wattrig_records::Origin;
use wattrig_types::{Fault, text};

use super::class_names::ClassNames;
use super::image_list::{ImageList, Label, ListedImage};
use super::{class_folders, coco, devkit, imagenet, list};
use crate::files::{DATA_FOLDER_HELP, has_extension, is_image_or_npy, list_recursively};
use crate::image_file::image_size;
use crate::keys::DataKeys;
use crate::request::DataRequest;

#[derive(Debug, PartialEq)]
pub enum LabelLocation {
    /// A text file with a line for each image.
    List(PathBuf),
    /// The folder's only CSV or TSV file. It is tried as a `List`, but may hold something else.
    PossibleList(PathBuf),
    ClassFolders, // Each class has a subfolder with its images.
    /// A JSON file of boxes, in the format of the COCO data set.
    Coco(PathBuf),
    /// No labels were found. A run that needs labels fails with this fault.
    Missing(Fault),
}

impl LabelLocation {
    /// Returns whether the labels are boxes for a detector, and not classes.
    pub fn are_boxes(&self) -> bool {
        matches!(self, Self::Coco(_))
    }

    pub(crate) fn read(&self, folder: &Path, request: DataRequest) -> Result<ImageList, Fault> {
        let keys = request.keys;
        let names = match &keys.class_names {
            Some(file) => Some(ClassNames::read(file)?),
            None => request.metadata.declaration_with_class_names().map(ClassNames::from_model),
        };
        let labelled = match self {
            Self::List(file) | Self::PossibleList(file) => read_list(folder, file, keys, names),
            Self::ClassFolders => class_folders::read(folder, names.as_ref()),
            Self::Coco(file) => coco::parse(folder, file, &text::read(file, coco::HELP)?, keys),
            Self::Missing(fault) => Err(fault.clone()),
        };
        // Measuring speed needs no labels. But a file that is clearly a label file must be valid.
        let is_meant_as_labels =
            matches!(self, Self::List(_) | Self::Coco(_)) || keys.class_names.is_some();
        if request.will_be_scored || is_meant_as_labels {
            return labelled;
        }
        match labelled {
            Ok(list) if list.images.iter().all(|image| is_sample(&list.path_of(image))) => Ok(list),
            _ => list_without_labels(folder),
        }
    }
}

fn read_list(
    folder: &Path,
    file: &Path,
    keys: &DataKeys,
    mut names: Option<ClassNames>,
) -> Result<ImageList, Fault> {
    let text = text::read(file, &format!("set `labels` to a text file; {}", list::FORMAT_HELP))?;
    // The devkit is ImageNet's development kit, whose file of labels has its own format.
    if devkit::is_ground_truth(&text) {
        return devkit::read(folder, file, &text, keys.class_names.as_deref());
    }
    // The site Kaggle offers ImageNet with a file of class names beside the labels.
    if keys.class_names.is_none()
        && let Some(names_file) = imagenet::find_kaggle_class_names(file)
    {
        let mut kaggle_names = ClassNames::read(&names_file)?;
        kaggle_names.origin = Origin::Data; // The names came with the data set.
        names = Some(kaggle_names);
    }
    let mut list = list::parse(folder, file, &text, names.as_ref())?;
    list.find_image_files()?;
    Ok(list)
}

/// Whether the file is an image (by extension or header), a `.npy` array, or raw bytes (`.bin`).
fn is_sample(path: &Path) -> bool {
    is_image_or_npy(path) || has_extension(path, "bin") || image_size(path).is_some()
}

fn list_without_labels(folder: &Path) -> Result<ImageList, Fault> {
    let mut images = Vec::new();
    for path in list_recursively(folder)?.iter().filter(|path| is_image_or_npy(path)) {
        images.push(ListedImage::found_in(folder, path, Label::Unknown)?);
    }
    if images.is_empty() {
        let message = format!("{} has no JPEG, PNG, BMP or WebP images", folder.display());
        return Err(Fault::new(message, DATA_FOLDER_HELP));
    }
    Ok(ImageList { folder: folder.into(), images, ..ImageList::default() })
}
