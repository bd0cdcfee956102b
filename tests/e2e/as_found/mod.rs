//! Models and data as users have them, scored with no keys. The right scores are those of ONNX
//! Runtime or LiteRT called directly. Another JPEG decoder moves a score by up to a point.

mod data;
mod evidence;
mod metadata;
mod models;

use serde_json::Value;

use crate::support::python::make;
use crate::support::{Bench, metric};

const FLOAT: &str = "data/models/mobilenet_v1_0.5_160_float.onnx";
const PHOTOS: &str = "data/classification";
/// The float model's top-1 on all the photographs, and on the first 100.
const FLOAT_TOP1: f64 = 0.662;
const FLOAT_TOP1_OF_100: f64 = 0.65;
/// The built-in runtime is slow in a test build.
const FAST: &str = "-d onnxruntime";

/// A bench with what these functions of `make.py` write, and the last one's value.
fn made(functions: &str) -> (Bench, Value) {
    let bench = Bench::untimed().with_data();
    bench.install("onnxruntime");
    let value = make(&bench, functions);
    (bench, value)
}

/// Scores `model` on `data` into the folder `out`, and gives its cell.
fn score(bench: &Bench, model: &str, data: &str) -> Value {
    let _ = std::fs::remove_dir_all(bench.path("out"));
    bench
        .run(&format!("bench {model} --data {data} --mode accuracy --set warmup=0s -o out"))
        .expect(0);
    bench.cell("out")
}

/// The run's record of its data.
fn data_record(bench: &Bench) -> Value {
    bench.json("out/runs/0-0/run.json")["data"].take()
}

#[track_caller]
fn assert_top1(cell: &Value, want: f64) {
    let got = metric(cell, "top1");
    assert!((got - want).abs() < 0.0101, "top-1 is {got}, not {want}: {}", cell["findings"]);
}

/// The file's text as Windows, a spreadsheet and a person would save it.
fn saved_again(text: &str) -> [Vec<u8>; 3] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [windows.into(), wide, format!("{}\n\n", text.replace('\n', " \n")).into()]
}
