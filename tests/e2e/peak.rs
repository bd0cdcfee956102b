//! Tests `--mode peak`. A busy machine may lower a peak, so these tests only check that the peak
//! does not exceed what the simulated sticks can do. The search's own tests check how close it
//! gets.

use serde_json::Value;

use crate::support::{Bench, metric};

const PEAK: &str = "bench builtin:null --mode peak -t 0s --set warmup=0s -o out";

/// Returns the load of each trial, and whether the trial passed.
fn trials(bench: &Bench) -> Vec<(f64, bool)> {
    let trial = |trial: &Value| {
        let folder = format!("out/runs/0-0/attempts/{}", trial["attempt"]);
        let passed = trial["failure"].is_null();
        assert!(bench.path(&format!("{folder}/queries.csv")).exists());
        assert!(
            !passed || bench.read(&format!("{folder}/mlperf_log_summary.txt")).contains(": VALID")
        );
        (trial["load"].as_f64().unwrap(), passed)
    };
    bench.cell("out")["per_run"][0]["trials"].as_array().unwrap().iter().map(trial).collect()
}

#[test]
fn timed_server_searches_down_from_too_high_a_rate_and_confirms_the_peak() {
    let bench = Bench::timed();
    let server = "--scenario Server --set loadgen.server_target_qps=1e5 --set latency_bound=300ms";
    bench
        .run(&format!("{PEAK} -d sim:1ms {server}"))
        .expect(0)
        .says(&["confirming", "(peak search)"]);
    let cell = bench.cell("out");
    let trials = trials(&bench);
    assert_eq!(trials[..2], [(1e5, false), (5e4, false)]);
    // A Server run has at least 459 queries, which take 459 ms on this stick. To meet the bound of
    // 300 ms, they must arrive over at least 159 ms. That is about 2,900 queries per second.
    let peak = cell["params"]["target_qps"].as_f64().unwrap();
    assert!(peak < 3200.0 && metric(&cell, "mlperf_score") < 1000.0, "{peak}");
    assert_eq!(cell["params"]["loadgen.server_target_qps"], peak);
    assert!(peak < 1200.0 || cell["findings"].to_string().contains("falling-behind"));
    assert!(trials.iter().any(|&(load, passed)| !passed && load > peak && load < peak * 2.0));
    let summary = bench.read("out/runs/0-0/mlperf_log_summary.txt");
    assert!(
        summary.contains("Result is : VALID")
            && summary.contains(&format!("target_qps : {peak}\n"))
    );
}

#[test]
fn timed_periodic_multi_stream_searches_up_to_the_largest_valid_stream_count() {
    let bench = Bench::timed();
    // The interval of 500 ms is long enough for two inferences of 170 ms, but not for three.
    let periodic = "--scenario PeriodicMultiStream --set target_qps=2 --set samples_per_query=1 \
                    --set loadgen.min_query_count=2";
    bench.run(&format!("{PEAK} -d sim:170ms {periodic}")).expect(0);
    let peak = metric(&bench.cell("out"), "mlperf_score");
    let trials = trials(&bench);
    assert!(peak <= 2.0 && trials[0].0 == 1.0, "{trials:?}");
    assert!(trials.contains(&(peak, true)) && trials.contains(&(peak + 1.0, false)), "{trials:?}");
}

#[test]
fn timed_an_invalid_run_confirms_no_peak() {
    let limited = "--scenario Server --set target_qps=1e8 --set loadgen.max_query_count=9 --set latency_bound=1m";
    let ended = Bench::timed().run(&format!("{PEAK} -d sim:0ms {limited} --set duration=1h"));
    ended.expect(3).says(&["this run will be INVALID", "invalid[no-peak]", "remove the limit"]);
}

#[test]
fn timed_a_bound_that_no_rate_meets_gives_no_peak_and_says_why() {
    let bench = Bench::timed();
    let ended =
        bench.run(&format!("{PEAK} -d sim:1ms --scenario Server --set latency_bound=500us"));
    ended.expect(3).says(&["invalid[no-peak]", "raise `latency_bound`", "MLPerf score invalid"]);
    assert!(trials(&bench).iter().all(|(_, passed)| !passed));
}
