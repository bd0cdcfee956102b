//! Runs published models on labelled photographs, and compares the answers with those of a
//! reference runtime. `../shared/data/README.md` gives the source of the expected values.

use crate::support::{Bench, metric};

/// A model's file, and its top-1 and top-5 accuracy in the reference runtime.
type Known = (&'static str, f64, f64);
const QUANTIZED: Known = ("mobilenet_v1_1.0_224_quant.tflite", 0.828, 0.962);
const FP16_IR: Known = ("mobilenet_v1_1.0_224_fp16.xml", 0.830, 0.960);
const FLOAT_ONNX: Known = ("mobilenet_v1_0.5_160_float.onnx", 0.662, 0.880);

const BATCHES: &str = "--scenario Offline --set batch=8 --set in_flight=2";

/// Runs a model, checks its accuracy and its answers, and returns the facts that the device reports
/// about its runtime. The checks have tolerances, because another JPEG decoder alone changes about
/// 3% of the answers.
fn check_answers(bench: &Bench, (file, top1, top5): Known, arguments: &str) -> serde_json::Value {
    let _ = std::fs::remove_dir_all(bench.path("out"));
    let run = format!(
        "bench data/models/{file} {arguments} --data data/classification --mode both -t 0s"
    );
    bench.run(&format!("{run} -o out")).expect(0);
    let cell = bench.cell("out");
    assert!((metric(&cell, "top1") - top1).abs() <= 0.015, "{run}: {}", cell["metrics"]["top1"]);
    assert!((metric(&cell, "top5") - top5).abs() <= 0.015, "{run}: {}", cell["metrics"]["top5"]);
    assert!(metric(&cell, "device_p50_ns") < metric(&cell, "latency_p50_ns"));

    let theirs = format!("data/expected/{}.csv", file.rsplit_once('.').unwrap().0);
    let [ours, theirs] =
        ["out/runs/0-0/accuracy/predictions.csv", &theirs].map(|file| bench.read(file));
    let agreed = ours.lines().zip(theirs.lines()).skip(1).filter(|(a, b)| a == b).count();
    let runtime = bench.json("out/runs/0-0/run.json")["devices"][0]["runtime"].take();
    println!(
        "{file} {arguments}: top-1 {}, {agreed} of 500 agree; {runtime}",
        metric(&cell, "top1")
    );
    assert!(agreed >= 470, "{run}: {agreed} of 500 answers agree");
    runtime
}

/// Installs the runtimes in `installed`, and checks each case. A case is a model, the command's
/// arguments, and the name of the runtime that they must select. `SOME` in the arguments stands for
/// 2 threads, or 1 on a machine with one core.
fn check_runtimes(installed: &[&str], cases: &[(Known, &str, &str)]) {
    let bench = Bench::untimed().with_data();
    for runtime in installed {
        bench.install(runtime);
    }
    let threads = std::thread::available_parallelism().unwrap().get().min(2).to_string();
    for &(model, arguments, name) in cases {
        let runtime = check_answers(&bench, model, &arguments.replace("SOME", &threads));
        assert_eq!(runtime["runtime"], name);
        assert_eq!(runtime["threads"], if arguments.contains("SOME") { &threads } else { "1" });
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn mobilenets_give_their_known_answers() {
    let cases = [
        (QUANTIZED, "-d tflite", "TFLite"),
        (FLOAT_ONNX, "-d cpu", "rten"),
        (FLOAT_ONNX, "-d onnxruntime --set threads=SOME", "ONNX Runtime"),
    ];
    check_runtimes(&["tflite", "onnxruntime"], &cases);
}

#[test]
#[ignore = "needs ../shared/data"]
fn mobilenets_give_their_known_answers_in_openvino() {
    let cases = [
        (FLOAT_ONNX, "-d openvino --set threads=SOME", "OpenVINO"),
        (QUANTIZED, "-d openvino:CPU", "OpenVINO"),
        (FP16_IR, "", "OpenVINO"),
        (FP16_IR, BATCHES, "OpenVINO"),
    ];
    check_runtimes(&["openvino"], &cases);
}

/// With OpenVINO 2022, the `openvino` device reads, reshapes and runs a model with the same code as
/// the `ncs2` device. This tests that code without a stick.
#[test]
#[ignore = "needs ../shared/data"]
fn the_ncs2_backend_gives_the_known_answers_on_the_cpu() {
    let bench = Bench::untimed().with_data();
    bench.set_env("WATTRIG_OPENVINO_LIBRARY", bench.install("myriad"));
    for (model, arguments) in [(FP16_IR, ""), (FP16_IR, BATCHES), (FLOAT_ONNX, "-d openvino")] {
        let runtime = check_answers(&bench, model, arguments);
        assert!(runtime["version"].as_str().unwrap().starts_with("2022.2"));
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn an_unsuitable_model_is_refused_with_the_reason() {
    let bench = Bench::untimed().with_data();
    bench.install("tflite");
    let cases = [
        ("model_invoking_error.tflite", 2, ["model_invoking_error", "unresolved custom op"]),
        (
            "mobilenet_v1_0.25_128_quant_edgetpu.tflite -d tflite",
            2,
            ["cannot load the model", "edgetpu-custom-op"],
        ),
        ("mobilenet_v1_1.0_224_fp16.xml -d cpu", 2, ["cannot run OpenVINO IR", "-d openvino"]),
        (
            "ssd_mobilenet_v1_quant.tflite --data data/classification --mode both",
            2,
            ["not a classifier", "--mode performance"],
        ),
    ];
    for (arguments, code, phrases) in cases {
        bench.run(&format!("bench data/models/{arguments}")).expect(code).says(&phrases);
    }
}
