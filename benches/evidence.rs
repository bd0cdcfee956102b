//! Compares the time of the search for a model's preprocessing with the time of an accuracy pass on
//! 5,000 images. It tries five models that scale their pixels differently, and fails if any search
//! takes a quarter of the pass's time or more.

#[allow(dead_code, reason = "shared with the end-to-end tests")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::process::ExitCode;

use serde_json::Value;
use support::Bench;
use support::python::make;

const PHOTOGRAPH_COPIES: usize = 10;
const MAX_RATIO: f64 = 0.25;

fn main() -> ExitCode {
    // A temporary folder with labelled images. `timed` takes a lock that keeps other tests out.
    let bench = Bench::timed().with_data();
    bench.install("onnxruntime");
    // This variable turns off the cache, which would decode all copies of a photograph only once.
    bench.set_env("WATTRIG_IMAGE_CACHE_SIZE", "0");
    link_photographs(&bench);
    // This function of `make.py` saves `SCALING.onnx` five times, and returns a map by SCALING.
    let scalings = make(&bench, "five_copies");
    let ratios = scalings.as_object().unwrap().keys().map(|scaling| ratio(&bench, scaling));
    if ratios.fold(0.0, f64::max) < MAX_RATIO { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Makes the data set `many`, which repeats the labelled images through symbolic links.
fn link_photographs(bench: &Bench) {
    let photographs = bench.read("data/classification/val_map.txt"); // Lines of `FILE LABEL`.
    let mut list = String::new();
    std::fs::create_dir(bench.path("many")).unwrap();
    for copy in 0..PHOTOGRAPH_COPIES {
        let link = bench.path(&format!("many/{copy}"));
        std::os::unix::fs::symlink("../data/classification", link).unwrap();
        list.extend(photographs.lines().map(|line| format!("{copy}/{line}\n")));
    }
    bench.write("many/val_map.txt", list);
}

/// Returns the time of the search divided by the time of the accuracy pass.
fn ratio(bench: &Bench, scaling: &str) -> f64 {
    let run = format!("bench {scaling}.onnx -d onnxruntime --data many --mode accuracy");
    bench.run(&format!("{run} -o {scaling}")).expect(0); // The exit code must be 0.
    let first_run = format!("{scaling}/runs/0-0"); // Cell 0, repeat 0.
    let evidence = &bench.json(&format!("{first_run}/run.json"))["data"]["evidence"];
    let search_ns = evidence["duration_ns"].as_f64().unwrap();
    let pass = pass_ns(&bench.read(&format!("{first_run}/accuracy/events.jsonl")));
    println!(
        "{scaling}: the search made {} inferences in {:.2} s; the pass took {:.2} s; ratio {:.2}",
        evidence["inferences"],
        search_ns / 1e9,
        pass / 1e9,
        search_ns / pass
    );
    search_ns / pass
}

/// Returns the time from the start of the first timed phase to the end of the last. It leaves out
/// the check that the images can be read, the first samples' preprocessing and the warm-up.
fn pass_ns(events: &str) -> f64 {
    let events = events.lines().map(|line| line.parse::<Value>().unwrap());
    let timed: Vec<Value> = events.filter(|event| event["phase"] == "timed").collect();
    timed.last().unwrap()["end_ns"].as_f64().unwrap() - timed[0]["start_ns"].as_f64().unwrap()
}
