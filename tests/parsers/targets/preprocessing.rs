//! Fuzz checks and seed inputs for a model's configuration files, and for the key `shape`. A check
//! returns whether its input was accepted.

use std::path::Path;

use wattrig_workload::InputShapes;
use wattrig_workload::model_metadata::{Declaration, parse_config};

use super::{Parser, Target, accepted};

pub const TARGET: Target = Target {
    name: "preprocessing",
    parsers: &[
        Parser { check: check_preprocessor_config, seeds: preprocessor_config_seeds },
        Parser { check: check_model_config, seeds: model_config_seeds },
        Parser { check: check_shape, seeds: shape_seeds },
    ],
};

/// Asserts that the preprocessing steps have valid values. The code that prepares images relies on
/// these rules.
pub fn assert_valid_steps(Declaration { steps, .. }: &Declaration) {
    assert!(steps.mean.iter().flatten().all(|mean| mean.is_finite()), "{steps:?}");
    assert!(steps.std.iter().flatten().all(|&std| std.is_finite() && std > 0.0), "{steps:?}");
    assert!(steps.crop_share.is_none_or(|share| (0.1..=1.0).contains(&share)), "{steps:?}");
    assert_eq!(steps.mean.is_some(), steps.std.is_some());
}

fn check_preprocessor_config(bytes: &[u8]) -> bool {
    let parsed = parse_config(Path::new("preprocessor_config.json"), bytes, &[]);
    accepted(parsed).inspect(assert_valid_steps).is_some()
}

fn check_model_config(bytes: &[u8]) -> bool {
    accepted(parse_config(Path::new("config.json"), bytes, &[]))
        .inspect(assert_valid_steps)
        .is_some()
}

fn check_shape(bytes: &[u8]) -> bool {
    let Ok(shapes) = String::from_utf8_lossy(bytes).parse::<InputShapes>() else { return false };
    assert!(shapes.0.iter().all(|shape| !shape.sizes.is_empty() && !shape.sizes.contains(&0)));
    assert_eq!(shapes.to_string().parse(), Ok(shapes));
    true
}

fn preprocessor_config_seeds() -> Vec<Vec<u8>> {
    [
        r#"{"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224, "crop_pct": 0.875,
            "resample": 3, "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}"#,
        r#"{"size": {"shortest_edge": 256}, "crop_size": {"height": 224, "width": 224},
            "rescale_factor": 0.0078, "rescale_offset": true, "include_top": true,
            "image_mean": 0.5, "image_std": [0.5], "do_flip_channel_order": true}"#,
        r#"{"data_config": {"input_size": [3, 8, 8], "crop_pct": 1.0, "mean": [0], "std": [1]}}"#,
    ]
    .map(Into::into)
    .into()
}

fn model_config_seeds() -> Vec<Vec<u8>> {
    [
        r#"{"label_names": ["a"], "pretrained_cfg": {"input_size": [3, 224, 224], "crop_pct": 0.95,
            "crop_mode": "squash", "interpolation": "bicubic", "mean": [0.5], "std": [0.25]}}"#,
        r#"{"id2label": {"0": "cat", "1": "dog"}}"#,
    ]
    .map(Into::into)
    .into()
}

fn shape_seeds() -> Vec<Vec<u8>> {
    ["1x3x224x224", "input:0:1x128, mask=[1, 128]", "(1,3,8×8)"].map(Into::into).into()
}
