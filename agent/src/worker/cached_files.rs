//! Reads models and samples from the agent's cache, where each file is named by its hash. Large
//! files are memory-mapped, so that all worker processes share one copy.

#![allow(unsafe_code, reason = "mapping a file")]

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use memmap2::MmapOptions;
use wattrig_proto::hash_from_wire;
use wattrig_types::{Fault, Sha256};

/// A file below this size is copied: Linux allows a process only about 65,000 mappings.
const MIN_MAPPED_BYTES: u64 = 32 << 10;

/// Returns a file's content, after checking it against its hash. A damaged file is removed.
pub fn read(cache: &Path, hash: Sha256) -> Result<Bytes, Fault> {
    let path = cache.join(hash.to_string());
    let content = map_or_copy(&path).map_err(|error| {
        let help = "the model and the loaded samples must fit in the cache together: raise the \
                    agent's `cache_size`, or lower the study key `performance_samples`";
        let message = format!("cannot read {} from the agent's cache", path.display());
        Fault::with_cause(message, &error, help).with_code(Fault::CACHE_DAMAGED)
    })?;
    // An SD card can damage a file. Hashing also loads every page before anything is timed.
    if Sha256::of(&content) != hash {
        let _ = std::fs::remove_file(&path);
        let message = format!("{} was damaged on the agent's disk", path.display());
        return Err(Fault::new(message, "if it happens again, replace that disk")
            .with_code(Fault::CACHE_DAMAGED));
    }
    Ok(content)
}

/// Removes all damaged files at once, so that the controller needs only one retry to resend them.
pub fn remove_damaged<'a>(cache: &Path, hashes: impl Iterator<Item = &'a Bytes>) {
    for hash in hashes.filter_map(|hash| hash_from_wire(hash).ok()) {
        let _ = read(cache, hash); // This removes the file if it is damaged.
    }
}

fn map_or_copy(path: &Path) -> io::Result<Bytes> {
    let mut file = File::open(path)?;
    if file.metadata()?.len() < MIN_MAPPED_BYTES {
        let mut content = Vec::new();
        file.read_to_end(&mut content)?;
        return Ok(content.into());
    }
    // SAFETY: the cache never changes a file in place. It only unlinks or replaces one, and
    // neither changes the bytes of an existing mapping.
    Ok(Bytes::from_owner(unsafe { MmapOptions::new().map(&file) }?))
}
