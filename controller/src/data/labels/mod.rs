//! Which images there are, and what is in each.

mod coco;
mod folders;
mod list;
mod names;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use names::ClassNames;
use wattrig_results::records::AnnotatedImage;
use wattrig_results::summary::counted;
use wattrig_types::{Fault, text};

use super::layout::{files, has_extension};
use crate::params::DataKeys;

/// Where they are.
#[derive(Debug, PartialEq)]
pub(crate) enum Labels {
    List(PathBuf),
    Folders,
    Coco(PathBuf),
}

#[derive(Default)]
pub(super) struct Listing {
    /// Where the entries' paths start.
    pub folder: PathBuf,
    /// The file that lists them, if one does.
    pub file: Option<PathBuf>,
    /// Never empty.
    pub entries: Vec<Entry>,
    /// How many classes there are, if the labels were names, and what says so.
    pub classes: Option<(usize, String)>,
    /// The ids of COCO's.
    pub categories: Option<Vec<i64>>,
}

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub file: String,
    pub line: Option<usize>,
    pub label: Label,
}

#[derive(Debug, PartialEq)]
pub enum Label {
    Class(i64),
    Objects(AnnotatedImage),
}

impl Labels {
    pub fn are_boxes(&self) -> bool {
        matches!(self, Self::Coco(_))
    }

    pub(super) fn read(&self, folder: &Path, keys: &DataKeys) -> Result<Listing, Fault> {
        let names = keys.class_names.as_deref().map(ClassNames::read).transpose()?;
        match self {
            Self::List(file) => list::read(folder, file, names.as_ref()),
            Self::Folders => folders::read(folder, names.as_ref()),
            Self::Coco(file) => coco::read(folder, file),
        }
    }
}

impl Listing {
    /// Says where the entry is listed.
    pub fn blame(&self, entry: &Entry, fault: Fault) -> Fault {
        match (&self.file, entry.line) {
            (Some(file), Some(line)) => fault.within(format!("{}:{line}", file.display())),
            (Some(file), None) => fault.within(file.display()),
            (None, _) => fault,
        }
    }

    /// Where the labels came from, and what of the folder they leave out.
    pub fn origin(&self) -> String {
        let Some(file) = &self.file else { return "the labels are the folders".into() };
        let listed: HashSet<PathBuf> =
            self.entries.iter().map(|one| self.folder.join(&one.file)).collect();
        let mut others = files(&self.folder).unwrap_or_default();
        others.retain(|path| is_sample(path) && !listed.contains(path));
        let left_out = others.first().map(|first| {
            format!(
                ", which leaves out {} of the folder, such as {}",
                counted(others.len(), "file"),
                first.display()
            )
        });
        format!("the labels are those of {}{}", file.display(), left_out.unwrap_or_default())
    }
}

impl Entry {
    pub fn class(&self) -> Option<i64> {
        if let Label::Class(label) = self.label { Some(label) } else { None }
    }
}

/// A list of the images in `folder`, from the contents of its file and of `class_names`.
pub fn parse_list(folder: &Path, list: &[u8], names: Option<&[u8]>) -> Result<Vec<Entry>, Fault> {
    let [path, names_path] = ["labels", "class_names"].map(Path::new);
    let names = names.map(|bytes| ClassNames::parse(names_path, &text::decode(names_path, bytes)?));
    let names = names.transpose()?;
    Ok(list::parse(folder, path, &text::decode(path, list)?, names.as_ref())?.entries)
}

/// COCO's annotations of the images in `folder`, from the contents of their file.
pub fn parse_coco(folder: &Path, annotations: &[u8]) -> Result<Vec<Entry>, Fault> {
    Ok(coco::parse(folder, Path::new("labels"), annotations)?.entries)
}

fn is_sample(path: &Path) -> bool {
    ["jpg", "jpeg", "png", "npy"].into_iter().any(|extension| has_extension(path, extension))
}
