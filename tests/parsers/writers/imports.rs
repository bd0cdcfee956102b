//! Other tools' files. A timed phase starts at noon.

use serde_json::json;

/// An `mlperf_log_detail.txt` of under an hour, whose queries are of one sample.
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
    entries
        .map(|(key, value)| format!(":::MLLOG {}\n", json!({ "key": key, "value": value })))
        .concat()
}

/// An `spl.txt` with a row in the middle of each second.
pub fn spl(watts: &[f64]) -> String {
    let row =
        |(second, watts)| format!("Time,{},Watts,{watts},Volts,230,Mark,run\n", date(second, 500));
    watts.iter().enumerate().map(row).collect()
}

/// EnergyRunner's `trace1-energy.bin`.
pub fn energy(rate: f32, microjoules: &[f32]) -> Vec<u8> {
    let numbers = [rate].into_iter().chain(microjoules.iter().copied());
    [0xf1].into_iter().chain(numbers.flat_map(f32::to_le_bytes)).collect()
}

fn date(second: usize, millis: usize) -> String {
    format!("03-01-2024 12:{:02}:{:02}.{millis:03}", second / 60, second % 60)
}
