//! Fetches runtimes that their makers publish only inside Python wheels, into the user's cache.

use std::fs::{self, File};
use std::io::{Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use wattrig_types::text::one_of;
use wattrig_types::{Fault, Sha256};

/// A library inside a wheel, pinned to the byte.
pub struct Runtime {
    name: &'static str,
    package: &'static str,
    version: &'static str,
    member: &'static str,
    builds: &'static [Build],
}

struct Build {
    architecture: &'static str,
    wheel_sha256: &'static str,
    library_sha256: &'static str,
}

/// The only wheel of Google's that exports TFLite's C API. It may do so by accident, which is one
/// more reason for the pin.
pub const TFLITE: Runtime = Runtime {
    name: "tflite",
    package: "litert-lm-api",
    version: "0.18.1",
    member: "litert_lm/liblitert-lm.so",
    builds: &[
        Build {
            architecture: "x86_64",
            wheel_sha256: "b2fe9b9a87afe991a7b0d29615b0bfc3d41c7a0ac28e9c54436676482bca2e5b",
            library_sha256: "b837c18cc98920ea0f979c454795dcabb6c1f132b9b4a4a309243e67d62e94b9",
        },
        Build {
            architecture: "aarch64",
            wheel_sha256: "9c0e02bf7596693d9adbf6bfbb1bf08ae60c61abf9fa22dff19e5afe6af276f2",
            library_sha256: "9a2ad189678a4c2148eb498ac4785272cb37f96dc07a3a6019553963b363c00c",
        },
    ],
};

const RUNTIMES: [&Runtime; 1] = [&TFLITE];

/// wattrig's folder in the user's cache.
pub fn cache_dir() -> Result<PathBuf, Fault> {
    let cache = dirs::cache_dir().map(|cache| cache.join("wattrig"));
    cache.ok_or_else(|| Fault::new("this user has no cache folder", "set HOME or XDG_CACHE_HOME"))
}

impl Runtime {
    pub fn named(name: &str) -> Result<&'static Self, Fault> {
        RUNTIMES.into_iter().find(|runtime| runtime.name == name).ok_or_else(|| {
            let help = one_of(name, RUNTIMES.map(|runtime| runtime.name));
            Fault::new(format!("wattrig cannot install `{name}`"), help)
        })
    }

    /// Where the library is, once installed.
    pub fn library(&self) -> Result<PathBuf, Fault> {
        let file = self.member.rsplit('/').next().unwrap_or(self.member);
        Ok(cache_dir()?.join("runtimes").join(format!("{}-{}", self.name, self.version)).join(file))
    }

    /// False too if the library is there but damaged.
    pub fn is_installed(&self) -> Result<bool, Fault> {
        let want = self.build()?.library_sha256;
        Ok(fs::read(self.library()?).is_ok_and(|library| Sha256::of(&library).to_string() == want))
    }

    pub fn install(&self) -> Result<(), Fault> {
        let (build, library) = (self.build()?, self.library()?);
        let folder = library.parent().expect("the library lies in a folder");
        let disk = |error: std::io::Error| {
            let help = "free some space there, or set XDG_CACHE_HOME to another folder";
            Fault::caused(format!("cannot install into {}", folder.display()), &error, help)
        };
        let scratch = fs::create_dir_all(folder).and_then(|()| tempfile::tempdir_in(folder));
        let scratch = scratch.map_err(disk)?;
        self.download(build, scratch.path())?;
        let wheel = only_file(scratch.path()).map_err(disk)?;
        let hash = Sha256::of(&wheel).to_string();
        if hash != build.wheel_sha256 {
            return Err(Fault::new(
                format!(
                    "the wheel that pip gave has the SHA-256 {hash}, not {}",
                    build.wheel_sha256
                ),
                "nothing was installed; check which index or mirror pip is set up to use",
            ));
        }
        // Unpacked beside its place and renamed, so that no worker can load half a library.
        let unpacked = scratch.path().join("library");
        let unpack = || {
            let mut content = Vec::new();
            zip::ZipArchive::new(Cursor::new(wheel))?
                .by_name(self.member)?
                .read_to_end(&mut content)?;
            let mut file = File::create(&unpacked)?;
            file.write_all(&content).and(file.sync_all())?;
            fs::rename(&unpacked, &library)
        };
        unpack().map_err(disk)
    }

    fn download(&self, build: &Build, into: &Path) -> Result<(), Fault> {
        let requirement = format!("{}=={}", self.package, self.version);
        let help = "check that python3 and pip are installed, and that `pip download` works here";
        // The library needs no Python, so any host may ask for the wheel of a supported one.
        let output = Command::new("python3")
            .args(["-m", "pip", "download", "--quiet", "--no-input", "--no-deps"])
            .args(["--only-binary=:all:", "--python-version=3.11"])
            .arg(format!("--platform=manylinux_2_27_{}", build.architecture))
            .arg("--dest")
            .arg(into)
            .arg(&requirement)
            .stdin(Stdio::null())
            .output()
            .map_err(|error| Fault::caused("cannot run python3", &error, help))?;
        if output.status.success() {
            return Ok(());
        }
        let printed = String::from_utf8_lossy(&output.stderr);
        let reason = printed.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        Err(Fault::new(format!("pip could not download {requirement}: {reason}"), help))
    }

    fn build(&self) -> Result<&Build, Fault> {
        let architecture = std::env::consts::ARCH;
        self.builds.iter().find(|build| build.architecture == architecture).ok_or_else(|| {
            let help = "build the library yourself, and name it in the agent's configuration";
            Fault::new(format!("no wheel has {} for {architecture}", self.name), help)
        })
    }
}

fn only_file(folder: &Path) -> std::io::Result<Vec<u8>> {
    let entry = folder.read_dir()?.next().ok_or_else(|| std::io::Error::other("pip saved nothing"));
    fs::read(entry??.path())
}
