//! The models that `wattrig install` can download: their URLs, checksums and default study keys.

use super::checksum::Checksum::{GitBlob, Md5, Sha384, Unpublished}; // `Unpublished`: no checksum.
use super::{Download, PublishedModel};

/// Makes the two downloads of a quantized model from Google's Coral repository: the uncompiled
/// file, and the file compiled for the Edge TPU. The arguments are the file's stem and the two git
/// hashes. With only a stem and a suffix, it makes a file's address at a fixed commit.
macro_rules! coral {
    ($stem:literal, $uncompiled_hash:literal, $compiled_hash:literal) => {
        &[
            Download::of(coral!($stem, ".tflite"), GitBlob($uncompiled_hash)),
            Download {
                kind: Some("coral"), // The kind of device that the file is for.
                ..Download::of(coral!($stem, "_edgetpu.tflite"), GitBlob($compiled_hash))
            },
        ]
    };
    ($stem:literal, $suffix:literal) => {
        concat!(
            "https://github.com/google-coral/test_data/raw/",
            "104342d2d3480b3e66203073dac24f4e2dbb4c41/",
            $stem,
            $suffix
        )
    };
}

const MOBILENET_PRESET: (&str, &str) = ("preprocess", "mobilenet"); // Other networks use it too.
const SSD_PRESET: (&str, &str) = ("preprocess", "ssd-mobilenet");
const RESNET50_KEYS: &[(&str, &str)] =
    &[("preprocess", "resnet50"), ("multiply_adds", "4089186304")];
/// SSD-MobileNet's graph has loops in ONNX and TensorFlow, so wattrig cannot count its operations.
/// Intel's Open Model Zoo gives 2.494 billion operations, and a multiply-add is two operations.
const LOOPING_SSD_KEYS: &[(&str, &str)] =
    &[SSD_PRESET, ("image_size", "300"), ("multiply_adds", "1247000000")];

