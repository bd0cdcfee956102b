//! Tests sensors that a kernel driver reads: a Jetson's rails, RAPL, a USB meter and an INA219. The
//! drivers' files in `/sys` are mocks.

use std::time::{Duration, Instant};

use super::{Rig, assert_withheld};
use crate::sensors::files::{rapl_counter, write_sysfs};
use crate::support::wire::{Wire, assert_accurate};
use crate::support::{Bench, codes, metric};

const DEVICES: &str = "board = { kind = 'cpu' }
                       stick = { kind = 'sim:4ms', wire = 'stick' }";

/// Writes the files of a Jetson's INA3221 chip, and returns the configuration of its sensors. Each
/// of `rails` has a label, a voltage in millivolts and a current in milliamps.
fn mock_jetson(bench: &Bench, rails: [(&str, &str, &str); 3]) -> String {
    let chip = "class/hwmon/hwmon1";
    write_sysfs(bench, chip, &[("name", "ina3221"), ("update_interval", "20")]);
    let mut sensors = String::new();
    for (number, (label, millivolts, milliamps)) in (1..).zip(rails) {
        let files =
            [("in{}_label", label), ("in{}_input", millivolts), ("curr{}_input", milliamps)];
        for (name, value) in files.into_iter().chain([("shunt{}_resistor", "2000")]) {
            write_sysfs(bench, chip, &[(&name.replace("{}", &number.to_string()), value)]);
        }
        sensors += &format!("{label} = {{ kind = 'hwmon', rail = '{label}' }}\n");
    }
    sensors
}

/// Keeps updating `file` of `chip` from the stick's true power, as a kernel driver would. It stops
/// when the test's folder is removed. `text` converts a power in watts to the file's content.
fn mirror_wire(bench: &Bench, chip: &str, file: &str, text: fn(f64) -> String) {
    write_sysfs(bench, chip, &[(file, &text(1.0))]);
    let wire = bench.path("etc/stick");
    let [next, file] =
        ["following", file].map(|name| bench.path(&format!("host/sys/{chip}/{name}")));
    std::thread::spawn(move || -> std::io::Result<()> {
        loop {
            let steps = std::fs::read_to_string(&wire).unwrap_or_default();
            let complete = &steps[..steps.rfind('\n').unwrap_or(0)];
            let watts = complete.rsplit_once(',').map_or(1.0, |(_, watts)| watts.parse().unwrap());
            std::fs::write(&next, text(watts))?;
            std::fs::rename(&next, &file)?;
            std::thread::sleep(Duration::from_millis(2));
        }
    });
}

#[test]
fn timed_nested_rails_are_not_added_and_no_rail_counts_as_the_supply_of_a_stick() {
    let bench = Bench::timed();
    let rails =
        [("VDD_IN", "5000", "380"), ("VDD_CPU_GPU_CV", "5000", "294"), ("VDD_SOC", "5000", "50")];
    let mut sensors = mock_jetson(&bench, rails);
    let zone = "class/powercap/intel-rapl:0";
    write_sysfs(&bench, zone, &[("name", "package-0"), ("max_energy_range_uj", "262143328850")]);
    let started = Instant::now();
    // The counter rises by 20 µJ per µs, which is 20 W.
    rapl_counter(&bench, zone, move || 20 * started.elapsed().as_micros() as u64);
    sensors += "rapl = { kind = 'rapl' }";
    let rig = Rig::start(bench, DEVICES, &sensors);

    let (_, cell) = rig.wire(&[("board", &["VDD_IN", "VDD_CPU_GPU_CV"])]).run("-t 1s");
    // `VDD_IN` includes the other rails, so it alone is counted: 5 V × 0.38 A.
    assert!((metric(&cell, "power_avg_w") - 1.9).abs() < 1e-9);
    assert!(!codes(&cell).contains(&"part-measured"));

    let (ended, cell) = rig.wire(&[("board", &["VDD_SOC", "VDD_CPU_GPU_CV"])]).run("-t 1s");
    ended.says(&["part of the host", "measures only the rail VDD_SOC"]);
    // These two rails are separate, so they are added: 5 V × (0.05 A + 0.294 A).
    assert!((metric(&cell, "power_avg_w") - 1.72).abs() < 1e-9);

    for (sensor, watts) in [("rapl", 20.0), ("VDD_IN", 1.9)] {
        let (ended, cell) = rig.wire(&[("stick", &[sensor])]).run("-t 1s");
        ended
            .expect(3)
            .says(&["the supply of `stick` is not known to pass through", "not counted"]);
        assert_withheld(&cell, "device-not-enclosed");
        assert_accurate(&cell["per_sensor"][0], "power_avg_w", watts);
    }
}

