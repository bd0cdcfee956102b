//! Tests the import of MLPerf Inference runs: scores in tokens, missing power readings, and files
//! that other programs have changed.

use serde_json::{Value, json};

use crate::support::{Bench, codes, metric};

/// Writes an Offline run of 40 samples per second, with one row of power for each second. `entries`
/// are added to LoadGen's log, and replace its entries with the same keys.
fn write_run(bench: &Bench, watts: &[f64], entries: Value) {
    let mut log = json!({
        "loadgen_version": "5.0.0 @ 0",
        "effective_scenario": "Offline",
        "effective_test_mode": "PerformanceOnly",
        "effective_samples_per_query": 40 * watts.len(),
        "power_begin": date(0, 0),
        "power_end": date(watts.len(), 0),
        "result_validity": "VALID",
        "result_query_count": 1,
        "result_samples_per_second": 40,
    });
    let log = log.as_object_mut().unwrap();
    log.extend(entries.as_object().unwrap().clone());
    let lines = log.iter().map(|(key, value)| json!({"key": key, "value": value}));
    let lines: String = lines.map(|entry| format!(":::MLLOG {entry}\n")).collect();
    bench.write("run/mlperf_log_detail.txt", lines);
    let rows: String = (watts.iter().enumerate())
        .map(|(second, watts)| {
            format!("Time,{},Watts,{watts:.6},Mark,testing\n", date(second, 500))
        })
        .collect();
    bench.write("run/spl.txt", rows);
}

fn date(second: usize, millis: usize) -> String {
    format!("03-04-2025 10:{:02}:{:02}.{millis:03}", second / 60, second % 60)
}

/// Returns the power for each second of ten minutes. It is 12 W unless `other` gives a value.
fn twelve_watts_except(other: fn(usize) -> Option<f64>) -> Vec<f64> {
    (0..600).map(|second| other(second).unwrap_or(12.0)).collect()
}

#[test]
fn a_run_scored_in_tokens_is_shown_in_tokens() {
    let bench = Bench::untimed();
    let tokens = json!({"requested_use_token_latencies": true, "result_tokens_per_second": 11600});
    write_run(&bench, &[2900.0; 600], tokens);
    let ended = bench.run("import run -o out").expect(0);
    ended.says(&["MLPerf score 11600 tokens/s", "energy per token 250 mJ"]);
    let cell = bench.cell("out");
    let names = ["mlperf_score", "tokens_per_s", "energy_per_token_j", "throughput_per_s"];
    assert_eq!(names.map(|name| metric(&cell, name)), [11600.0, 11600.0, 0.25, 40.0]);
    assert_eq!((&cell["params"]["score_unit"], codes(&cell)), (&json!("tokens/s"), vec![]));

    assert!(bench.read("out/report.html").contains("11600 tokens/s"));
    bench
        .run("export out --format markdown")
        .expect(0)
        .says(&["11600 tokens/s", "energy per token"]);
    bench.run("export out --format csv").expect(0).says(&["tokens_per_s", "energy_per_token_j"]);

    write_run(&bench, &[2900.0; 600], json!({}));
    bench.run("import run -o samples").expect(0).says(&["MLPerf score 40.0/s"]);
    bench.run("compare samples out --fail-if mlperf_score<-5%").expect(2).says(&["one repeat"]);
}

