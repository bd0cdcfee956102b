//! Fetches runtimes that their makers publish inside Python wheels, and models, into the user's cache.

mod catalog;
mod models;
mod steps;
mod wheel;

use std::fs;
use std::path::{Path, PathBuf};

pub use catalog::{CORAL, MYRIAD, ONNXRUNTIME, OPENVINO, TFLITE};
use wattrig_types::text::one_of;
use wattrig_types::{Fault, Sha256};
use wheel::Wheel;

use crate::lab::cache_dir;
use crate::study::published_models::{MODELS, PublishedModel, model_names};

const RUNTIMES: [&Runtime; 5] = [&TFLITE, &OPENVINO, &ONNXRUNTIME, &MYRIAD, &CORAL];

/// A folder of libraries, pinned to the byte.
pub struct Runtime {
    pub name: &'static str,
    folder: &'static str,
    /// The one that a worker loads.
    library: &'static str,
    builds: &'static [Build],
    /// The way to it where there is no build: from the folder, and the architecture.
    steps: fn(&Path, &str) -> String,
}

struct Build {
    architecture: &'static str,
    /// Whether this processor has all the instructions that it uses.
    runs_here: fn() -> bool,
    /// Unpacked in order, each over the last.
    wheels: &'static [Wheel],
    /// Of what they leave, as [`fingerprint`] has it.
    fingerprint: &'static str,
}

pub enum Installable {
    Runtime(&'static Runtime),
    Model(&'static PublishedModel),
}

impl Installable {
    pub fn named(name: &str) -> Result<Self, Fault> {
        // A stick's name is the likeliest slip.
        let name = if name == "ncs2" { MYRIAD.name } else { name };
        let runtime = RUNTIMES.into_iter().find(|runtime| runtime.name == name).map(Self::Runtime);
        runtime.or(MODELS.iter().find(|model| model.name == name).map(Self::Model)).ok_or_else(
            || {
                let help = one_of(
                    name,
                    RUNTIMES.map(|runtime| runtime.name).into_iter().chain(model_names()),
                );
                Fault::new(format!("wattrig cannot install `{name}`"), help)
            },
        )
    }
}

impl Runtime {
    pub fn folder(&self) -> Result<PathBuf, Fault> {
        Ok(cache_dir()?.join("runtimes").join(self.folder))
    }

    /// Where the library is, once installed.
    pub fn library(&self) -> Result<PathBuf, Fault> {
        Ok(self.folder()?.join(self.library))
    }

    /// False too if some file is damaged. Where no build runs, the user has put another there.
    pub fn is_installed(&self) -> Result<bool, Fault> {
        let found = fingerprint(&self.folder()?).ok();
        let is_ours = self.builds.iter().any(|build| Some(build.fingerprint) == found.as_deref());
        Ok(match self.build(std::env::consts::ARCH) {
            Ok(build) => found.is_some_and(|found| found == build.fingerprint),
            Err(_) => self.library()?.is_file() && !is_ours,
        })
    }

    /// `announce` is told of each download.
    pub fn install(&self, announce: impl Fn(&str)) -> Result<(), Fault> {
        self.install_in(&self.folder()?, std::env::consts::ARCH, announce)
    }

    fn install_in(
        &self,
        folder: &Path,
        architecture: &str,
        announce: impl Fn(&str),
    ) -> Result<(), Fault> {
        let build = self.build(architecture)?;
        let parent = folder.parent().expect("the folder lies in the cache");
        let disk = |error: std::io::Error| {
            let help = "free some space there, or set XDG_CACHE_HOME to another folder";
            Fault::caused(format!("cannot install into {}", parent.display()), &error, help)
        };
        let scratch = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent));
        let scratch = scratch.map_err(disk)?;
        let unpacked = scratch.path().join("unpacked");
        fs::create_dir(&unpacked).map_err(disk)?;
        for wheel in build.wheels {
            announce(wheel.requirement);
            wheel.unpack(&wheel.download(scratch.path())?, &unpacked).map_err(disk)?;
        }
        let found = fingerprint(&unpacked).map_err(disk)?;
        if found != build.fingerprint {
            let message = format!(
                "the unpacked files have the fingerprint {found}, not {}",
                build.fingerprint
            );
            return Err(Fault::new(
                message,
                "nothing was installed; suspect the disk, and try again",
            ));
        }
        // Renamed into place whole, so that no worker can load half of it.
        if folder.exists() {
            fs::rename(folder, scratch.path().join("replaced")).map_err(disk)?;
        }
        fs::rename(&unpacked, folder).map_err(disk)
    }

    fn build(&self, architecture: &str) -> Result<&Build, Fault> {
        let folder = self.folder()?;
        let build = self.builds.iter().find(|build| build.architecture == architecture);
        build.filter(|build| (build.runs_here)()).ok_or_else(|| {
            let what = if build.is_some() { "this processor" } else { architecture };
            let message = format!("no wheel has {} for {what}, so it takes these steps", self.name);
            Fault::new(message, (self.steps)(&folder, architecture))
        })
    }
}

/// What `LC_ALL=C sha256sum * | sha256sum` prints in the folder.
fn fingerprint(folder: &Path) -> std::io::Result<String> {
    let mut names: Vec<_> =
        folder.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<std::io::Result<_>>()?;
    names.sort();
    let mut listing = String::new();
    for name in names {
        listing += &format!("{}  {}\n", Sha256::of(&fs::read(folder.join(&name))?), name.display());
    }
    Ok(Sha256::of(listing.as_bytes()).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tests of each device install the builds for the machine that they run on.
    #[test]
    fn arm64_gets_its_own_libraries_or_the_steps_to_them() {
        const ELF_MACHINE_AARCH64: [u8; 2] = 183_u16.to_le_bytes();
        let cache = tempfile::tempdir().unwrap();
        for runtime in [&TFLITE, &OPENVINO, &ONNXRUNTIME] {
            let folder = cache.path().join(runtime.name);
            runtime.install_in(&folder, "aarch64", |_| ()).unwrap();
            assert_eq!(
                fs::read(folder.join(runtime.library)).unwrap()[18..20],
                ELF_MACHINE_AARCH64
            );
        }
        for (runtime, step) in [(&MYRIAD, "_arm64.tgz"), (&CORAL, "DOCKER_CPUS=aarch64")] {
            let steps = runtime.install_in(cache.path(), "aarch64", |_| ()).unwrap_err().help;
            assert!(steps.contains(step) && steps.contains(runtime.folder), "{steps}");
        }
    }
}
