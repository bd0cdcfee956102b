//! From a JPEG file to a tensor, against OpenCV on the same cores in the same round; and the
//! controller's memory over 50,000 images. It fails if either misses its goal.

#[allow(dead_code, reason = "shared with the end-to-end tests")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::process::{Command, ExitCode};
use std::time::Duration;

use support::python::{ORACLES, PIP, in_repository, installed, succeed};
use support::{Bench, metric, usage};

const ROUNDS: usize = 7;
const IMAGES: usize = 50_000;
const MAX_BYTES: f64 = 1e9;
const UINT8: &str = "element = 'uint8', shape = [1, 224, 224, 3]";
const FLOAT: &str = "element = 'float32', shape = [1, 3, 224, 224]";
/// As `opencv.py` knows them, with their data and their input.
const CASES: [(&str, &str, &str); 6] = [
    ("mobilenet-uint8", "classification", UINT8),
    ("mobilenet-float", "classification", FLOAT),
    ("resnet50-float", "classification", FLOAT),
    ("mobilenet-uint8", "detection", UINT8),
    ("resnet50-float", "detection", FLOAT),
    ("ssd-uint8", "detection", "element = 'uint8', shape = [1, 300, 300, 3]"),
];

fn main() -> ExitCode {
    let bench = Bench::new().with_data();
    bench.set("WATTRIG_IMAGE_CACHE_SIZE", "0");
    let is_fast = CASES.map(|case| time(&bench, case)).iter().all(|&ratio| ratio <= 1.0);
    if is_fast & (memory(&bench) <= MAX_BYTES) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Links to a folder's photographs, over and over, with their list.
fn spread(bench: &Bench, data: &str, count: usize) -> String {
    let files =
        bench.path("data").join(data).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|end| end == "jpg")).collect();
    let folder = format!("{data}-{count}");
    bench.write(
        &format!("{folder}/val_map.txt"),
        (0..count).map(|n| format!("{n}.jpg 0\n")).collect::<String>(),
    );
    for (number, file) in (0..count).zip(files.iter().cycle()) {
        let _ = std::os::unix::fs::symlink(file, bench.path(&format!("{folder}/{number}.jpg")));
    }
    folder
}

/// Returns the median of wattrig's time over OpenCV's.
fn time(bench: &Bench, (case, data, input): (&str, &str, &str)) -> f64 {
    let (folder, preset) = (spread(bench, data, 1000), case.split('-').next().unwrap());
    bench.write(
        "m.toml",
        format!("inputs = [{{ name = 'x', {input} }}]\noutputs = [{{ name = 'y', {input} }}]"),
    );
    let cores = std::thread::available_parallelism().unwrap().to_string();
    let round = |round| {
        let (out, brief) = (format!("{case}-{data}-{round}"), "-d sim:0ms -t 0s --set warmup=0s");
        bench
            .run(&format!(
                "bench m.toml {brief} --data {folder} --set preprocess={preset} -o {out}"
            ))
            .expect(0);
        let mut python = Command::new("python3");
        python
            .arg(in_repository("benches/opencv.py"))
            .arg(case)
            .arg(bench.path(&folder))
            .arg(&cores);
        let theirs: f64 =
            succeed(python.env("PYTHONPATH", installed(ORACLES, PIP))).trim().parse().unwrap();
        [metric(&bench.cell(&out), "preprocess_mean_ns"), theirs]
    };
    let mut rounds: Vec<[f64; 2]> = (0..ROUNDS).map(round).collect();
    let ratio = |[ours, theirs]: &[f64; 2]| ours / theirs;
    rounds.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
    let [least, median, most] = [0, ROUNDS / 2, ROUNDS - 1].map(|rank| ratio(&rounds[rank]));
    let [ours, theirs] = rounds[ROUNDS / 2].map(|nanos| nanos / 1e3);
    println!(
        "{case} on {data}: {ours:.0} µs, OpenCV {theirs:.0} µs; ratio {median:.2} ({least:.2} to {most:.2})"
    );
    median
}

/// Returns the most that the controller held, in bytes.
fn memory(bench: &Bench) -> f64 {
    let nodes: [(_, &[_], _); 2] =
        [("GlobalAveragePool", &["x"], "mean"), ("Flatten", &["mean"], "y")];
    bench.write(
        "m.onnx",
        support::onnx::model(&[("x", &[1, 3, 224, 224])], &nodes, &[("y", &[1, 3])]),
    );
    let folder = spread(bench, "classification", IMAGES);
    let mut command = bench
        .command(&[], &format!("bench m.onnx --data {folder} --mode accuracy --scenario Offline"));
    let log = || std::fs::File::create(bench.path("log")).unwrap();
    let (mut child, mut peak) = (command.stdout(log()).stderr(log()).spawn().unwrap(), 0.0);
    while child.try_wait().unwrap().is_none() {
        peak = usage::bytes(child.id(), "VmHWM").unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(child.wait().unwrap().success(), "{}", bench.read("log"));
    let all = (IMAGES * 3 * 224 * 224 * 4) as f64;
    println!(
        "{IMAGES} images, {:.0} GB of tensors: the controller held {:.0} MB, {:.2}%",
        all / 1e9,
        peak / 1e6,
        100.0 * peak / all
    );
    peak
}
