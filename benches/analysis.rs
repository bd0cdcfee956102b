//! Compares the time to analyse 24 hours of readings, at 940 a second, with the time for 2.4 hours.
//! It fails if the long analysis reaches 300 MB of memory or takes over 12 times as long, or if
//! any analysis gives a wrong energy per sample. It needs 16 GB of disk.

#[allow(dead_code, reason = "shared with the end-to-end tests")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use support::long_run::LongRun;
use support::{Bench, metric, usage};

const DAY_S: i64 = 24 * 3600;
const MAX_BYTES: f64 = 300e6;
const MAX_RATIO: f64 = 12.0;

struct Cost {
    seconds: f64,
    peak_bytes: f64,
}

fn main() -> ExitCode {
    let bench = Bench::timed(); // An empty working folder, for a test that measures time.
    // The short run is analysed before and after, in case the machine's speed drifts.
    let before = analyse(&bench, DAY_S / 10);
    let day = analyse(&bench, DAY_S);
    let after = analyse(&bench, DAY_S / 10);
    let ratio = day.seconds / before.seconds.midpoint(after.seconds);
    println!("24 hours take {ratio:.1} times as long to analyse as 2.4 hours");
    if ratio <= MAX_RATIO && day.peak_bytes < MAX_BYTES {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn analyse(bench: &Bench, seconds: i64) -> Cost {
    let run = LongRun::lasting(seconds);
    run.write(&bench.path("long")); // `long` is the name of the results folder.
    let start = Instant::now();
    let mut command = bench.command(/* wrapper program */ &[], "report long");
    let mut report = command.stdout(Stdio::null()).spawn().unwrap();
    let mut peak_bytes = 0.0; // The peak of the process's resident memory, which Linux calls VmHWM.
    while let Some(bytes) = usage::bytes(report.id(), "VmHWM") {
        peak_bytes = bytes;
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(report.wait().unwrap().success());
    let cost = Cost { seconds: start.elapsed().as_secs_f64(), peak_bytes };

    let cell = bench.cell("long"); // The results of the folder's only cell.
    let error = metric(&cell, "energy_per_sample_j") / run.energy_per_sample_j() - 1.0;
    println!(
        "{:.1} hours, {} SIMULATED readings: {:.1} s, {:.0} MB; the energy's error is {:+.4}%",
        seconds as f64 / 3600.0,
        cell["per_sensor"][0]["readings"],
        cost.seconds,
        cost.peak_bytes / 1e6,
        100.0 * error
    );
    assert!(error.abs() < 0.001);
    std::fs::remove_dir_all(bench.path("long")).unwrap();
    cost
}
