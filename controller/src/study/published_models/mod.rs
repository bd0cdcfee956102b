//! The published models, which a study can name, such as `mobilenet-v1`: the paths of their files
//! in the user's cache, and their default study keys. `wattrig install` downloads the files.

mod catalog;
mod checksum;

use std::path::{Path, PathBuf};

pub(crate) use catalog::MODELS;
pub(crate) use checksum::Checksum;
use wattrig_types::Fault;
use wattrig_types::user_cache::cache_dir;

pub struct PublishedModel {
    pub name: &'static str,
    /// The first download must have no `kind`: it is the file to open if no device is known.
    pub(crate) downloads: &'static [Download],
    /// The study keys that the model runs with, unless the user sets them.
    pub(crate) defaults: &'static [(&'static str, &'static str)],
}

/// One file of a published model.
pub(crate) struct Download {
    pub url: &'static str,
    pub checksum: Checksum,
    /// The kind of device that the file is for. `None`: every kind without a download of its own.
    pub kind: Option<&'static str>,
    /// The file to extract, if the download is a compressed tar archive.
    pub member: Option<&'static str>,
    /// The inputs and outputs, if wattrig cannot read the format. They are installed as a manifest.
    pub tensors_toml: Option<&'static str>,
}

impl PublishedModel {
    /// Returns the model with the name `argument`, unless `argument` is the path of a file.
    pub(crate) fn named(argument: &Path) -> Option<&'static Self> {
        MODELS.iter().find(|model| argument == Path::new(model.name) && !argument.is_file())
    }

    /// Returns the model that has a download with the name and the content of `file`.
    pub(crate) fn with_same_file(file: &Path) -> Option<&'static Self> {
        MODELS.iter().find(|model| model.downloads.iter().any(|download| download.matches(file)))
    }

    pub fn folder(&self) -> Result<PathBuf, Fault> {
        Ok(cache_dir()?.join("models").join(self.name))
    }

    /// Returns each file's kind of device, and the path that the file has once it is installed.
    pub(crate) fn files(&self) -> impl Iterator<Item = (Option<&'static str>, PathBuf)> {
        let folder = self.folder().unwrap_or_default();
        self.downloads.iter().map(move |download| (download.kind, download.path_to_open(&folder)))
    }

    /// Fails if `file`, which is one of [`Self::files`], is not installed.
    pub(crate) fn fail_if_not_installed(&self, file: &Path) -> Result<(), Fault> {
        if file.is_file() {
            return Ok(());
        }
        let message =
            format!("the model `{}` is not installed (there is no {})", self.name, file.display());
        Err(Fault::new(message, format!("run `wattrig install {}`", self.name)))
    }
}

pub(crate) fn model_names<'a>() -> impl Iterator<Item = &'a str> {
    MODELS.iter().map(|model| model.name)
}

impl Download {
    pub const fn of(url: &'static str, checksum: Checksum) -> Self {
        Self { url, checksum, kind: None, member: None, tensors_toml: None }
    }

    /// Returns the file name at the end of the URL.
    pub fn url_file_name(&self) -> &'static str {
        let path = self.url.split('?').next().unwrap_or_default();
        path.rsplit('/').next().unwrap_or_default()
    }

    /// Returns true if `file` has the name and the published checksum of this download.
    fn matches(&self, file: &Path) -> bool {
        file.ends_with(self.url_file_name())
            && !matches!(self.checksum, Checksum::Unpublished)
            && self.checksum.mismatch(file).is_ok_and(|mismatch| mismatch.is_none())
    }

    pub fn cached_name(&self) -> &'static str {
        self.member.unwrap_or(self.url_file_name())
    }

    /// Returns the path that a run opens: the model's manifest if it has one, or else its file.
    pub fn path_to_open(&self, folder: &Path) -> PathBuf {
        let file = folder.join(self.cached_name());
        if self.tensors_toml.is_some() { file.with_extension("toml") } else { file }
    }
}
