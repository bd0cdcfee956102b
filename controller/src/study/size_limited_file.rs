//! Reads a file with a limit on its size, so that a huge file cannot fill the memory.

use std::io::{self, Read};
use std::path::Path;

/// Returns the file's bytes, or `None` if the file has more than `max_bytes`.
pub(super) fn read_within_limit(path: &Path, max_bytes: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    wattrig_types::files::open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= max_bytes).then_some(bytes))
}
