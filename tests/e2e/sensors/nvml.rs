//! Tests the `nvml` sensor against `nvml.c`, a stand-in for the NVIDIA Management Library. The
//! stand-in has a new card with an energy counter, and an old card with only a power gauge.

use crate::support::meter::Meter;
use crate::support::{Bench, descendants, wait_for_exit};

#[test]
fn timed_a_card_is_read_by_its_counter_or_gauge_and_a_crash_affects_no_other_card() {
    let bench = Bench::timed();
    bench.compile("nvml.c", "etc/libnvidia-ml.so.1", &[]);
    let config = "[sensors]
         new = { kind = 'nvml', library = 'libnvidia-ml.so.1', card = 0 }
         old = { kind = 'nvml', library = 'libnvidia-ml.so.1', card = 'GPU-old', accuracy_percent = 3 }
         third = { kind = 'nvml', library = 'libnvidia-ml.so.1', card = 2 }
         absent = { kind = 'nvml', library = 'none.so', card = 3 }";
    let meter = Meter::start(&bench, config);

    // The counter rises by 7 J at each multiple of 100 ms on the agent's clock.
    for reading in meter.readings("new", 30) {
        assert!(!reading.after_reset && reading.gauge_watts.is_none_or(|watts| watts == 70.0));
        let steps = reading.watts.unwrap() * (reading.end_ns - reading.start_ns) as f64 / 1e9 / 7.0;
        assert!(steps > 0.5 && (steps - steps.round()).abs() < 1e-6, "{reading:?}");
        let latest = reading.end_ns + reading.edge_error_ns;
        assert!(latest % 100_000_000 <= 2 * reading.edge_error_ns, "{reading:?}");
    }
    assert!(meter.readings("old", 25).iter().all(|reading| reading.watts == Some(41.5)));
    // The stand-in creates this file if it is polled too often.
    assert!(!bench.path("hurried").exists());
    let [new, old] = ["new", "old"].map(|name| meter.sensor(name));
    assert_eq!(new.description, "NVML, the energy counter of New Card");
    assert_eq!(
        (new.counter, new.gain_error, old.counter, old.gain_error),
        (true, 0.05, false, 0.03)
    );
    assert!(meter.fault("third", "no card `2`").help.contains("nvidia-smi"));
    assert!(meter.fault("absent", "cannot start NVML").help.contains("`library`"));

    // While this file exists, the stand-in crashes when an energy counter is read.
    bench.write("crash", "");
    meter.fault("new", "NVML does not answer");
    assert_eq!(meter.readings("old", 1)[0].watts, Some(41.5));
    std::fs::remove_file(bench.path("crash")).unwrap();
    meter.readings("new", 1);
    let child_processes = descendants(meter.agent.as_ref().unwrap().child.id());
    assert!(child_processes.len() >= 2);
    drop(meter);
    wait_for_exit(&child_processes);

    let meter = Meter::start(&bench, "[sensors.any]\nkind = 'nvml'\nlibrary = 'libnvidia-ml.so.1'");
    assert!(meter.fault("any", "has 2 NVIDIA cards").help.contains("set `card`"));
}
