//! Tests the NCS2 backend with the real MYRIAD plugin, but without a real stick.

use std::time::{Duration, Instant};

use crate::support::sticks::NCS2;
use crate::support::{Bench, onnx};

#[test]
fn timed_a_missing_stick_is_reported_at_once() {
    let bench = Bench::timed();
    bench.install("myriad");
    let start = Instant::now();
    bench.run("bench builtin:null -d ncs2").expect(2).says(&["no NCS2 is plugged in"]);
    // wattrig must report the error within 2 s. The plugin itself would search for 5 s.
    assert!(start.elapsed() < Duration::from_secs(2));
}

#[test]
fn timed_a_stick_that_the_plugin_does_not_list_is_an_error() {
    let bench = Bench::timed();
    bench.install_myriad_with_sticks();
    bench.plug("1-9", NCS2, 480);
    let ended = bench.run("bench builtin:null -d ncs2:1-9").expect(2);
    ended.says(&["does not list the stick at 1-9", "it lists 1.2-ma2480, 1.3.4-ma2480"]);

    bench.set_env("WATTRIG_MYRIAD_LIBRARY", bench.install("openvino"));
    bench
        .run("bench builtin:null -d ncs2:1-2")
        .expect(2)
        .says(&["too new", "wattrig install myriad"]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_plugin_compiles_mobilenet_and_tries_only_the_stick_at_the_given_port() {
    let bench = Bench::untimed().with_data();
    bench.install_myriad_with_sticks();
    let cases = [
        ("mobilenet_v1_1.0_224_fp16.xml", "1-3.4", "1.3.4", ""),
        ("mobilenet_v1_0.5_160_float.onnx", "1-2", "1.2", "--set batch=2 --set in_flight=4"),
    ];
    for (model, port, name, keys) in cases {
        bench.write("host/libusb.log", "");
        let ended =
            bench.run(&format!("bench data/models/{model} -d ncs2:{port} {keys}")).expect(2);
        ended.says(&[&format!(
            "compiles the model, but cannot start it on the stick {name}-ma2480"
        )]);
        let tried = bench.read("host/libusb.log");
        assert!(!tried.is_empty() && tried.lines().all(|tried| tried == port), "{tried}");
    }
}

#[test]
fn timed_a_model_that_the_plugin_cannot_compile_is_reported_without_opening_the_stick() {
    let bench = Bench::timed();
    bench.install_myriad_with_sticks();
    bench.write(
        "sine.onnx",
        onnx::model(&[("x", &[1, 8])], &[("Sin", &["x"], "y")], &[("y", &[1, 8])]),
    );
    bench.run("bench sine.onnx -d ncs2:1-2").expect(2).says(&["cannot compile the model", "FP16"]);
    assert!(!bench.path("host/libusb.log").exists());
}
