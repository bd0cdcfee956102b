//! Writes a model's preprocessing in each format of metadata, and checks that the parsers read the
//! same steps back. Does the same for the key `shape`.

use std::path::Path;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;
use wattrig_model::Model;
use wattrig_workload::model_metadata::{declared_in_model, parse_config};
use wattrig_workload::{
    ChannelOrder, InputShape, InputShapes, Interpolation, PreprocessingSteps, Resize,
};

use super::CASES;
use super::labels::ENCODINGS;
use crate::for_all;
use crate::writers::{ir, onnx, tflite};

/// Generates a mean and a standard deviation for each colour, for pixels from 0 to 1.
fn mean_and_std() -> impl Strategy<Value = ([f64; 3], [f64; 3])> {
    (prop::array::uniform3(0.0..1.0), prop::array::uniform3(0.01..1.0))
}

/// Checks that `steps` scale a few pixel levels as `want(level, colour)` does.
fn assert_scales(steps: &PreprocessingSteps, want: impl Fn(f64, usize) -> f64) {
    let (mean, std) = steps.mean.zip(steps.std).unwrap();
    for (level, colour) in [(0.0, 0), (77.0, 1), (255.0, 2)] {
        let got = (level - mean[colour]) / std[colour];
        assert!((got - want(level, colour)).abs() < 1e-4 * (1.0 + got.abs()), "{steps:?}");
    }
}

#[test]
fn a_hugging_face_config_gives_its_sizes_and_its_scaling() {
    let sizes = (32..600_usize, 0..100_usize);
    let inputs = (sizes, mean_and_std(), select(&[1.0, 1.0 / 255.0]), select(&ENCODINGS));
    for_all(CASES, inputs, |((crop, margin), (mean, std), factor, encode)| {
        let text = json!({
            "size": {"shortest_edge": (crop + margin) as f64}, "crop_size": {"height": crop, "width": crop},
            "resample": 3.0, "rescale_factor": factor, "image_mean": mean, "image_std": std,
        });
        let bytes = encode(&format!("{text:#}"));
        let got = parse_config(Path::new("Preprocessor_Config.JSON"), &bytes, &[]).unwrap();
        assert_scales(&got.steps, |level, colour| (level * factor - mean[colour]) / std[colour]);
        assert_eq!((crop as f64 / got.steps.crop_share.unwrap()) as usize, crop + margin);
        assert_eq!(got.steps.resize, Some(Resize::Cover));
        assert_eq!(got.steps.interpolation, Some(Interpolation::Bicubic));
        assert_eq!(got.image_shape, Some([3, crop, crop]));
    });
}

fn steps_of(preprocessor_config: &serde_json::Value) -> PreprocessingSteps {
    let path = Path::new("preprocessor_config.json");
    parse_config(path, preprocessor_config.to_string().as_bytes(), &[]).unwrap().steps
}

