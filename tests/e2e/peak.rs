//! `--mode peak`. A busy machine may lower a peak, so these hold it only to what the simulated
//! sticks cannot exceed; the search's own tests cover how close it gets.

use serde_json::Value;

use crate::support::{Bench, metric};

const PEAK: &str = "bench builtin:null --mode peak -t 0s --set warmup=0s -o out";

/// Each trial's load, and whether it passed.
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
fn server_searches_down_from_a_hopeless_rate_and_confirms_its_answer() {
    let bench = Bench::new();
    let server = "--scenario Server --set target_qps=1e5 --set latency_bound=300ms";
    bench
        .run(&format!("{PEAK} -d sim:1ms {server}"))
        .expect(0)
        .says(&["confirming", "(peak search)"]);
    let (cell, trials) = (bench.cell("out"), trials(&bench));
    assert_eq!(trials[..2], [(1e5, false), (5e4, false)]);
    // The 459 queries take 459 ms, so they must be spread over 159 ms at least.
    let peak = cell["params"]["target_qps"].as_f64().unwrap();
    assert!(peak < 3200.0 && metric(&cell, "mlperf_score") < 1000.0, "{peak}");
    assert!(trials.iter().any(|&(load, passed)| !passed && load > peak && load < peak * 2.0));
    let summary = bench.read("out/runs/0-0/mlperf_log_summary.txt");
    assert!(
        summary.contains("Result is : VALID")
            && summary.contains(&format!("target_qps : {peak}\n"))
    );
}

#[test]
fn periodic_searches_up_to_the_most_streams() {
    let bench = Bench::new();
    // An interval of 500 ms holds two inferences, with room to spare.
    let periodic = "--scenario PeriodicMultiStream --set target_qps=2 --set samples_per_query=1 \
                    --set loadgen.min_query_count=2";
    bench
        .run(&format!("{PEAK} -d sim:170ms {periodic}"))
        .expect(0)
        .says(&["MLPerf score 2 streams"]);
    let mut outcomes = trials(&bench);
    outcomes.retain(|&(load, passed)| passed == (load <= 2.0));
    outcomes.dedup();
    assert_eq!(outcomes, [(1.0, true), (2.0, true), (4.0, false), (3.0, false)]);
}

#[test]
fn a_bound_that_no_rate_meets_gives_no_peak_and_says_why() {
    let bench = Bench::new();
    let ended =
        bench.run(&format!("{PEAK} -d sim:1ms --scenario Server --set latency_bound=500us"));
    ended.expect(3).says(&["invalid[no-peak]", "raise `latency_bound`", "MLPerf score invalid"]);
    assert!(trials(&bench).iter().all(|(_, passed)| !passed));
}
