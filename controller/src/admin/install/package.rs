//! Installs a runtime's package: downloads the Python wheels that contain the runtime's libraries,
//! and unpacks and checks them. A build is the set of wheels for one processor architecture.

use std::path::{Path, PathBuf};
use std::{fs, io};

use itertools::Itertools;
use wattrig_types::user_cache::cache_dir;
use wattrig_types::{Build, Fault, Package, Sha256};

use super::{disk_fault, wheel};

pub fn runtimes_folder() -> Result<PathBuf, Fault> {
    Ok(cache_dir()?.join("runtimes"))
}

pub struct PackageInstaller<'a> {
    pub package: &'a Package,
    pub runtimes_folder: &'a Path,
    /// The processor architecture to install for, as `std::env::consts::ARCH` names it.
    pub architecture: &'a str,
}

impl PackageInstaller<'_> {
    pub fn library_path(&self) -> PathBuf {
        self.folder().join(self.package.library)
    }

    /// Whether the package is installed and undamaged. If no build suits this processor, the user
    /// must supply the library. Any library is then accepted, except one of the package's builds.
    pub fn is_installed(&self) -> bool {
        let Ok(found) = hash_of_files(&self.folder()) else {
            return self.find_build().is_err() && self.library_path().is_file();
        };
        if let Ok(build) = self.find_build() {
            return found == build.installed_files_sha256;
        }
        let is_for_other_processor =
            self.package.builds.iter().any(|build| found == build.installed_files_sha256);
        self.library_path().is_file() && !is_for_other_processor
    }

    pub fn install(&self, on_download: impl Fn(&str)) -> Result<(), Fault> {
        let build = self.find_build()?;
        let scratch = fs::create_dir_all(self.runtimes_folder)
            .and_then(|()| tempfile::tempdir_in(self.runtimes_folder))
            .map_err(|error| self.disk_fault(error))?;
        let unpacked = scratch.path().join("unpacked");
        fs::create_dir(&unpacked).map_err(|error| self.disk_fault(error))?;
        for wheel in build.wheels {
            on_download(wheel.requirement); // Announces the wheel, as `NAME==VERSION`.
            let content = wheel::download(wheel, scratch.path())?;
            wheel::unpack(wheel, &content, &unpacked).map_err(|error| self.disk_fault(error))?;
        }
        let found = hash_of_files(&unpacked).map_err(|error| self.disk_fault(error))?;
        let expected = build.installed_files_sha256;
        if found != expected {
            let message =
                format!("the unpacked files have the combined hash {found}, not {expected}");
            let help = "nothing was installed; check the disk for errors, and try again";
            return Err(Fault::new(message, help));
        }
        // The whole folder is renamed into place, so that no worker process can load half of it.
        let folder = self.folder();
        if folder.exists() {
            let replaced = scratch.path().join("replaced");
            fs::rename(&folder, replaced).map_err(|error| self.disk_fault(error))?;
        }
        fs::rename(&unpacked, folder).map_err(|error| self.disk_fault(error))
    }

    fn find_build(&self) -> Result<&Build, Fault> {
        let Package { name, builds, manual_steps, .. } = self.package;
        let processor = match builds.iter().find(|build| build.architecture == self.architecture) {
            // The processor must have every instruction that the build uses.
            Some(build) if (build.processor_is_supported)() => return Ok(build),
            Some(_) => "this processor",
            None => self.architecture,
        };
        let message =
            format!("no Python wheel has {name} for {processor}, so you must install it by hand");
        Err(Fault::new(message, manual_steps(&self.folder(), self.architecture)))
    }

    fn folder(&self) -> PathBuf {
        self.runtimes_folder.join(self.package.folder)
    }

    fn disk_fault(&self, error: io::Error) -> Fault {
        disk_fault(self.runtimes_folder, &error)
    }
}

/// Returns the hash that `LC_ALL=C sha256sum * | sha256sum` prints in the folder.
fn hash_of_files(folder: &Path) -> io::Result<String> {
    let mut names: Vec<_> = folder.read_dir()?.map_ok(|entry| entry.file_name()).try_collect()?;
    names.sort();
    let mut listing = String::new();
    for name in names {
        listing += &format!("{}  {}\n", Sha256::of(&fs::read(folder.join(&name))?), name.display());
    }
    Ok(Sha256::of(listing.as_bytes()).to_string())
}