/// The expected steps come from the source of each image processor in Python's `transformers` 5.
#[test]
fn each_family_of_processors_resizes_in_its_own_way() {
    let cases = [
        (json!({"size": 224}), Resize::Stretch, 1.0),
        (
            json!({"image_processor_type": "ViTImageProcessor", "size": {"height": 384, "width": 384}}),
            Resize::Stretch,
            1.0,
        ),
        (
            json!({"feature_extractor_type": "DeiTFeatureExtractor", "size": 256, "crop_size": 224}),
            Resize::Stretch,
            0.875,
        ),
        (
            json!({"feature_extractor_type": "BeitFeatureExtractor", "size": 256, "crop_size": 224, "do_center_crop": false}),
            Resize::Stretch,
            1.0,
        ),
        (
            json!({"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224}),
            Resize::Cover,
            0.875,
        ),
        (
            json!({"feature_extractor_type": "ConvNextFeatureExtractor", "size": 384, "crop_pct": 0.875}),
            Resize::Stretch,
            1.0,
        ),
        (
            json!({"feature_extractor_type": "LevitFeatureExtractor", "size": 224, "crop_size": 224}),
            Resize::Cover,
            0.875,
        ),
        (
            json!({"image_processor_type": "PoolFormerImageProcessor", "size": 224, "crop_size": 224}),
            Resize::Cover,
            0.9,
        ),
        (
            json!({"image_processor_type": "CLIPImageProcessor", "size": 224, "crop_size": 224}),
            Resize::Cover,
            1.0,
        ),
    ];
    for (config, resize, share) in cases {
        let steps = steps_of(&config);
        assert_eq!((steps.resize, steps.crop_share), (Some(resize), Some(share)), "{config}");
    }
    let mobilevit = steps_of(&json!({"image_processor_type": "MobileViTImageProcessor"}));
    assert_eq!(mobilevit.channel_order, Some(ChannelOrder::Bgr));
    assert_scales(&mobilevit, |level, _| level / 255.0);
}

#[test]
fn a_timm_config_gives_its_scaling_and_its_crop() {
    let inputs = (mean_and_std(), 0.5..=1.0, any::<bool>(), select(&ENCODINGS));
    for_all(CASES, inputs, |((mean, std), crop_pct, is_squashed, encode)| {
        let crop_mode = if is_squashed { "squash" } else { "center" };
        let text = json!({"architecture": "net", "pretrained_cfg": {
            "mean": mean, "std": std, "crop_pct": crop_pct, "crop_mode": crop_mode,
        }});
        let got = parse_config(Path::new("config.json"), &encode(&text.to_string()), &[]).unwrap();
        assert_scales(&got.steps, |level, colour| (level / 255.0 - mean[colour]) / std[colour]);
        assert_eq!(got.steps.crop_share, Some(crop_pct));
        assert_eq!(got.steps.resize == Some(Resize::Stretch), is_squashed);
    });
}

#[test]
fn each_model_format_gives_the_scaling_in_its_metadata() {
    for_all(CASES, mean_and_std(), |(mean, std)| {
        let [mean, std] = [mean, std].map(|each| each.map(|value| value * 255.0));
        let [mean_values, scale_values] = [mean, std].map(|[r, g, b]| format!("{r} {g} {b}"));

        let mut graph = tflite::Graph::default();
        graph.normalise(&mean.map(|value| value as f32), &std.map(|value| value as f32));
        let x = graph.tensor("x", &[1], None);
        let mut net = ir::Net::default();
        let input = net.input("x", &[1]);
        net.output(input);
        net.info = format!(
            r#"<mean_values value="{mean_values}"/><scale_values value="{scale_values}"/>"#
        );
        // Field 14 of an ONNX model is its list of metadata keys and values.
        let properties = [("mean_values", mean_values), ("scale_values", scale_values)]
            .map(|(key, value)| onnx::entry(14, &format!("model_info {key}"), &value));
        let onnx = [onnx::Graph::default().finish(), properties.concat()].concat();

        for file in [graph.finish(&[x], &[x]), net.finish(), onnx] {
            let steps = declared_in_model(&Model::parse(file.into()).unwrap()).steps;
            assert_scales(&steps, |level, colour| (level - mean[colour]) / std[colour]);
        }
    });
}

#[test]
fn shapes_are_read_however_they_are_written() {
    let named = btree_map("[a-z_/]{1,6}(:0)?", vec(1..5000_usize, 1..5), 1..4);
    let styles = select(&[("", "x", ""), ("[", ", ", "]"), (" ", " X ", ""), ("(", ",", ")")]);
    for_all(CASES, (named, styles), |(named, (open, separator, close))| {
        let mut parts = Vec::new();
        for (name, sizes) in &named {
            let sizes = Vec::from_iter(sizes.iter().map(usize::to_string)).join(separator);
            parts.push(format!("{name}:{open}{sizes}{close}"));
        }
        let want = named.into_iter().map(|(name, sizes)| InputShape { name: Some(name), sizes });
        assert_eq!(parts.join(", ").parse(), Ok(InputShapes(want.collect())));
    });
}
