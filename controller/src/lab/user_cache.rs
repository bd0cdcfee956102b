//! The folder where wattrig keeps downloads and prepared images on the controller's host.

use std::path::PathBuf;

use wattrig_types::Fault;

/// Returns wattrig's folder in the user's cache.
pub fn cache_dir() -> Result<PathBuf, Fault> {
    let cache = dirs::cache_dir().map(|cache| cache.join("wattrig"));
    cache.ok_or_else(|| Fault::new("this user has no cache folder", "set HOME or XDG_CACHE_HOME"))
}
