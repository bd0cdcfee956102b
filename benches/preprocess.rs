//! Compares wattrig's time to turn a JPEG file into a tensor with OpenCV's, on the same cores. Also
//! measures the controller's memory over 50,000 images. Fails if wattrig is slower, or over 1 GB.

#[allow(dead_code, reason = "shared with the end-to-end tests")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::process::{Command, ExitCode};
use std::time::Duration;

use support::python::{PIP_INSTALL, REFERENCE_PACKAGES, in_repository, install_once, run_checked};
use support::{Bench, metric, usage};

const ROUNDS: usize = 7;
const IMAGES: usize = 50_000;
const MAX_CONTROLLER_BYTES: f64 = 1e9;
const UINT8: &str = "element = 'uint8', shape = [1, 224, 224, 3]";
const FLOAT: &str = "element = 'float32', shape = [1, 3, 224, 224]";
/// Each case's name in `opencv.py`, its photographs (a folder in `data`), and the model's input.
const CASES: [(&str, &str, &str); 6] = [
    ("mobilenet-uint8", "classification", UINT8),
    ("mobilenet-float", "classification", FLOAT),
    ("resnet50-float", "classification", FLOAT),
    ("mobilenet-uint8", "detection", UINT8),
    ("resnet50-float", "detection", FLOAT),
    ("ssd-uint8", "detection", "element = 'uint8', shape = [1, 300, 300, 3]"),
];

fn main() -> ExitCode {
    // Waits for running tests to end. In its new folder, `data` links to REPOSITORY/../shared/data.
    let bench = Bench::timed().with_data();
    bench.set_env("WATTRIG_IMAGE_CACHE_SIZE", "0"); // An environment variable: cache no images.
    let is_fast = CASES.map(|case| time_ratio(&bench, case)).iter().all(|&ratio| ratio <= 1.0);
    let fits_in_memory = peak_memory(&bench) <= MAX_CONTROLLER_BYTES;
    if is_fast & fits_in_memory { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Makes a folder of `count` links to the photographs in `data/{photos}`, and returns its name.
/// Its list of labels, `val_map.txt`, gives every image the class 0.
fn link_photographs(bench: &Bench, photos: &str, count: usize) -> String {
    let entries = bench.path("data").join(photos).read_dir().unwrap();
    let files = entries.map(|entry| entry.unwrap().path());
    let files: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|end| end == "jpg")).collect();
    let folder = format!("{photos}-{count}");
    bench.write(
        &format!("{folder}/val_map.txt"),
        (0..count).map(|n| format!("{n}.jpg 0\n")).collect::<String>(),
    );
    for (number, file) in (0..count).zip(files.iter().cycle()) {
        let _ = std::os::unix::fs::symlink(file, bench.path(&format!("{folder}/{number}.jpg")));
    }
    folder
}

/// Divides wattrig's mean time per image by OpenCV's in each round, and returns the median ratio.
fn time_ratio(bench: &Bench, (case, photos, input): (&str, &str, &str)) -> f64 {
    let folder = link_photographs(bench, photos, 1000);
    let steps_name = case.split('-').next().unwrap(); // A named set of preprocessing steps.
    bench.write(
        "m.toml", // A manifest. It describes a model, which a simulated stick pretends to run.
        format!("inputs = [{{ name = 'x', {input} }}]\noutputs = [{{ name = 'y', {input} }}]"),
    );
    let cores = std::thread::available_parallelism().unwrap().to_string();
    let mut rounds = Vec::new();
    for round in 0..ROUNDS {
        let out = format!("{case}-{photos}-{round}");
        let options = format!("--set warmup=0s --data {folder} --set preprocess={steps_name}");
        // The device `sim:0ms` answers at once. `-t` is the minimum duration. Expect exit code 0.
        bench.run(&format!("bench m.toml -d sim:0ms -t 0s {options} -o {out}")).expect(0);
        let mut python = Command::new("python3");
        python.arg(in_repository("benches/opencv.py")).arg(case);
        let packages_folder = install_once(REFERENCE_PACKAGES, PIP_INSTALL); // Python packages, including OpenCV.
        python.arg(bench.path(&folder)).arg(&cores).env("PYTHONPATH", packages_folder);
        let opencv_ns: f64 = run_checked(&mut python).trim().parse().unwrap();
        rounds.push([metric(&bench.cell(&out), "preprocess_mean_ns"), opencv_ns]);
    }
    rounds.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
    let [min, median, max] = [0, ROUNDS / 2, ROUNDS - 1].map(|rank| ratio(&rounds[rank]));
    let [wattrig_us, opencv_us] = rounds[ROUNDS / 2].map(|nanos| nanos / 1e3);
    println!(
        "{case} on {photos}: {wattrig_us:.0} µs, OpenCV {opencv_us:.0} µs; ratio {median:.2} ({min:.2} to {max:.2})"
    );
    median
}

fn ratio([wattrig_ns, opencv_ns]: &[f64; 2]) -> f64 {
    wattrig_ns / opencv_ns
}

/// Returns the controller's peak resident memory in bytes, which Linux calls `VmHWM`.
fn peak_memory(bench: &Bench) -> f64 {
    // Each node is an operator, its inputs and its output.
    let nodes: [(_, &[_], _); 2] =
        [("GlobalAveragePool", &["x"], "mean"), ("Flatten", &["mean"], "y")];
    // The model's input is `x`, and its output is `y`.
    let model = support::onnx::model(&[("x", &[1, 3, 224, 224])], &nodes, &[("y", &[1, 3])]);
    bench.write("m.onnx", model);
    let folder = link_photographs(bench, "classification", IMAGES);
    let arguments = format!("bench m.onnx --data {folder} --mode accuracy --scenario Offline");
    let mut command = bench.command(/* wrapper command */ &[], &arguments);
    let log = std::fs::File::create(bench.path("log")).unwrap();
    let mut child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let mut peak = 0.0;
    while child.try_wait().unwrap().is_none() {
        peak = usage::bytes(child.id(), "VmHWM").unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(child.wait().unwrap().success(), "{}", bench.read("log"));
    let tensor_bytes = (IMAGES * 3 * 224 * 224 * 4) as f64;
    println!(
        "{IMAGES} images, {:.0} GB of tensors: the controller held at most {:.0} MB, {:.2}% of that size",
        tensor_bytes / 1e9,
        peak / 1e6,
        100.0 * peak / tensor_bytes
    );
    peak
}
