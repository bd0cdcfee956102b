//! Lists and finds the files of a data folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use wattrig_types::Fault;

/// The help for a folder that holds no kind of data that wattrig knows.
pub(crate) const KINDS: &str = "--data takes a folder of images with a val_map.txt, a CSV, a folder \
    for each class or COCO's annotations; or one with source.txt, or inputs/. docs/data.md \
    describes them";

/// The folder that holds `file`.
pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The file of this name in `folder`, in any letter case.
pub(crate) fn find(folder: &Path, wanted: &str) -> Option<PathBuf> {
    let exact = Some(folder.join(wanted)).filter(|path| path.exists());
    exact.or_else(|| {
        entries(folder).ok()?.into_iter().find(|path| name(path).eq_ignore_ascii_case(wanted))
    })
}

/// By name, without those that systems leave behind them.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>, Fault> {
    let listed = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(|error| {
        Fault::caused(format!("cannot read {}", folder.display()), &error, KINDS)
    })?;
    paths.retain(|path| {
        !name(path).starts_with('.')
            && !["Thumbs.db", "desktop.ini", "__MACOSX"].contains(&&*name(path))
    });
    paths.sort();
    Ok(paths)
}

/// The [`entries`] that are no folders, at any depth.
pub(crate) fn files(folder: &Path) -> Result<Vec<PathBuf>, Fault> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut waiting = vec![folder.to_owned()];
    while let Some(path) = waiting.pop() {
        if !path.is_dir() {
            found.push(path);
        // Links can make a folder hold itself.
        } else if seen.insert(path.canonicalize().unwrap_or(path.clone())) {
            waiting.extend(entries(&path)?.into_iter().rev());
        }
    }
    Ok(found)
}

pub(crate) fn name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

pub(crate) fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
