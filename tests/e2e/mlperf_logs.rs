//! Tests the MLPerf logs that a run writes, by reading them as MLPerf's scripts do.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde_json::Value;

use crate::accuracy::write_colours;
use crate::support::{Bench, metric};

/// Returns the first value of each key in the detail log in the folder `pass`.
fn detail_log(bench: &Bench, pass: &str) -> BTreeMap<String, Value> {
    let text = bench.read(&format!("{pass}/mlperf_log_detail.txt"));
    let entries = text
        .lines()
        .rev()
        .map(|line| line.strip_prefix(":::MLLOG ").unwrap().parse::<Value>().unwrap());
    entries.map(|entry| (entry["key"].as_str().unwrap().into(), entry["value"].clone())).collect()
}

/// Returns the sample index and the class of each entry of the accuracy log in the folder `pass`.
fn logged_answers(bench: &Bench, pass: &str) -> Vec<(u64, f32)> {
    let log = bench.json(&format!("{pass}/mlperf_log_accuracy.json"));
    let answer = |entry: &Value| {
        let bytes = u32::from_str_radix(entry["data"].as_str().unwrap(), 16).unwrap().to_be_bytes();
        (entry["qsl_idx"].as_u64().unwrap(), f32::from_le_bytes(bytes))
    };
    log.as_array().unwrap().iter().map(answer).collect()
}

#[test]
fn timed_the_logs_cover_only_the_timed_phase_and_report_rewrites_them_identically() {
    let bench = Bench::timed();
    let before = SystemTime::now();
    bench.run("bench builtin:null -d sim:1ms -t 300ms --set warmup=300ms -o out").expect(0);
    let cell = bench.cell("out");
    let log = detail_log(&bench, "out/runs/0-0");
    assert_eq!(log["result_query_count"], cell["per_run"][0]["queries"]);
    assert_eq!(log["early_stopping_latency_ss"], metric(&cell, "mlperf_score") as u64);
    assert_eq!(log["result_90.00_percentile_latency_ns"], metric(&cell, "latency_p90_ns") as u64);
    assert!(log["loadgen_version"].as_str().unwrap().starts_with("wattrig "));
    assert!(log["sut_name"].as_str().unwrap().contains("SIMULATED"));

    let [begin, end] = ["power_begin", "power_end"].map(|key| {
        let date = log[key].as_str().unwrap();
        humantime::parse_rfc3339_weak(&format!("{}-{}{}", &date[6..10], &date[..5], &date[10..]))
            .unwrap()
    });
    // The power window begins after the warm-up of 300 ms. The log's times are in whole
    // milliseconds.
    assert!(begin.duration_since(before).unwrap().as_millis() >= 299 && end <= SystemTime::now());
    let window_ns = end.duration_since(begin).unwrap().as_nanos() as f64;
    assert!((window_ns - cell["per_run"][0]["duration_ns"].as_f64().unwrap()).abs() <= 1e6);

    let files = ["summary.txt", "detail.txt", "accuracy.json"]
        .map(|name| format!("out/runs/0-0/mlperf_log_{name}"));
    let first = files.each_ref().map(|file| bench.read(file));
    files.iter().for_each(|file| std::fs::remove_file(bench.path(file)).unwrap());
    bench.run("report out").expect(0);
    assert_eq!(files.map(|file| bench.read(&file)), first);
}

#[test]
fn timed_the_answers_sampled_in_a_compliance_run_match_the_accuracy_pass() {
    let bench = Bench::timed();
    write_colours(&bench);
    let run = "bench colours.onnx --data data -t 0s --set warmup=0s --set performance_samples=9";
    bench.run(&format!("{run} --mode both -o plain")).expect(0);
    let mut all = logged_answers(&bench, "plain/runs/0-0/accuracy");
    all.sort_by_key(|(index, _)| *index);
    // The data has 20 images. An image's colour, and so its class, is its index modulo 3.
    assert!(all.into_iter().eq((0..20).map(|index| (index, (index % 3) as f32))));
    assert_eq!(logged_answers(&bench, "plain/runs/0-0"), []);

    bench.write("audit.config", "*.*.mode = 2\n*.*.accuracy_log_sampling_target = 50");
    bench.run(&format!("{run} -o audited")).expect(0).says(&["this is a compliance run"]);
    let sampled = logged_answers(&bench, "audited/runs/0-0");
    // The logged answers are chosen at random, so their number is only near the target of 50.
    assert!((35..=65).contains(&sampled.len()), "{}", sampled.len());
    assert!(sampled.iter().all(|&(index, class)| class == (index % 3) as f32));
    assert_eq!(bench.column::<u64>("audited/runs/0-0/outputs.csv", "sample").len(), sampled.len());

    bench.run(&format!("{run} -d sim:0ms -o empty")).expect(0).says(&["accuracy log are empty"]);
    bench.run(&format!("{run} --set audit_config= -o ordinary")).expect(0);
    assert_eq!(logged_answers(&bench, "ordinary/runs/0-0"), []);
}

#[test]
fn timed_an_accuracy_pass_over_part_of_the_data_reports_its_sample_count() {
    let bench = Bench::timed();
    write_colours(&bench);
    let part = "--mode accuracy --set loadgen.accuracy_sample_count_override=6";
    let ended = bench.run(&format!("bench colours.onnx --data data --set warmup=0s {part} -o out"));
    // `write_colours` gives every fifth image a wrong label: here the images 0 and 5, out of 6.
    ended.expect(0).says(&["top-1 66.7%", "n = 6)"]);
    assert_eq!(detail_log(&bench, "out/runs/0-0/accuracy")["effective_accuracy_sample_count"], 6);
}

#[test]
fn timed_the_accuracy_log_uses_the_class_numbers_of_the_labels() {
    let bench = Bench::timed();
    write_colours(&bench);
    // The images are red, green and blue. The model numbers these classes 0, 1 and 2, but the
    // labels here are 1, 2 and 3.
    bench.write("data/val_map.txt", "0.jpg 1\n1.png 2\n2.jpg 3\n");
    let how = "--mode accuracy --set label_offset=-1 --set warmup=0s -o out";
    bench.run(&format!("bench colours.onnx --data data {how}")).expect(0).says(&["top-1 100%"]);
    let mut logged = logged_answers(&bench, "out/runs/0-0/accuracy");
    logged.sort_by_key(|(index, _)| *index);
    assert_eq!(logged, [(0, 1.0), (1, 2.0), (2, 3.0)]);
}
