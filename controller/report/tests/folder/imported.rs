//! Tests the analysis of imported runs, on two made-up results folders. Never change these folders:
//! they prove that format 1 can still be read.
//!
//! `format-1-mlperf/` has 200 queries in 10 s. Its power analyzer alternates between 4 W and 2 W,
//! and reads 100 W before and after the timed phase. `format-1-eembc/` has three timed parts, at
//! 10, 50 and 20 mW. Each part has 20 inferences in 10 s.

use serde_json::{Value, json};

use crate::copy::{FolderCopy, assert_near};

const DETAIL: &str = "runs/0-0/source/mlperf_log_detail.txt";
const SPL: &str = "runs/0-0/source/spl.txt";
const STAMPS: &str = "runs/0-0/source/trace1-timestamps.json";
const RESULTS: &str = "runs/0-0/source/results.txt";

fn mlperf() -> FolderCopy {
    FolderCopy::of("format-1-mlperf")
}

fn eembc() -> FolderCopy {
    FolderCopy::of("format-1-eembc")
}

/// Inserts entries at the start of LoadGen's detail log.
fn with_entries(copy: FolderCopy, entries: Value) -> FolderCopy {
    let line = |(key, value)| format!(":::MLLOG {}\n", json!({"key": key, "value": value}));
    let first: String = entries.as_object().unwrap().iter().map(line).collect();
    copy.edit(DETAIL, |log| first + log)
}

#[test]
fn each_kind_of_import_gets_its_metrics_by_its_own_method() {
    let log = |entries| with_entries(mlperf(), entries);
    // For Server, the rate is the scheduled rate before LoadGen 4.1, and the completed rate from
    // 4.1.
    let server = |version| {
        log(json!({"loadgen_version": version, "effective_scenario": "Server",
            "result_scheduled_samples_per_sec": 30, "result_completed_samples_per_sec": 25}))
    };
    let multi =
        || log(json!({"effective_scenario": "MultiStream", "effective_samples_per_query": 8}));
    let offline = log(json!({"effective_scenario": "Offline", "result_samples_per_second": 60}));
    // LoadGen 1.0 gives its version as `.5a1`. With that version, each host logs its local time.
    let an_hour_behind = log(json!({"loadgen_version": ".5a1 @ 0"})).replace(
        SPL,
        "01-02-2026 00:",
        "01-01-2026 23:",
    );
    for (host, zone) in [("client", -3600), ("server", 0)] {
        let path = an_hour_behind.0.path().join(format!("runs/0-0/source/{host}.json"));
        std::fs::write(path, json!({"timezone": zone}).to_string()).unwrap();
    }
    let power = "power_avg_w";
    let energy = "energy_per_sample_j";
    let cases = [
        (mlperf(), power, 3.0),
        (mlperf(), "power_peak_w", 4.0),
        (mlperf(), energy, 3.0 / 20.0),
        (mlperf(), "mlperf_score", 52e6),
        (mlperf().replace(SPL, "Watts,2.0", "Watts,-1.0"), power, 4.0),
        (offline, energy, 3.0 / 60.0),
        (server("4.0"), energy, 3.0 / 30.0),
        (server("4.1"), energy, 3.0 / 25.0),
        (multi(), energy, 3.0 / 160.0),
        (multi(), "energy_per_query_j", 3.0 / 20.0),
        (an_hour_behind, power, 3.0),
        (eembc(), power, 0.02),
        (eembc(), energy, 0.2 / 20.0),
        (eembc(), "throughput_per_s", 2.0),
    ];
    for (row, (folder, name, want)) in cases.into_iter().enumerate() {
        assert_near(
            &folder.derive().unwrap()["metrics"][name]["value"],
            want,
            &format!("row {row}"),
        );
    }
}

#[test]
fn a_problem_in_the_imported_files_gets_a_finding() {
    let energy = "energy_per_sample_j";
    let score = "mlperf_score";
    let doubtful = Some("source-doubtful");
    let cases = [
        (mlperf(), None, None),
        (eembc(), None, None),
        (mlperf().replace(SPL, "Watts,100.0", "Error,-2"), None, None),
        (mlperf().replace(SPL, "Watts,2.0", "Watts,-1.0"), doubtful, None),
        (mlperf().edit(SPL, |rows| rows.repeat(2)), doubtful, None),
        (
            mlperf().edit(SPL, |rows| rows.split_inclusive('\n').step_by(3).collect()),
            doubtful,
            None,
        ),
        (mlperf().replace(SPL, "\n", "_ranging\n"), doubtful, None),
        (
            mlperf().replace(SPL, "05.000,Watts,4.0", "05.000,Watts,9.91e37"),
            Some("sensor-implausible"),
            Some(energy),
        ),
        (mlperf().replace(DETAIL, "\"VALID", "\"INVALID"), Some("mlperf-invalid"), Some(score)),
        (mlperf().drop_lines(SPL, 3..6), Some("power-gap"), Some(energy)),
        (
            mlperf().replace(DETAIL, "result_query_count", "other"),
            Some("no-sample-count"),
            Some(energy),
        ),
        (eembc().replace(STAMPS, "11.05", "10.95"), Some("window-too-short"), None),
        (eembc().replace(RESULTS, "10000.000", "10030.000"), Some("source-disagrees"), None),
    ];
    for (folder, code, void) in cases {
        let cell = folder.derive().unwrap();
        assert_eq!(cell["findings"][0]["code"].as_str(), code);
        for (name, metric) in cell["metrics"].as_object().unwrap() {
            let is_checked = [energy, score].contains(&name.as_str());
            assert!(
                !is_checked || metric["value"].is_null() == (void == Some(name)),
                "{code:?}: {name}"
            );
        }
    }
}

#[test]
fn damaged_imported_files_are_refused_with_a_message_that_locates_the_problem() {
    let cases = [
        (mlperf().replace(SPL, "05.000,Watts,4.0", "05.000,Watts,x"), "line 6 of spl.txt"),
        (mlperf().edit(SPL, |rows| rows[..rows.rfind("2.0,Volts").unwrap() + 1].into()), "line 11"),
        (mlperf().replace(SPL, "2026 00:", "2026 01:"), "no row of spl.txt lies in the timed"),
        (mlperf().replace(DETAIL, "power_end", "other"), "no power_end"),
        (mlperf().replace(DETAIL, "PerformanceOnly", "AccuracyOnly"), "AccuracyOnly mode"),
        (mlperf().edit(DETAIL, |log| log.repeat(2)), "several timed phases"),
        (eembc().replace(STAMPS, ", 33.05", ""), "not one mark and then pairs"),
        (eembc().replace(STAMPS, "33.05", "35"), "ends at 34.000 s"),
        (eembc().drop_lines(RESULTS, 0..3), "how many inferences"),
    ];
    for (folder, want) in cases {
        let error = folder.derive().unwrap_err();
        let error = format!("{error}: {}", std::error::Error::source(&error).unwrap());
        assert!(error.contains(want), "{error}");
    }
}
