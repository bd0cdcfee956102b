//! What kind of data a folder holds, by the names in it.

use std::path::{Path, PathBuf};

use wattrig_types::Fault;

use crate::files::{KINDS, entries, has_extension, name};
use crate::labels::{Labels, imagenet, is_sample};

pub(crate) const SOURCES: &str = "source.txt";
pub(crate) const INPUTS: &str = "inputs";
const REFERENCES: &str = "reference.txt";
const LISTS: [&str; 3] = ["val_map.txt", "labels.csv", "y_labels.csv"];
/// MLPerf's, among the several that COCO publishes together.
const USUAL_ANNOTATIONS: &str = "instances_val2017.json";

#[derive(Debug, PartialEq)]
pub enum Layout {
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
