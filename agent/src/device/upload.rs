//! Receives files from a controller into the agent's cache. Chunks go to disk as they arrive.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use sha2::Digest;
use tempfile::NamedTempFile;
use tonic::{Status, Streaming};
use wattrig_proto::{WireError, hash_from_wire, v1};
use wattrig_types::Sha256;

use super::cache::CacheError;
use super::state::Agent;
use super::statuses::{failed_precondition, invalid_argument, run_blocking};

/// Chunks are buffered up to this size, so that a small file is written in one blocking call.
const BUFFER_BYTES: usize = 1 << 20;

struct Upload {
    agent: Arc<Agent>,
    file: Option<NamedTempFile>,
    hasher: sha2::Sha256,
    buffer: Vec<u8>,
    received_bytes: u64,
}

/// Receives files one after another. The last chunk of each file carries the file's hash.
pub(super) async fn receive(
    agent: &Arc<Agent>,
    mut chunks: Streaming<v1::Chunk>,
) -> Result<(), Status> {
    let mut upload = Upload::new(agent);
    while let Some(v1::Chunk { data, sha256 }) = chunks.message().await? {
        upload.count_received(data.len() as u64)?;
        if !sha256.is_empty() {
            let hash = hash_from_wire(&sha256).map_err(invalid_argument)?;
            let complete = std::mem::replace(&mut upload, Upload::new(agent));
            let finished = run_blocking(move || complete.finish(&data, hash)).await?;
            finished.map_err(failed_precondition)?;
        } else if upload.buffer.len() + data.len() < BUFFER_BYTES {
            upload.buffer.extend_from_slice(&data);
        } else {
            let written = run_blocking(move || upload.write(&data).map(|()| upload)).await?;
            upload = written.map_err(failed_precondition)?;
        }
    }
    let has_unfinished_file = upload.received_bytes > 0;
    if has_unfinished_file {
        return Err(invalid_argument(WireError::Missing("hash for the last uploaded file")));
    }
    Ok(())
}

impl Upload {
    fn new(agent: &Arc<Agent>) -> Self {
        let hasher = sha2::Sha256::new();
        Self { agent: Arc::clone(agent), file: None, hasher, buffer: Vec::new(), received_bytes: 0 }
    }

    /// Fails if all the uploads in progress together exceed the cache's limit. The cache's own
    /// total omits them, because it makes room for a file only after the file's hash is verified.
    fn count_received(&mut self, bytes: u64) -> Result<(), Status> {
        let Agent { cache, uploading_bytes, .. } = &*self.agent;
        self.received_bytes += bytes;
        if uploading_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > cache.max_size.0 {
            return Err(failed_precondition(CacheError::TooLarge(cache.max_size)));
        }
        Ok(())
    }

    fn write(&mut self, chunk: &[u8]) -> Result<(), CacheError> {
        let cache = &self.agent.cache;
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(cache.new_upload_file()?),
        };
        for part in [&std::mem::take(&mut self.buffer), chunk] {
            self.hasher.update(part);
            file.write_all(part).map_err(|source| cache.io_error(source))?;
        }
        Ok(())
    }

    fn finish(mut self, last_chunk: &[u8], hash: Sha256) -> Result<(), CacheError> {
        self.write(last_chunk)?;
        if Sha256(self.hasher.finalize_reset().into()) != hash {
            return Err(CacheError::HashMismatch(hash));
        }
        let file = self.file.take().expect("the file was just written");
        self.agent.cache.insert(file, hash, self.received_bytes)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.agent.uploading_bytes.fetch_sub(self.received_bytes, Ordering::Relaxed);
    }
}
