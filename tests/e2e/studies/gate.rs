//! Tests `wattrig compare` as a regression gate in a CI job.

use super::{BRIEF, files};
use crate::support::Bench;

#[test]
fn timed_a_slower_device_fails_the_gate_and_each_outcome_has_its_exit_code() {
    let bench = Bench::timed();
    let keys = "repeats = 4\nloadgen.min_query_count = 11\nloadgen.single_stream_target_latency_percentile = 0.5";
    for (name, time) in [("quick", "1ms"), ("slow", "20ms")] {
        bench.write("study.toml", format!("{BRIEF}{keys}\ndevice = 'sim:{time}'"));
        bench.run(&format!("run study.toml -o {name}")).expect(0);
    }
    let rule = "--fail-if device_p50_ns>+5% --junit ci/gate.xml";
    let before = files(&bench.path("slow"));
    bench.run(&format!("compare quick slow {rule}")).expect(1).says(&[
        "regression device_p50_ns>+5%",
        "`device` was sim:1ms",
        "SIMULATED",
    ]);
    assert!(bench.read("ci/gate.xml").contains("<failure") && files(&bench.path("slow")) == before);
    let printed = bench.run(&format!("compare slow quick {rule} --json")).expect(0).stdout;
    assert_eq!(printed.parse::<serde_json::Value>().unwrap()["outcome"], "pass");
    bench.run("compare slow quick").expect(0).says(&["latency_p90_ns -", "nothing was checked"]);
    bench
        .run("compare slow quick --fail-if power_avg_w>+5%")
        .expect(3)
        .says(&["has no `power_avg_w`"]);

    // A refused comparison must overwrite the previous JUnit file, which reports a pass.
    bench.run(&format!("compare slow absent {rule}")).expect(2).says(&["not a results folder"]);
    assert!(bench.read("ci/gate.xml").contains("<error"));
    std::fs::remove_dir_all(bench.path("quick/runs/0-3")).unwrap();
    bench.run(&format!("compare slow quick {rule}")).expect(4).says(&["the candidate lacks a run"]);
}
