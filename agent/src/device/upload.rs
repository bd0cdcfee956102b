//! Takes a controller's files into the cache, through the disk and not through memory.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use sha2::Digest;
use tempfile::NamedTempFile;
use tonic::{Status, Streaming};
use wattrig_proto::{WireError, hash_from_wire, v1};
use wattrig_types::Sha256;

use super::cache::CacheError;
use super::{Agent, malformed, off_thread, refused};

/// Less than this is gathered first, so that a small file costs one trip to the disk's thread.
const WRITE_BYTES: usize = 1 << 20;

/// The file under way.
struct Upload {
    agent: Arc<Agent>,
    file: Option<NamedTempFile>,
    hasher: sha2::Sha256,
    unwritten: Vec<u8>,
    size: u64,
}

pub(super) async fn receive(
    agent: &Arc<Agent>,
    mut chunks: Streaming<v1::Chunk>,
) -> Result<(), Status> {
    let mut upload = Upload::new(agent);
    while let Some(v1::Chunk { data, sha256 }) = chunks.message().await? {
        upload.reserve(data.len() as u64)?;
        if !sha256.is_empty() {
            let hash = hash_from_wire(&sha256).map_err(malformed)?;
            let mut whole = std::mem::replace(&mut upload, Upload::new(agent));
            off_thread(move || whole.write(&data).and_then(|()| whole.keep(hash)))
                .await?
                .map_err(refused)?;
        } else if upload.unwritten.len() + data.len() < WRITE_BYTES {
            upload.unwritten.extend_from_slice(&data);
        } else {
            upload =
                off_thread(move || upload.write(&data).map(|()| upload)).await?.map_err(refused)?;
        }
    }
    if upload.size > 0 {
        Err(malformed(WireError::Missing("hash for its last file")))
    } else {
        Ok(())
    }
}

impl Upload {
    fn new(agent: &Arc<Agent>) -> Self {
        let (file, hasher, unwritten, size) = Default::default();
        Self { agent: Arc::clone(agent), file, hasher, unwritten, size }
    }

    /// Nothing leaves the cache for a file that is yet to be proved, so these have a limit apart.
    fn reserve(&mut self, bytes: u64) -> Result<(), Status> {
        let Agent { cache, uploading, .. } = &*self.agent;
        self.size += bytes;
        if uploading.fetch_add(bytes, Ordering::Relaxed) + bytes > cache.limit().0 {
            return Err(refused(CacheError::TooLarge(cache.limit())));
        }
        Ok(())
    }

    fn write(&mut self, last: &[u8]) -> Result<(), CacheError> {
        let cache = &self.agent.cache;
        let mut file = self.file.take().map_or_else(|| cache.begin(), Ok)?;
        for part in [&std::mem::take(&mut self.unwritten), last] {
            self.hasher.update(part);
            file.write_all(part).map_err(|source| cache.io(source))?;
        }
        self.file = Some(file);
        Ok(())
    }

    fn keep(&mut self, hash: Sha256) -> Result<(), CacheError> {
        if Sha256(self.hasher.finalize_reset().into()) != hash {
            return Err(CacheError::Mismatch(hash));
        }
        self.agent.cache.keep(self.file.take().expect("it was written"), hash, self.size)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.agent.uploading.fetch_sub(self.size, Ordering::Relaxed);
    }
}
