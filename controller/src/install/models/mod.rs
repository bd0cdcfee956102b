//! Published models, by name: their files in the user's cache, and the keys that they run with.

mod catalog;
mod checksum;
mod transfer;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub(super) use catalog::MODELS;
use checksum::Checksum;
use wattrig_types::{Fault, Sha256};

use super::cache_dir;
use crate::{Progress, Update};

/// An address under which each file is to be found by its name, in place of its maker's.
const MIRROR: &str = "WATTRIG_MODEL_MIRROR";

pub struct Model {
    pub name: &'static str,
    /// The first is for every kind of device that has none of its own.
    downloads: &'static [Download],
    pub(crate) defaults: &'static [(&'static str, &'static str)],
}

struct Download {
    address: &'static str,
    checksum: Checksum,
    kind: Option<&'static str>,
    /// The file to take, if it is a compressed tar archive.
    member: Option<&'static str>,
    /// The lines of a manifest, if only a `command` device can read it.
    tensors: Option<&'static str>,
}

impl Model {
    /// A file of that name comes first.
    pub(crate) fn meant_by(argument: &Path) -> Option<&'static Self> {
        MODELS.iter().find(|model| argument == Path::new(model.name) && !argument.is_file())
    }

    /// The model that has a file of this name and content.
    pub(crate) fn published_as(file: &Path) -> Option<&'static Self> {
        MODELS.iter().find(|model| model.downloads.iter().any(|download| download.is(file)))
    }

    pub fn folder(&self) -> Result<PathBuf, Fault> {
        Ok(cache_dir()?.join("models").join(self.name))
    }

    /// Where each is once it is installed, with the kind of device that it is for.
    pub(crate) fn files(&self) -> impl Iterator<Item = (Option<&'static str>, PathBuf)> {
        let folder = self.folder().unwrap_or_default();
        self.downloads.iter().map(move |one| (one.kind, one.to_run(&folder)))
    }

    /// `file` is one of [`Self::files`].
    pub(crate) fn require(&self, file: &Path) -> Result<(), Fault> {
        let message =
            format!("the model `{}` is not installed (there is no {})", self.name, file.display());
        let help = format!("run `wattrig install {}`", self.name);
        file.is_file().then_some(()).ok_or_else(|| Fault::new(message, help))
    }

    /// Brings those of its files that are missing or damaged.
    pub fn install(&self, progress: &Progress) -> Result<(), Fault> {
        let (folder, mirror) =
            (self.folder()?, std::env::var(MIRROR).ok().filter(|at| !at.is_empty()));
        self.downloads.iter().try_for_each(|one| one.install(&folder, mirror.as_deref(), progress))
    }
}

impl Download {
    const fn of(address: &'static str, checksum: Checksum) -> Self {
        Self { address, checksum, kind: None, member: None, tensors: None }
    }

    fn name(&self) -> &'static str {
        let path = self.address.split('?').next().unwrap_or_default();
        path.rsplit('/').next().unwrap_or_default()
    }

    fn is(&self, file: &Path) -> bool {
        file.ends_with(self.name())
            && !matches!(self.checksum, Checksum::Unpublished)
            && self.checksum.mismatch(file).is_ok_and(|mismatch| mismatch.is_none())
    }

    fn kept(&self) -> &'static str {
        self.member.unwrap_or(self.name())
    }

    fn to_run(&self, folder: &Path) -> PathBuf {
        let file = folder.join(self.kept());
        if self.tensors.is_some() { file.with_extension("toml") } else { file }
    }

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
        let (kept, receipt) =
            (folder.join(self.kept()), folder.join(format!("{}.sha256", self.kept())));
        let line = |content: &[u8]| format!("{}  {}\n", Sha256::of(content), self.kept());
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
        let manifest = self.tensors.map(|tensors| format!("file = '{}'\n{tensors}\n", self.kept()));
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
