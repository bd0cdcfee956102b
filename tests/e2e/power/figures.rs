//! Checks the power and energy metrics of varying loads against the true power. The simulated stick
//! writes its true power to a file, the wire.

use super::{ON_A, Rig, assert_withheld};
use crate::support::wire::{Wire, assert_accurate};
use crate::support::{Bench, metric};

#[test]
fn timed_each_energy_metric_of_a_varying_load_matches_the_true_value() {
    let rig = Rig::start(
        Bench::timed(),
        "a = { kind = 'sim:coral', wire = 'a' }",
        &format!("a = {{ {ON_A} }}"),
    );
    rig.wire(&[("a", &["a"])]);
    let arguments = "bench builtin:mobilenet-v1 --lab lab.toml -o out -t 4s --set samples=1 \
                     --set scenario=Server --set target_qps=200 --set latency_bound=1s";
    rig.bench.run(arguments).expect(0).says(&["W ± ", "mJ ± ", "GOPS/W ± "]);
    let cell = rig.bench.cell("out");
    let wire = Wire::read(&rig.bench, "etc/a");

    // The simulated Coral draws 1 W when idle, 1.4 W and 2.6 W in turn during a call, and 1.3 W
    // just after a call. Its mean busy power is 2 W. See docs/simulation.md.
    let mut levels =
        Vec::from_iter(wire.steps().iter().map(|step| (step.1 * 100.0).round() as i64));
    levels.sort();
    levels.dedup();
    assert_eq!(levels, [100, 130, 140, 200, 260]);
    let volts = rig.bench.column::<f64>("out/runs/0-0/power.csv", "voltage_v");
    let (lowest, highest) =
        volts.iter().fold((9.0, 0.0), |(low, high), v| (v.min(low), v.max(high)));
    // From 1 W to 2.6 W, the current rises by 0.33 A. It flows through the shunt's 0.1 ohm and the
    // cable's 0.15 ohm, so the voltage falls by about 0.08 V.
    assert!((0.07..0.1).contains(&(highest - lowest)), "{lowest} to {highest} V");

    let run = &cell["per_run"][0];
    let seconds_each =
        run["duration_ns"].as_f64().unwrap() / 1e9 / run["samples"].as_f64().unwrap();
    let watts = wire.timed_watts(&rig.bench, "out");
    assert!((1.3..1.8).contains(&watts));
    assert_accurate(&cell, "power_avg_w", watts);
    assert_accurate(&cell, "power_idle_w", 1.0);
    assert_accurate(&cell, "energy_per_sample_j", watts * seconds_each);
    assert_accurate(&cell, "energy_above_idle_per_sample_j", (watts - 1.0) * seconds_each);
    // MobileNet v1 has 568,741,376 multiply-adds. The energy of the pauses between queries is
    // subtracted at the idle power of 1 W.
    let pause_each = seconds_each - metric(&cell, "time_per_sample_ns") / 1e9;
    assert_accurate(
        &cell,
        "tops_per_w",
        2.0 * 568_741_376e-12 / (watts * seconds_each - pause_each),
    );

    // The chip's errors total at most 2.9%. The MLPerf power log must give the same mean power.
    assert!((metric(&cell, "power_avg_w") / watts - 1.0).abs() < 0.029);
    let log = rig.bench.read("out/runs/0-0/spl.txt");
    let rows = Vec::from_iter(
        log.lines().map(|row| row.split(',').nth(3).unwrap().parse::<f64>().unwrap()),
    );
    assert!(
        (rows.iter().sum::<f64>() / rows.len() as f64 - metric(&cell, "power_avg_w")).abs() < 1e-4
    );
}

#[test]
fn timed_short_peaks_above_max_current_are_measured_and_clipped_peaks_void_the_power() {
    let stick = "a = { kind = 'sim:3ms', wire = 'a', idle_power = '1 W', busy_power = '5.5 W' }";
    let sensors = format!(
        "fits = {{ {ON_A}, max_current = '0.8 A', averaging = '64x/1x' }}
         clips = {{ kind = 'sim:ina219', wire = 'a', shunt = '0.4 ohm', averaging = '64x/1x' }}"
    );
    let rig = Rig::start(Bench::timed(), stick, &sensors);
    let load =
        "-t 3s --set scenario=PeriodicMultiStream --set samples_per_query=1 --set target_qps=70";

    let (_, cell) = rig.wire(&[("a", &["fits"])]).run(load);
    let truth = Wire::read(&rig.bench, "etc/a").timed_watts(&rig.bench, "out");
    assert_accurate(&cell, "power_avg_w", truth);
    assert!((metric(&cell, "power_avg_w") / truth - 1.0).abs() < 0.04);

    // The chip measures at most 320 mV across its shunt. With 0.4 ohm, that is 0.8 A.
    let (ended, cell) = rig.wire(&[("a", &["clips"])]).run(load);
    ended.expect(3).says(&["reached the maximum of its range, 0.80 A", "fit a smaller shunt"]);
    assert_withheld(&cell, "sensor-clipped");
}
