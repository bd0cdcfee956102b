//! What kind of data a folder holds, by the names in it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use wattrig_types::Fault;

use super::labels::Labels;

pub(super) const SOURCES: &str = "source.txt";
pub(super) const INPUTS: &str = "inputs";
const REFERENCES: &str = "reference.txt";
const LISTS: [&str; 2] = ["val_map.txt", "labels.csv"];
/// MLPerf's, among the several that COCO publishes together.
const USUAL_ANNOTATIONS: &str = "instances_val2017.json";
const KINDS: &str = "--data takes a folder of images with a val_map.txt, a CSV, a folder for each \
    class or COCO's instances.json; or one with source.txt, or inputs/. docs/data.md describes them";

#[derive(Debug, PartialEq)]
pub(crate) enum Layout {
    /// Images, or tensors that were made of them.
    Labelled(Labels),
    Sentences {
        references: PathBuf,
    },
    Combinations,
}

impl Layout {
    /// `labels` is the key of that name.
    pub fn find(folder: &Path, labels: Option<&Path>) -> Result<Self, Fault> {
        // Listing 50,000 images for each of a study's cells would take long.
        Ok(match (labels, list_in(folder)) {
            (Some(file), _) if has_extension(file, "json") => {
                Self::Labelled(Labels::Coco(file.into()))
            }
            (_, None) if folder.join(SOURCES).exists() => {
                Self::Sentences { references: labels.map_or(folder.join(REFERENCES), Into::into) }
            }
            (_, None)
                if folder.join(INPUTS).is_dir()
                    && holds_tensors(&folder.join(INPUTS))
                    && labels.is_none() =>
            {
                Self::Combinations
            }
            (Some(file), _) => Self::Labelled(Labels::List(file.into())),
            (None, Some(list)) => Self::Labelled(Labels::List(list)),
            (None, None) => Self::Labelled(unnamed_labels(folder)?),
        })
    }
}

fn list_in(folder: &Path) -> Option<PathBuf> {
    LISTS.into_iter().map(|name| folder.join(name)).find(|list| list.exists())
}

fn holds_tensors(folder: &Path) -> bool {
    entries(folder).is_ok_and(|files| files.iter().any(|file| has_extension(file, "npy")))
}

fn unnamed_labels(folder: &Path) -> Result<Labels, Fault> {
    let own = entries(folder)?;
    let mut annotations =
        [own.clone(), entries(&folder.join("annotations")).unwrap_or_default()].concat();
    annotations.retain(|file| name(file).starts_with("instances") && has_extension(file, "json"));
    if let Some(usual) = annotations.iter().find(|file| name(file) == USUAL_ANNOTATIONS) {
        return Ok(Labels::Coco(usual.clone()));
    }
    let is_table = |file: &&PathBuf| has_extension(file, "csv") || has_extension(file, "tsv");
    let tables: Vec<PathBuf> = own.iter().filter(is_table).cloned().collect();
    let folders: Vec<&PathBuf> = own.iter().filter(|path| path.is_dir()).collect();
    // Such a folder is the set that the user meant, and no class.
    let inner_set = folders.iter().find(|inner| list_in(inner).is_some());
    match (&annotations[..], &tables[..]) {
        ([only], _) => Ok(Labels::Coco(only.clone())),
        ([], _) if folders.len() > 1 && inner_set.is_none() => Ok(Labels::Folders),
        ([], [only]) => Ok(Labels::List(only.clone())),
        ([], []) => {
            let message = format!("{} has no {}, nor any other labels", folder.display(), LISTS[0]);
            let help = inner_set.map(|set| format!("did you mean --data {}?", set.display()));
            Err(Fault::new(message, help.unwrap_or(KINDS.into())))
        }
        ([first, second, ..], _) | (_, [first, second, ..]) => Err(Fault::new(
            format!("the labels could be in {} or in {}", first.display(), second.display()),
            "choose with --set labels=FILE",
        )),
    }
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
