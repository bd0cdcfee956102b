//! A list of image files with their labels. Each format of labels is parsed into such a list.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use wattrig_analysis::notation::count_of;
use wattrig_records::{AnnotatedImage, Origin, Scoring};
use wattrig_types::Fault;

use super::imagenet;
use crate::files::{is_image_or_npy, list_recursively};

#[derive(Default)]
pub(crate) struct ImageList {
    /// The folder that the images' paths are relative to.
    pub folder: PathBuf,
    /// The file that has the labels. `None` if they come from folder names, or there are none.
    pub labels_file: Option<PathBuf>,
    /// There is at least one image.
    pub images: Vec<ListedImage>,
    /// `None` if the labels are only class numbers, and nothing says how many classes there are.
    pub class_count: Option<ClassCount>,
    /// The ids of the categories of objects. `None` unless the labels are boxes.
    pub categories: Option<Vec<i64>>,
}

pub(crate) struct ClassCount {
    pub count: usize,
    /// Names the file, folder or metadata that lists the classes, for messages.
    pub listed_in: String,
    pub origin: Origin, // Whether a study key, the model or the data gave the list of classes.
}

impl ClassCount {
    /// `path` is the data set's file or folder that lists the classes.
    pub fn stated_in_data(path: &Path, count: usize) -> Self {
        Self { count, listed_in: path.display().to_string(), origin: Origin::Data }
    }
}

#[derive(Debug, PartialEq)]
pub struct ListedImage {
    /// The image's path, relative to the folder of images.
    pub file: String,
    /// This image's line number (from 1) in the labels' file, if each image has a line there.
    pub line: Option<usize>,
    pub label: Label,
}

#[derive(Debug, PartialEq)]
pub enum Label {
    Class(i64),
    /// The objects in the image, each with its box.
    Objects(AnnotatedImage),
    /// The image can be used for timing, but not for accuracy.
    Unknown,
}

impl ListedImage {
    pub(super) fn found_in(folder: &Path, path: &Path, label: Label) -> Result<Self, Fault> {
        Ok(Self { file: relative_name(path, folder)?, line: None, label })
    }

    pub fn class(&self) -> Option<i64> {
        if let Label::Class(class) = self.label { Some(class) } else { None }
    }
}

impl ImageList {
    pub fn path_of(&self, image: &ListedImage) -> PathBuf {
        self.folder.join(&image.file)
    }

    pub fn has_boxes(&self) -> bool {
        self.categories.is_some()
    }

    /// Returns where the data's list of classes came from, if it has as many classes as the model.
    pub fn origin_if_class_counts_match(&self, scoring: &Scoring) -> Option<Origin> {
        let Scoring::Classification(model) = scoring else { return None };
        let classes = self.class_count.as_ref()?;
        (classes.count == model.classes).then_some(classes.origin)
    }

    pub fn cite_labels_file(&self, image: &ListedImage, fault: Fault) -> Fault {
        match (&self.labels_file, image.line) {
            (Some(file), Some(line)) => fault.prefixed(format!("{}:{line}", file.display())),
            (Some(file), None) => fault.prefixed(file.display()),
            (None, _) => fault,
        }
    }

    /// For labelled data: says which file or folders gave the labels, and how many images lack one.
    pub fn describe_labels(&self) -> String {
        let Some(file) = &self.labels_file else { return "the folders give the labels".into() };
        let listed: HashSet<PathBuf> = self.images.iter().map(|one| self.path_of(one)).collect();
        let mut unlisted = list_recursively(&self.folder).unwrap_or_default();
        unlisted.retain(|path| is_image_or_npy(path) && !listed.contains(path));
        let mut description = format!("the labels are those of {}", file.display());
        if let Some(first) = unlisted.first() {
            let count = count_of(unlisted.len(), "file");
            let first = first.display();
            description += &format!(", which leaves out {count} of the folder, such as {first}");
        }
        description
    }

    /// Corrects paths that are not exact. Lists from the website Kaggle leave out the extension,
    /// and Kaggle's ImageNet keeps the images in a subfolder. A name that matches no file stays as
    /// it is, and causes an error when the image is read.
    pub(super) fn find_image_files(&mut self) -> Result<(), Fault> {
        if self.path_of(&self.images[0]).is_file() {
            return Ok(());
        }
        self.folder = imagenet::images_folder(&self.folder);
        // Each key is a path in lower case, without its extension.
        let mut files_by_stem: HashMap<String, Vec<String>> = HashMap::new();
        for path in list_recursively(&self.folder)?.iter().filter(|path| is_image_or_npy(path)) {
            let stem = relative_name(&path.with_extension(""), &self.folder)?.to_lowercase();
            files_by_stem.entry(stem).or_default().push(relative_name(path, &self.folder)?);
        }
        for index in 0..self.images.len() {
            let image = &self.images[index];
            match files_by_stem.get(&image.file.to_lowercase()).map(Vec::as_slice) {
                Some([only]) => self.images[index].file = only.clone(),
                Some([first, second, ..]) => {
                    let message = format!("`{}` could be {first} or {second}", image.file);
                    return Err(
                        self.cite_labels_file(image, Fault::new(message, "add its extension"))
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn relative_name(path: &Path, folder: &Path) -> Result<String, Fault> {
    let name = path.strip_prefix(folder).unwrap_or(path).to_str().map(Into::into);
    name.ok_or_else(|| {
        Fault::new(format!("the name of {} is not UTF-8", path.display()), "rename it")
    })
}
