//! Published models on labelled photographs, against other runtimes' answers.

use std::path::Path;

use crate::support::{Bench, metric};

fn bench_with_data() -> Bench {
    let bench = Bench::new();
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data");
    std::os::unix::fs::symlink(data.canonicalize().expect("../shared/data"), bench.path("data"))
        .unwrap();
    bench.install_tflite();
    bench
}

#[test]
#[ignore = "needs ../shared/data"]
fn mobilenets_give_their_known_answers() {
    let bench = bench_with_data();
    let cases = [
        ("mobilenet_v1_1.0_224_quant", "tflite", "tflite", 0.828, 0.962),
        ("mobilenet_v1_0.5_160_float", "onnx", "cpu", 0.662, 0.880),
    ];
    for (name, extension, device, top1, top5) in cases {
        let model = format!("data/models/{name}.{extension} -d {device}");
        bench
            .run(&format!("bench {model} --data data/classification --mode both -t 1s -o {name}"))
            .expect(0);
        let cell = bench.cell(name);
        assert!((metric(&cell, "top1") - top1).abs() <= 0.015, "{}", cell["metrics"]["top1"]);
        assert!((metric(&cell, "top5") - top5).abs() <= 0.015, "{}", cell["metrics"]["top5"]);
        assert!(metric(&cell, "device_p50_ns") < metric(&cell, "latency_p50_ns"));

        let (ours, theirs) = (
            format!("{name}/runs/0-0/accuracy/predictions.csv"),
            format!("data/expected/{name}.csv"),
        );
        let [ours, theirs] = [ours, theirs].map(|file| bench.read(&file));
        let agreed = ours.lines().zip(theirs.lines()).skip(1).filter(|(a, b)| a == b).count();
        assert!(agreed >= 470, "{name}: {agreed} of 500 answers agree");
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn models_that_cannot_do_what_is_asked_say_why() {
    let bench = bench_with_data();
    let cases = [
        ("model_invoking_error.tflite", 2, ["model_invoking_error", "unresolved custom op"]),
        (
            "mobilenet_v1_0.25_128_quant_edgetpu.tflite",
            2,
            ["cannot load the model", "edgetpu-custom-op"],
        ),
        ("mobilenet_v1_1.0_224_fp16.xml", 2, ["fp16.xml", "not a whole ONNX or TFLite file"]),
        (
            "ssd_mobilenet_v1_quant.tflite --data data/classification --mode both",
            2,
            ["no classifier", "--mode performance"],
        ),
    ];
    for (arguments, code, phrases) in cases {
        bench.run(&format!("bench data/models/{arguments}")).expect(code).says(&phrases);
    }
}
