//! Decides what kind of data a folder holds, and where its labels are, from the names of its files.

use std::path::{Path, PathBuf};

use wattrig_types::Fault;

use crate::combinations::INPUTS_FOLDER;
use crate::files::{DATA_FOLDER_HELP, file_name, has_extension, is_image_or_npy, list_folder};
use crate::labels::LabelLocation::{self, Coco, List};
use crate::labels::imagenet;
use crate::sentences::{REFERENCES_FILE, SOURCES_FILE};

/// The usual names of a file that lists images with their labels.
const LIST_NAMES: [&str; 3] = ["val_map.txt", "labels.csv", "y_labels.csv"];
/// The COCO data set has several files of annotations. MLPerf uses this one.
const MLPERF_ANNOTATIONS: &str = "instances_val2017.json";
const ROBOFLOW_ANNOTATIONS: &str = "_annotations.coco.json"; // Roboflow is a labelling tool.

#[derive(Debug, PartialEq)]
pub enum DataKind {
    /// Images, or tensors that were made from images.
    Images(LabelLocation),
    /// Sentences to translate. `references` is the file of correct translations.
    Sentences { references: PathBuf },
    /// NumPy arrays. A sample takes one row for each model input, as the study key `combine` says.
    Combinations,
}

impl DataKind {
    /// Finds the kind of data in `folder`. `labels` is the file that the study key `labels` names.
    pub fn find(folder: &Path, labels: Option<&Path>) -> Result<Self, Fault> {
        // Each cell calls this. The usual names are tried first, as listing a large folder is slow.
        let list = LIST_NAMES.into_iter().map(|name| folder.join(name)).find(|list| list.exists());
        Ok(match (labels, list) {
            (Some(json), _) if has_extension(json, "json") => Self::Images(Coco(json.into())),
            (_, None) if folder.join(SOURCES_FILE).exists() => Self::Sentences {
                references: labels.map_or(folder.join(REFERENCES_FILE), Into::into),
            },
            (None, None) if holds_npy_files(&folder.join(INPUTS_FOLDER)) => Self::Combinations,
            (Some(file), _) => Self::Images(List(file.into())),
            (None, Some(list)) => Self::Images(List(list)),
            (None, None) => Self::Images(search_for_labels(folder)?),
        })
    }
}

fn holds_npy_files(folder: &Path) -> bool {
    list_folder(folder).is_ok_and(|files| files.iter().any(|file| has_extension(file, "npy")))
}

fn search_for_labels(folder: &Path) -> Result<LabelLocation, Fault> {
    let contents = list_folder(folder)?;
    if let Some(list) = contents.iter().find(|file| has_list_name(file)) {
        return Ok(List(list.clone()));
    }
    let mut annotations = contents.clone();
    annotations.extend(list_folder(&folder.join("annotations")).unwrap_or_default());
    annotations.retain(|file| has_annotations_name(file));
    if let Some(file) = annotations.iter().find(|file| file_name(file) == MLPERF_ANNOTATIONS) {
        return Ok(Coco(file.clone()));
    }
    if let Some(list) = imagenet::find_labels(folder, &contents) {
        return Ok(List(list));
    }
    let mut table_files = contents.clone();
    table_files.retain(|file| has_extension(file, "csv") || has_extension(file, "tsv"));
    let subfolders: Vec<&PathBuf> = contents.iter().filter(|path| path.is_dir()).collect();
    // A subfolder with its own labels is a whole data set. Any other may hold one class's images.
    // The last by name is suggested to the user. In a Roboflow data set, that is `valid`.
    let inner_data_set = subfolders.iter().rfind(|subfolder| has_own_labels(subfolder));
    Ok(match (&annotations[..], &table_files[..]) {
        ([only], _) => Coco(only.clone()),
        ([], _) if subfolders.len() > 1 && inner_data_set.is_none() => LabelLocation::ClassFolders,
        ([], [only]) => LabelLocation::PossibleList(only.clone()), // It may not hold labels.
        ([], []) => {
            let usual_list = LIST_NAMES[0];
            let message = format!("{} has no {usual_list}, nor any other labels", folder.display());
            let help = inner_data_set.map(|set| format!("did you mean --data {}?", set.display()));
            let fault = Fault::new(message, help.unwrap_or(DATA_FOLDER_HELP.into()));
            if inner_data_set.is_some() && !contents.iter().any(|file| is_image_or_npy(file)) {
                return Err(fault); // Even a run that needs no labels would find no samples here.
            }
            LabelLocation::Missing(fault)
        }
        ([first, second, ..], _) | (_, [first, second, ..]) => LabelLocation::Missing(Fault::new(
            format!("the labels could be in {} or in {}", first.display(), second.display()),
            "choose with --set labels=FILE",
        )),
    })
}

fn has_list_name(file: &Path) -> bool {
    LIST_NAMES.iter().any(|list| file_name(file).eq_ignore_ascii_case(list))
}

/// Returns whether `file` has a name that COCO or Roboflow uses for annotations.
fn has_annotations_name(file: &Path) -> bool {
    let name = file_name(file).to_lowercase();
    (name.starts_with("instances") && name.ends_with(".json")) || name.ends_with(".coco.json")
}

fn has_own_labels(folder: &Path) -> bool {
    LIST_NAMES.into_iter().chain([ROBOFLOW_ANNOTATIONS]).any(|name| folder.join(name).exists())
}
