//! Labels images by their folders, for data that has one subfolder for each class.

use std::path::{Path, PathBuf};

use wattrig_types::Fault;

use super::class_names::ClassNames;
use super::image_list::{ClassCount, ImageList, Label, ListedImage};
use crate::files::{file_name, is_image_or_npy, list_folder, list_recursively};

/// A subfolder's name is looked up in `names` if the user gave them, or `should_look_up` agrees.
/// If not, its class is its name (if all are numbers), or else its index in name order, from 0.
pub(super) fn read(folder: &Path, names: Option<&ClassNames>) -> Result<ImageList, Fault> {
    let (subfolders, files): (Vec<_>, Vec<_>) =
        list_folder(folder)?.into_iter().partition(|path| path.is_dir());
    if let Some(image) = files.iter().find(|path| is_image_or_npy(path)) {
        let help = "move it into its class's folder, or list every image in a val_map.txt in the \
                    data's folder, with lines such as `cat.jpg 281` (an image and its class)";
        return Err(Fault::new(format!("{} has no label", image.display()), help));
    }
    let numbers: Option<Vec<u32>> =
        subfolders.iter().map(|subfolder| file_name(subfolder).parse().ok()).collect();
    let names = names.filter(|names| names.are_from_user() || should_look_up(names, &subfolders));
    let class_count = match (names, &numbers) {
        (Some(names), _) => Some(names.class_count()),
        (None, Some(_)) => None, // Numbered folders do not show how many classes there are.
        (None, None) => Some(ClassCount::stated_in_data(folder, subfolders.len())),
    };
    let mut images = Vec::new();
    for (index, subfolder) in subfolders.iter().enumerate() {
        let class = match (names, &numbers) {
            (Some(names), _) => names
                .class_of(&file_name(subfolder))
                .map_err(|fault| fault.prefixed(subfolder.display()))?,
            (None, Some(numbers)) => numbers[index].into(),
            (None, None) => index as i64,
        };
        // Every file is listed, so that a file that is not an image is reported, and not skipped.
        for file in list_recursively(subfolder)? {
            images.push(ListedImage::found_in(folder, &file, Label::Class(class))?);
        }
    }
    if images.is_empty() {
        let message = format!("the folders in {} are empty", folder.display());
        return Err(Fault::new(message, "put each class's images in its folder"));
    }
    Ok(ImageList { folder: folder.into(), images, class_count, ..ImageList::default() })
}

/// Whether to use the model's class names: if they include every folder, or if they include most
/// and numbering the sorted folders would give other classes. An unknown folder is then an error.
fn should_look_up(names: &ClassNames, folders: &[PathBuf]) -> bool {
    let mut matches = 0;
    let mut are_in_class_order = names.class_count().count == folders.len();
    for (index, folder) in (0..).zip(folders) {
        let name = file_name(folder);
        // A folder called 7 means class number 7, unless a class has the name 7.
        let is_a_name = name.parse::<u32>().is_err() || names.has_exact_name(&name);
        if is_a_name && let Ok(class) = names.class_of(&name) {
            matches += 1;
            are_in_class_order &= class == index;
        }
    }
    matches == folders.len() || (2 * matches > folders.len() && !are_in_class_order)
}
