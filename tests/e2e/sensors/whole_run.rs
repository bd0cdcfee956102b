//! From each kind of sensor to a run's figures.

use std::sync::mpsc;
use std::time::Instant;

use super::files::{count, show};
use super::serial::{board, terminal};
use crate::support::Bench;
use crate::support::agents::{AGENT_AHEAD_S, Agent, Clocks};
use crate::support::meter::Meter;
use crate::support::wire::assert_holds;

#[test]
fn each_sensors_steady_power_lies_within_its_uncertainty_and_its_bounds() {
    let (bench, (device, _port, port), (_order, orders)) =
        (Bench::new(), terminal(), mpsc::channel());
    std::thread::spawn(move || board(device, orders));
    let jetson = [
        ("name", "ina3221"),
        ("update_interval", "100"),
        ("in1_label", "VDD_IN"),
        ("in1_input", "5000"),
        ("curr1_input", "1200"),
        ("shunt1_resistor", "5000"),
    ];
    show(&bench, "class/hwmon/hwmon0", &jetson);
    let (zone, started) = ("class/powercap/intel-rapl:0", Instant::now());
    show(&bench, zone, &[("name", "package-0"), ("max_energy_range_uj", "262143328850")]);
    count(&bench, zone, move || 20 * started.elapsed().as_micros() as u64);
    bench.compile("nvml.c", "etc/libnvidia-ml.so.1", &[]);
    let config = format!(
        "[sensors]
         board = {{ kind = 'hwmon', rail = 'VDD_IN' }}
         card = {{ kind = 'nvml', library = 'libnvidia-ml.so.1', card = 0 }}
         esp = {{ kind = 'serial', port = '{port}', columns = ['time_us', 'voltage_v', 'current_ma'] }}
         rapl = {{ kind = 'rapl' }}"
    );
    let truths = [("board", 6.0), ("card", 70.0), ("esp", 5.05 * 0.3205), ("rapl", 20.0)];
    let meter = Meter::start(&bench, &config);
    truths.iter().for_each(|(name, _)| drop(meter.readings(name, 1)));
    let device = "cache_dir = 'cache'\ndevices.a.kind = 'cpu'";
    let agent = Agent::start(&bench, "agent", device, Clocks::Injected, AGENT_AHEAD_S);
    let run = |sensors: &[&str], out: &str| {
        let sensors: Vec<String> = sensors.iter().map(|name| format!("meter/{name}")).collect();
        let hosts = format!("hosts = {{ pi = '{}', meter = '{}' }}", agent.address, meter.address);
        bench.write(
            "lab.toml",
            format!("{hosts}\ndevices.a = {{ at = 'pi/a', sensor = {sensors:?} }}"),
        );
        // The idle phases grow to what the slowest sensor needs.
        bench.run(&format!("bench builtin:null --lab lab.toml -t 4s --set idle=1ms -o {out}"))
    };

    // The card and the board on the port may overlap, so each has only its own figures.
    run(&truths.map(|(name, _)| name), "all").expect(3).says(&["bound-assumed", "sensors-overlap"]);
    let cell = bench.cell("all");
    let sensors = cell["per_sensor"].as_array().unwrap();
    assert_eq!(sensors.len(), truths.len());
    for (of, (name, watts)) in sensors.iter().zip(truths) {
        let part = |key: &str| of["metrics"]["power_avg_w"][key].as_f64().unwrap();
        assert!(part("bound_low") < watts && watts < part("bound_high"), "{name}");
        assert!(part("uncertainty") < 0.25 * watts, "{name}");
        assert_holds(of, "power_avg_w", watts);
        assert_holds(of, "power_idle_w", watts);
    }

    bench.write("disagree", "");
    run(&["card"], "card")
        .expect(3)
        .says(&["invalid[sensor-disagrees]", "its gauge showed 122.0 W"]);
    assert!(bench.cell("card")["per_sensor"][0]["metrics"]["power_avg_w"]["value"].is_null());
}
