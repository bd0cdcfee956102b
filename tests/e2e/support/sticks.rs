//! Simulates a host with USB sticks, and builds stand-ins for the libraries that drive the sticks.

use std::path::{Path, PathBuf};
use std::process::Command;

use wattrig_types::Sha256;

use super::Bench;
use super::python::run_checked;

#[path = "../../../xtask/src/headers.rs"]
mod headers;

pub const CORAL: &str = "1a6e:089a";
pub const BOOTED_CORAL: &str = "18d1:9302";
pub const NCS2: &str = "03e7:2485";

/// Google's package for Node.js, which holds a plain build of TFLite 2.9 and its headers.
const OLD_PACKAGE: &str = "tfjs-tflite-node@0.0.2";
const OLD_PACKAGE_SHA256: &str = "3be1632328a76a2475e5b6833253763c802c859433becb4d879ee1860e3b5284";

/// A version of TFLite: 2.9 from `OLD_PACKAGE`, or the one that `wattrig install` downloads.
#[derive(Clone, Copy, Debug)]
pub enum Tflite {
    Old,
    New,
}

impl Bench {
    /// Adds a USB device to the simulated host. `id` is `vendor:product`, and `speed` is in Mb/s.
    pub fn plug(&self, port: &str, id: &str, speed: u32) {
        let ((vendor, product), (bus, _)) =
            (id.split_once(':').unwrap(), port.split_once('-').unwrap());
        let attributes = [
            ("idVendor", vendor),
            ("idProduct", product),
            ("speed", &speed.to_string()),
            ("busnum", bus),
            ("devnum", "7"),
        ];
        for (name, value) in attributes {
            self.write(&format!("host/sys/bus/usb/devices/{port}/{name}"), format!("{value}\n"));
        }
        self.write(&format!("host/dev/bus/usb/{bus:0>3}/007"), "");
    }

    /// Builds the stand-in for libedgetpu in `coral/`, for the given version of TFLite. Sets the
    /// environment variables that point the agent to both libraries. `build` is DIRECT, THROTTLED
    /// or MUTE, as `edgetpu.cc` describes.
    pub fn install_coral(&self, version: Tflite, build: &str) {
        let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let _lock = super::locked("headers", std::fs::File::lock);
        let (tflite, headers, common) = match version {
            Tflite::New => (self.install("tflite"), headers::fetch(scratch).unwrap(), "core/c"),
            Tflite::Old => {
                let package = old_package(scratch);
                let machine = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
                (
                    package.join(format!("linux_{machine}/libtensorflowlite_c.so")),
                    package.join("include"),
                    "c",
                )
            }
        };
        let flags = [
            format!("-I{}", headers.display()),
            format!("-DTFLITE_COMMON_H=<tensorflow/lite/{common}/common.h>"),
            format!("-D{build}"),
        ];
        let edgetpu = self.compile("edgetpu.cc", "coral/libedgetpu.so.1", &flags);
        self.set_env("WATTRIG_EDGETPU_LIBRARY", edgetpu);
        self.set_env("WATTRIG_EDGETPU_TFLITE_LIBRARY", tflite);
    }

    /// Installs the real MYRIAD plugin, and a stand-in for libusb with sticks at ports 1-2 and
    /// 1-3.4.
    pub fn install_myriad_with_sticks(&self) {
        self.install("myriad");
        self.compile("libusb.c", "libusb/libusb-1.0.so.0", &[]);
        self.set_env("LD_LIBRARY_PATH", self.path("libusb"));
        ["1-2", "1-3.4"].into_iter().for_each(|port| self.plug(port, NCS2, 480));
    }

    /// Compiles a file of `tests/e2e/stand_ins` into a shared library, and returns the library's
    /// path.
    pub fn compile(&self, source: &str, library: &str, flags: &[String]) -> PathBuf {
        self.write(library, "");
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/stand_ins").join(source);
        run_checked(
            Command::new(if source.ends_with("edgetpu.cc") { "c++" } else { "cc" })
                .args(["-shared", "-fPIC", "-Wall", "-o"])
                .arg(self.path(library))
                .arg(source)
                .args(flags),
        );
        self.path(library)
    }
}

/// Downloads `OLD_PACKAGE` once, and returns the folder with its libraries and headers.
fn old_package(scratch: &Path) -> PathBuf {
    let unpacked = scratch.join("tflite-2.9");
    if !unpacked.is_dir() {
        let download = tempfile::tempdir_in(scratch).unwrap();
        let name = run_checked(
            Command::new("npm")
                .args(["pack", "--silent", "--no-update-notifier", OLD_PACKAGE])
                .current_dir(&download),
        );
        let archive = download.path().join(name.trim());
        assert_eq!(Sha256::of(&std::fs::read(&archive).unwrap()).to_string(), OLD_PACKAGE_SHA256);
        run_checked(Command::new("tar").arg("-xzf").arg(archive).current_dir(&download));
        std::fs::rename(download.path().join("package/cc_deps"), &unpacked).unwrap();
    }
    unpacked
}
