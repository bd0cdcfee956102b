//! Reads the files in which an ONNX model keeps its weights (its "external data"). The model itself
//! names those files, so every path is checked to be inside the model's folder.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use wattrig_types::Sha256;

use crate::error::{ContentError, ContentResult, MAX_BYTES_WITH_DATA};

pub(crate) struct DataFiles {
    folder: PathBuf,
    /// The model's folder and, if the model is a symbolic link, the folder of the real file. The
    /// second is for Hugging Face's cache: there, all files are links to files in one other folder.
    allowed_folders: Vec<PathBuf>,
    /// The files read so far, by location: the relative path that the model gives.
    contents: BTreeMap<String, Bytes>,
    total_bytes: u64, // The total size of the files read so far.
}

impl DataFiles {
    pub fn for_model(model: &Path) -> Self {
        let folder = model.with_file_name(".");
        let real_model = model.canonicalize().map(|real| real.with_file_name(""));
        let allowed_folders = [folder.canonicalize(), real_model].into_iter().flatten().collect();
        Self { folder, allowed_folders, contents: BTreeMap::new(), total_bytes: 0 }
    }

    pub fn read(&mut self, location: &str) -> ContentResult<Bytes> {
        if !self.contents.contains_key(location) {
            let content = self.read_from_disk(location)?;
            self.contents.insert(location.into(), content);
        }
        Ok(self.contents[location].clone())
    }

    /// The hashes of the files read so far, in the order of their locations.
    pub fn hashes(&self) -> impl Iterator<Item = Sha256> {
        self.contents.values().map(|content| Sha256::of(content))
    }

    fn read_from_disk(&mut self, location: &str) -> ContentResult<Bytes> {
        let mut parts = Path::new(location).components();
        if !parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(ContentError::DataOutside(location.into()));
        }
        let path = self.folder.join(location).canonicalize().map_err(unreadable(location))?;
        if !self.allowed_folders.iter().any(|folder| path.starts_with(folder)) {
            return Err(ContentError::DataOutside(location.into()));
        }
        // Opening a named pipe could block forever, so only regular files are read.
        let metadata = path.metadata().map_err(unreadable(location))?;
        if !metadata.is_file() {
            return Err(unreadable(location)(std::io::Error::other("it is not a file")));
        }
        self.total_bytes += metadata.len();
        if self.total_bytes > MAX_BYTES_WITH_DATA {
            return Err(ContentError::DataTooLarge);
        }
        wattrig_types::files::read(&path).map(Into::into).map_err(unreadable(location))
    }
}

fn unreadable(location: &str) -> impl Fn(std::io::Error) -> ContentError {
    |error| ContentError::DataUnreadable { location: location.into(), why: error.to_string() }
}
