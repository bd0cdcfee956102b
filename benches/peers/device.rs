//! Checks that a real runtime's call takes the same time under wattrig as without it.

use std::path::Path;
use std::process::Command;

use crate::rig::Rig; // Runs wattrig, and the other tools ("peers") that it is compared with.
use crate::row::{Row, Values}; // A `Row` is one comparison, with its measurements and goals.
use crate::support::python::{PIP_INSTALL, install_once, run_checked};

const OPENVINO_MODEL: &str = "data/models/mobilenet_v1_1.0_224_fp16.xml";
const TFLITE_MODEL: &str = "data/models/mobilenet_v1_1.0_224_quant.tflite";
/// Installed without their dependencies, because `openvino-telemetry` sends usage data.
const OPENVINO_PACKAGES: &str = "openvino==2026.5.1 numpy==2.4.6 packaging==25.0";
/// Many rounds, because a shared machine varies by far more than the 3% allowed between two tools.
const ROUNDS: usize = 31;

/// Index 0 labels the median call, and 1 the fastest call, which other processes affect least.
type Labels = [&'static str; 2];

const WATTRIG_OPENVINO: Labels = ["openvino, ms", "openvino's fastest, ms"];
const BENCHMARK_APP: Labels = ["benchmark_app, ms", "benchmark_app's fastest, ms"];
const WATTRIG_TFLITE: Labels = ["tflite, ms", "tflite's fastest, ms"];
/// The "bare loop" is a Python loop that calls the same TFLite library, without wattrig.
const BARE_LOOP: Labels = ["bare loop, ms", "bare loop's fastest, ms"];

pub fn row(rig: &Rig) -> Row<'_> {
    rig.bench.link_data(); // Links `data` in the working folder to the shared models and images.
    let [_, tflite_library] = ["openvino", "tflite"].map(|runtime| rig.bench.install(runtime));
    Row::new("the time of a call of MobileNet v1, on one thread of the processor", ROUNDS)
        .measurements(|| labelled(WATTRIG_OPENVINO, wattrig_ms(rig, OPENVINO_MODEL, "openvino")))
        .measurements(|| labelled(BENCHMARK_APP, benchmark_app_ms(rig)))
        .measurements(|| labelled(WATTRIG_TFLITE, wattrig_ms(rig, TFLITE_MODEL, "tflite")))
        .measurements(move || labelled(BARE_LOOP, bare_loop_ms(rig, &tflite_library)))
        .ratio(WATTRIG_OPENVINO[1], BENCHMARK_APP[1])
        .ratio(WATTRIG_TFLITE[1], BARE_LOOP[1])
        .ratio_goal(WATTRIG_OPENVINO[0], BENCHMARK_APP[0], 0.97..=1.03)
        .ratio_goal(WATTRIG_TFLITE[0], BARE_LOOP[0], 0.97..=1.03)
}

fn wattrig_ms(rig: &Rig, model: &str, device: &str) -> [f64; 2] {
    let run = rig.wattrig(&format!("{model} -d {device} -t 1s --set warmup=200ms"));
    let fastest = rig.last_run_sorted_spans_ns("invoke_start_ns", "invoke_end_ns")[0];
    [run.metric("device_p50_ns") / 1e6, fastest / 1e6]
}

fn bare_loop_ms(rig: &Rig, library: &Path) -> [f64; 2] {
    // `peer.py` calls TFLite for 1 s. It prints the median call's time under the name `device`.
    let nanos_by_name = rig.run_peer(&format!("tflite 1 {} {TFLITE_MODEL}", library.display()));
    ["device", "fastest"].map(|name| nanos_by_name(name) / 1e6)
}

fn labelled(labels: Labels, millis: [f64; 2]) -> Values {
    labels.into_iter().zip(millis).collect()
}

/// Runs OpenVINO's own benchmark with wattrig's settings. Returns the median and the fastest call.
fn benchmark_app_ms(rig: &Rig) -> [f64; 2] {
    let pip_command = PIP_INSTALL.replace("--target", "--no-deps --target");
    let package_folder = install_once(OPENVINO_PACKAGES, &pip_command);
    // One call at a time, on one thread that may use any core, with float32 arithmetic and input.
    let settings =
        "-api sync -hint none -nthreads 1 -nstreams 1 -pin NO -infer_precision f32 -ip f32";
    let mut python = Command::new("python3");
    python.args(["-c", "from openvino.tools.benchmark.main import main; main()"]);
    python.args(format!("-m {OPENVINO_MODEL} -d CPU -t 1 {settings}").split(' '));
    // The system's own Python may have `openvino-telemetry`.
    python.env("OPENVINO_TELEMETRY_OPTOUT", "1");
    let printed =
        run_checked(python.env("PYTHONPATH", package_folder).current_dir(rig.bench.path("")));
    ["Median:", "Min:"].map(|label| {
        let rest = printed.split_once(label).expect(&printed).1;
        rest.split_once(" ms").expect(rest).0.trim().parse().unwrap()
    })
}
