//! The rows on how much the harness can carry to one device.

use std::io::BufRead;
use std::time::Duration;

use crate::rig::{QUERIES, Rig};
use crate::row::{Row, at_least};
use crate::support::relay::Relay;

const SECONDS: u32 = 3;
/// They leave a rate within a tenth of the highest.
const BISECTIONS: usize = 3;

const OURS: &str = "default with TLS, a second";
const GRPC: &str = "LoadGen over gRPC, a second";
const LOCAL: &str = "LoadGen in process, a second";

pub fn server(rig: &Rig) -> Row<'_> {
    let ours = |rate| {
        let keys = format!("--set target_qps={rate} --set latency_bound=15ms --set warmup=200ms");
        rig.wattrig(&format!("builtin:null -d sim:0ms --scenario Server -t {SECONDS}s {keys}"))
            .is_valid
    };
    let peer = move |link| {
        move |rate| rig.peer(&format!("loadgen {link} Server {SECONDS} {rate} 0 8"))("valid") == 1.0
    };
    Row::new("highest valid rate in Server with p99 within 15 ms, on a SIMULATED stick that answers at once", 3)
        .contender(OURS, move || highest(200_000.0, ours))
        .contender(GRPC, move || highest(1000.0, peer("grpc")))
        .contender(LOCAL, move || highest(100_000.0, peer("local")))
        .ratio(OURS, LOCAL)
        .ratio_goal(OURS, GRPC, at_least(100.0))
}

/// The same search for all: by factors of two from `start`, and then by halving the bracket.
fn highest(start: f64, is_valid: impl Fn(f64) -> bool) -> f64 {
    let rises = is_valid(start);
    let (factor, mut rate) = (if rises { 2.0 } else { 0.5 }, start);
    while is_valid(rate * factor) == rises {
        rate *= factor;
        assert!(rate > 100.0, "no rate is valid");
    }
    let (mut valid, mut invalid) =
        if rises { (rate, rate * factor) } else { (rate * factor, rate) };
    for _ in 0..BISECTIONS {
        let middle = (valid * invalid).sqrt().round();
        *(if is_valid(middle) { &mut valid } else { &mut invalid }) = middle;
    }
    valid
}

pub fn offline(rig: &Rig) -> Row<'_> {
    let ours = || {
        let ran = rig.wattrig(&format!("builtin:null -d sim:0ms --scenario Offline -t {SECONDS}s"));
        let table = std::fs::File::open(rig.bench.path(QUERIES));
        let rows = std::io::BufReader::new(table.unwrap()).lines().skip(1).count();
        assert_eq!(rows as f64, ran.samples());
        ran.metric("throughput_per_s")
    };
    let peer = |link, rate: u32| {
        move || rig.peer(&format!("loadgen {link} Offline {SECONDS} {rate} 0 8"))("offline_rate")
    };
    Row::new("samples in Offline, each with its row on the disk, on a SIMULATED stick that answers at once", 5)
        .contender(OURS, ours)
        .contender(GRPC, peer("grpc", 3000))
        .contender(LOCAL, peer("local", 500_000))
        .ratio(OURS, GRPC)
        .ratio(OURS, LOCAL)
        .goal(OURS, at_least(1e6))
}

pub fn busy(rig: &Rig) -> Row<'_> {
    const NAMES: [&str; 2] = ["on loopback, %", "with 5 ms of delay each way, %"];
    const RUN: &str = "builtin:null --scenario Offline -t 5s";
    let delayed = || {
        let agent = rig.agent();
        let link = Relay::to(&agent.address, Duration::from_millis(5));
        rig.wattrig_at(&link.address, "sim:2.4ms", RUN).metric("device_busy_percent")
    };
    Row::new("how busy a SIMULATED stick of 2.4 ms is in Offline", 3)
        .contender(NAMES[0], || {
            rig.wattrig(&format!("{RUN} -d sim:2.4ms")).metric("device_busy_percent")
        })
        .contender(NAMES[1], delayed)
        .goal(NAMES[0], at_least(99.0))
        .goal(NAMES[1], at_least(99.0))
}
