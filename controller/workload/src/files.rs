//! Lists and finds the files in a data folder, and recognises images and NumPy's `.npy` by name.

use std::borrow::Cow;
use std::collections::HashSet;
use std::error::Error;
use std::path::{Path, PathBuf};

use wattrig_types::Fault;

pub(crate) const DATA_FOLDER_HELP: &str = "--data takes a folder of images, labelled by a \
    val_map.txt, a CSV, COCO's annotations or a folder for each class; or a folder with sentences \
    in source.txt, or with tensors in inputs/. docs/data.md describes them";
const IMAGE_AND_NPY_EXTENSIONS: [&str; 6] = ["jpg", "jpeg", "png", "bmp", "webp", "npy"];
/// Windows and macOS add these files to folders and archives.
const SYSTEM_FILES: [&str; 3] = ["Thumbs.db", "desktop.ini", "__MACOSX"];

/// Returns a function that turns an error in reading `path` into a fault, for `map_err`.
pub(crate) fn cannot_read<E: Error>(path: &Path, help: &str) -> impl FnOnce(E) -> Fault {
    move |error| Fault::with_cause(format!("cannot read {}", path.display()), &error, help)
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(crate) fn find_ignoring_case(folder: &Path, name: &str) -> Option<PathBuf> {
    let exact = folder.join(name);
    if exact.exists() {
        return Some(exact);
    }
    list_folder(folder).ok()?.into_iter().find(|path| file_name(path).eq_ignore_ascii_case(name))
}

/// Returns the files and folders in `folder`, sorted by name, without hidden and system files.
pub(crate) fn list_folder(folder: &Path) -> Result<Vec<PathBuf>, Fault> {
    let listed = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(cannot_read(folder, DATA_FOLDER_HELP))?;
    paths.retain(|path| {
        let name = file_name(path);
        !name.starts_with('.') && !SYSTEM_FILES.contains(&&*name)
    });
    paths.sort();
    Ok(paths)
}

/// Returns the files in `folder` and below it, depth first, in the order of [`list_folder`].
pub(crate) fn list_recursively(folder: &Path) -> Result<Vec<PathBuf>, Fault> {
    let mut files = Vec::new();
    // A symbolic link can make a folder contain itself.
    let mut visited_folders = HashSet::new();
    let mut to_visit = vec![folder.to_owned()];
    while let Some(path) = to_visit.pop() {
        if !path.is_dir() {
            files.push(path);
        } else if visited_folders.insert(path.canonicalize().unwrap_or(path.clone())) {
            to_visit.extend(list_folder(&path)?.into_iter().rev());
        }
    }
    Ok(files)
}

pub(crate) fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Ignores the letter case.
pub(crate) fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub(crate) fn is_image_or_npy(path: &Path) -> bool {
    IMAGE_AND_NPY_EXTENSIONS.into_iter().any(|extension| has_extension(path, extension))
}
