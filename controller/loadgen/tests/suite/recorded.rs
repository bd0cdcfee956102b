//! Compares this crate with stored runs of MLPerf's own LoadGen 6.0.17.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use wattrig_loadgen::{Scenario, Settings, Shortfall, Timing, judge};

use crate::replay::Replay;

fn read_json(path: &Path) -> Value {
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

fn test_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

/// Removes the latency estimates from a log's text. The recordings have no latencies to replay.
fn without_estimates(value: &Value) -> Value {
    let Some(text) = value.as_str() else { return value.clone() };
    let parts = text.split("estimate: ").map(|part| part.trim_start_matches(char::is_numeric));
    json!(parts.collect::<Vec<_>>())
}

#[test]
fn every_recorded_case_matches() {
    let files: Vec<_> =
        test_file("recorded").read_dir().unwrap().map(|f| f.unwrap().path()).collect();
    assert_eq!(files.len(), 40);
    for file in files {
        println!("{}", file.display());
        let case = read_json(&file);
        let replay = Replay::checked(&case);
        for (key, want) in case["effective"].as_object().unwrap() {
            assert_eq!(&replay.values(&format!("effective_{key}"))[0], want, "{key}");
        }
        for (key, want) in case["generated"].as_object().unwrap() {
            assert_eq!(&json!(replay.values(&format!("generated_{key}"))), want, "{key}");
        }
        for (key, want) in case["result"].as_object().unwrap() {
            assert_eq!(without_estimates(&replay.values(key)[0]), without_estimates(want), "{key}");
        }
    }
}

/// Returns settings for `scenario`, with the percentile from a row of `early_stopping.json`.
fn at_percentile(mut scenario: Scenario, row: &Value) -> Settings {
    if let Scenario::SingleStream { percentile, .. } | Scenario::Server { percentile, .. } =
        &mut scenario
    {
        *percentile = row["percentile"].as_f64().unwrap();
    }
    let mut settings = Settings::new(scenario);
    settings.min_duration = Duration::ZERO;
    settings.min_query_count = 1;
    settings
}

/// Returns the timings of queries that take 1 ns, 2 ns and so on.
fn rising_latencies(count: u64) -> Vec<Timing> {
    (1..=count).map(|nanos| Timing::new(Duration::ZERO, Duration::from_nanos(nanos), 1)).collect()
}

#[test]
fn early_stopping_matches_the_recorded_table() {
    let table = read_json(&test_file("early_stopping.json"));
    for row in table["stream"].as_array().unwrap() {
        let seen = row["queries"].as_u64().unwrap();
        let verdict =
            judge(&at_percentile(Scenario::single_stream(), row), &rising_latencies(seen));
        let want = row["discarded"].as_u64().map(|discarded| (seen - discarded) as f64);
        assert_eq!(verdict.score, want, "{row}");
        if want.is_none() {
            let needed = row["min_queries"].as_u64().unwrap();
            assert_eq!(verdict.shortfalls, [Shortfall::EarlyStopping { seen, needed }], "{row}");
        }
    }
    for row in table["server"].as_array().unwrap() {
        // All queries except the first are late. A latency equal to the bound is not late.
        let seen = row["overlatency"].as_u64().unwrap() + 1;
        let settings = at_percentile(Scenario::server(1.0, Duration::from_nanos(1)), row);
        let want = Shortfall::EarlyStopping { seen, needed: row["min_queries"].as_u64().unwrap() };
        assert_eq!(
            judge(&settings, &rising_latencies(seen)).shortfalls.last(),
            Some(&want),
            "{row}"
        );
    }
}