/// If a model has no default for `multiply_adds`, wattrig tries to count them in its graph.
pub static MODELS: [PublishedModel; 15] = [
    PublishedModel {
        name: "mobilenet-v1",
        downloads: coral!(
            "mobilenet_v1_1.0_224_quant",
            "ed3753826e390f0ddec8c36a8125d0dc97fd43ef",
            "9b78e04db00702d2995b65a05b872e981e0041a9"
        ),
        defaults: &[MOBILENET_PRESET],
    },
    PublishedModel {
        name: "mobilenet-v2",
        downloads: coral!(
            "mobilenet_v2_1.0_224_quant",
            "03533c32dacc1456ff3fe951ebdd5b967ce9e6a0",
            "06db28d38a42505b1ef4f19b5273173e9a43504c"
        ),
        defaults: &[MOBILENET_PRESET],
    },
    PublishedModel {
        name: "inception-v1",
        downloads: coral!(
            "inception_v1_224_quant",
            "088ffa53d18e2b435e3e8fd1361d2ab46d974b05",
            "d7ff7b1790e8cad63d5a63b4d145a369c6210c62"
        ),
        defaults: &[("preprocess", "inception")],
    },
    PublishedModel {
        name: "resnet50-tfhub",
        downloads: coral!(
            "tfhub_tf2_resnet_50_imagenet_ptq",
            "d7f2d0dcdcbe162307a05975b1736455497b66cc",
            "b34ea6b7b7e5f5035cc3eec747e40518380034eb"
        ),
        defaults: &[MOBILENET_PRESET],
    },
    PublishedModel {
        name: "ssd-mobilenet-v1",
        downloads: coral!(
            "ssd_mobilenet_v1_coco_quant_postprocess",
            "1a2270d37dd7d0f84acc49e069391312e697cf12",
            "07721d3949bd8f5a78b76e57fe3fafcf09207785"
        ),
        defaults: &[SSD_PRESET],
    },
    PublishedModel {
        name: "ssd-mobilenet-v2",
        downloads: coral!(
            "ssd_mobilenet_v2_coco_quant_postprocess",
            "28b6bdee3548170bb999ffcc7248b40d76f6b6b8",
            "67037e5ef832559e9b49beac96b11f2a0788ee63"
        ),
        defaults: &[SSD_PRESET],
    },
    PublishedModel {
        name: "mobilenet-v1-float",
        downloads: &[Download {
            member: Some("mobilenet_v1_1.0_224.tflite"), // The file to extract from the archive.
            ..Download::of(
                "http://download.tensorflow.org/models/mobilenet_v1_2018_08_02/mobilenet_v1_1.0_224.tgz",
                Sha384("20383a8a25a1f2dc0e9b72176a5cc93f662fd513be6e7153061045a635e88dbfe7e6b72880f60a1dfbec7cdd57f91641"),
            )
        }],
        defaults: &[MOBILENET_PRESET],
    },
    PublishedModel {
        name: "mobilenet-v1-onnx",
        downloads: &[Download::of("https://zenodo.org/record/4735651/files/mobilenet_v1_1.0_224.onnx", Unpublished)],
        defaults: &[MOBILENET_PRESET, ("multiply_adds", "568741376")],
    },
    PublishedModel {
        name: "resnet50",
        downloads: &[Download::of(
            "https://zenodo.org/record/4735647/files/resnet50_v1.onnx",
            Md5("f6a4da60cd5f084d97efc2c1ddb10beb"),
        )],
        defaults: RESNET50_KEYS,
    },
    PublishedModel {
        name: "resnet50-opset8",
        downloads: &[Download::of(
            "https://zenodo.org/record/2592612/files/resnet50_v1.onnx",
            Md5("a638cf028b5870da29e09ccc2f7182e7"),
        )],
        defaults: RESNET50_KEYS,
    },
    PublishedModel {
        name: "resnet50-tf",
        downloads: &[Download {
            // wattrig cannot read the tensors of a TensorFlow graph (`.pb`). -1 means any size.
            tensors_toml: Some(
                "inputs = [{ name = 'input_tensor:0', element = 'float32', shape = [-1, 224, 224, 3] }]
outputs = [{ name = 'softmax_tensor:0', element = 'float32', shape = [-1, 1001] }]",
            ),
            ..Download::of(
                "https://zenodo.org/record/2535873/files/resnet50_v1.pb",
                Md5("7b94a2da05dd30f6c0af23a46bc08886"),
            )
        }],
        defaults: RESNET50_KEYS,
    },
    // This model's operations cannot be counted: it is compiled, and its maker publishes neither
    // the uncompiled file nor a count. `linear` is OpenCV's resizing filter, without antialiasing.
    PublishedModel {
        name: "resnet50-edgetpu",
        downloads: &[Download::of(
            "https://zenodo.org/record/8234946/files/resnet50_quant_full_mlperf_edgetpu.tflite?download=1",
            Md5("a657cf1f97545aefd058c1c718cc0e17"),
        )],
        defaults: &[("preprocess", "resnet50"), ("interpolation", "linear"), ("channel_order", "bgr")],
    },
    PublishedModel {
        name: "ssd-mobilenet-v1-onnx",
        downloads: &[Download::of(
            "https://zenodo.org/record/4735652/files/ssd_mobilenet_v1_coco_2018_01_28.onnx",
            Unpublished,
        )],
        defaults: LOOPING_SSD_KEYS,
    },
    PublishedModel {
        name: "ssd-mobilenet-v1-tf",
        downloads: &[Download {
            member: Some("frozen_inference_graph.pb"),
            tensors_toml: Some(
                "inputs = [{ name = 'image_tensor:0', element = 'uint8', shape = [-1, -1, -1, 3] }]
outputs = [
    { name = 'num_detections:0', element = 'float32', shape = [-1] },
    { name = 'detection_boxes:0', element = 'float32', shape = [-1, -1, 4] },
    { name = 'detection_scores:0', element = 'float32', shape = [-1, -1] },
    { name = 'detection_classes:0', element = 'float32', shape = [-1, -1] },
]",
            ),
            ..Download::of(
                "http://download.tensorflow.org/models/object_detection/ssd_mobilenet_v1_coco_2018_01_28.tar.gz",
                Sha384("95d7ad978aef6fa7fded5fac04f2cdc286f82ee8e59e2ed638de6d0000dbed051c409ed276b56672d17b5b79fe6ba78c"),
            )
        }],
        defaults: LOOPING_SSD_KEYS,
    },
    // The Open Model Zoo gives 433.411 billion operations, which is twice `multiply_adds`. A sample
    // takes 17 MB, so only 64 samples are loaded at once, as in MLPerf.
    PublishedModel {
        name: "ssd-resnet34",
        downloads: &[Download::of(
            "https://zenodo.org/record/3228411/files/resnet34-ssd1200.onnx",
            Sha384("754dd59fdb244e6a93f6173efe26c45bce804305f71b1d0a8a3eb555b3a120894658a0b97475840b93f3c2a30c5efd99"),
        )],
        defaults: &[("preprocess", "ssd-resnet34"), ("multiply_adds", "216705500000"), ("performance_samples", "64")],
    },
];
