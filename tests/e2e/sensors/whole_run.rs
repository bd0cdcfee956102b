//! Runs a whole benchmark with four kinds of sensor, and checks each one's result against the power
//! that it truly measures.

use std::sync::mpsc;
use std::time::Instant;

use super::files::{rapl_counter, write_sysfs};
use super::serial::{PseudoTerminal, run_board};
use crate::support::Bench;
use crate::support::agents::{AGENT_AHEAD_S, Agent, Clocks};
use crate::support::meter::Meter;
use crate::support::wire::assert_accurate;

/// The idle phases grow from 1 ms to the time that the slowest sensor needs.
const BENCH: &str = "bench builtin:null --lab lab.toml -t 4s --set idle=1ms";

/// Writes a lab file whose one device is wired to `sensors`.
fn write_lab(bench: &Bench, hosts: &str, sensors: &[&str]) {
    let sensors: Vec<String> = sensors.iter().map(|name| format!("meter/{name}")).collect();
    bench
        .write("lab.toml", format!("{hosts}\ndevices.a = {{ at = 'pi/a', sensor = {sensors:?} }}"));
}

#[test]
fn timed_each_sensors_steady_power_lies_within_its_uncertainty_and_its_bounds() {
    let bench = Bench::timed();
    let PseudoTerminal { device, port: _port, path: port } = PseudoTerminal::new();
    let (_board, commands) = mpsc::channel();
    std::thread::spawn(move || run_board(device, commands));
    let jetson = [
        ("name", "ina3221"),
        ("update_interval", "100"),
        ("in1_label", "VDD_IN"),
        ("in1_input", "5000"),
        ("curr1_input", "1200"),
        ("shunt1_resistor", "5000"),
    ];
    write_sysfs(&bench, "class/hwmon/hwmon0", &jetson);
    let zone = "class/powercap/intel-rapl:0";
    let started = Instant::now();
    write_sysfs(&bench, zone, &[("name", "package-0"), ("max_energy_range_uj", "262143328850")]);
    rapl_counter(&bench, zone, move || 20 * started.elapsed().as_micros() as u64);
    bench.compile("nvml.c", "etc/libnvidia-ml.so.1", &[]);
    let config = format!(
        "[sensors]
         board = {{ kind = 'hwmon', rail = 'VDD_IN' }}
         card = {{ kind = 'nvml', library = 'libnvidia-ml.so.1', card = 0 }}
         esp = {{ kind = 'serial', port = '{port}', columns = ['time_us', 'voltage_v', 'current_ma'] }}
         rapl = {{ kind = 'rapl' }}"
    );
    let true_watts = [("board", 6.0), ("card", 70.0), ("esp", 5.05 * 0.3205), ("rapl", 20.0)];
    let meter = Meter::start(&bench, &config);
    true_watts.iter().for_each(|(name, _)| drop(meter.readings(name, 1)));
    let device = "cache_dir = 'cache'\ndevices.a.kind = 'cpu'";
    let agent = Agent::start(&bench, "agent", device, Clocks::Injected, AGENT_AHEAD_S);
    let hosts = format!("hosts = {{ pi = '{}', meter = '{}' }}", agent.address, meter.address);

    // The sensors `card` and `esp` may measure the same current, so their powers are not added.
    write_lab(&bench, &hosts, &true_watts.map(|(name, _)| name));
    bench.run(&format!("{BENCH} -o all")).expect(3).says(&["bound-assumed", "sensors-overlap"]);
    let cell = bench.cell("all");
    let sensors = cell["per_sensor"].as_array().unwrap();
    assert_eq!(sensors.len(), true_watts.len());
    for (result, (name, watts)) in sensors.iter().zip(true_watts) {
        let [low, high, uncertainty] = ["bound_low", "bound_high", "uncertainty"]
            .map(|key| result["metrics"]["power_avg_w"][key].as_f64().unwrap());
        assert!(low < watts && watts < high, "{name}");
        assert!(uncertainty < 0.25 * watts, "{name}");
        assert_accurate(result, "power_avg_w", watts);
        assert_accurate(result, "power_idle_w", watts);
    }

    // While this file exists, the gauge of the simulated card contradicts its energy counter.
    bench.write("disagree", "");
    write_lab(&bench, &hosts, &["card"]);
    bench
        .run(&format!("{BENCH} -o card"))
        .expect(3)
        .says(&["invalid[sensor-disagrees]", "its gauge showed 122.0 W"]);
    assert!(bench.cell("card")["per_sensor"][0]["metrics"]["power_avg_w"]["value"].is_null());
}
