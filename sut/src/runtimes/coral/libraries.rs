//! Declares the two libraries that a Coral needs, and finds them. libedgetpu shares structs with
//! TFLite, so it works only with the TFLite version that it was built for.

use std::path::{Path, PathBuf};

use wattrig_types::Package;

use crate::VendorLibrary;
use crate::library::USB_PERMISSION_STEPS;

pub const EDGETPU: VendorLibrary = VendorLibrary {
    title: "libedgetpu",
    config_key: "edgetpu_library", // The key in the agent's file that overrides the path.
    help: "a Coral needs libedgetpu and the TFLite that it was built for: `wattrig install coral` \
           gives the steps",
    // `builds` lists no download: nobody publishes libedgetpu with a matching TFLite C library.
    package: Package {
        name: "coral",
        folder: "coral",
        library: "libedgetpu.so.1",
        builds: &[],
        manual_steps,
    },
};

pub const EDGETPU_TFLITE: VendorLibrary = VendorLibrary {
    title: "libedgetpu's TFLite",
    config_key: "edgetpu_tflite_library",
    help: EDGETPU.help,
    package: Package { library: "libtensorflowlite_c.so", ..EDGETPU.package },
};

/// Returns the paths of libedgetpu and of its TFLite, from the first folder that has both:
/// wattrig's folder for the Coral, or a system folder. Libraries from two folders may be for
/// different TFLite versions, so the folder that `wattrig install tflite` fills is not searched.
pub fn find_libraries(runtimes_folder: &Path) -> Option<[PathBuf; 2]> {
    let folders = [
        runtimes_folder.join(EDGETPU.package.folder),
        "/usr/local/lib".into(),
        format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH).into(),
        "/usr/lib".into(),
    ];
    folders
        .iter()
        .map(|folder| [EDGETPU, EDGETPU_TFLITE].map(|each| folder.join(each.package.library)))
        .find(|pair| pair.iter().all(|path| path.is_file()))
}

/// The steps build TFLite 2.16.1, and a commit of libedgetpu that is made for that version.
fn manual_steps(folder: &Path, architecture: &str) -> String {
    let cpu = match architecture {
        "x86_64" => "k8", // The name of x86-64 in libedgetpu's build.
        "aarch64" => "aarch64",
        _ => "armv7a",
    };
    let image = if architecture == "x86_64" { "ubuntu:22.04" } else { "debian:bookworm" };
    let folder = folder.display();
    format!(
        "libedgetpu works only with the TFLite that it was built for: build both for TFLite 2.16.1.
  libedgetpu builds in Docker, always on an x86-64 machine, even for an ARM host:
    git clone https://github.com/google-coral/libedgetpu && git -C libedgetpu checkout e35aed1
    DOCKER_CPUS={cpu} DOCKER_IMAGE={image} DOCKER_TARGETS=libedgetpu make -C libedgetpu docker-build
  TFLite builds on this host:
    sudo apt install cmake g++ git make libusb-1.0-0
    git clone --depth 1 --branch v2.16.1 https://github.com/tensorflow/tensorflow
    cmake -S tensorflow/tensorflow/lite/c -B tflite && cmake --build tflite -j2
  Copy both libraries to wattrig's folder. The libedgetpu in out/direct allows both clock speeds:
  clock=std (250 MHz) and clock=max (500 MHz, which makes a Coral hot).
    mkdir -p '{folder}'
    cp libedgetpu/out/direct/{cpu}/libedgetpu.so.1.0 '{folder}/libedgetpu.so.1'
    cp tflite/libtensorflowlite_c.so '{folder}'
  {USB_PERMISSION_STEPS}
  If you have both libraries already, put their paths in the agent's file instead, as the keys
  `edgetpu_library` and `edgetpu_tflite_library`."
    )
}
