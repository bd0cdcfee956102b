//! Finds the folder for downloaded or derived files: runtimes, models, samples, resized images.

use std::path::PathBuf;

use crate::Fault;

/// Returns wattrig's folder in the user's cache, usually `~/.cache/wattrig`. It may not exist yet.
pub fn cache_dir() -> Result<PathBuf, Fault> {
    let cache = dirs::cache_dir().map(|cache| cache.join("wattrig"));
    cache.ok_or_else(|| Fault::new("this user has no cache folder", "set HOME or XDG_CACHE_HOME"))
}
