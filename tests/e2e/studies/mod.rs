//! Tests `wattrig run`, and the reports, exports and comparisons of its results.

mod browser;
mod figures;
mod gate;
mod planning;
mod resume;

use std::path::PathBuf;

use crate::accuracy::write_colours;
use crate::support::python::{in_repository, install_once, run_checked};
use crate::support::{Bench, Ended, files};

/// Study keys that make a run as short as possible.
const BRIEF: &str = "model = 'builtin:null'\nduration = '0s'\nwarmup = '0s'\nidle = '200ms'\n";

/// Runs a study that has power and accuracy, so that every figure is drawn. Its model has a name
/// that must be escaped in HTML and CSV. The results go to `out`.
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

/// Runs a command that writes its results to `out`, and checks that no finding except `power-gap`
/// is invalid. The phases are so short that any brief stall of the machine can cause a `power-gap`.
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
