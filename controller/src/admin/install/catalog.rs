//! What can be installed, and from which wheels.

use super::wheel::Wheel;
use super::{Build, Runtime, steps};

const LITERT_WHEEL: Wheel = Wheel {
    requirement: "litert-lm-api==0.18.1",
    python: "3.11",
    platform: "manylinux_2_27_x86_64",
    sha256: "b2fe9b9a87afe991a7b0d29615b0bfc3d41c7a0ac28e9c54436676482bca2e5b",
    members: &["litert_lm/liblitert-lm.so"],
};

/// The only wheel of Google's that exports TFLite's C API. It may do so by accident, which is one
/// more reason for the pin.
pub const TFLITE: Runtime = Runtime {
    name: "tflite",
    folder: "tflite-0.18.1",
    library: "liblitert-lm.so",
    builds: &[
        Build {
            architecture: "x86_64",
            runs_here: || true,
            wheels: &[LITERT_WHEEL],
            fingerprint: "492c9529fb39eb70aba4da763fb74dae73c30590677758fad46c4c21ac3a8836",
        },
        Build {
            architecture: "aarch64",
            runs_here: has_armv8_2,
            wheels: &[Wheel {
                platform: "manylinux_2_27_aarch64",
                sha256: "9c0e02bf7596693d9adbf6bfbb1bf08ae60c61abf9fa22dff19e5afe6af276f2",
                ..LITERT_WHEEL
            }],
            fingerprint: "5d8313313567de62beade11e66ba66f73e9f663b24d7d789c10f424fb1834737",
        },
    ],
    steps: steps::tflite,
};

/// That library aborts without these. A Raspberry Pi 5 has them, and a 4 does not.
fn has_armv8_2() -> bool {
    #[cfg(target_arch = "aarch64")]
    {
        use std::arch::is_aarch64_feature_detected as has;
        has!("lse")
            && has!("dotprod")
            && has!("fp16")
            && has!("rcpc")
            && has!("aes")
            && has!("sha2")
    }
    #[cfg(not(target_arch = "aarch64"))]
    true
}

const OPENVINO_WHEEL: Wheel = Wheel {
    requirement: "openvino==2026.5.1",
    python: "3.11",
    platform: "manylinux_2_28_x86_64",
    sha256: "edbdf0c106b3bd6c303efb890994cb3c9e5d603c0b694aa4b5e18f7205ac99e6",
    members: &["openvino/libs/"],
};

pub const OPENVINO: Runtime = Runtime {
    name: "openvino",
    folder: "openvino-2026.5.1",
    library: "libopenvino_c.so.2651",
    builds: &[
        Build {
            architecture: "x86_64",
            runs_here: || true,
            wheels: &[OPENVINO_WHEEL],
            fingerprint: "691e5668159fe6b44583abfc72b7a719b42999fc82d42f5388f9aa7ec0a90e19",
        },
        Build {
            architecture: "aarch64",
            runs_here: || true,
            wheels: &[Wheel {
                platform: "manylinux_2_35_aarch64",
                sha256: "089ae7a6e2a0b934056e2ac89f447b667e07a328e9ba72a7671425794bbc9b4e",
                ..OPENVINO_WHEEL
            }],
            fingerprint: "ca3634982ea1f984224ffaee6e3e4c88c989c5f477c59347277eb7b12e70e057",
        },
    ],
    steps: steps::build_it,
};

const ONNXRUNTIME_WHEEL: Wheel = Wheel {
    requirement: "onnxruntime==1.32.0",
    python: "3.11",
    platform: "manylinux_2_28_x86_64",
    sha256: "5a34fc4dfeb5a7b4a74c95dcba1e773d722abda720b474edf1b0c419dc6d163d",
    members: &["onnxruntime/capi/libonnxruntime.so"],
};

pub const ONNXRUNTIME: Runtime = Runtime {
    name: "onnxruntime",
    folder: "onnxruntime-1.32.0",
    library: "libonnxruntime.so.1.32.0",
    builds: &[
        Build {
            architecture: "x86_64",
            runs_here: || true,
            wheels: &[ONNXRUNTIME_WHEEL],
            fingerprint: "55e631b0b8b9f4480d9c6f679210222cc40125f7d3442602e396f0e8758bad22",
        },
        Build {
            architecture: "aarch64",
            runs_here: || true,
            wheels: &[Wheel {
                platform: "manylinux_2_28_aarch64",
                sha256: "2303372a85299b6757b0e11e1cbf13e410ddf7e10c37f4b37e99d1c90e7daf7c",
                ..ONNXRUNTIME_WHEEL
            }],
            fingerprint: "3b2059db2c7f030c48273fde62d84bf718969457d74a1ab44b797bb5c9f50d39",
        },
    ],
    steps: steps::build_it,
};

/// Two of Intel's wheels of one build: the first reads IR and ONNX, and the second has the C API,
/// the plugin and the stick's firmware.
pub const MYRIAD: Runtime = Runtime {
    name: "myriad",
    folder: "myriad",
    library: "libopenvino_c.so",
    builds: &[Build {
        architecture: "x86_64",
        runs_here: || true,
        wheels: &[
            Wheel {
                requirement: "openvino==2022.2.0",
                python: "3.9",
                platform: "manylinux_2_27_x86_64",
                sha256: "b418a4312cf40a3010f31c09ff360d2a8aa8bc67c5c0b20859c80acafa630833",
                members: &["openvino/libs/"],
            },
            Wheel {
                requirement: "openvino-tensorflow==2.2.0",
                python: "3.9",
                platform: "manylinux_2_27_x86_64",
                sha256: "a29c185c8daa783b0adf6dcbb686f26fa542669dad35a0cd6a097ae268d61763",
                members: &[
                    "openvino_tensorflow/libopenvino_c.so",
                    "openvino_tensorflow/libopenvino_intel_myriad_plugin.so",
                    "openvino_tensorflow/usb-ma2x8x.mvcmd",
                ],
            },
        ],
        fingerprint: "c477f130f473a3afb292871869093112a92d7a20e0e3f919a04851e6a1473b22",
    }],
    steps: steps::myriad,
};

/// Nobody publishes libedgetpu together with a TFLite C library of its age.
pub const CORAL: Runtime = Runtime {
    name: "coral",
    folder: "coral",
    library: "libedgetpu.so.1",
    builds: &[],
    steps: steps::coral,
};
