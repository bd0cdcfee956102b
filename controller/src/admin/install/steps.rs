//! The way to a runtime that no wheel holds.

use std::path::Path;

const RULES: &str =
    "Without wattrig's package, let the group plugdev open the stick. In wattrig's source:
    sudo cp deploy/99-wattrig.rules /etc/udev/rules.d/ && sudo udevadm control --reload
    sudo usermod -aG plugdev $USER    # then log in again, and plug the stick in again";

pub fn build_it(_: &Path, _: &str) -> String {
    "build the library yourself, and name it in the agent's configuration".into()
}

/// Google's package for Node.js has a plain build for ARMv8.0.
pub fn tflite(folder: &Path, architecture: &str) -> String {
    if architecture != "aarch64" {
        return build_it(folder, architecture);
    }
    let folder = folder.display();
    format!(
        "Google's wheel needs ARMv8.2, which no Raspberry Pi before the 5 has. Take its TFLite 2.9:
    sudo apt install npm
    npm pack --no-update-notifier tfjs-tflite-node@0.0.2 && tar -xf tfjs-tflite-node-0.0.2.tgz
    install -D package/cc_deps/linux_arm64/libtensorflowlite_c.so '{folder}/liblitert-lm.so'
  That is too old for some recent models. For a newer build, set the agent's `tflite_library`."
    )
}

/// libedgetpu's own build, at a commit that is tied to TensorFlow 2.16.1, and TFLite from that tag.
pub fn coral(folder: &Path, architecture: &str) -> String {
    let (cpu, image) = match architecture {
        "x86_64" => ("k8", "ubuntu:22.04"),
        "aarch64" => ("aarch64", "debian:bookworm"),
        _ => ("armv7a", "debian:bookworm"),
    };
    let folder = folder.display();
    format!(
        "libedgetpu works only with the TFLite that it was built for, so build both for 2.16.1.
  libedgetpu builds in Docker, on an x86-64 machine whatever it is for:
    git clone https://github.com/google-coral/libedgetpu && git -C libedgetpu checkout e35aed1
    DOCKER_CPUS={cpu} DOCKER_IMAGE={image} DOCKER_TARGETS=libedgetpu make -C libedgetpu docker-build
  TFLite builds on this host:
    sudo apt install cmake g++ git make libusb-1.0-0
    git clone --depth 1 --branch v2.16.1 https://github.com/tensorflow/tensorflow
    cmake -S tensorflow/tensorflow/lite/c -B tflite && cmake --build tflite -j2
  Put the pair where wattrig looks. The `direct` build has both clocks; at max the stick gets hot:
    mkdir -p '{folder}'
    cp libedgetpu/out/direct/{cpu}/libedgetpu.so.1.0 '{folder}/libedgetpu.so.1'
    cp tflite/libtensorflowlite_c.so '{folder}'
  {RULES}
  For a pair that you already have, set the agent's `edgetpu_library` and `edgetpu_tflite_library`."
    )
}

/// Intel's archive of the last release that has the plugin.
pub fn myriad(folder: &Path, architecture: &str) -> String {
    let (archive, libraries) =
        if architecture == "aarch64" { ("arm64", "aarch64") } else { ("armhf", "armv7l") };
    let (name, folder) = (
        format!("l_openvino_toolkit_debian9_2022.3.2.9279.e2c7e4d7b4d_{archive}"),
        folder.display(),
    );
    format!(
        "take Intel's archive of OpenVINO 2022.3.2, the last release that drives an NCS2:
    sudo apt install libusb-1.0-0
    curl -fLO https://storage.openvinotoolkit.org/repositories/openvino/packages/2022.3.2/linux/{name}.tgz
    tar -xf {name}.tgz
    mkdir -p '{folder}'
    cp -a {name}/runtime/lib/{libraries}/. '{folder}'
  {RULES}"
    )
}
