//! The recipe by which `wattrig install` fetches a runtime's libraries. Each runtime's module in
//! `wattrig-sut` declares its recipe, and the controller follows it.

use std::path::Path;

/// A folder of libraries, unpacked from Python wheels that must have the hashes given here.
pub struct Package {
    pub name: &'static str,
    /// The name of the folder, inside the folder of all installed runtimes.
    pub folder: &'static str,
    /// The file in the folder that a worker process loads.
    pub library: &'static str,
    pub builds: &'static [Build],
    /// Returns the steps by which a user fills `folder` by hand, on a host that no build runs on.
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

/// A Python wheel, which is a zip file. The libraries that wattrig takes from one need no Python.
pub struct Wheel {
    /// The name and the version, as pip takes them: `NAME==VERSION`.
    pub requirement: &'static str,
    /// This field and `platform` are passed to pip, to choose one wheel file. `sha256` is its hash.
    pub python_version: &'static str,
    pub platform: &'static str,
    pub sha256: &'static str,
    /// A file is unpacked if its path in the wheel starts with one of these prefixes.
    pub path_prefixes: &'static [&'static str],
}

impl Package {
    pub fn build_it_yourself(_folder: &Path, _architecture: &str) -> String {
        "build the library yourself, and give its path in the agent's configuration".into()
    }
}
