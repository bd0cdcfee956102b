//! The agent's cache of models and samples on disk. Each file is named by its SHA-256 hash. When
//! the cache is full, the least recently used files are removed.

use std::collections::{BTreeMap, HashMap};
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use sha2::Digest;
use tempfile::NamedTempFile;
use wattrig_proto::limits;
use wattrig_types::{ByteSize, ErrorWithHelp, Fault, Sha256, files};

const UPLOAD_PREFIX: &str = ".wattrig-upload-";
const READ_BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Cache {
    pub folder: PathBuf,
    pub max_size: ByteSize,
    max_files: usize,
    index: Mutex<Index>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum CacheError {
    #[error("cannot use the cache in {}", folder.display())]
    Io { folder: PathBuf, source: io::Error },
    #[error("the uploads in progress are together larger than the agent's whole cache of {0}")]
    TooLarge(ByteSize),
    #[error("an upload does not match its hash {0}")]
    HashMismatch(Sha256),
}

impl ErrorWithHelp for CacheError {
    fn remedy(&self) -> String {
        match self {
            Self::Io { .. } => "free some space there, or give the agent another `cache_dir`",
            Self::TooLarge(_) => "raise the agent's `cache_size`",
            Self::HashMismatch(_) => {
                "try again; if it happens again, test the network and both hosts' memory"
            }
        }
        .into()
    }

    fn code(&self) -> Option<&'static str> {
        let Self::Io { source, .. } = self else { return None };
        // This code tells the controller that uploading the file again will fix the error.
        (source.kind() == io::ErrorKind::NotFound).then_some(Fault::CACHE_DAMAGED)
    }
}

#[derive(Default)]
struct Index {
    files: HashMap<Sha256, Entry>,
    /// The files by `last_use`, so the least recently used is first.
    by_last_use: BTreeMap<u64, Sha256>,
    use_count: u64, // Rises by 1 at each use of any file, and so puts the uses in order.
    total_bytes: u64,
}

struct Entry {
    last_use: u64, // The value of `use_count` when the file was last used.
    size: u64,
    /// The version of the file that was found to match its hash. `None` if it is not yet checked.
    verified: Option<FileVersion>,
}

/// Metadata that changes whenever a file is written or replaced. A failing disk can damage a file
/// and leave its metadata the same, so the worker processes check the hash again.
#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    inode: u64,
    size: u64,
    unix_ctime_ns: i128,
}

impl FileVersion {
    fn of(file: &Metadata) -> Self {
        let unix_ctime_ns = file.ctime() as i128 * 1_000_000_000 + file.ctime_nsec() as i128;
        Self { inode: file.ino(), size: file.len(), unix_ctime_ns }
    }
}

fn hash_of(file: File) -> io::Result<Sha256> {
    let mut file = BufReader::with_capacity(READ_BUFFER_BYTES, file);
    let mut hasher = sha2::Sha256::new();
    while let part @ [_, ..] = file.fill_buf()? {
        hasher.update(part);
        let length = part.len();
        file.consume(length);
    }
    Ok(Sha256(hasher.finalize().into()))
}

impl Cache {
    /// Reuses the files that an earlier agent cached. A file not named by a hash is left alone.
    pub fn open(folder: PathBuf, max_size: ByteSize) -> Result<Self, CacheError> {
        let cache =
            Self { folder, max_size, max_files: limits::MAX_CACHE_FILES, index: Mutex::default() };
        cache.scan().map_err(|source| cache.io_error(source))?;
        Ok(cache)
    }

    /// Whether the cache has the file, undamaged. A damaged file is removed. This call counts as a
    /// use of the file, so that the uploads that follow do not evict it.
    pub fn contains(&self, hash: Sha256) -> bool {
        let Some(version) = self.verify(hash) else {
            self.index().remove(hash);
            let _ = std::fs::remove_file(self.path(hash));
            return false;
        };
        self.record_use(hash, version.size, Some(version))
    }

    /// Returns the file's version if it matches its hash. Only a new or changed file is read.
    fn verify(&self, hash: Sha256) -> Option<FileVersion> {
        let file = files::open(self.path(hash)).ok()?; // It refuses a pipe or a device file.
        let version = FileVersion::of(&file.metadata().ok()?);
        let verified = self.index().files.get(&hash).and_then(|entry| entry.verified);
        (verified == Some(version) || hash_of(file).ok()? == hash).then_some(version)
    }

