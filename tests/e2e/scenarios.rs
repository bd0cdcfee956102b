//! Runs each scenario through real agents, and checks that `queries.csv` has the queries that
//! MLPerf's LoadGen would issue.

use serde_json::Value;

use crate::support::{Bench, metric};

const QUERIES: &str = "out/runs/0-0/queries.csv";
const NULL: &str =
    "bench builtin:null --samples 16 --set performance_samples=8 --set warmup=100ms -o out";

#[test]
fn timed_server_issues_the_same_samples_on_the_same_schedule_as_loadgen() {
    let recorded = include_str!("../../controller/loadgen/tests/recorded/server_0.json");
    let recorded: Value = serde_json::from_str(recorded).unwrap();
    let bench = Bench::timed();
    let server = "--scenario server --set target_qps=1000 --set latency_bound=1m -t 200ms";
    bench.run(&format!("{NULL} -d sim:0ms {server}")).expect(0);

    let samples: Vec<u64> = bench.column(QUERIES, "sample_index");
    let [scheduled, issued] =
        ["scheduled_ns", "issued_ns"].map(|name| bench.column::<u64>(QUERIES, name));
    // The recording of LoadGen has 190 queries. wattrig continues to 459 queries, which early
    // stopping needs.
    assert_eq!(samples.len(), 459);
    for query in 0..190 {
        assert_eq!(recorded["queries"][query][0], samples[query]);
        assert_eq!(recorded["schedule_ns"][query], scheduled[query]);
    }
    assert!(scheduled.iter().zip(issued).all(|(scheduled, issued)| *scheduled <= issued));
}

#[test]
fn timed_a_stream_has_one_query_in_flight_and_its_timestamps_are_in_order() {
    // Each case is a scenario, its samples per query, and its default minimum number of queries.
    for (scenario, per_query, count) in [("SingleStream", 1, 100), ("MultiStream", 8, 662)] {
        let bench = Bench::timed();
        bench.run(&format!("{NULL} -d sim:0.1ms --scenario {scenario} -t 300ms")).expect(0);
        let column = |name| bench.column::<i64>(QUERIES, name);
        let scheduled = column("scheduled_ns");
        let completed = column("completed_ns");
        assert!(scheduled.len() >= count * per_query && *scheduled.last().unwrap() >= 300_000_000);
        for row in (per_query..scheduled.len()).step_by(per_query) {
            assert!(scheduled[row] >= completed[row - 1], "{scenario}, row {row}");
        }
        let stamps = ["arrived_ns", "invoke_start_ns", "invoke_end_ns", "departed_ns"].map(column);
        for row in 0..scheduled.len() {
            let [arrived, start, end, departed] = stamps.each_ref().map(|stamps| stamps[row]);
            assert!(arrived <= start && start + 100_000 <= end && end <= departed, "row {row}");
            assert!(departed - arrived < completed[row] - scheduled[row], "row {row}");
        }
        assert!(metric(&bench.cell("out"), "overhead_p50_ns") > 0.0);
    }
}

#[test]
fn timed_a_pool_answers_each_sample_of_offline_once() {
    let bench = Bench::timed();
    // Together these devices complete at most 1,200 samples per second, so the run is long enough.
    let offline = "--scenario Offline --set target_qps=1200 -t 1s";
    let ended = bench.run(&format!("{NULL} -d sim:2ms,sim:2ms,sim:5ms {offline} --json")).expect(0);
    assert_eq!(ended.stdout, bench.read("out/results.json"));
    let mut samples: Vec<usize> = bench.column(QUERIES, "sample");
    samples.sort_unstable();
    // Offline has 1.1 × `duration` × `target_qps` samples.
    assert!(samples.into_iter().eq(0..1320));
    let cell = bench.cell("out");
    assert_eq!(cell["target"], "sim:2ms,sim:2ms#2,sim:5ms");
    assert!(cell["per_device"].as_array().unwrap().iter().all(|device| device["samples"] != 0));
    assert!(cell["metrics"]["overhead_p50_ns"].get("value").unwrap().is_null());
}

