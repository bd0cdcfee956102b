//! Downloads the files of a published model into the user's cache.

mod transfer;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use wattrig_types::{Fault, Sha256};

use crate::progress::{Progress, Update};
use crate::study::published_models::{Checksum, Download, PublishedModel};

/// An address under which each file is to be found by its name, in place of its maker's.
const MIRROR: &str = "WATTRIG_MODEL_MIRROR";

impl PublishedModel {
    /// Brings those of its files that are missing or damaged.
    pub fn install(&self, progress: &Progress) -> Result<(), Fault> {
        let (folder, mirror) =
            (self.folder()?, std::env::var(MIRROR).ok().filter(|at| !at.is_empty()));
        self.downloads.iter().try_for_each(|one| one.install(&folder, mirror.as_deref(), progress))
    }
}

impl Download {
    fn install(
        &self,
        folder: &Path,
        mirror: Option<&str>,
        progress: &Progress,
    ) -> Result<(), Fault> {
        let disk = |error: io::Error| {
            let help = "free some space there, or set XDG_CACHE_HOME to another folder";
            Fault::caused(format!("cannot install into {}", folder.display()), &error, help)
        };
        // Another process may be installing it too.
        let turn = fs::create_dir_all(folder).and_then(|()| File::open(folder)).map_err(disk)?;
        turn.lock().map_err(disk)?;
        // An archive is not kept, so its checksum cannot tell later whether the file is still whole.
        let (kept, receipt) = (
            folder.join(self.cached_name()),
            folder.join(format!("{}.sha256", self.cached_name())),
        );
        let line = |content: &[u8]| format!("{}  {}\n", Sha256::of(content), self.cached_name());
        let is_whole = fs::read(&kept).is_ok_and(|content| {
            fs::read_to_string(&receipt).is_ok_and(|was| was == line(&content))
        });
        if !is_whole {
            let partial = folder.join(format!("{}.partial", self.name()));
            let address = mirror.map_or(self.address.into(), |at| {
                format!("{}/{}", at.trim_end_matches('/'), self.name())
            });
            self.bring(&address, &partial, progress)?;
            let content = self.unpack(&partial).map_err(disk)?;
            fs::write(&receipt, line(&content)).map_err(disk)?;
            // Renamed into place whole, so that no run can read half of it.
            let staged = folder.join("staged");
            fs::write(&staged, content).and_then(|()| fs::rename(&staged, &kept)).map_err(disk)?;
            fs::remove_file(partial).map_err(disk)?;
        }
        let manifest =
            self.tensors.map(|tensors| format!("file = '{}'\n{tensors}\n", self.cached_name()));
        manifest.map_or(Ok(()), |text| fs::write(self.to_run(folder), text)).map_err(disk)
    }

    /// Leaves in `partial` the whole download, checked.
    fn bring(&self, address: &str, partial: &Path, progress: &Progress) -> Result<(), Fault> {
        let failed = |error: &dyn std::error::Error| {
            let help = format!(
                "run it again, and it goes on from where it stopped; or set {MIRROR} to an address that has {}",
                self.name()
            );
            Fault::caused(format!("cannot download {address}"), error, help)
        };
        let mut file = File::options()
            .append(true)
            .create(true)
            .open(partial)
            .map_err(|error| failed(&error))?;
        let is_resumed = file.metadata().is_ok_and(|file| file.len() > 0);
        let verb = if is_resumed { "resuming" } else { "downloading" };
        progress.send(Update::Note(format!("{verb} {address}")));
        transfer::complete(address, &mut file, progress).map_err(|error| failed(&error))?;
        let flaw = match self.checksum {
            Checksum::Unpublished => {
                wattrig_model::Model::read(partial).err().map(|_| "it is no whole model".into())
            }
            checksum => checksum.mismatch(partial).map_err(|error| failed(&error))?,
        };
        let Some(flaw) = flaw else {
            if let Checksum::Unpublished = self.checksum {
                progress.send(Update::Note(format!(
                    "{} has no published checksum: it was only checked to be a whole model",
                    self.name()
                )));
            }
            return Ok(());
        };
        fs::remove_file(partial).map_err(|error| failed(&error))?;
        // What was there before may be to blame.
        if is_resumed {
            return self.bring(address, partial, progress);
        }
        let help = "it was not installed; check what a proxy or mirror serves at that address";
        Err(Fault::new(format!("{address} is not the published file: {flaw}"), help))
    }

    fn unpack(&self, download: &Path) -> io::Result<Vec<u8>> {
        let Some(member) = self.member else { return fs::read(download) };
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(File::open(download)?));
        for entry in archive.entries()? {
            let (mut entry, mut content) = (entry?, Vec::new());
            if entry.path()?.ends_with(member) {
                return entry.read_to_end(&mut content).map(|_| content);
            }
        }
        Err(io::Error::other(format!("{} has no {member}", self.name())))
    }
}

#[cfg(test)]
mod tests;