    /// Creates a file for an upload, and locks it so that no other agent removes it as abandoned.
    pub fn new_upload_file(&self) -> Result<NamedTempFile, CacheError> {
        // Someone who tidied the disk may have removed the folder.
        let file = std::fs::create_dir_all(&self.folder)
            .and_then(|()| NamedTempFile::with_prefix_in(UPLOAD_PREFIX, &self.folder))
            .map_err(|source| self.io_error(source))?;
        let _ = file.as_file().try_lock(); // Fails on a file system that has no locks.
        Ok(file)
    }

    /// Moves an uploaded file into place. It is never written again, so workers may memory-map it.
    pub fn insert(&self, file: NamedTempFile, hash: Sha256, size: u64) -> Result<(), CacheError> {
        let file = file.persist(self.path(hash)).map_err(|error| self.io_error(error.into()))?;
        self.record_use(hash, size, file.metadata().ok().as_ref().map(FileVersion::of));
        Ok(())
    }

    /// Marks a file as just used, and removes the least recently used files until the cache is
    /// within its limits. Returns false if the file itself was too large, and had to be removed.
    fn record_use(&self, hash: Sha256, size: u64, verified: Option<FileVersion>) -> bool {
        let mut index = self.index();
        index.remove(hash);
        index.use_count += 1;
        let last_use = index.use_count;
        index.files.insert(hash, Entry { last_use, size, verified });
        index.by_last_use.insert(last_use, hash);
        index.total_bytes += size;
        while index.total_bytes > self.max_size.0 || index.files.len() > self.max_files {
            let oldest = *index.by_last_use.values().next().expect("a full cache has a file");
            index.remove(oldest);
            let _ = std::fs::remove_file(self.path(oldest));
        }
        index.files.contains_key(&hash)
    }

    /// Indexes the folder's files in the order they were written, and removes abandoned uploads.
    fn scan(&self) -> io::Result<()> {
        std::fs::create_dir_all(&self.folder)?;
        let mut sizes_oldest_first = BTreeMap::new();
        for entry in self.folder.read_dir()? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if let Ok(hash) = name.parse::<Sha256>() {
                let metadata = entry.metadata()?;
                sizes_oldest_first.insert((metadata.modified()?, hash), metadata.len());
            } else if name.starts_with(UPLOAD_PREFIX)
                && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
            {
                let _ = std::fs::remove_file(entry.path()); // Another agent may remove it first.
            }
        }
        for ((_, hash), size) in sizes_oldest_first {
            self.record_use(hash, size, None);
        }
        Ok(())
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().expect("no thread panics while it holds the lock")
    }

    fn path(&self, hash: Sha256) -> PathBuf {
        self.folder.join(hash.to_string())
    }

    pub fn io_error(&self, source: io::Error) -> CacheError {
        CacheError::Io { folder: self.folder.clone(), source }
    }
}

impl Index {
    fn remove(&mut self, hash: Sha256) {
        if let Some(Entry { last_use, size, .. }) = self.files.remove(&hash) {
            self.by_last_use.remove(&last_use);
            self.total_bytes -= size;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn store(cache: &Cache, content: &str) -> Sha256 {
        let hash = Sha256::of(content.as_bytes());
        let mut file = cache.new_upload_file().unwrap();
        file.write_all(content.as_bytes()).unwrap();
        cache.insert(file, hash, content.len() as u64).unwrap();
        hash
    }

    #[test]
    fn the_least_recently_used_file_is_removed_and_unrelated_files_stay() {
        for (bytes, max_files) in [(10, usize::MAX), (u64::MAX, 2)] {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join("notes.txt"), "far more than ten bytes").unwrap();
            let cache =
                Cache { max_files, ..Cache::open(folder.path().into(), ByteSize(bytes)).unwrap() };
            let first = store(&cache, "aaaa");
            let second = store(&cache, "bbbb");
            assert!(cache.contains(first));
            let third = store(&cache, "cccc");
            let are_cached = [first, second, third].map(|hash| cache.contains(hash));
            assert_eq!(are_cached, [true, false, true]);

            let smaller = Cache::open(folder.path().into(), ByteSize(4)).unwrap();
            assert_ne!(smaller.contains(first), smaller.contains(third));
            assert!(folder.path().join("notes.txt").exists());
        }
    }

    #[test]
    fn an_abandoned_upload_is_removed_and_one_in_progress_stays() {
        let folder = tempfile::tempdir().unwrap();
        let first_agent = Cache::open(folder.path().into(), ByteSize(4)).unwrap();
        let in_progress = first_agent.new_upload_file().unwrap();
        let abandoned = folder.path().join(format!("{UPLOAD_PREFIX}x"));
        std::fs::write(&abandoned, "half").unwrap();
        Cache::open(folder.path().into(), ByteSize(4)).unwrap();
        assert!(in_progress.path().exists() && !abandoned.exists());
    }
}
