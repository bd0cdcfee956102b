//! Tests the analysis and the report on stored results folders. This file has the basic tests.
//!
//! `format-1/` is a made-up results folder with round numbers, so that each metric can be
//! calculated by hand. Never change it: it proves that format 1 can still be read.
//!
//! Its run has 100 queries, one every 10 ms. Query i takes 4 ms + i x 10 µs, of which 3 ms are on
//! the device. The stick draws 1 W when idle and 2 W when busy, except for one 20 ms reading of 3
//! W. There is a clock probe every 500 ms, which takes 20 µs in each direction.
//!
//! `format-1-peak/` has a peak search with a conf file, on a simulated stick. Never change it
//! either.

mod advice;
mod compared;
mod copy;
mod exported;
mod implausible;
mod imported;
mod long;
mod paired;
mod pool;
mod repeats;
mod report;
mod sensors;
mod uncertain;
mod workloads;

use copy::{FolderCopy, assert_near, copy};
use serde_json::json;

const QUERIES: &str = "runs/0-0/queries.csv";
const EVENTS: &str = "runs/0-0/events.jsonl";
const POWER: &str = "runs/0-0/power.csv";
const RUN: &str = "runs/0-0/run.json";

#[test]
fn every_metric_has_the_calculated_value() {
    let folder = FolderCopy::new();
    let cell = folder.derive().unwrap();
    let seconds = 0.99499;
    let joules = 2.0 * 0.99499 + 0.02;
    let want = [
        ("latency_mean_ns", 4.495e6),
        ("latency_p50_ns", 4.5e6),
        ("latency_p90_ns", 4.9e6),
        ("latency_p99_ns", 4.99e6),
        // Early stopping discards the slowest 2 of 100.
        ("mlperf_score", 4.97e6),
        ("throughput_per_s", 100.0 / seconds),
        ("time_per_sample_ns", 4.495e6),
        ("device_mean_ns", 3e6),
        ("device_p50_ns", 3e6),
        ("first_inference_ns", 7e6),
        ("device_busy_percent", 100.0 * 0.3 / seconds),
        ("overhead_p50_ns", 1.5e6),
        ("overhead_p99_ns", 1.99e6),
        ("overhead_percent", 100.0 * 1.495 / 3.0),
        ("preprocess_mean_ns", 2.5e6),
        ("postprocess_mean_ns", 3e3),
        ("power_idle_w", 1.0),
        ("power_avg_w", joules / seconds),
        ("power_peak_w", 3.0),
        ("energy_per_sample_j", joules / 100.0),
        ("energy_above_idle_per_sample_j", (joules - seconds) / 100.0),
        // c.jpg is answered twice, and only the first answer counts.
        ("top1", 0.5),
        ("top5", 0.75),
    ];
    let metrics = cell["metrics"].as_object().unwrap();
    for (name, want) in want {
        assert_near(&metrics[name]["value"], want, name);
    }
    assert_eq!(metrics.len(), want.len() + 2);
    // This run was recorded with no count of operations.
    assert!(metrics["tops_per_w"]["value"].is_null());
    // The bound is the 20 µs that a clock probe takes in one direction, plus a drift of 100 ppm
    // over the 250 ms to the nearest clock probe.
    let bound = metrics["alignment_bound_ns"]["value"].as_u64().unwrap();
    assert!((45_000..46_100).contains(&bound), "{bound}");
    assert_eq!(cell["per_run"][0]["clocks"][0]["offset_ns"], -5_000_000_000_i64);

    // 48 windows are certainly inside the timed phase, and the sensor may be wrong by 2% in them.
    // For the rest of the phase, only the sensor's `power_range` of 0.5 to 4 W is known.
    let seen_s = 0.96 * (1.0 - 100.02e-6);
    let mean_watts = (47.0 * 2.0 + 3.0) / 48.0;
    let energy = &metrics["energy_per_sample_j"];
    assert_near(
        &energy["bound_low"],
        (0.98 * mean_watts * seen_s + 0.5 * (seconds - seen_s)) / 100.0,
        "low",
    );
    assert_near(
        &energy["bound_high"],
        (1.02 * mean_watts * seen_s + 4.0 * (seconds - seen_s)) / 100.0,
        "high",
    );
    assert_eq!(metrics["power_peak_w"]["averaging_ns"], 20_000_000);
    assert_eq!(
        metrics["latency_p90_ns"],
        json!({"value": 4_900_000, "low": null, "high": null, "n": 1})
    );
    assert_eq!(metrics["top1"]["n"], 4);
    assert_eq!((&cell["valid"], sensors::codes(&cell)), (&json!(true), vec![]));
    assert_eq!(cell["findings"][0]["affects"], json!(["latency_p99_ns"]));
    assert_eq!(
        folder.read("runs/0-0/accuracy/predictions.csv"),
        "file,label,top1\na.jpg,0,0\nb.jpg,1,1\nc.jpg,2,8\nd.jpg,3,-1\n"
    );
}

