//! Compares how many queries wattrig and its peers (other tools) can send to one device.
//! `builtin:null` is a model that does no work, and `sim:0ms` is a stick with a device time of 0.
//! `Row::new(title, rounds)` is a benchmark. It fails if it misses a goal. `ratio(a, b)` is a / b.

use std::io::BufRead;
use std::time::Duration;

use crate::rig::{QUERIES_CSV, Rig}; // A `Rig` runs wattrig and its peers in a temporary folder.
use crate::row::{Row, at_least};
use crate::support::relay::Relay; // A TCP proxy that adds a delay.

const SECONDS: u32 = 3; // The duration of each run.
const BISECTIONS: usize = 3; // Enough to come within 10% of the highest valid rate.

// The labels of the three measured rates, in samples per second.
const WATTRIG: &str = "wattrig's defaults with TLS, per second";
const GRPC: &str = "LoadGen over gRPC, per second";
const LOCAL: &str = "LoadGen in process, per second";

pub fn server_row(rig: &Rig) -> Row<'_> {
    Row::new("highest valid rate in Server with p99 within 15 ms, on a SIMULATED stick that answers at once", 3)
        .measurement(WATTRIG, move || highest_valid_rate(200_000.0, |rate| wattrig_keeps_up(rig, rate)))
        .measurement(GRPC, move || highest_valid_rate(1000.0, |rate| loadgen_keeps_up(rig, "grpc", rate)))
        .measurement(LOCAL, move || highest_valid_rate(100_000.0, |rate| loadgen_keeps_up(rig, "local", rate)))
        .ratio(WATTRIG, LOCAL)
        .ratio_goal(WATTRIG, GRPC, at_least(100.0))
}

fn wattrig_keeps_up(rig: &Rig, rate: f64) -> bool {
    let keys = format!("--set target_qps={rate} --set latency_bound=15ms --set warmup=200ms");
    rig.wattrig(&format!("builtin:null -d sim:0ms --scenario Server -t {SECONDS}s {keys}")).is_valid
}

fn loadgen_keeps_up(rig: &Rig, transport: &str, rate: f64) -> bool {
    // `0 8`: a device time of 0 ns, and samples of 8 bytes. `("valid")` looks up that result.
    rig.run_peer(&format!("loadgen {transport} Server {SECONDS} {rate} 0 8"))("valid") == 1.0
}

/// Finds the highest valid rate. It doubles or halves `start` until validity changes, then bisects.
fn highest_valid_rate(start: f64, is_valid: impl Fn(f64) -> bool) -> f64 {
    let start_is_valid = is_valid(start);
    let factor = if start_is_valid { 2.0 } else { 0.5 };
    let mut rate = start;
    while is_valid(rate * factor) == start_is_valid {
        rate *= factor;
        assert!(rate > 100.0, "no rate is valid");
    }
    let mut valid = rate.min(rate * factor);
    let mut invalid = rate.max(rate * factor);
    for _ in 0..BISECTIONS {
        let middle = (valid * invalid).sqrt().round();
        if is_valid(middle) { valid = middle } else { invalid = middle }
    }
    valid
}

fn wattrig_offline_rate(rig: &Rig) -> f64 {
    let run = rig.wattrig(&format!("builtin:null -d sim:0ms --scenario Offline -t {SECONDS}s"));
    let csv = std::fs::File::open(rig.bench.path(QUERIES_CSV));
    let recorded_samples = std::io::BufReader::new(csv.unwrap()).lines().skip(1).count();
    assert_eq!(recorded_samples as f64, run.samples());
    run.metric("throughput_per_s")
}

fn loadgen_offline_rate(rig: &Rig, transport: &str, expected_rate: u32) -> f64 {
    rig.run_peer(&format!("loadgen {transport} Offline {SECONDS} {expected_rate} 0 8"))(
        "offline_rate",
    )
}

pub fn offline_row(rig: &Rig) -> Row<'_> {
    Row::new(
        "samples in Offline, each recorded on disk, on a SIMULATED stick that answers at once",
        5,
    )
    .measurement(WATTRIG, || wattrig_offline_rate(rig))
    .measurement(GRPC, || loadgen_offline_rate(rig, "grpc", /* expected rate */ 3000))
    .measurement(LOCAL, || loadgen_offline_rate(rig, "local", 500_000))
    .ratio(WATTRIG, GRPC)
    .ratio(WATTRIG, LOCAL)
    .goal(WATTRIG, at_least(1e6))
}

pub fn busy_row(rig: &Rig) -> Row<'_> {
    const LABELS: [&str; 2] = ["on loopback, %", "with 5 ms of delay each way, %"];
    const RUN: &str = "builtin:null --scenario Offline -t 5s";
    Row::new("how busy a SIMULATED stick is in Offline, with 2.4 ms per call", 3)
        .measurement(LABELS[0], || {
            rig.wattrig(&format!("{RUN} -d sim:2.4ms")).metric("device_busy_percent")
        })
        .measurement(LABELS[1], || {
            let agent = rig.agent();
            let relay = Relay::to(&agent.address, Duration::from_millis(5));
            rig.wattrig_at(&relay.address, "sim:2.4ms", RUN).metric("device_busy_percent")
        })
        .goal(LABELS[0], at_least(99.0))
        .goal(LABELS[1], at_least(99.0))
}
