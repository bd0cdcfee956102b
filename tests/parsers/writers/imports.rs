//! Writes the result files of other benchmark tools, for the tests of importing. In the files that
//! have dates, the timed phase starts at noon.

use serde_json::{Value, json};

/// Returns LoadGen's `mlperf_log_detail.txt` for a run with one sample per query. The run must be
/// shorter than an hour.
pub fn detail(version: &str, scenario: &str, seconds: usize, queries: u32) -> String {
    let rate = f64::from(queries) / seconds as f64;
    let entries = [
        ("loadgen_version", json!(version)),
        ("effective_test_mode", json!("PerformanceOnly")),
        ("effective_scenario", json!(scenario)),
        ("effective_samples_per_query", json!(1)),
        ("effective_target_qps", json!(rate)),
        ("power_begin", json!(date(0, 0))),
        ("power_end", json!(date(seconds, 0))),
        ("result_validity", json!("VALID")),
        ("result_query_count", json!(queries)),
        ("result_samples_per_second", json!(rate)),
        ("result_scheduled_samples_per_sec", json!(rate)),
        ("result_completed_samples_per_sec", json!(rate)),
        ("result_90.00_percentile_latency_ns", json!(1500)),
    ];
    entries.map(|(key, value)| entry(key, value)).concat()
}

/// Returns the MLPerf power log `spl.txt`, with a row in the middle of each second.
pub fn spl(watts: &[f64]) -> String {
    let row =
        |(second, watts)| format!("Time,{},Watts,{watts},Volts,230,Mark,run\n", date(second, 500));
    watts.iter().enumerate().map(row).collect()
}

/// Returns EnergyRunner's `trace1-energy.bin`.
pub fn energy(rate: f32, microjoules: &[f32]) -> Vec<u8> {
    let numbers = [rate].into_iter().chain(microjoules.iter().copied());
    [0xf1].into_iter().chain(numbers.flat_map(f32::to_le_bytes)).collect()
}

/// One trial of the MLPerf Tiny runner.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The energy of each millisecond between the trial's start and end timestamps.
    pub joules: Vec<f64>,
    pub inferences: u32,
}

/// Returns the Tiny runner's `results.json`. Each trial has an extra reading of 1 J before its
/// start, and another after its end.
pub fn tiny_samples(trials: &[Trial]) -> String {
    let trials = trials.iter().map(|Trial { joules, inferences }| {
        let samples = [&[1.0], &joules[..], &[1.0]].concat();
        let timestamps = [("00", 0), ("01", 1), ("02", 1 + joules.len())];
        json!({"infer": {"iterations": inferences}, "power": {"samples": samples, "timestamps": timestamps}})
    });
    json!(trials.collect::<Vec<_>>()).to_string()
}

/// Returns the Tiny runner's `results.txt`. The median in it is fixed, and unrelated to `trials`.
pub fn tiny_printout(trials: &[Trial]) -> String {
    let mut text = String::new();
    for (number, Trial { joules, inferences }) in trials.iter().enumerate() {
        text += &format!("Energy data for trial {number}\n");
        text += &format!("  Elapsed time  : {}\n", joules.len() as f64 / 1e3);
        text += &format!("  Inferences    : {inferences}\n");
        text += &format!("  Total Energy  : {} uJ\n", joules.iter().sum::<f64>() * 1e6);
    }
    text + "Median energy cost is 1.0 uJ/inf.\n"
}

/// Returns one line of `mlperf_log_detail.txt`.
pub fn entry(key: &str, value: impl Into<Value>) -> String {
    format!(":::MLLOG {}\n", json!({ "key": key, "value": value.into() }))
}

fn date(second: usize, millis: usize) -> String {
    format!("03-01-2024 12:{:02}:{:02}.{millis:03}", second / 60, second % 60)
}
