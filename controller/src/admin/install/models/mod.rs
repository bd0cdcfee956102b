//! Downloads the files of a published model into the user's cache.

#[cfg(test)]
mod tests;
mod transfer;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use wattrig_types::{Fault, Sha256};

use super::disk_fault;
use crate::progress::Progress;
use crate::study::published_models::{Checksum, Download, PublishedModel};

/// This environment variable may hold the URL of a folder to use instead of the publishers' sites.
const MIRROR_VARIABLE: &str = "WATTRIG_MODEL_MIRROR";

impl PublishedModel {
    pub fn install(&self, progress: &Progress) -> Result<(), Fault> {
        let folder = self.folder()?;
        let mirror = std::env::var(MIRROR_VARIABLE).ok().filter(|url| !url.is_empty());
        for download in self.downloads {
            download.install(&folder, mirror.as_deref(), progress)?;
        }
        Ok(())
    }
}

impl Download {
    fn install(
        &self,
        folder: &Path,
        mirror: Option<&str>,
        progress: &Progress,
    ) -> Result<(), Fault> {
        // Another process may be installing the same model.
        let _lock = create_and_lock(folder).map_err(|error| disk_fault(folder, &error))?;
        if !self.is_intact(folder) {
            let partial = folder.join(format!("{}.partial", self.url_file_name()));
            let url = match mirror {
                Some(mirror) => {
                    format!("{}/{}", mirror.trim_end_matches('/'), self.url_file_name())
                }
                None => self.url.into(),
            };
            self.fetch_checked(&url, &partial, progress)?;
            self.move_into_place(&partial, folder).map_err(|error| disk_fault(folder, &error))?;
        }
        // If wattrig cannot read the model's format, a manifest describes its inputs and outputs.
        if let Some(tensors) = self.tensors_toml {
            let manifest = format!("file = '{}'\n{tensors}\n", self.cached_name());
            fs::write(self.path_to_open(folder), manifest)
                .map_err(|error| disk_fault(folder, &error))?;
        }
        Ok(())
    }

    /// Whether the installed file matches the hash that was saved beside it. The published checksum
    /// cannot show that, because it may be the checksum of an archive, which is not kept.
    fn is_intact(&self, folder: &Path) -> bool {
        let Ok(content) = fs::read(folder.join(self.cached_name())) else { return false };
        let saved = fs::read_to_string(folder.join(self.hash_file_name()));
        saved.is_ok_and(|saved| saved == self.hash_line(&content))
    }

    fn hash_file_name(&self) -> String {
        format!("{}.sha256", self.cached_name())
    }

    fn hash_line(&self, content: &[u8]) -> String {
        format!("{}  {}\n", Sha256::of(content), self.cached_name())
    }

    /// Downloads into the file `partial`, resuming if it has content. Removes it if it is wrong.
    fn fetch_checked(&self, url: &str, partial: &Path, progress: &Progress) -> Result<(), Fault> {
        let file = File::options().append(true).create(true).open(partial);
        let mut file = file.map_err(|error| self.download_fault(url, &error))?;
        let is_resumed = file.metadata().is_ok_and(|file| file.len() > 0);
        let verb = if is_resumed { "resuming" } else { "downloading" };
        progress.note(format!("{verb} {url}"));
        transfer::download(url, &mut file, progress)
            .map_err(|error| self.download_fault(url, &error))?;
        let mismatch = self.find_mismatch(partial).map_err(|e| self.download_fault(url, &e))?;
        let Some(mismatch) = mismatch else {
            if let Checksum::Unpublished = self.checksum {
                let checked = "wattrig only checked that the file is a complete model";
                progress
                    .note(format!("{} has no published checksum: {checked}", self.url_file_name()));
            }
            return Ok(());
        };
        fs::remove_file(partial).map_err(|error| self.download_fault(url, &error))?;
        // The bytes from the earlier download may be the wrong ones, so it starts again from zero.
        if is_resumed {
            return self.fetch_checked(url, partial, progress);
        }
        let help = "it was not installed; check what a proxy or mirror serves at that address";
        Err(Fault::new(format!("{url} is not the published file: {mismatch}"), help))
    }

    /// Says how a downloaded file differs from the published one. `None` means that it does not.
    fn find_mismatch(&self, file: &Path) -> io::Result<Option<String>> {
        if !matches!(self.checksum, Checksum::Unpublished) {
            return self.checksum.mismatch(file);
        }
        Ok(wattrig_model::Model::read(file).err().map(|_| "it is not a complete model".into()))
    }

    fn download_fault(&self, url: &str, error: &dyn std::error::Error) -> Fault {
        let help = format!(
            "run the command again, to resume the download; or set {MIRROR_VARIABLE} to an \
             address that has {}",
            self.url_file_name()
        );
        Fault::with_cause(format!("cannot download {url}"), error, help)
    }

    fn move_into_place(&self, download: &Path, folder: &Path) -> io::Result<()> {
        let content = self.unpack(download)?;
        fs::write(folder.join(self.hash_file_name()), self.hash_line(&content))?;
        // The whole file is renamed into place, so that no run can read half of it.
        let temporary = folder.join("staged");
        fs::write(&temporary, content)?;
        fs::rename(&temporary, folder.join(self.cached_name()))?;
        fs::remove_file(download)
    }

    /// Returns the model's content: the download itself, or the file `member` of an archive.
    fn unpack(&self, download: &Path) -> io::Result<Vec<u8>> {
        let Some(member) = self.member else { return fs::read(download) };
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(File::open(download)?));
        for entry in archive.entries()? {
            let mut entry = entry?;
            if entry.path()?.ends_with(member) {
                let mut content = Vec::new();
                entry.read_to_end(&mut content)?;
                return Ok(content);
            }
        }
        Err(io::Error::other(format!("{} has no {member}", self.url_file_name())))
    }
}

/// Waits until no other process has `folder` locked. The lock lasts until the result is dropped.
fn create_and_lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let handle = File::open(folder)?;
    handle.lock()?;
    Ok(handle)
}
