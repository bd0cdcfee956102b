//! Which images there are, and what is in each.

mod coco;
mod devkit;
mod folders;
pub(crate) mod imagenet;
mod list;
mod matlab;
mod names;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use names::ClassNames;
use wattrig_analysis::notation::counted;
use wattrig_records::{AnnotatedImage, Origin, Scoring};
use wattrig_types::{Fault, text};

use crate::declared::Declared;
use crate::files::{KINDS, files, has_extension};
use crate::image_file::image_size;
use crate::keys::DataKeys;

pub use devkit::{Synsets, parse_ground_truth};

const SAMPLE_EXTENSIONS: [&str; 6] = ["jpg", "jpeg", "png", "bmp", "webp", "npy"];

/// Where they are.
#[derive(Debug, PartialEq)]
pub enum Labels {
    List(PathBuf),
    /// The folder's only CSV, which may be a list.
    Table(PathBuf),
    Folders,
    Coco(PathBuf),
    /// With what a run that needs them is told.
    Missing(Fault),
}

#[derive(Default)]
pub(crate) struct Listing {
    /// Where the entries' paths start.
    pub folder: PathBuf,
    /// The file that lists them, if one does.
    pub file: Option<PathBuf>,
    /// Never empty.
    pub entries: Vec<Entry>,
    /// If the labels tell.
    pub classes: Option<Classes>,
    /// The ids of COCO's.
    pub categories: Option<Vec<i64>>,
}

/// How many classes the labels are among, and what says so.
pub(crate) struct Classes {
    pub count: usize,
    /// For people.
    pub source: String,
    pub origin: Origin,
}

impl Classes {
    /// As a file or a folder of the data lists them.
    pub fn listed_in(path: &Path, count: usize) -> Self {
        Self { count, source: path.display().to_string(), origin: Origin::Data }
    }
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
    /// The image can be timed, and not scored.
    Unknown,
}

impl Labels {
    pub fn are_boxes(&self) -> bool {
        matches!(self, Self::Coco(_))
    }

    pub(crate) fn read(
        &self,
        folder: &Path,
        keys: &DataKeys,
        declared: &Declared,
        scored: bool,
    ) -> Result<Listing, Fault> {
        let names = match &keys.class_names {
            Some(file) => Some(ClassNames::read(file)?),
            None => {
                declared.class_names().map(|(source, names)| ClassNames::of_model(source, names))
            }
        };
        let listing = match self {
            Self::List(file) | Self::Table(file) => read_list(folder, file, keys, names),
            Self::Folders => folders::read(folder, names.as_ref()),
            Self::Coco(file) => coco::read(folder, file, keys),
            Self::Missing(fault) => Err(fault.clone()),
        };
        // Timing needs no labels. A file that is surely meant for them is still held to its form.
        let is_sure = matches!(self, Self::List(_) | Self::Coco(_)) || keys.class_names.is_some();
        if scored || is_sure {
            return listing;
        }
        listing.ok().filter(Listing::has_only_samples).map_or_else(|| unlabelled(folder), Ok)
    }
}

fn read_list(
    folder: &Path,
    file: &Path,
    keys: &DataKeys,
    mut names: Option<ClassNames>,
) -> Result<Listing, Fault> {
    let text = text::read(file, &format!("give `labels` a text file; {}", list::FORM))?;
    if devkit::is_ground_truth(&text) {
        return devkit::read(folder, file, &text, keys.class_names.as_deref());
    }
    if let Some(mapping) = imagenet::synset_mapping(file).filter(|_| keys.class_names.is_none()) {
        names.insert(ClassNames::read(&mapping)?).origin = Origin::Data;
    }
    let mut listing = list::parse(folder, file, &text, names.as_ref())?;
    listing.find_files()?;
    Ok(listing)
}

fn unlabelled(folder: &Path) -> Result<Listing, Fault> {
    let mut entries = Vec::new();
    for path in files(folder)?.iter().filter(|path| is_sample(path)) {
        entries.push(Entry { file: relative(path, folder)?, line: None, label: Label::Unknown });
    }
    if entries.is_empty() {
        let message = format!("{} has no JPEG, PNG, BMP or WebP images", folder.display());
        return Err(Fault::new(message, KINDS));
    }
    Ok(Listing { folder: folder.into(), entries, ..Listing::default() })
}

impl Listing {
    /// What gives the labels in the model's own numbering, if anything does.
    pub fn numbering_origin(&self, scoring: &Scoring) -> Option<Origin> {
        let Scoring::Classification(task) = scoring else { return None };
        let classes = self.classes.as_ref().filter(|classes| classes.count == task.classes)?;
        Some(classes.origin)
    }

    /// An image is known by its content, if not by its name.
    fn has_only_samples(&self) -> bool {
        let mut paths = self.entries.iter().map(|entry| self.folder.join(&entry.file));
        paths.all(|path| {
            is_sample(&path) || has_extension(&path, "bin") || image_size(&path).is_some()
        })
    }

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

    /// Kaggle's lists name an image without its extension, and its ImageNet keeps the images some
    /// folders down. A name that fits no image is left as it is, and refused when it is read.
    fn find_files(&mut self) -> Result<(), Fault> {
        if self.folder.join(&self.entries[0].file).is_file() {
            return Ok(());
        }
        self.folder = imagenet::images_folder(&self.folder);
        let mut by_stem: HashMap<String, Vec<String>> = HashMap::new();
        for path in files(&self.folder)?.iter().filter(|path| is_sample(path)) {
            let stem = relative(&path.with_extension(""), &self.folder)?;
            by_stem.entry(stem.to_lowercase()).or_default().push(relative(path, &self.folder)?);
        }
        for at in 0..self.entries.len() {
            let entry = &self.entries[at];
            match by_stem.get(&entry.file.to_lowercase()).map(Vec::as_slice) {
                Some([only]) => self.entries[at].file = only.clone(),
                Some([first, second, ..]) => {
                    let message = format!("`{}` could be {first} or {second}", entry.file);
                    return Err(self.blame(entry, Fault::new(message, "add its extension")));
                }
                _ => {}
            }
        }
        Ok(())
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
    let path = Path::new("labels");
    Ok(coco::parse(folder, path, &text::decode(path, annotations)?, true)?.entries)
}

pub(crate) fn is_sample(path: &Path) -> bool {
    SAMPLE_EXTENSIONS.into_iter().any(|extension| has_extension(path, extension))
}

/// As an [`Entry`] names it.
fn relative(path: &Path, folder: &Path) -> Result<String, Fault> {
    let file = path.strip_prefix(folder).unwrap_or(path).to_str().map(Into::into);
    file.ok_or_else(|| {
        Fault::new(format!("the name of {} is not UTF-8", path.display()), "rename it")
    })
}
