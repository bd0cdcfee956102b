//! Models and samples on disk, each under its hash. When full, the least recently used go.

use std::collections::{BTreeMap, HashMap};
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use sha2::Digest;
use tempfile::NamedTempFile;
use wattrig_proto::limits;
use wattrig_types::{ByteSize, Fault, Remedy, Sha256, files};

/// Of a file that is still being uploaded.
const PARTIAL: &str = ".wattrig-upload-";
const READ_BYTES: usize = 64 << 10;

pub(super) struct Cache {
    folder: PathBuf,
    limit: ByteSize,
    most_files: usize,
    index: Mutex<Index>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum CacheError {
    #[error("cannot use the cache in {}", folder.display())]
    Io { folder: PathBuf, source: io::Error },
    #[error("an upload, with any others under way, is larger than the agent's whole cache of {0}")]
    TooLarge(ByteSize),
    #[error("an upload does not match its hash {0}")]
    Mismatch(Sha256),
}

impl Remedy for CacheError {
    fn remedy(&self) -> String {
        match self {
            Self::Io { .. } => "free some space there, or give the agent another `cache_dir`",
            Self::TooLarge(_) => "raise the agent's `cache_size`",
            Self::Mismatch(_) => "try again; if it recurs, suspect the network or the memory",
        }
        .into()
    }

    fn code(&self) -> Option<&'static str> {
        let is_gone =
            matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::NotFound);
        is_gone.then_some(Fault::CACHE_DAMAGED)
    }
}

#[derive(Default)]
struct Index {
    files: HashMap<Sha256, Entry>,
    by_use: BTreeMap<u64, Sha256>,
    uses: u64,
    bytes: u64,
}

struct Entry {
    /// The number of its last use.
    used: u64,
    size: u64,
    /// The version that was found to match its hash.
    proved: Option<Version>,
}

/// It changes whenever a file is written or replaced. A disk that rots does not change it, and the
/// workers find that.
#[derive(Clone, Copy, PartialEq)]
struct Version {
    inode: u64,
    size: u64,
    changed_s: i64,
    changed_ns: i64,
}

impl Version {
    fn of(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.len(),
            changed_s: file.ctime(),
            changed_ns: file.ctime_nsec(),
        }
    }
}

fn hash_of(file: File) -> io::Result<Sha256> {
    let mut file = BufReader::with_capacity(READ_BYTES, file);
    let mut hasher = sha2::Sha256::new();
    while let part @ [_, ..] = file.fill_buf()? {
        hasher.update(part);
        let length = part.len();
        file.consume(length);
    }
    Ok(Sha256(hasher.finalize().into()))
}

