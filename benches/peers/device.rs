//! The row on whether the harness changes a real runtime's time.

use std::process::Command;

use crate::rig::Rig;
use crate::row::{Figures, Row};
use crate::support::python::{PIP, installed, succeed};

const IR: &str = "data/models/mobilenet_v1_1.0_224_fp16.xml";
const TFLITE: &str = "data/models/mobilenet_v1_1.0_224_quant.tflite";
/// Without its dependencies, one of which would send its maker statistics.
const OPENVINO: &str = "openvino==2026.5.1 numpy==2.4.6 packaging==25.0";
/// On a shared machine a call's time wanders by far more than the goal, so there are many short turns.
const ROUNDS: usize = 31;

/// The median call, and the fastest, which a busy neighbour changes least.
type Names = [&'static str; 2];

const ON_OPENVINO: Names = ["openvino, ms", "openvino's fastest, ms"];
const APP: Names = ["benchmark_app, ms", "benchmark_app's fastest, ms"];
const ON_TFLITE: Names = ["tflite, ms", "tflite's fastest, ms"];
const LOOP: Names = ["bare loop, ms", "bare loop's fastest, ms"];

pub fn row(rig: &Rig) -> Row<'_> {
    rig.bench.link_data();
    let [_, library] = ["openvino", "tflite"].map(|runtime| rig.bench.install(runtime));
    let ours = |names, model, device| {
        move || {
            let ran = rig.wattrig(&format!("{model} -d {device} -t 1s --set warmup=200ms"));
            let fastest = rig.spans_ns("invoke_start_ns", "invoke_end_ns")[0];
            named(names, [ran.metric("device_p50_ns") / 1e6, fastest / 1e6])
        }
    };
    let bare_loop = move || {
        let figure = rig.peer(&format!("tflite 1 {} {TFLITE}", library.display()));
        named(LOOP, ["device", "fastest"].map(|name| figure(name) / 1e6))
    };
    Row::new("the time of a call of MobileNet v1, on one thread of the processor", ROUNDS)
        .contender_with_several(ours(ON_OPENVINO, IR, "openvino"))
        .contender_with_several(|| named(APP, benchmark_app_ms(rig)))
        .contender_with_several(ours(ON_TFLITE, TFLITE, "tflite"))
        .contender_with_several(bare_loop)
        .ratio(ON_OPENVINO[1], APP[1])
        .ratio(ON_TFLITE[1], LOOP[1])
        .ratio_goal(ON_OPENVINO[0], APP[0], 0.97..=1.03)
        .ratio_goal(ON_TFLITE[0], LOOP[0], 0.97..=1.03)
}

fn named(names: Names, millis: [f64; 2]) -> Figures {
    names.into_iter().zip(millis).collect()
}

/// With the settings that wattrig gives OpenVINO.
fn benchmark_app_ms(rig: &Rig) -> [f64; 2] {
    let tool = installed(OPENVINO, &PIP.replace("--target", "--no-deps --target"));
    let settings =
        "-api sync -hint none -nthreads 1 -nstreams 1 -pin NO -infer_precision f32 -ip f32";
    let mut python = Command::new("python3");
    python.args(["-c", "from openvino.tools.benchmark.main import main; main()"]);
    python.args(format!("-m {IR} -d CPU -t 1 {settings}").split(' '));
    // The system's own Python may have the package that sends the statistics.
    python.env("OPENVINO_TELEMETRY_OPTOUT", "1");
    let printed = succeed(python.env("PYTHONPATH", tool).current_dir(rig.bench.path("")));
    ["Median:", "Min:"].map(|label| {
        let rest = printed.split_once(label).expect(&printed).1;
        rest.split_once(" ms").expect(rest).0.trim().parse().unwrap()
    })
}
