//! Reads the agent's cache. Large files are mapped, so that all workers share one copy in memory.

#![allow(unsafe_code, reason = "mapping a file")]

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use memmap2::MmapOptions;
use wattrig_proto::hash_from_wire;
use wattrig_types::{Fault, Sha256};

/// Smaller files are copied: a process may have only about 65,000 mappings.
const SMALLEST_MAPPED: u64 = 32 << 10;

pub fn read(cache: &Path, hash: Sha256) -> Result<Bytes, Fault> {
    let path = cache.join(hash.to_string());
    let content = map_or_copy(&path).map_err(|error| {
        let help = "the model and the loaded samples must fit in the cache together: raise the \
                    agent's `cache_size`, or lower `performance_samples`";
        Fault::caused(
            format!("cannot read {} from the agent's cache", path.display()),
            &error,
            help,
        )
        .coded(Fault::CACHE_DAMAGED)
    })?;
    // SD cards rot. Hashing also brings every page into memory before anything is timed.
    if Sha256::of(&content) != hash {
        let _ = std::fs::remove_file(&path);
        let message = format!("{} was damaged on the agent's disk", path.display());
        return Err(Fault::new(message, "if it happens again, replace that disk")
            .coded(Fault::CACHE_DAMAGED));
    }
    Ok(content)
}

/// Removes each of these files that is damaged, so that the controller can mend them all at once.
pub fn weed<'a>(cache: &Path, hashes: impl Iterator<Item = &'a Bytes>) {
    hashes.flat_map(|hash| hash_from_wire(hash)).for_each(|hash| drop(read(cache, hash)));
}

fn map_or_copy(path: &Path) -> io::Result<Bytes> {
    let mut file = File::open(path)?;
    if file.metadata()?.len() < SMALLEST_MAPPED {
        let mut content = Vec::new();
        file.read_to_end(&mut content)?;
        return Ok(content.into());
    }
    // SAFETY: the cache never changes a file in place. It only unlinks or replaces one, and
    // neither touches a mapping.
    Ok(Bytes::from_owner(unsafe { MmapOptions::new().map(&file) }?))
}
