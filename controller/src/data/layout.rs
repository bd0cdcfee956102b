//! What kind of data a folder holds, by the names in it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use wattrig_types::Fault;

use super::labels::{Labels, imagenet, is_sample};

pub(super) const SOURCES: &str = "source.txt";
pub(super) const INPUTS: &str = "inputs";
const REFERENCES: &str = "reference.txt";
const LISTS: [&str; 3] = ["val_map.txt", "labels.csv", "y_labels.csv"];
/// MLPerf's, among the several that COCO publishes together.
const USUAL_ANNOTATIONS: &str = "instances_val2017.json";
pub(super) const KINDS: &str = "--data takes a folder of images with a val_map.txt, a CSV, a folder \
    for each class or COCO's annotations; or one with source.txt, or inputs/. docs/data.md \
    describes them";

#[derive(Debug, PartialEq)]
pub(crate) enum Layout {
    /// Images, or tensors that were made of them.
    Images(Labels),
    Sentences {
        references: PathBuf,
    },
    Combinations,
}

impl Layout {
    /// `labels` is the key of that name.
    pub fn find(folder: &Path, labels: Option<&Path>) -> Result<Self, Fault> {
        // Listing 50,000 images for each of a study's cells would take long.
        let list = LISTS.into_iter().map(|name| folder.join(name)).find(|list| list.exists());
        Ok(match (labels, list) {
            (Some(file), _) if has_extension(file, "json") => {
                Self::Images(Labels::Coco(file.into()))
            }
            (_, None) if folder.join(SOURCES).exists() => {
                Self::Sentences { references: labels.map_or(folder.join(REFERENCES), Into::into) }
            }
            (None, None) if holds_tensors(&folder.join(INPUTS)) => Self::Combinations,
            (Some(file), _) => Self::Images(Labels::List(file.into())),
            (None, Some(list)) => Self::Images(Labels::List(list)),
            (None, None) => Self::Images(unnamed_labels(folder)?),
        })
    }
}

fn holds_tensors(folder: &Path) -> bool {
    entries(folder).is_ok_and(|files| files.iter().any(|file| has_extension(file, "npy")))
}

fn unnamed_labels(folder: &Path) -> Result<Labels, Fault> {
    let own = entries(folder)?;
    if let Some(list) = own.iter().find(|file| is_list(file)) {
        return Ok(Labels::List(list.clone()));
    }
    let mut annotations =
        [own.clone(), entries(&folder.join("annotations")).unwrap_or_default()].concat();
    annotations.retain(|file| is_annotations(file));
    if let Some(usual) = annotations.iter().find(|file| name(file) == USUAL_ANNOTATIONS) {
        return Ok(Labels::Coco(usual.clone()));
    }
    if let Some(list) = imagenet::labels_of(folder, &own) {
        return Ok(Labels::List(list));
    }
    let mut tables = own.clone();
    tables.retain(|file| has_extension(file, "csv") || has_extension(file, "tsv"));
    let folders: Vec<&PathBuf> = own.iter().filter(|path| path.is_dir()).collect();
    // Such a folder is the set that the user meant, and no class.
    let inner_set = folders.iter().rfind(|inner| has_own_labels(inner));
    Ok(match (&annotations[..], &tables[..]) {
        ([only], _) => Labels::Coco(only.clone()),
        ([], _) if folders.len() > 1 && inner_set.is_none() => Labels::Folders,
        ([], [only]) => Labels::Table(only.clone()),
        ([], []) => {
            let message = format!("{} has no {}, nor any other labels", folder.display(), LISTS[0]);
            let help = inner_set.map(|set| format!("did you mean --data {}?", set.display()));
            let fault = Fault::new(message, help.unwrap_or(KINDS.into()));
            if inner_set.is_some() && !own.iter().any(|file| is_sample(file)) {
                return Err(fault);
            }
            Labels::Missing(fault)
        }
        ([first, second, ..], _) | (_, [first, second, ..]) => Labels::Missing(Fault::new(
            format!("the labels could be in {} or in {}", first.display(), second.display()),
            "choose with --set labels=FILE",
        )),
    })
}

fn is_list(file: &Path) -> bool {
    LISTS.iter().any(|list| name(file).eq_ignore_ascii_case(list))
}

/// COCO's own, or Roboflow's.
fn is_annotations(file: &Path) -> bool {
    let name = name(file).to_lowercase();
    (name.starts_with("instances") && name.ends_with(".json")) || name.ends_with(".coco.json")
}

fn has_own_labels(folder: &Path) -> bool {
    let mut names = LISTS.into_iter().chain(["_annotations.coco.json"]);
    names.any(|name| folder.join(name).exists())
}

/// The folder that holds `file`.
pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The file of this name in `folder`, in any letter case.
pub(super) fn find(folder: &Path, wanted: &str) -> Option<PathBuf> {
    let exact = Some(folder.join(wanted)).filter(|path| path.exists());
    exact.or_else(|| {
        entries(folder).ok()?.into_iter().find(|path| name(path).eq_ignore_ascii_case(wanted))
    })
}

/// By name, without those that systems leave behind them.
pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>, Fault> {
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
pub(super) fn files(folder: &Path) -> Result<Vec<PathBuf>, Fault> {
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

pub(super) fn name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

pub(super) fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
