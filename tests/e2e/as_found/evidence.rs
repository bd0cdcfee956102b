//! Tests the preprocessing search, which uses labelled images to find how a model's input must be
//! prepared.

use serde_json::json;

use super::{
    FLOAT, FLOAT_TOP1, FLOAT_TOP1_OF_100, ON_ORT, PHOTOS, assert_top1, bench_with, data_record,
    score,
};
use crate::support::{codes, metric};

#[test]
#[ignore = "needs ../shared/data"]
fn the_search_finds_the_scaling_of_each_of_five_models() {
    let (bench, expected) = bench_with("five_copies");
    assert_eq!(expected.as_object().unwrap().len(), 5);
    for (scaling, top1) in expected.as_object().unwrap() {
        let cell = score(&bench, &format!("{scaling}.onnx {ON_ORT}"), PHOTOS);
        assert_top1(&cell, top1.as_f64().unwrap());
        assert_top1(&cell, FLOAT_TOP1);
        assert_eq!(codes(&cell), ["preprocess-chosen"], "{scaling}");
        let record = data_record(&bench);
        assert_eq!(record["origins"]["steps"]["scaling"], "evidence");
        let tried = record["evidence"]["tried"].as_array().unwrap();
        assert!(tried.len() >= 10 && tried[1..].iter().all(|one| one["is_beaten"] == true));
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_keys_that_the_finding_suggests_reproduce_the_choice() {
    let (bench, _) = bench_with("photos torchvision_models");
    let model = format!("torchvision/model.onnx {ON_ORT}");
    let chosen = score(&bench, &model, "from-one");
    assert_top1(&chosen, FLOAT_TOP1_OF_100);
    assert_eq!(chosen["params"]["label_offset"], 0);
    assert_eq!(data_record(&bench)["origins"]["steps"]["labels"], "evidence");
    let keys = "--set mean=123.675,116.28,103.53 --set std=58.395,57.12,57.375 \
                --set channel_order=rgb --set label_offset=0";
    assert_eq!(chosen["findings"][0]["help"], format!("to keep this choice, add {keys}"));

    let pinned = score(&bench, &format!("{model} {keys}"), "from-one");
    assert_eq!((metric(&pinned, "top1"), codes(&pinned)), (metric(&chosen, "top1"), vec![]));
    let steps = json!({"resizing": "assumed", "scaling": "keys", "channel_order": "keys", "labels": "keys"});
    assert_eq!(data_record(&bench)["origins"]["steps"], steps);
}

#[test]
#[ignore = "needs ../shared/data"]
fn keys_that_score_clearly_worse_are_still_used_but_get_a_finding() {
    let (bench, _) = bench_with("torchvision_models");
    let cell = score(
        &bench,
        &format!("torchvision/model.onnx {ON_ORT} --set preprocess=mobilenet"),
        PHOTOS,
    );
    assert_top1(&cell, 0.558);
    assert_eq!(codes(&cell), ["preprocess-disputed"]);
    let help =
        "use the better choice: --set mean=123.675,116.28,103.53 --set std=58.395,57.12,57.375";
    assert_eq!(cell["findings"][0]["help"], help);

    // If a key sets one step, the search still chooses the other steps.
    let cell = score(&bench, &format!("{FLOAT} {ON_ORT} --set channel_order=bgr"), PHOTOS);
    assert_top1(&cell, 0.434);
    assert_eq!(codes(&cell), ["preprocess-chosen", "preprocess-disputed"]);
    assert_eq!(cell["findings"][1]["help"], "use the better choice: --set channel_order=rgb");
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_study_searches_once_and_keeps_the_choice_when_it_is_resumed() {
    let (bench, _) = bench_with("photos torchvision_models");
    bench.install("openvino");
    let study = "model = 'torchvision/model.onnx'\ndata = 'first-100'\nmode = 'accuracy'
                 warmup = '0s'\ndevice = ['onnxruntime', 'openvino']\ninterpolation = ['linear', 'area']";
    bench.write("study.toml", study);
    let evidence =
        |cell| bench.json(&format!("out/runs/{cell}-0/run.json"))["data"]["evidence"].take();
    let ended = bench.run("run study.toml -o out").expect(0);
    assert_eq!(ended.stderr.matches("by the labelled images").count(), 1, "{}", ended.stderr);
    let first = evidence(0);
    assert_eq!(first["keys"][0], "mean=123.675,116.28,103.53");
    assert!((1..4).all(|cell| evidence(cell) == first));

    // Delete the runs of the device that did not do the search, so that only they are resumed.
    let searcher = if first["device"] == "onnxruntime" { "onnxruntime" } else { "openvino" };
    for cell in bench.cells("out").iter().filter(|cell| cell["target"] != searcher) {
        std::fs::remove_dir_all(bench.path(&format!("out/runs/{}-0", cell["index"]))).unwrap();
    }
    bench.write("torchvision/config.json", r#"{"pretrained_cfg": {"crop_pct": 0.5}}"#);
    let refused = bench.run("run study.toml -o out --resume").expect(2);
    refused.says(&["the samples were resized to cover 182x182", "are resized to cover 320x320"]);
    std::fs::remove_file(bench.path("torchvision/config.json")).unwrap();
    bench.run("run study.toml -o out --resume").expect(0).says(&["2 of 4 runs are left"]);
    assert!((0..4).all(|cell| evidence(cell) == first));
}
