//! Models and samples on disk, each under its hash. When full, the least recently used go.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use wattrig_types::{ByteSize, Remedy, Sha256};

pub(super) struct Cache {
    folder: PathBuf,
    limit: ByteSize,
    index: Mutex<Index>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum CacheError {
    #[error("cannot use the cache in {}", folder.display())]
    Io { folder: PathBuf, source: io::Error },
    #[error("an upload is larger than the agent's whole cache of {0}")]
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
}

#[derive(Default)]
struct Index {
    /// Each file's last use and size.
    files: HashMap<Sha256, (u64, u64)>,
    by_use: BTreeMap<u64, Sha256>,
    uses: u64,
    bytes: u64,
}

impl Cache {
    /// Takes over the files that an earlier agent left. Files with other names are not ours.
    pub fn open(folder: PathBuf, limit: ByteSize) -> Result<Self, CacheError> {
        let cache = Self { folder, limit, index: Mutex::default() };
        let mut found = cache.scan().map_err(|source| cache.io(source))?;
        found.sort();
        for (_, hash, size) in found {
            cache.admit(hash, size);
        }
        Ok(cache)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn limit(&self) -> ByteSize {
        self.limit
    }

    /// Asking counts as a use, so that the uploads that follow do not push the file out.
    pub fn holds(&self, hash: Sha256) -> bool {
        let size = self.path(hash).metadata().map(|file| file.len());
        size.is_ok_and(|size| self.admit(hash, size))
    }

    pub fn check_size(&self, bytes: usize) -> Result<(), CacheError> {
        if bytes as u64 > self.limit.0 { Err(CacheError::TooLarge(self.limit)) } else { Ok(()) }
    }

    pub fn store(&self, hash: Sha256, content: &[u8]) -> Result<(), CacheError> {
        self.check_size(content.len())?;
        if Sha256::of(content) != hash {
            return Err(CacheError::Mismatch(hash));
        }
        self.admit(hash, content.len() as u64);
        // A file is renamed into place and never written again, so workers may map it.
        let written = tempfile::NamedTempFile::new_in(&self.folder).and_then(|mut file| {
            file.write_all(content)?;
            Ok(file.persist(self.path(hash))?)
        });
        written.map(drop).map_err(|source| self.io(source))
    }

    /// Makes this the most recently used file, and room for it. False if it can never fit.
    fn admit(&self, hash: Sha256, size: u64) -> bool {
        let mut index = self.index();
        index.remove(hash);
        index.uses += 1;
        let used = index.uses;
        index.files.insert(hash, (used, size));
        index.by_use.insert(used, hash);
        index.bytes += size;
        while index.bytes > self.limit.0 {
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
            if let Ok(hash) = entry.file_name().to_string_lossy().parse() {
                let file = entry.metadata()?;
                found.push((file.modified()?, hash, file.len()));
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

    fn io(&self, source: io::Error) -> CacheError {
        CacheError::Io { folder: self.folder.clone(), source }
    }
}

impl Index {
    fn remove(&mut self, hash: Sha256) {
        if let Some((used, size)) = self.files.remove(&hash) {
            self.by_use.remove(&used);
            self.bytes -= size;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store(cache: &Cache, content: &str) -> Sha256 {
        let hash = Sha256::of(content.as_bytes());
        cache.store(hash, content.as_bytes()).unwrap();
        hash
    }

    #[test]
    fn the_least_recently_used_file_goes_and_strangers_stay() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("notes.txt"), "far more than ten bytes").unwrap();
        let cache = Cache::open(folder.path().into(), ByteSize(10)).unwrap();
        let (first, second) = (store(&cache, "aaaa"), store(&cache, "bbbb"));
        assert!(cache.holds(first));
        let third = store(&cache, "cccc");
        assert_eq!([first, second, third].map(|hash| cache.holds(hash)), [true, false, true]);

        let smaller = Cache::open(folder.path().into(), ByteSize(4)).unwrap();
        assert_ne!(smaller.holds(first), smaller.holds(third));
        assert!(folder.path().join("notes.txt").exists());
    }

    #[test]
    fn a_wrong_or_oversized_upload_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(folder.path().into(), ByteSize(4)).unwrap();
        assert!(matches!(cache.store(Sha256::of(b"a"), b"b"), Err(CacheError::Mismatch(_))));
        let large = cache.store(Sha256::of(b"large"), b"large");
        assert!(matches!(large, Err(CacheError::TooLarge(_))));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
