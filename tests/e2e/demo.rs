//! Tests `wattrig demo`, with and without injected faults.

use std::time::{Duration, Instant};

use crate::support::wire::assert_accurate;
use crate::support::{Bench, Running, codes, metric};

/// Runs the demo under the command `wrapper`, which may be empty, and checks its results.
pub fn check_demo(wrapper: &[&str]) {
    let bench = Bench::timed();
    // The cache is empty, so the demo cannot use an installed runtime.
    let mut demo = bench.command(wrapper, "demo -o out");
    let start = Instant::now();
    let ended = Running::new(demo.env("XDG_CACHE_HOME", bench.path("empty"))).end().expect(0);
    // The demo must finish within a minute. It plans 16 s of measuring.
    assert!(start.elapsed() < Duration::from_secs(60));
    let ended = ended.says(&[
        "cpu sim:coral SIMULATED sim:ncs2 SIMULATED",
        "left",
        "report out/report.html",
    ]);

    // The table in the README must have the same rows, although its values differ.
    let labels = |text: &str| -> Vec<String> {
        let table = text.lines().skip_while(|line| !line.starts_with("target "));
        let rows = table.take_while(|line| !line.starts_with("SIMULATED"));
        rows.map(|line| line.split("  ").next().unwrap().into()).collect()
    };
    assert_eq!(labels(&ended.stdout), labels(include_str!("../../README.md")));
    assert!(labels(&ended.stdout).contains(&"energy per inference".into()));

    let record = bench.json("out/runs/1-0/run.json");
    assert!(record["sensors"][0]["power_range"].is_null() && ended.stdout.contains(" W ± "));

    let [cpu, coral, ncs2] = bench.cells("out").try_into().unwrap();
    assert_eq!(cpu["simulated"], false);
    assert_eq!(cpu["findings"][0]["code"], "no-sensor");
    assert!(bench.read("out/runs/0-0/run.json").contains("rten"));
    // Each simulated stick has an idle power in watts and a time per inference. Both are in
    // `docs/simulation.md`.
    for (cell, idle, seconds) in [(coral, 1.0, 2.4e-3), (ncs2, 1.5, 11.49e-3)] {
        assert_eq!(cell["simulated"], true);
        assert_accurate(&cell, "power_idle_w", idle);
        assert!(idle < metric(&cell, "power_avg_w"));
        assert!(metric(&cell, "power_avg_w") < metric(&cell, "power_peak_w"));
        // The Coral has the highest bursts of power, at 2.6 W, and a sensor may read 3% too high.
        assert!(metric(&cell, "power_peak_w") < 2.6 * 1.03);
        // An inference takes at least its simulated time, at 2 W. A late wake-up only adds time.
        assert!(metric(&cell, "device_p50_ns") >= seconds * 1e9);
        assert!(
            cell["metrics"]["energy_per_sample_j"]["bound_high"].as_f64().unwrap() >= 2.0 * seconds
        );
    }

    // `wattrig report` must rebuild identical results from the raw records alone.
    let derived = ["out/results.json", "out/report.html"];
    let before = derived.map(|file| bench.read(file));
    derived.iter().for_each(|file| std::fs::remove_file(bench.path(file)).unwrap());
    assert_eq!(bench.run("report out --json").expect(0).stdout, before[0]);
    assert!(derived.map(|file| bench.read(file)) == before);
    assert_eq!(bench.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn timed_the_demo_shows_real_inference_and_two_simulated_sticks() {
    check_demo(&[]);
}

#[test]
fn timed_each_simulated_fault_gets_its_finding() {
    let bench = Bench::timed();
    let ended = bench.run("demo --fault all -o out").expect(3);
    ended.says(&[
        "simulated: a USB transfer failed",
        "`hang` gave no answer in 2s",
        "was unplugged",
    ]);
    // Each case has the fault, its finding, and whether the latency and the energy have a value.
    let cases = [
        ("usb2", "usb2-link", true, true),
        ("shared-hub,shared-hub#2", "shared-hub", true, true),
        ("usb-reset", "usb-reset", true, true),
        ("unplug", "run-retried", true, true),
        ("crash", "run-retried", true, true),
        ("hang", "run-retried", true, true),
        ("slowdown", "drift", true, true),
        ("under-voltage", "under-voltage", false, false),
        ("throttling", "host-throttled", true, true),
        ("supply-sag", "supply-sag", true, true),
        ("clipping", "sensor-clipped", true, false),
        ("sensor-reset", "sensor-reset", true, true),
        ("no-power-rise", "no-power-rise", true, false),
        ("clock-offset", "", true, true),
        ("overload", "mlperf-invalid", true, true),
    ];
    let cells = bench.cells("out");
    assert_eq!(cells.len(), cases.len());
    for (cell, (target, finding, has_latency, has_energy)) in cells.iter().zip(cases) {
        assert_eq!(
            (cell["target"].as_str(), cell["simulated"].as_bool()),
            (Some(target), Some(true))
        );
        let found = codes(cell);
        let has_value = |name: &str| cell["metrics"][name]["value"].is_number();
        // A busy machine may make any run drift.
        let fault_codes =
            cases.iter().map(|case| case.1).filter(|code| *code != "drift" || finding == "drift");
        let mut fault_codes = Vec::from_iter(fault_codes.filter(|code| found.contains(code)));
        fault_codes.retain(|code| *code == finding || !target.starts_with("shared-hub"));
        fault_codes.dedup();
        assert_eq!(fault_codes.concat(), finding, "{target}");
        assert_eq!(
            (has_value("latency_p50_ns"), has_value("energy_per_sample_j")),
            (has_latency, has_energy),
            "{target}"
        );
    }
    // The fault `clock-offset` shifts a clock by 7 hours. An hour is 3.6e12 ns.
    let clocks = cells[13]["per_run"][0]["clocks"].as_array().unwrap();
    assert!((clocks[0]["offset_ns"].as_f64().unwrap() / 3.6e12 - 7.0).abs() < 1e-6);
}
