//! Tests how the health of a device's host is recorded during a run.

use std::process::Command;

use serde_json::json;

use crate::support::{Bench, Running, codes, metric};

#[test]
fn health_that_cannot_be_read_is_unknown_and_is_not_an_error() {
    let bench = Bench::untimed();
    bench.run("bench builtin:null -d sim:1ms -t 0s --set warmup=0s -o out").expect(0);
    let unknown = json!([{"host": "local", "temperature_c": null, "throttled": null, "under_voltage": null, "other_load_cores": null, "usb_resets": null}]);
    assert_eq!(bench.cell("out")["per_run"][0]["health"], unknown);
    assert!(bench.read("out/report.html").contains(&"<td>unknown</td>".repeat(5)));
}

#[test]
fn under_voltage_voids_a_run_only_if_it_happens_during_that_run() {
    const FLAGS: &str = "host/sys/devices/platform/soc/soc:firmware/get_throttled";
    let bench = Bench::untimed();
    // The file holds a Raspberry Pi's flags in hexadecimal. 0x40000 means "has been throttled", and
    // 0x10000 means "has had under-voltage". Both stay set afterwards.
    bench.write(FLAGS, "40000\n");
    let running = bench
        .start("bench builtin:null -d sim:1ms -t 2s --set warmup=0s --repeats 2 -o out")
        .reach("timed");
    bench.write(FLAGS, "50000\n");
    running.end().expect(3).says(&["invalid[under-voltage] in 1 of 2 runs: the supply of `local`"]);
    let runs = &bench.cell("out")["per_run"];
    assert!(
        runs[0]["metrics"]["latency_p50_ns"]["value"].is_null()
            && metric(&runs[1], "latency_p50_ns") > 1e6
    );
    assert_eq!(
        [0, 1].map(|run| runs[run]["health"][0]["under_voltage"].as_bool()),
        [Some(true), Some(false)]
    );
}

/// Other programs may also load the machine, so the test checks the finding, but not the amount.
#[test]
fn timed_other_programs_load_is_found() {
    let bench = Bench::timed();
    std::fs::create_dir(bench.path("host")).unwrap();
    std::os::unix::fs::symlink("/proc", bench.path("host/proc")).unwrap();
    let spin = |_| Running::new(Command::new("sh").args(["-c", "while :; do :; done"]));
    let _others =
        Vec::from_iter((0..std::thread::available_parallelism().unwrap().get()).map(spin));
    bench.run("bench builtin:null -d sim:20ms -t 2s --set warmup=0s -o out").expect(0);
    assert!(codes(&bench.cell("out")).contains(&"other-load"));
}
