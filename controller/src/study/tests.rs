//! Tests how a study file is read and expanded into cells.

use std::path::Path;

use wattrig_analysis::notation::param_text;
use wattrig_types::Fault;

use super::file::StudyFile;
use crate::study::points::{Point, Study};

const NULL_MODEL: &str = "model = 'builtin:null'\n";

fn read(text: &str) -> Result<Study, Fault> {
    StudyFile::parse(Path::new("lab/s.toml"), text)?.expand()
}

/// Returns a line for each cell, with its model and its values of `keys`.
fn cells(text: &str, keys: &str) -> Vec<String> {
    let points = read(text).unwrap().points;
    Vec::from_iter(points.iter().map(|Point { study_model, params, .. }| {
        let record = params.to_record();
        let values = keys.split(' ').map(|key| record.get(key).and_then(param_text));
        let values = Vec::from_iter(values.map(|value| value.unwrap_or("-".into())));
        format!("{} {}", study_model.name(), values.join(" "))
    }))
}

#[test]
fn cells_are_numbered_with_the_last_key_written_varying_fastest() {
    let text = "threads = [1, 2]
        [[sweep]]
        model = 'a.onnx'
        seed = [7, 8]
        batch = [3, 4]
        [[sweep]]
        threads = 5
        device = ['x', 'x,y', ['y', 'z']]
        model = ['b.onnx']";
    let cells = cells(text, "threads seed batch device");
    assert_eq!(cells[..4], ["a 1 7 3 ", "a 1 7 4 ", "a 1 8 3 ", "a 1 8 4 "]);
    assert_eq!(cells[4..8], ["a 2 7 3 ", "a 2 7 4 ", "a 2 8 3 ", "a 2 8 4 "]);
    assert_eq!(cells[8..], ["b 5 0 1 x", "b 5 0 1 x,y", "b 5 0 1 y,z"]);
}

#[test]
fn a_sweep_overrides_a_model_which_overrides_the_defaults() {
    let text = "duration = ['1s', '2s']
        warmup = '3s'
        [models.zed]
        file = 'z.onnx'
        duration = '4s'
        warmup = '5s'
        data = '../images'
        [models.abe]
        files = { coral = 'a.tflite' }
        [[sweep]]
        warmup = '6s'
        loadgen.qsl_rng_seed = '16159082839903944936'";
    let seed = "16159082839903944936";
    let expected = ["zed 4s 6s lab/../images", "abe 1s 6s -", "abe 2s 6s -"]
        .map(|cell| format!("{cell} {seed}"));
    assert_eq!(cells(text, "duration warmup data loadgen.qsl_rng_seed"), expected);
    assert_eq!(read(text).unwrap().points[1].study_model.first_file(), "lab/a.tflite");
}

#[test]
fn a_key_is_left_out_of_cells_where_it_has_no_effect() {
    let sweep = "scenario = ['SingleStream', 'MultiStream']\nsamples_per_query = [2, 4]";
    let text = format!("{NULL_MODEL}{sweep}");
    let expected = ["SingleStream -", "MultiStream 2", "MultiStream 4"]
        .map(|cell| format!("builtin:null {cell}"));
    assert_eq!(cells(&text, "scenario samples_per_query"), expected);
}

#[test]
fn two_files_with_the_same_name_are_two_models() {
    let text = "model = ['a/net.onnx', 'b/net.onnx', 'c/other.onnx']";
    assert_eq!(cells(text, "batch"), ["a/net.onnx 1", "b/net.onnx 1", "other 1"]);
}

#[test]
fn a_study_reads_the_same_however_it_was_saved() {
    let texts = [
        "duration = '60s'\n[[sweep]]\nmodel = ['m.onnx']\nscenario = ['SingleStream']\nbatch = [16]\n",
        "\u{feff}duration = \"1m\"\r\n[[sweep]]\r\nmodel = 'm.onnx'\r\nscenario = 'single-stream'\r\nbatch = 16",
        "duration = '60 s'\n[sweep]\nmodel = ' m.onnx '\nscenario = 'single_stream'\nbatch = '16'",
        "sweep = [{ model = 'm.onnx', batch = 0x10, duration = '1 min', scenario = 'Single Stream' }]",
    ];
    for text in texts {
        assert_eq!(cells(text, "duration scenario batch"), ["m 1m SingleStream 16"], "{text:?}");
    }
}

