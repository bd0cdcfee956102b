//! Describes how `wattrig install` fetches a runtime's libraries. Each runtime's module in
//! `wattrig-sut` declares one [`Package`], and the controller installs it.

use std::path::Path;

/// A runtime's libraries. They are unpacked into one folder, from Python wheels with known hashes.
pub struct Package {
    pub name: &'static str, // As in `wattrig install NAME`.
    /// The name of the folder, inside the folder of all installed runtimes.
    pub folder: &'static str,
    /// The file in the folder that a worker process loads.
    pub library: &'static str,
    pub builds: &'static [Build],
    /// Tells a user how to fill `folder` by hand, if none of `builds` can run on the host.
    pub manual_steps: fn(folder: &Path, architecture: &str) -> String,
}

/// A package's files for one processor architecture.
pub struct Build {
    /// The architecture as `std::env::consts::ARCH` names it, such as `x86_64`.
    pub architecture: &'static str,
    /// Whether this host's processor has every instruction that the build uses.
    pub processor_is_supported: fn() -> bool,
    /// The wheels are unpacked in order, and a later file replaces an earlier one of the same name.
    pub wheels: &'static [Wheel],
    /// The hash of the installed folder: what `LC_ALL=C sha256sum * | sha256sum` prints in it.
    pub installed_files_sha256: &'static str,
}

/// A Python wheel, which is a zip file. wattrig takes only libraries that run without Python.
pub struct Wheel {
    /// The name and the version, as pip takes them: `NAME==VERSION`.
    pub requirement: &'static str,
    /// pip chooses one wheel file by `python_version` and `platform`. `sha256` is that file's hash.
    pub python_version: &'static str,
    pub platform: &'static str,
    pub sha256: &'static str,
    /// A file is unpacked if its path in the wheel starts with one of these prefixes.
    pub path_prefixes: &'static [&'static str],
}

impl Package {
    /// A value for `manual_steps`, for a package that has no more specific advice.
    pub fn build_it_yourself(_folder: &Path, _architecture: &str) -> String {
        "build the library yourself, and give its path in the agent's configuration".into()
    }
}