impl Cache {
    /// Takes over the files that an earlier agent left. Files with other names are not ours.
    pub fn open(folder: PathBuf, limit: ByteSize) -> Result<Self, CacheError> {
        let cache =
            Self { folder, limit, most_files: limits::CACHE_FILES, index: Mutex::default() };
        let mut found = cache.scan().map_err(|source| cache.io(source))?;
        found.sort();
        for (_, hash, size) in found {
            cache.admit(hash, size, None);
        }
        Ok(cache)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn limit(&self) -> ByteSize {
        self.limit
    }

    /// Whether it has the file, with its content whole. A damaged file is removed.
    ///
    /// Asking counts as a use, so that the uploads that follow do not push the file out.
    pub fn holds(&self, hash: Sha256) -> bool {
        let Some(version) = self.sound_version(hash) else {
            self.index().remove(hash);
            let _ = std::fs::remove_file(self.path(hash));
            return false;
        };
        self.admit(hash, version.size, Some(version))
    }

    /// A file is read only if it is new to this agent, or has changed since it was proved.
    fn sound_version(&self, hash: Sha256) -> Option<Version> {
        let file = files::open(self.path(hash)).ok()?;
        let version = Version::of(&file.metadata().ok()?);
        let proved = self.index().files.get(&hash).and_then(|entry| entry.proved);
        (proved == Some(version) || hash_of(file).ok()? == hash).then_some(version)
    }

    /// A file to upload into. It is locked, which tells it from one whose agent was killed.
    pub fn begin(&self) -> Result<NamedTempFile, CacheError> {
        // Whoever tidies the disk may have removed the folder.
        let folder = std::fs::create_dir_all(&self.folder);
        let file = folder.and_then(|()| NamedTempFile::with_prefix_in(PARTIAL, &self.folder));
        // Some file systems have no locks.
        file.inspect(|file| drop(file.as_file().try_lock())).map_err(|source| self.io(source))
    }

    /// A file is renamed into place and never written again, so workers may map it.
    pub fn keep(&self, file: NamedTempFile, hash: Sha256, size: u64) -> Result<(), CacheError> {
        let file = file.persist(self.path(hash)).map_err(|error| self.io(error.into()))?;
        self.admit(hash, size, file.metadata().ok().as_ref().map(Version::of));
        Ok(())
    }

    /// Makes this the most recently used file, and room for it. False if it can never fit.
    fn admit(&self, hash: Sha256, size: u64, proved: Option<Version>) -> bool {
        let mut index = self.index();
        index.remove(hash);
        index.uses += 1;
        let used = index.uses;
        index.files.insert(hash, Entry { used, size, proved });
        index.by_use.insert(used, hash);
        index.bytes += size;
        while index.bytes > self.limit.0 || index.files.len() > self.most_files {
            let oldest = *index.by_use.values().next().expect("some file takes the space");
            index.remove(oldest);
            // Already gone is as good as removed.
            let _ = std::fs::remove_file(self.path(oldest));
        }
        index.files.contains_key(&hash)
    }

    fn scan(&self) -> io::Result<Vec<(std::time::SystemTime, Sha256, u64)>> {
        std::fs::create_dir_all(&self.folder)?;
        let mut found = Vec::new();
        for entry in self.folder.read_dir()? {
            let entry = entry?;
            let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            if let Ok(hash) = name.parse() {
                let file = entry.metadata()?;
                found.push((file.modified()?, hash, file.len()));
            } else if name.starts_with(PARTIAL)
                && File::open(&path).is_ok_and(|file| file.try_lock().is_ok())
            {
                // Another agent may be removing it too.
                let _ = std::fs::remove_file(path);
            }
        }
        Ok(found)
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().expect("no holder panics")
    }

    fn path(&self, hash: Sha256) -> PathBuf {
        self.folder.join(hash.to_string())
    }

    pub fn io(&self, source: io::Error) -> CacheError {
        CacheError::Io { folder: self.folder.clone(), source }
    }
}

impl Index {
    fn remove(&mut self, hash: Sha256) {
        if let Some(Entry { used, size, .. }) = self.files.remove(&hash) {
            self.by_use.remove(&used);
            self.bytes -= size;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn store(cache: &Cache, content: &str) -> Sha256 {
        let (hash, mut file) = (Sha256::of(content.as_bytes()), cache.begin().unwrap());
        file.write_all(content.as_bytes()).unwrap();
        cache.keep(file, hash, content.len() as u64).unwrap();
        hash
    }

    #[test]
    fn the_least_recently_used_file_goes_and_strangers_stay() {
        for (bytes, most_files) in [(10, usize::MAX), (u64::MAX, 2)] {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join("notes.txt"), "far more than ten bytes").unwrap();
            let cache =
                Cache { most_files, ..Cache::open(folder.path().into(), ByteSize(bytes)).unwrap() };
            let (first, second) = (store(&cache, "aaaa"), store(&cache, "bbbb"));
            assert!(cache.holds(first));
            let third = store(&cache, "cccc");
            assert_eq!([first, second, third].map(|hash| cache.holds(hash)), [true, false, true]);

            let smaller = Cache::open(folder.path().into(), ByteSize(4)).unwrap();
            assert_ne!(smaller.holds(first), smaller.holds(third));
            assert!(folder.path().join("notes.txt").exists());
        }
    }

    #[test]
    fn an_upload_that_a_killed_agent_left_goes_and_a_living_ones_stays() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Cache::open(folder.path().into(), ByteSize(4)).unwrap();
        let (living, left) = (open().begin().unwrap(), folder.path().join(format!("{PARTIAL}x")));
        std::fs::write(&left, "half").unwrap();
        open();
        assert!(living.path().exists() && !left.exists());
    }
}