#[test]
fn the_error_for_a_mistake_has_its_line_number() {
    let cases = [
        ("repeat = 8", ":2: there is no key `repeat`", "mean `repeats`"),
        ("[[sweeps]]", ":2: there is no key `sweeps`", "mean `sweep`"),
        ("[[sweep]]\nshuffle = false", ":3: there is no key `shuffle`", "above the first table"),
        ("lab = 'lab.toml'", ":2: there is no key `lab`", "--lab"),
        ("loadgen.qsl_seed = 1", ":2: there is no key `loadgen.qsl_seed`", "`qsl_rng_seed`"),
        ("\nduration = 60", ":3: `duration` cannot be `60`", "unit"),
        ("clock = ['std', 'turbo']", ":2: `clock` cannot be `turbo`", "`max`"),
        ("batch = []", ":2: `batch` has no values", "leave the line out"),
        ("batch = [[1, 2]]", ":2: `batch` cannot be of type array", "list of values"),
        ("batch = 1\nbatch = 2", ":3: duplicate key", "batch = 2"),
        ("scenario = Server", ":2: ", "scenario = Server"),
        ("batch = [2, 2]", "cells 0 and 1 are the same", "`repeats`"),
        ("duration = ['1m', '60s']", "cells 0 and 1 are the same", "`repeats`"),
        (
            "scenario = 'MultiStream'\n[[sweep]]\n[[sweep]]\nsamples_per_query = 8",
            "cells 0 and 1 are the same",
            "`repeats`",
        ),
        ("target_qps = 5", ":2: `target_qps` would have no effect on any cell", "Server"),
        ("subsets = 5", ":2: `subsets` would have no effect", "`data`"),
        ("[models.m]\ndata = 'x'", ":2: the model `m` lacks a name or a file", "`file`"),
        ("[models.m]\nfile = 'x'\nbatch = [1, 2]", ":4: a model's table cannot sweep", "[[sweep]]"),
        ("[models.m]\nfiles.corral = 'x'", ":3: `files.corral` cannot be", "`coral`"),
        (
            "[models.net]\nfile = 'x'\n[[sweep]]\nmodel = 'nett'",
            ":5: there is no model `nett`",
            "mean `net`",
        ),
    ];
    for (text, message, help) in cases {
        let fault = read(&format!("{NULL_MODEL}{text}")).err().expect(text);
        assert!(fault.message.starts_with("lab/s.toml"), "{fault:?}");
        assert!(fault.message.contains(message) && fault.help.contains(help), "{fault:?}");
    }
    assert!(read("").err().unwrap().message.contains("no model"));
}

/// Reads a study in which each key sweeps the numbers from 1 to its count.
fn sweep_of(counts: &[(&str, usize)]) -> Result<Study, Fault> {
    let mut text = NULL_MODEL.to_owned();
    for &(key, count) in counts {
        text += &format!("{key} = {:?}\n", Vec::from_iter(1..=count));
    }
    read(&text)
}

#[test]
fn too_many_cells_are_refused_before_any_is_made() {
    let fault = sweep_of(&[("batch", 11), ("seed", 9091)]).err().unwrap();
    assert!(fault.message.contains("100001 cells"));
    assert!(fault.help.contains("11 `batch` by 9091 `seed`"));
    // The test would never end if these cells were made before they were counted.
    let keys =
        ["batch", "seed", "threads", "samples", "repeats", "multiply_adds", "performance_samples"];
    let fault = sweep_of(&keys.map(|key| (key, 1000))).err().unwrap();
    assert!(fault.message.contains("1000000000000000000000 cells"));
    assert_eq!(sweep_of(&[("batch", 100), ("seed", 1000)]).unwrap().points.len(), 100_000);
    assert!(include_str!("../../../docs/studies.md").contains("100,000 cells"));
}

#[test]
fn polling_is_a_boolean() {
    for values in ["[true, false]", "['true', 'false']"] {
        let text = format!("{NULL_MODEL}polling = {values}");
        assert_eq!(cells(&text, "polling"), ["builtin:null true", "builtin:null false"]);
    }
}
