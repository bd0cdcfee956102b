//! Tests labs in which a sensor measures the wrong stick, two sensors measure the same stick, or
//! two sticks share a sensor.

use super::{ON_A, ON_B, Rig, assert_withheld};
use crate::support::wire::{Wire, assert_accurate};
use crate::support::{Bench, codes};

const STICKS: &str = "a = { kind = 'sim:4ms', wire = 'a' }
                      b = { kind = 'sim:4ms', wire = 'b', busy_power = '3 W' }
                      fan = { kind = 'sim:4ms', wire = 'fan', idle_power = '0.1 W' }";

#[test]
fn timed_two_sensors_of_one_device_are_added_only_on_separate_supplies() {
    let sensors = format!(
        "first = {{ {ON_A} }}
         second = {{ {ON_A} }}
         usb = {{ {ON_A}, supply = 'USB' }}
         usb-again = {{ {ON_A}, supply = 'USB' }}
         on-b = {{ {ON_B}, supply = 'aux' }}
         fan = {{ kind = 'sim:ina219', wire = 'fan', shunt = '0.1 ohm', supply = 'fan' }}"
    );
    let rig = Rig::start(Bench::timed(), STICKS, &sensors);
    let truth = || Wire::read(&rig.bench, "etc/a").timed_watts(&rig.bench, "out");

    let (ended, cell) = rig.wire(&[("a", &["first", "second"])]).run("-t 1s");
    ended.expect(3).says(&["may measure the same current", "its own `supply`"]);
    assert_withheld(&cell, "sensors-overlap");
    assert_accurate(&cell["per_sensor"][1], "power_avg_w", truth());

    // The idle stick `fan` simulates a small second supply, of 0.1 W.
    let (ended, cell) = rig.wire(&[("a", &["usb", "usb-again", "fan"])]).run("-t 1s");
    ended.expect(0).says(&["meter/usb-again SIMULATED device, not counted"]);
    assert_accurate(&cell, "power_avg_w", truth() + 0.1);

    // `on-b` reads a third of the total. A sensor with so large a share must show a rise when the
    // device works, whatever its `supply` is.
    let (_, cell) = rig.wire(&[("a", &["usb", "on-b"])]).run("-t 1s");
    assert_withheld(&cell, "no-power-rise");
}

#[test]
fn timed_a_sensor_on_the_wrong_stick_voids_the_power_but_a_light_load_does_not() {
    let rig = Rig::start(Bench::timed(), STICKS, &format!("a = {{ {ON_A} }}\nb = {{ {ON_B} }}"));
    let (ended, cell) = rig.wire(&[("a", &["b"])]).run("-t 1s");
    ended.expect(3).says(&["seems to be wired to something else", "doctor --wiring"]);
    assert_withheld(&cell, "no-power-rise");
    assert!(cell["per_sensor"][0]["metrics"]["energy_per_sample_j"]["value"].is_null());

    // Two calls of 4 ms per second raise the mean power by less than the sensor's error. The wiring
    // check must still pass.
    let light = "-t 2s --set warmup=0s --set scenario=Server --set target_qps=2 \
                 --set loadgen.min_query_count=1";
    let (_, cell) = rig.wire(&[("a", &["a"])]).run(light);
    assert!(!codes(&cell).contains(&"no-power-rise"));
    let truth = Wire::read(&rig.bench, "etc/a").timed_watts(&rig.bench, "out");
    assert!(truth < 1.05);
    assert_accurate(&cell, "power_avg_w", truth);
}

#[test]
fn timed_a_sensor_on_the_wrong_stick_of_a_pool_is_detected() {
    let sensors = format!("a = {{ {ON_A} }}\nb = {{ {ON_B} }}\nalso-a = {{ {ON_A} }}");
    let rig = Rig::start(Bench::timed(), STICKS, &sensors);
    let load = "-d a,b -t 1s --set scenario=Offline";

    let (_, cell) = rig.wire(&[("a", &["a"]), ("b", &["b"])]).run(load);
    let truths =
        ["etc/a", "etc/b"].map(|wire| Wire::read(&rig.bench, wire).timed_watts(&rig.bench, "out"));
    assert_accurate(&cell, "power_avg_w", truths.iter().sum());

    let (ended, cell) = rig.wire(&[("a", &["a"]), ("b", &["also-a"])]).run(load);
    ended.expect(3).says(&["`meter/also-a` read", "while other devices worked than while `b` did"]);
    assert_withheld(&cell, "no-power-rise");
}

#[test]
fn timed_a_sensor_shared_with_a_second_stick_gives_only_the_energy_above_idle() {
    let rig = Rig::start(Bench::timed(), STICKS, &format!("hub = {{ {ON_A} }}"));
    let (ended, cell) = rig.wire(&[("a", &["hub"]), ("b", &["hub"])]).run("-d a -t 1s");
    ended.expect(3).says(&["also measures `b`"]);
    assert_withheld(&cell, "sensor-shared");
    let watts = Wire::read(&rig.bench, "etc/a").timed_watts(&rig.bench, "out");
    let rate = crate::support::metric(&cell, "throughput_per_s");
    assert_accurate(&cell, "energy_above_idle_per_sample_j", (watts - 1.0) / rate);
}
