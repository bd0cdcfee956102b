//! Compares how much time wattrig and its peers (LoadGen, and a bare TCP socket) add to a query.
//! The model `builtin:null` does almost no work. `rig.run_peer` runs `peer.py`, which explains its
//! arguments. `run_peer` returns a function that looks up a measured median time (in ns) by name.

use crate::rig::{BenchRun, Rig};
use crate::row::{Row, at_most};

const ROUNDS: usize = 7; // How many times each measurement is made.
const SECONDS: u32 = 2; // The duration of one measurement.
const STICK_NS: u32 = 2_400_000; // The device time of the simulated stick `sim:2.4ms`.
const IMAGE_BYTES: u32 = 224 * 224 * 3;
const NULL_BYTES: u32 = 8; // The peers' sample size, in the comparisons with `builtin:null`.

const POLLING: &str = "polling without TLS, µs";
const POLLING_TLS: &str = "polling with TLS, µs";
const DEFAULT: &str = "default with TLS, µs";
const GRPC: &str = "LoadGen over gRPC, µs";
const TCP: &str = "bare TCP, µs";

pub fn overhead(rig: &Rig) -> Row<'_> {
    let title = "median overhead in SingleStream, on a SIMULATED stick of 2.4 ms";
    let row = wattrig_row(rig, title, "sim:2.4ms", "builtin:null", overhead_ns);
    with_peers(row, rig, STICK_NS, NULL_BYTES, "overhead", 1.0 / 6.0)
        .goal(POLLING, at_most(0.05 * f64::from(STICK_NS) / 1e3))
}

pub fn inline_delivery(rig: &Rig) -> Row<'_> {
    let model = "inputs = [{ name = 'input', element = 'uint8', shape = [1, 224, 224, 3] }]\n\
        outputs = [{ name = 'output', element = 'uint8', shape = [1, 1001] }]\n";
    rig.bench.write("image.toml", model); // A manifest: it describes a model to a simulated stick.
    let title = "median overhead with 150,528 bytes in each query, on a SIMULATED stick of 2.4 ms";
    // With `delivery=inline`, each query carries its sample. By default, samples are sent earlier.
    let row = wattrig_row(rig, title, "sim:2.4ms", "image.toml --set delivery=inline", overhead_ns);
    with_peers(row, rig, STICK_NS, IMAGE_BYTES, "overhead", 1.0 / 4.0)
}

pub fn instant_device(rig: &Rig) -> Row<'_> {
    let title = "median latency in SingleStream, on a SIMULATED stick that answers at once";
    let latency_ns = |run: &BenchRun| run.metric("latency_p50_ns");
    let row = wattrig_row(rig, title, "sim:0ms", "builtin:null", latency_ns);
    with_peers(row, rig, 0, NULL_BYTES, "latency", 1.0 / 8.0)
}

pub fn issue_delay(rig: &Rig) -> Row<'_> {
    const LOCAL: &str = "LoadGen in process, µs";
    let title =
        "median delay in issuing Server's queries, at 1,000 per second, to a SIMULATED stick";
    wattrig_row(
        rig,
        title,
        "sim:0ms",
        "builtin:null --scenario Server --set target_qps=1000",
        |_| {
            let delays = rig.last_run_sorted_spans_ns("scheduled_ns", "issued_ns");
            delays[delays.len() / 2]
        },
    )
    .measurement(LOCAL, || {
        // `trace` turns on LoadGen's trace log. `late` is that log's median delay in issuing.
        rig.run_peer(&format!("loadgen local Server {SECONDS} 1000 0 0 trace"))("late") / 1e3
    })
    .ratio(DEFAULT, LOCAL)
    .ratio(POLLING_TLS, LOCAL)
    .ratio_goal(POLLING, LOCAL, at_most(0.1))
}

fn overhead_ns(run: &BenchRun) -> f64 {
    run.metric("overhead_p50_ns")
}

/// Measures wattrig in three ways: polling without TLS, polling with TLS, and with its defaults.
fn wattrig_row<'a>(
    rig: &'a Rig,
    title: &'static str,
    device: &'static str,
    arguments: &'static str,
    nanos: impl Fn(&BenchRun) -> f64 + Copy + 'a, // Takes the time to compare from a run.
) -> Row<'a> {
    let with_polling = format!("{arguments} -t {SECONDS}s --set polling=true");
    let polling_tls = format!("{with_polling} -d {device}");
    let default = format!("{arguments} -t {SECONDS}s --set polling=false -d {device}");
    Row::new(title, ROUNDS)
        .measurement(POLLING, move || nanos(&rig.wattrig_without_tls(device, &with_polling)) / 1e3)
        .measurement(POLLING_TLS, move || nanos(&rig.wattrig(&polling_tls)) / 1e3)
        .measurement(DEFAULT, move || nanos(&rig.wattrig(&default)) / 1e3)
}

/// Adds LoadGen over gRPC, and bare TCP. `POLLING` should be at most `share` of LoadGen's `metric`.
fn with_peers<'a>(
    row: Row<'a>,
    rig: &'a Rig,
    device_ns: u32,
    bytes: u32, // The size of one sample.
    metric: &'static str,
    share: f64,
) -> Row<'a> {
    // LoadGen makes its queries in advance for an expected rate. At 20000/s, it makes enough.
    let grpc = format!("loadgen grpc SingleStream {SECONDS} 20000 {device_ns} {bytes}");
    let tcp = format!("tcp {SECONDS} {device_ns} {bytes}");
    row.measurement(GRPC, move || rig.run_peer(&grpc)(metric) / 1e3)
        .measurement(TCP, move || rig.run_peer(&tcp)("overhead") / 1e3)
        .ratio(DEFAULT, GRPC)
        .ratio(POLLING_TLS, GRPC)
        .ratio_goal(POLLING, GRPC, at_most(share))
}