#[test]
fn the_sensors_offset_error_is_in_the_bounds() {
    let folder =
        FolderCopy::new().replace(RUN, "\"offset_error_a\": 0.0", "\"offset_error_a\": 0.01");
    // The offset of 10 mA at 5 V adds 50 mW to the peak of 3 W. The gain error adds another 2%.
    assert_near(
        &folder.derive().unwrap()["metrics"]["power_peak_w"]["bound_high"],
        3.05 * 1.02,
        "high",
    );
}

#[test]
fn the_report_draws_the_power_and_escapes_names() {
    let folder = FolderCopy::new();
    folder.derive().unwrap();
    let report = folder.read("report.html");
    assert!(report.contains("&lt;made-up&gt;") && !report.contains("<made-up>"));
    assert!(report.contains("<polyline") && report.contains(r#"class="phase timed""#));
    assert_eq!(
        report.matches(r#"role="img""#).count(),
        report.matches(">SIMULATED</text>").count()
    );
    assert!(!report.contains("NaN") && !report.contains("http"));
}

#[test]
fn a_finding_voids_only_the_metrics_that_it_affects() {
    let sensor_failed = r#"{"event":"sensor-failed","at_ns":1,"sensor":"meter/rail","fault":{"message":"gone","help":"plug it in"}}"#;
    let latency = "latency_p90_ns";
    let score = "mlperf_score";
    let energy = "energy_per_sample_j";
    let top1 = "top1";
    let new = FolderCopy::new;
    let cases = [
        ("sensor-clipped", new().replace(POWER, "0.6,false", "0.6,true"), vec![energy]),
        ("sensor-near-top", new().replace(POWER, "0.6,false", "0.76,false"), vec![energy]),
        ("no-idle", new().drop_lines(EVENTS, 1..2), vec![]),
        ("harness-stalled", new().replace(QUERIES, "1000,4000000,", "1000,104000000,"), vec![]),
        ("fixed-batch", new().replace(RUN, "null,\n          8", "64,\n          8"), vec![]),
        ("sensor-reversed", new().replace(POWER, ",5.0,0.", ",5.0,-0."), vec![energy]),
        ("no-power", new().replace(POWER, ",5.0,0.", ",0.0,0."), vec![energy]),
        ("power-gap", new().drop_lines(POWER, 60..70), vec![energy]),
        ("power-gap", new().drop_lines(POWER, 60..63), vec![]),
        ("power-gap", new().drop_lines(POWER, 80..200), vec![energy]),
        ("sensor-failed", new().drop_lines(POWER, 1..200), vec![energy]),
        ("sensor-failed", new().edit(EVENTS, |log| format!("{log}{sensor_failed}")), vec![energy]),
        ("phase-too-short", new().replace(RUN, "20000000,", "100000000,"), vec![energy]),
        (
            "power-range-wrong",
            new().replace(RUN, "\"highest_w\": 4.0", "\"highest_w\": 2.5"),
            vec![],
        ),
        (
            "clock-unaligned",
            new().replace("runs/0-0/clock.csv", "5500020000", "5501020000"),
            vec![energy],
        ),
        ("mlperf-invalid", new().replace(RUN, "500000000", "990000001"), vec![score]),
        (
            "samples-failed",
            new().replace(QUERIES, "7,3,stick,ok", "7,3,stick,failed"),
            vec![latency, score, energy],
        ),
        (
            "answers-missing",
            new().replace("runs/0-0/accuracy/outputs.csv", "1,2,3,4,5,", ",,,,,"),
            vec![top1],
        ),
        (
            "accuracy-near-chance",
            new().replace(RUN, "\"label_offset\": 1", "\"label_offset\": 2"),
            vec![],
        ),
    ];
    for (code, folder, voided) in cases {
        let cell = folder.derive().unwrap();
        assert_eq!(cell["findings"][0]["code"], code, "{}", cell["findings"]);
        assert_eq!(cell["valid"], voided.is_empty(), "{code}");
        for name in [latency, score, energy, top1] {
            let value = cell["metrics"][name].get("value").unwrap();
            assert_eq!(value.is_null(), voided.contains(&name), "{code}: {name}");
        }
    }
}

#[test]
fn repeats_give_an_interval_and_a_missing_one_is_reported() {
    let folder = FolderCopy::new().replace("study.json", "\"repeats\": 1", "\"repeats\": 3");
    copy(&folder.0.path().join("runs/0-0"), &folder.0.path().join("runs/0-1"));
    let folder = folder.replace("runs/0-1/run.json", "\"repeat\": 0", "\"repeat\": 1").replace(
        "runs/0-1/events.jsonl",
        "7000000",
        "9000000",
    );
    let cell = folder.derive().unwrap();
    // 7 and 9 ms have a standard error of 1 ms, and t is 12.7062 for one degree of freedom.
    let first = &cell["metrics"]["first_inference_ns"];
    assert_eq!((&first["value"], &first["n"]), (&json!(8_000_000), &json!(2)));
    assert_near(&first["high"], 8e6 + 12.706_205e6, "high");
    assert_eq!(cell["metrics"]["top1"]["n"], 4);
    assert_eq!(cell["per_device"][0]["samples"], 200);
    assert_eq!(cell["findings"][0]["message"], "in 1 of 3 runs: the run did not finish");
    assert_eq!(cell["valid"], false);
}

#[test]
fn a_stored_peak_search_gives_its_trials_warnings_and_mlperf_logs() {
    let stored = FolderCopy::of("format-1-peak");
    let cell = stored.derive().unwrap();
    assert_eq!(cell["metrics"]["mlperf_score"]["value"], 2);
    assert_eq!(cell["per_run"][0]["trials"].as_array().unwrap().len(), 5);
    assert!(cell["findings"].to_string().contains("user.conf:4"));
    let detail = stored.read("runs/0-0/mlperf_log_detail.txt");
    let entries = [
        ("result_validity", r#""VALID""#),
        ("result_max_query_latency_ns", "71266254"),
        ("result_min_latency_ns", "35965912"),
        ("power_end", r#""12-25-2026 15:10:17.357""#),
    ];
    for (key, value) in entries {
        assert!(detail.contains(&format!(r#""{key}", "value": {value},"#)), "{key}");
    }
}

#[test]
fn a_peak_over_10_percent_below_a_trial_that_passed_is_unsteady() {
    for (passed, unsteady) in [("2.2", false), ("2.3", true)] {
        let stored = FolderCopy::of("format-1-peak").replace(
            RUN,
            r#""load": 2.0"#,
            &format!(r#""load": {passed}"#),
        );
        assert_eq!(
            stored.derive().unwrap()["findings"].to_string().contains("peak-unsteady"),
            unsteady
        );
    }
}

#[test]
fn a_server_run_is_falling_behind_if_its_backlog_exceeds_5_percent() {
    // The last query ends at 994.99 ms, and the lowest latency is 4 ms. So the backlog exceeds 5%
    // if the last query was due before 990.99 / 1.05 = 943.8 ms.
    for (due_ms, behind) in [(944, false), (943, true)] {
        let server = r#""name": "Server", "target_qps": 100, "latency_bound_ns": 1000000000"#;
        let stored = FolderCopy::new().replace(RUN, r#""name": "SingleStream""#, server).replace(
            QUERIES,
            ",990000000,",
            &format!(",{due_ms}000000,"),
        );
        assert_eq!(
            stored.derive().unwrap()["findings"].to_string().contains("falling-behind"),
            behind
        );
    }
}

#[test]
fn a_damaged_run_without_hashes_is_left_out_and_the_file_is_named() {
    let cases = [
        (FolderCopy::new().drop_lines(QUERIES, 50..51), "queries.csv"),
        (FolderCopy::new().drop_lines(QUERIES, 100..101), "queries.csv"),
        (FolderCopy::new().replace(POWER, "rail,7,", "rail,6,"), "power.csv"),
        (FolderCopy::new().drop_lines("runs/0-0/accuracy/samples.csv", 4..5), "samples.csv"),
        (FolderCopy::new().replace(POWER, "0.6", "x"), "power.csv"),
        (FolderCopy::new().replace(POWER, "0.6", "NaN"), "power.csv"),
        (FolderCopy::new().replace(RUN, "\"repeat\": 0", "\"repeat\": 1"), "run.json"),
        (
            FolderCopy::new().edit_json(RUN, |run| run["params"]["scenario"] = "Offline".into()),
            "run.json",
        ),
    ];
    for (folder, file) in cases {
        assert!(folder.damage_message().contains(&format!("/{file} cannot be used")), "{file}");
        let study = folder.open().study().unwrap();
        assert!(
            wattrig_analysis::study::check_run(&folder.open(), &study, 0, 0).is_err(),
            "{file}"
        );
    }
}

#[test]
fn a_newer_record_is_refused() {
    let folder = FolderCopy::new().replace(RUN, "\"format_version\": 1", "\"format_version\": 2");
    assert!(folder.derive().unwrap_err().to_string().contains("version 2"));
}
