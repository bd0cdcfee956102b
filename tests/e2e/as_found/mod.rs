//! Tests that models and data are scored correctly in the forms that users have, without keys.
//!
//! The expected scores come from calling ONNX Runtime or LiteRT directly. A different JPEG decoder
//! changes a score by up to one percentage point.

mod data;
mod evidence;
mod metadata;
mod models;

use serde_json::Value;

use crate::support::python::make;
use crate::support::{Bench, metric};

const FLOAT: &str = "data/models/mobilenet_v1_0.5_160_float.onnx";
const PHOTOS: &str = "data/classification";
/// The float model's top-1 on all the photographs.
const FLOAT_TOP1: f64 = 0.662;
/// The float model's top-1 on the first 100 photographs.
const FLOAT_TOP1_OF_100: f64 = 0.65;
/// Selects ONNX Runtime, because the built-in runtime is slow in a test build.
const ON_ORT: &str = "-d onnxruntime";

/// Calls `functions` of `make.py`, whose names are separated by spaces. Returns a bench with the
/// files that they wrote, and the last function's result.
fn bench_with(functions: &str) -> (Bench, Value) {
    let bench = Bench::untimed().with_data();
    bench.install("onnxruntime");
    let value = make(&bench, functions);
    (bench, value)
}

/// Scores `model` on `data`, and returns the cell. The results replace the folder `out`.
fn score(bench: &Bench, model: &str, data: &str) -> Value {
    let _ = std::fs::remove_dir_all(bench.path("out"));
    bench
        .run(&format!("bench {model} --data {data} --mode accuracy --set warmup=0s -o out"))
        .expect(0);
    bench.cell("out")
}

/// Returns the `data` part of the last run's `run.json`.
fn data_record(bench: &Bench) -> Value {
    bench.json("out/runs/0-0/run.json")["data"].take()
}

#[track_caller]
fn assert_top1(cell: &Value, want: f64) {
    let got = metric(cell, "top1");
    assert!((got - want).abs() < 0.0101, "top-1 is {got}, not {want}: {}", cell["findings"]);
}

/// Returns `text` as Windows programs, spreadsheets and people save it: in UTF-8 with a byte order
/// mark and CRLF, the same in UTF-16, and with trailing spaces and blank lines.
fn file_variants(text: &str) -> [Vec<u8>; 3] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [windows.into(), wide, format!("{}\n\n", text.replace('\n', " \n")).into()]
}
