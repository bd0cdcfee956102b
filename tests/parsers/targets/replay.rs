//! Provides a fuzz check and seed inputs for the trace files that a `replay` sensor plays.

use std::time::Duration;

use wattrig_agent::power::replay;

use super::serial::assert_finite;
use super::{Parser, Target, accepted, files, joined};

pub const TARGET: Target =
    Target { name: "replay", parsers: &[Parser { check: check_trace, seeds: trace_seeds }] };

/// `bytes` contains a trace file, optionally followed by the name of the rail to play. Returns
/// whether the trace was accepted.
fn check_trace(bytes: &[u8]) -> bool {
    let [text, rail] = files(bytes).map(String::from_utf8_lossy);
    let outcome = replay::steps(&text, (!rail.is_empty()).then_some(&*rail));
    let Some(steps) = accepted(outcome) else { return false };
    assert!(!steps.is_empty());
    for (length, reading) in steps {
        assert!((Duration::from_micros(1)..=Duration::from_secs(3600)).contains(&length));
        assert_finite(reading);
    }
    true
}

fn trace_seeds() -> Vec<Vec<u8>> {
    vec![
        "# a note\r\ntime_ms; power_mW; note\r\n0;9000;x\r\n10;2000;\r\n\r\n30;3000;\"y\"".into(),
        "time_s\tvoltage_v\tcurrent_a\n0\t5\t1\n0.5\t5e0\t-2\n".into(),
        "Bench 3\r;\rtime_s;power_w\r0,0;1,25\r0,1;\"1,750\";\r".into(),
        joined(&[&"sensor,end_ns,voltage_v,power_w\na,0,,9\nb,5,,7\na,10000000,,2\n", &"a"]),
    ]
}
