//! `wattrig run`, and what is made of its results.

mod browser;
mod figures;
mod gate;
mod planning;
mod resume;

use std::path::PathBuf;

use crate::accuracy::write_colours;
use crate::support::python::{in_repository, install_once, run_checked};
use crate::support::{Bench, Ended, files};

/// Keys that make a run as short as it can be.
const BRIEF: &str = "model = 'builtin:null'\nduration = '0s'\nwarmup = '0s'\nidle = '200ms'\n";

/// A study with power, accuracy and a name that must be escaped, so that every figure is drawn.
fn run_colours(bench: &Bench) {
    write_colours(bench);
    let study = "scenario = 'MultiStream'
        duration = '300ms'
        warmup = '0s'
        idle = '200ms'
        repeats = 2
        loadgen.multi_stream_target_latency_percentile = 0.5
        [models.'<i>colours</i>, \"RGB\"']
        file = 'colours.onnx'
        data = 'data'
        multiply_adds = 500_000_000
        [[sweep]]
        mode = 'both'
        answers_from = 'cpu'
        subsets = 3
        device = ['sim:coral', 'sim:ncs2']
        samples_per_query = [1, 2]";
    bench.write("colours.toml", study);
    run_with_sensors(bench, "run colours.toml -o out");
}

/// Phases as short as these lose their power to any hiccup of the machine, but nothing else may be invalid.
fn run_with_sensors(bench: &Bench, arguments: &str) -> Ended {
    let ended = bench.run(arguments);
    let cells = bench.cells("out");
    let findings = cells.iter().flat_map(|cell| cell["findings"].as_array().unwrap());
    let invalid: Vec<_> = findings.filter(|finding| finding["severity"] == "invalid").collect();
    assert!(invalid.iter().all(|finding| finding["code"] == "power-gap"), "{invalid:?}");
    ended.expect(if invalid.is_empty() { 0 } else { 3 })
}

fn script(name: &str) -> PathBuf {
    in_repository("tests/e2e/studies").join(name)
}
