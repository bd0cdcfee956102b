//! A small disk that can be filled.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use crate::support::Bench;
use crate::support::python::run_checked;

/// It is unmounted when it is dropped.
pub struct Disk(PathBuf);

impl Disk {
    /// At the bench's folder `name`. `size` is such as `64k`.
    pub fn mount(bench: &Bench, name: &str, size: &str) -> Self {
        fs::create_dir(bench.path(name)).unwrap();
        let disk = Self(bench.path(name));
        disk.set_options(&format!("size={size}"));
        disk
    }

    pub fn resize(&self, size: &str) {
        self.set_options(&format!("remount,size={size}"));
    }

    /// With another program's file.
    pub fn fill(&self) {
        let mut ballast = File::create(self.0.join("ballast")).unwrap();
        let error = std::io::copy(&mut std::io::repeat(0), &mut ballast).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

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