#[test]
fn timed_a_rail_that_reads_zero_voids_the_power_only_if_it_is_the_only_sensor() {
    let bench = Bench::timed();
    let rails = [
        ("VDD_GPU_SOC", "20000", "1300"),
        ("VDD_CPU_CV", "20000", "0"),
        ("VIN_SYS_5V0", "5000", "1160"),
    ];
    let sensors = mock_jetson(&bench, rails);
    let rig = Rig::start(bench, DEVICES, &sensors);
    let (_, cell) = rig.wire(&[("board", &rails.map(|rail| rail.0))]).run("-t 1s");
    // The sum is 20 V × 1.3 A + 5 V × 1.16 A.
    assert!((metric(&cell, "power_avg_w") - 31.8).abs() < 1e-9);
    assert!(!codes(&cell).iter().any(|code| ["no-power", "part-measured"].contains(code)));

    let (_, cell) = rig.wire(&[("board", &["VDD_CPU_CV"])]).run("-t 1s");
    assert_withheld(&cell, "no-power");
}

#[test]
fn timed_a_usb_meters_current_is_paired_with_its_own_voltage() {
    let bench = Bench::timed();
    let chip = "class/hwmon/hwmon4";
    let files = [
        ("name", "powerz"),
        ("in0_label", "VBUS"),
        ("in0_input", "5100"),
        ("in1_label", "VCC1"),
        ("in1_input", "1650"),
        ("curr1_label", "IBUS"),
    ];
    write_sysfs(&bench, chip, &files);
    // The meter is plugged in backwards, so its current is negative.
    mirror_wire(&bench, chip, "curr1_input", |watts| format!("{:.0}", -1000.0 * watts / 5.1));
    let stick = "stick = { kind = 'sim:100ms', wire = 'stick', busy_power = '2.04 W' }";
    let rig = Rig::start(bench, stick, "usb = { kind = 'hwmon', rail = 'VBUS' }");
    let (_, cell) = rig.wire(&[("stick", &["usb"])]).run("-t 1s --set scenario=Offline");
    assert_accurate(
        &cell,
        "power_avg_w",
        Wire::read(&rig.bench, "etc/stick").timed_watts(&rig.bench, "out"),
    );
    assert!((metric(&cell, "power_peak_w") - 2.04).abs() < 1e-9 && cell["power_scope"] == "device");
}

#[test]
fn timed_a_shunt_value_that_is_ten_times_too_small_or_too_large_is_detected() {
    let bench = Bench::timed();
    let chip = "bus/i2c/devices/1-0040/hwmon/hwmon2";
    write_sysfs(
        &bench,
        chip,
        &[("name", "ina219"), ("in1_input", "5000"), ("shunt_resistor", "100000")],
    );
    mirror_wire(&bench, chip, "curr1_input", |watts| format!("{:.0}", 1000.0 * watts / 5.0));
    let stick = "stick = { kind = 'sim:coral', wire = 'stick' }";
    let sensor = |shunt| format!("a = {{ kind = 'hwmon', bus = '/dev/i2c-1', shunt = '{shunt}' }}");
    let mut rig = Rig::start(bench, stick, &sensor("0.1 ohm"));
    // The chip is read every 10 ms, and each reading is one conversion of 532 µs.
    assert!((rig.meter.sensor("a").in_view() - 0.0532).abs() < 1e-9);

    for (shunt, words) in
        [("0.01 ohm", "USB can supply no more than 7.5 W"), ("1 ohm", "far less than a stick")]
    {
        rig.meter = crate::support::meter::Meter::start(
            &rig.bench,
            &format!("[sensors]\n{}", sensor(shunt)),
        );
        let (ended, cell) = rig.wire(&[("stick", &["a"])]).run("-t 1s");
        ended.expect(3).says(&[words, "check `shunt`"]);
        assert_withheld(&cell, "power-impossible");
    }
}