#[test]
fn timed_without_a_rate_offline_runs_a_pilot_and_server_keeps_one_rate_for_all_repeats() {
    let bench = Bench::timed();
    // The exit code is not checked. Whether the pilot's estimate gives a VALID run depends on the
    // other load on the machine.
    bench.run("bench builtin:null -d sim:1ms --scenario Offline -t 1s -o offline");
    assert!(bench.read("offline/runs/0-0/events.jsonl").contains(r#""phase":"pilot""#));
    let run = |path: &str| bench.json(&format!("{path}/run.json"));
    let sized_for =
        run("offline/runs/0-0")["performance"]["scenario"]["expected_qps"].as_f64().unwrap();
    assert_eq!(bench.cell("offline")["per_run"][0]["samples"], ((1.1 * sized_for) as u64).max(100));

    let server = "--scenario Server -t 0s --repeats 2 --set latency_bound=1m";
    bench.run(&format!("{NULL} -d sim:0.2ms {server}")).expect(0).says(&["rate-chosen", "±"]);
    for repeat in ["out/runs/0-0", "out/runs/0-1"] {
        let rate = &run(repeat)["performance"]["scenario"]["target_qps"];
        assert_eq!(
            rate.as_f64(),
            Some(bench.cell("out")["params"]["target_qps"].as_f64().unwrap())
        );
    }
}

#[test]
fn timed_periodic_queries_are_scheduled_only_at_ticks() {
    let bench = Bench::timed();
    let periodic =
        "--scenario periodic-multi-stream --set target_qps=100 --set samples_per_query=3";
    // A query of 3 samples takes 12 ms, so it overruns every interval of 10 ms.
    let ended = bench.run(&format!("{NULL} -d sim:4ms {periodic} -t 0s"));
    ended
        .expect(3)
        .says(&["of 3 at 100/s", "100 of 100 queries took longer than their interval of 10.00ms"]);
    let ticks: Vec<f64> =
        bench.column::<f64>(QUERIES, "scheduled_ns").iter().step_by(3).map(|ns| ns / 1e7).collect();
    assert!(ticks.len() == 100 && ticks.iter().all(|tick| (tick - tick.round()).abs() < 1e-6));
    assert!(ticks[0] > 0.9 && ticks.windows(2).all(|pair| pair[1] - pair[0] > 1.9));
}

#[test]
fn timed_an_invalid_run_has_latencies_but_no_score_and_suggests_one_fix() {
    // Each case is a device with settings, the expected problem, and the expected help.
    let cases = [
        (
            "sim:1.5ms --scenario Server --set target_qps=500 --set latency_bound=1ms -t 0s",
            "over the bound of 1.00ms",
            "help: raise `latency_bound`: a query takes",
        ),
        (
            "sim:3ms --scenario Server --set loadgen.server_target_qps=1e5 --set latency_bound=1s \
             --set loadgen.min_query_count=459 -t 0s",
            "over the bound of 1.00s",
            "help: lower `loadgen.server_target_qps` from 100000, perhaps to",
        ),
        (
            "sim:1.5ms --scenario Offline --set target_qps=1 -t 1m",
            "and needs 60.00s",
            "help: set the rate that the target reached, to send enough samples: --set target_qps=",
        ),
        (
            "sim:1.5ms -t 0s --set loadgen.min_query_count=10",
            "early stopping needs 64 queries, not 10",
            "help: make more queries: --set loadgen.min_query_count=64",
        ),
        (
            "sim:1.5ms -t 0s --set loadgen.max_query_count=70",
            "the run had 70 queries, and needs 100",
            "help: remove the limit: --set loadgen.max_query_count=0",
        ),
        (
            "sim:1.5ms -t 0s --scenario MultiStream --set audit_config=limit.conf",
            "early stopping needs 662 queries, not 5",
            "help: remove the limit: --set loadgen.max_query_count=0 \
             --set loadgen.min_query_count=662 (first remove limit.conf:1, which would override this)",
        ),
    ];
    for (arguments, problem, help) in cases {
        let bench = Bench::timed();
        bench.write("limit.conf", "*.*.max_query_count = 5");
        let ended = bench.run(&format!("{NULL} -d {arguments}")).expect(3);
        let ended = ended.says(&[problem, help, "MLPerf score invalid"]);
        assert_eq!(ended.stdout.matches("invalid[").count(), 1, "{arguments}");
        assert!(metric(&bench.cell("out"), "latency_p50_ns") > 1.5e6);
        assert!(bench.read("out/runs/0-0/mlperf_log_summary.txt").contains("Result is : INVALID"));
    }
}

#[test]
fn timed_a_valid_server_run_is_flagged_if_it_fell_behind_or_reached_a_limit() {
    let server = "--scenario Server --set target_qps=1e5 --set latency_bound=1m -t 0s \
                  --set loadgen.min_query_count=459 --set loadgen.max_query_count=459";
    let ended = Bench::timed().run(&format!("{NULL} -d sim:1ms {server}"));
    ended.expect(0).says(&["may not sustain 100000 queries a second", "warning[limit-reached]"]);
}
