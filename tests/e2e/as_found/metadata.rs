//! Tests that the preprocessing is taken from a model's metadata and configuration files.

use super::{
    FLOAT_TOP1_OF_100, ON_ORT, PHOTOS, assert_top1, bench_with, data_record, file_variants, score,
};
use crate::bad_input::assert_refused;
use crate::support::{Bench, codes};

#[track_caller]
fn assert_scaled_by(bench: &Bench, source: &str) {
    let origins = &data_record(bench)["origins"];
    assert_eq!(
        (&origins["steps"]["scaling"], &origins["model"]),
        (&"model".into(), &source.into())
    );
}

#[test]
#[ignore = "needs ../shared/data"]
fn tflite_metadata_gives_the_scaling_and_the_names_of_the_classes() {
    let (bench, _) = bench_with("photos tflite_metadata");
    bench.install("tflite");
    for data in ["first-100", "by-name"] {
        let cell = score(&bench, "metadata.tflite", data);
        assert_top1(&cell, 0.55);
        assert_eq!(codes(&cell), [""; 0]);
        assert_scaled_by(&bench, "its TFLite metadata");
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_configuration_beside_the_model_gives_every_step_however_it_was_saved() {
    let (bench, _) = bench_with("photos torchvision_models");
    let cases = [
        ("hugging-face", "preprocessor_config.json", 0.660, "cover 182x182 (bicubic)"),
        ("timm", "config.json", 0.652, "cover 168x168 (bicubic)"),
    ];
    for (folder, name, top1, resizing) in cases {
        let model = format!("{folder}/model.onnx {ON_ORT}");
        let cell = score(&bench, &model, PHOTOS);
        assert_top1(&cell, top1);
        assert_eq!(codes(&cell), [""; 0]);
        assert_scaled_by(&bench, &format!("its {name}"));
        let steps = data_record(&bench)["preprocessing"].take();
        assert!(steps.as_str().unwrap().contains(resizing), "{steps}");

        let file = format!("{folder}/{name}");
        let text = bench.read(&file).replace(", ", ",\n");
        for content in file_variants(&text) {
            bench.write(&file, content);
            score(&bench, &model, "first-100");
            assert_eq!(data_record(&bench)["preprocessing"], steps);
        }
        bench.write(&file, &text[..text.len() - 9]);
        let run = format!("bench {folder}/model.onnx --data first-100");
        assert_refused(
            &bench,
            &[(&format!("{run} --mode accuracy"), [&file, "as it was published"])],
        );
        bench.run(&format!("{run} -t 0s -o timed-{folder}")).expect(0);
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn onnx_and_ir_metadata_are_used_even_if_they_score_worse() {
    let (bench, _) = bench_with("photos described_models");
    let cell = score(&bench, &format!("true.onnx {ON_ORT}"), "first-100");
    assert_top1(&cell, FLOAT_TOP1_OF_100);
    assert_eq!(codes(&cell), [""; 0]);
    assert_scaled_by(&bench, "its ONNX metadata");

    let cell = score(&bench, &format!("false.onnx {ON_ORT}"), "first-100");
    assert_eq!(codes(&cell), ["preprocess-disputed", "accuracy-near-chance"]);
    assert_eq!(cell["findings"][0]["help"], "use the better choice: --set std=255");
    // The user's keys override the model's metadata.
    assert_top1(
        &score(&bench, &format!("false.onnx {ON_ORT} --set std=255"), "first-100"),
        FLOAT_TOP1_OF_100,
    );

    bench.install("openvino");
    assert_eq!(codes(&score(&bench, "described.xml", "first-100")), [""; 0]);
    assert_scaled_by(&bench, "its OpenVINO IR metadata");
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_catalogue_model_given_by_its_path_gets_the_preprocessing_of_the_catalogue() {
    let (bench, _) = bench_with("photos");
    bench.install("tflite");
    let cell = score(&bench, "data/models/mobilenet_v2_1.0_224_quant.tflite", "first-100");
    assert_eq!(codes(&cell), [""; 0]);
    assert_eq!(data_record(&bench)["origins"]["steps"]["channel_order"], "catalogue");
}