/// For each kind of run, the score must come from the key that MLPerf's submission checker reads.
#[test]
fn each_kind_of_run_in_tokens_has_the_same_score_as_in_the_submission_checker() {
    let run = |scenario: &str, version: &str, counts_tokens: bool, key: &str| {
        json!({"effective_scenario": scenario, "loadgen_version": version, key: 500,
            "requested_use_token_latencies": counts_tokens,
            "result_scheduled_samples_per_sec": 30, "result_completed_samples_per_sec": 25,
            "early_stopping_latency_ss": 8e9, "result_90.00_percentile_latency_ns": 7e9})
    };
    let completed = "result_completed_tokens_per_second";
    let inferred = "result_inferred_tokens_per_second";
    let inferred_completed = "result_inferred_completed_tokens_per_second";
    // Each case has the log's entries, the score, the joules per token, and the findings. 100 W at
    // 500 tokens per second is 0.2 J per token.
    let cases = [
        (run("Server", "5.0", true, completed), Some(500.0), Some(0.2), vec![]),
        (run("Offline", "4.1", false, inferred), Some(500.0), Some(0.2), vec!["tokens-inferred"]),
        (
            run("Server", "4.1", false, inferred_completed),
            Some(500.0),
            Some(0.2),
            vec!["tokens-inferred"],
        ),
        (run("SingleStream", "5.1", true, completed), Some(7e9), Some(0.2), vec![]),
        (run("Server", "4.0", true, "other"), Some(25.0), None, vec![]),
        (run("Offline", "5.0", true, "other"), None, None, vec!["no-token-count"]),
    ];
    for (entries, score, joules, findings) in cases {
        let bench = Bench::untimed();
        write_run(&bench, &[100.0; 10], entries.clone());
        bench.run("import run -o out").expect(0);
        let cell = bench.cell("out");
        let got = ["mlperf_score", "energy_per_token_j"]
            .map(|name| cell["metrics"][name]["value"].as_f64());
        assert_eq!((got, codes(&cell)), ([score, joules], findings), "{entries}");
    }
}

#[test]
fn rows_with_no_reading_are_left_out_with_one_warning() {
    let cases = [
        (
            twelve_watts_except(|at| (at % 40 == 20).then_some(-1.0)),
            "15 rows are negative and were left out",
        ),
        (twelve_watts_except(|at| (at == 0).then_some(-2.0)), "1 row is negative and was left out"),
        (
            twelve_watts_except(|at| (100..140).contains(&at).then_some(0.0)),
            "40 rows are zero and were left out",
        ),
        (
            twelve_watts_except(|at| (at < 3).then_some(-(at as f64))),
            "2 rows are negative, 1 row is zero,",
        ),
    ];
    for (watts, want) in cases {
        let bench = Bench::untimed();
        write_run(&bench, &watts, json!({}));
        bench.run("import run -o out").expect(0).says(&[want, "MLPerf leaves it out too"]);
        let cell = bench.cell("out");
        assert_eq!((metric(&cell, "power_avg_w"), codes(&cell)), (12.0, vec!["source-doubtful"]));
    }
}

#[test]
fn too_many_rows_with_no_reading_give_no_power() {
    let bench = Bench::untimed();
    let watts = twelve_watts_except(|at| (100..220).contains(&at).then_some(-1.0));
    write_run(&bench, &watts, json!({"result_tokens_per_second": 100}));
    bench.run("import run -o out").expect(3).says(&["20.0%", "120 rows are negative"]);
    let cell = bench.cell("out");
    assert_eq!(codes(&cell), ["power-gap"]);
    for name in ["power_avg_w", "energy_per_sample_j", "energy_per_token_j"] {
        assert!(cell["metrics"][name]["value"].is_null(), "{name}");
    }

    write_run(&bench, &[-1.0; 10], json!({}));
    bench.run("import run -o none").expect(2).says(&["every timed row of spl.txt is negative"]);
}

#[test]
fn invalid_utf8_in_a_log_is_ignored() {
    let bench = Bench::untimed();
    write_run(&bench, &[12.0; 10], json!({}));
    let log = bench.read("run/mlperf_log_detail.txt");
    bench.write("run/mlperf_log_detail.txt", [b"built by Andr\xe9\0\n", log.as_bytes()].concat());
    bench.run("import run -o out").expect(0).says(&["average power 12.0 W"]);
}

#[test]
fn rows_that_a_spreadsheet_saved_are_read_or_refused() {
    let bench = Bench::untimed();
    write_run(&bench, &[12.5; 10], json!({}));
    let rows = bench.read("run/spl.txt");
    let quoted = rows.lines().map(|row| format!("\"{}\"\r\n", row.replace(',', "\",\"")));
    let forms = [rows.replace(',', ";"), rows.replace(',', "\t"), quoted.collect()];
    for (number, saved) in forms.iter().enumerate() {
        bench.write("run/spl.txt", saved);
        bench.run(&format!("import run -o out{number}")).expect(0).says(&["average power 12.5 W"]);
    }
    for saved in [&forms[0], &forms[2]] {
        bench.write("run/spl.txt", saved.replace("12.5", "12,5"));
        bench.run("import run -o out").expect(2).says(&["line 1 of spl.txt is not"]);
    }
}
