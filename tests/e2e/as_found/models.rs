//! Tests that models run in the forms in which exporting tools save them.

use serde_json::Value;

use super::{FLOAT_TOP1, FLOAT_TOP1_OF_100, ON_ORT, PHOTOS, assert_top1, bench_with, score};
use crate::bad_input::assert_refused;
use crate::support::agents::Agent;
use crate::support::{Bench, codes, metric};

fn inspected(bench: &Bench, model: &str) -> Value {
    bench.run(&format!("inspect {model} --json")).expect(0).stdout.parse().unwrap()
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_model_with_one_or_many_external_data_files_runs_on_any_agent() {
    let (bench, _) = bench_with("photos external_data");
    bench.install("openvino");
    assert_top1(&score(&bench, "one/model.onnx", PHOTOS), FLOAT_TOP1);
    // This agent runs in another folder, so it cannot find the files by their relative paths.
    let mut command = bench.command(&[], "agent --listen 127.0.0.1:0");
    command.current_dir(bench.path("tmp")).env("WATTRIG_CACHE_DIR", bench.path("agent-cache"));
    let agent = Agent::spawn(&mut command);
    let devices = "devices.ort.at = 'far/onnxruntime'\ndevices.ov.at = 'far/openvino'";
    bench.write("lab.toml", format!("hosts.far = '{}'\n{devices}", agent.address));
    for model in ["many/model.onnx -d ort", "one/model.onnx -d ov"] {
        assert_top1(
            &score(&bench, &format!("{model} --lab lab.toml"), "first-100"),
            FLOAT_TOP1_OF_100,
        );
    }
    let recorded = bench.json("out/runs/0-0/run.json")["model"]["sha256"].take();
    assert_eq!(inspected(&bench, "one/model.onnx")["sha256"], recorded);

    let data = std::fs::read(bench.path("one/model.onnx.data")).unwrap();
    bench.write("one/model.onnx.data", [&data[..], &[0]].concat());
    assert_ne!(inspected(&bench, "one/model.onnx")["sha256"], recorded);
}

#[test]
#[ignore = "needs ../shared/data"]
fn external_data_that_is_missing_or_outside_the_folder_is_refused() {
    let (bench, _) = bench_with("external_data");
    let graph = std::fs::read(bench.path("one/model.onnx")).unwrap();
    for folder in ["linked", "missing", "short", "huge"] {
        bench.write(&format!("{folder}/model.onnx"), &graph);
    }
    let link = bench.path("linked/model.onnx.data");
    std::os::unix::fs::symlink("../one/model.onnx.data", link).unwrap();
    bench.write("short/model.onnx.data", [0; 5000]);
    let huge = std::fs::File::create(bench.path("huge/model.onnx.data")).unwrap();
    huge.set_len(3 << 30).unwrap();
    assert_refused(
        &bench,
        &[
            ("bench above/model.onnx", ["\"../one/model.onnx.data\"", "outside its folder"]),
            ("inspect absolute/model.onnx", ["outside its folder", "in its own folder"]),
            ("bench linked/model.onnx", ["outside its folder", "not as links"]),
            (
                "bench missing/model.onnx",
                ["\"model.onnx.data\": No such file", "all its data files"],
            ),
            ("bench short/model.onnx", ["shorter than the model says", "copy"]),
            ("bench huge/model.onnx", ["larger than 2.0 GiB", "quantize it"]),
        ],
    );
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_operation_count_follows_the_size_that_is_given() {
    let (bench, counts) = bench_with("open_sizes");
    bench.install("tflite");
    bench.install("openvino");
    // `make.py` counts the multiply-adds with the shape inference of the package `onnx`.
    assert_eq!(counts["224"], 149_497_600);
    let fixed_ir = inspected(&bench, "data/models/mobilenet_v1_1.0_224_fp16.xml");
    let cases = [
        ("open.onnx --set image_size=224", &counts["224"]),
        ("open.onnx -d openvino --set shape=1x3x160x160", &counts["160"]),
        ("open.onnx -d openvino --set shape=input:[1,3,224,224]", &counts["224"]),
        ("optimum/model.onnx", &counts["160"]),
        ("optimum/model.onnx --set image_size=224", &counts["224"]),
        // This is the same network, quantized.
        ("open.tflite --set shape=1x160x160x3", &counts["160"]),
        ("open.xml --set image_size=224", &fixed_ir["multiply_adds"]),
    ];
    for (number, (model, count)) in cases.into_iter().enumerate() {
        bench.run(&format!("bench {model} -t 0s --set warmup=0s -o {number}")).expect(0);
        let record = bench.json(&format!("{number}/runs/0-0/run.json"));
        assert_eq!(record["model"]["work"]["counted"], *count, "{model}");
        let cell = bench.cell(&number.to_string());
        assert!(metric(&cell, "tops") > 0.0 && !codes(&cell).contains(&"no-operation-count"));
    }
    assert_refused(
        &bench,
        &[
            ("bench open.onnx", ["has no fixed size", "--set shape=1x3x224x224"]),
            (
                "bench open.onnx --set shape=1x4x224x224",
                ["`shape` gives 1x4x224x224", "[1, 3, ?, ?]"],
            ),
            ("bench open.onnx --set shape=inptu:1x3x8x8", ["no input", "did you mean `input`"]),
            ("bench open.onnx --set shape=1x3x0x8", ["`shape` cannot be", "such as 1x3x224x224"]),
            ("bench optimum/model.onnx --set shape=8x3x160x160", ["batch of 8", "--set batch=8"]),
        ],
    );
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_model_with_unusual_operators_runs_on_a_device_that_supports_them() {
    let (bench, _) = bench_with("odd_operators");
    for (model, target, top1) in
        [("qlinear.onnx", "onnxruntime", 0.660), ("bare-conv.onnx", "cpu", 0.662)]
    {
        let cell = score(&bench, model, PHOTOS);
        assert_eq!(cell["target"], target);
        assert_top1(&cell, top1);
    }
    // `assert_refused` uses an empty cache, so ONNX Runtime is not installed for these commands.
    assert_refused(
        &bench,
        &[
            ("bench qlinear.onnx", ["QLinearConv", "`wattrig install onnxruntime`"]),
            ("bench qlinear.onnx -d cpu", ["QLinearConv", "`wattrig install onnxruntime`"]),
        ],
    );
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_classifier_may_have_one_grey_channel() {
    let (bench, _) = bench_with("grey");
    assert_top1(&score(&bench, &format!("grey.onnx {ON_ORT}"), PHOTOS), 0.444);
    assert_eq!(bench.json("out/dataset/grey_onnxruntime.json")["input"]["type"], "image");
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_expected_results_or_a_key_decide_how_input_rows_are_combined() {
    let (bench, _) = bench_with("paired_inputs");
    let totals = || bench.column::<u32>("out/runs/0-0/accuracy/predictions.csv", "output:total");
    assert_eq!(metric(&score(&bench, "paired.onnx", "rows"), "within_tolerance"), 1.0);
    assert_eq!(totals(), [6, 34, 75, 129]);
    score(&bench, "paired.onnx --set value_index.mask=1 --set batch_size.mask=2", "rows");
    assert_eq!(totals(), [34, 75]);
    // These expected results are a 4 by 4 array, and the model's output is one number. So each of
    // the 16 combinations of rows is a sample.
    assert_eq!(metric(&score(&bench, "paired.onnx", "every"), "within_tolerance"), 1.0);
    assert_eq!(totals().len(), 16);

    let base = "bench paired.onnx -t 0s --data";
    assert_refused(&bench, &[(&format!("{base} unchecked"), ["has 4 rows", "--set combine=rows"])]);
    let cases =
        [("rows", 4), ("unchecked --set combine=rows", 4), ("unchecked --set combine=all", 16)];
    for (number, (data, samples)) in cases.into_iter().enumerate() {
        bench
            .run(&format!("{base} {data} -o {number}"))
            .expect(0)
            .says(&[&format!("{samples} samples")]);
        assert_eq!(bench.json(&format!("{number}/runs/0-0/run.json"))["data"]["samples"], samples);
    }
}
