//! Provides a small disk that a test can fill.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use crate::support::Bench;
use crate::support::python::run_checked;

/// A mounted tmpfs. Dropping the value unmounts it.
pub struct Disk(PathBuf);

impl Disk {
    /// Mounts a disk at the folder `name` in the test's folder. An example of `size` is `64k`.
    pub fn mount(bench: &Bench, name: &str, size: &str) -> Self {
        fs::create_dir(bench.path(name)).unwrap();
        let disk = Self(bench.path(name));
        disk.set_options(&format!("size={size}"));
        disk
    }

    pub fn resize(&self, size: &str) {
        self.set_options(&format!("remount,size={size}"));
    }

    /// Fills the disk with one large file, as another program might.
    pub fn fill(&self) {
        let mut filler = File::create(self.0.join("ballast")).unwrap();
        let error = std::io::copy(&mut std::io::repeat(0), &mut filler).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

    /// Removes the file that `fill` wrote.
    pub fn free(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }

    fn set_options(&self, options: &str) {
        run_checked(
            Command::new("mount").args(["-t", "tmpfs", "-o", options, "tmpfs"]).arg(&self.0),
        );
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
