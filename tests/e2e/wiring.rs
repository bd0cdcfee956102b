//! Tests how `doctor --wiring` finds which sensor measures which device, and how a run uses the
//! wiring that the lab file states.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::agents::{AGENT_AHEAD_S, Agent, Clocks, METER_AHEAD_S};
use crate::support::meter::Meter;
use crate::support::{Bench, codes, metric};

/// Each stick's name, the sensor that really measures it, and its busy power in watts. Every stick
/// draws 1 W when idle.
const STICKS: [(&str, &str, f64); 4] =
    [("a", "r3", 1.5), ("b", "r1", 2.0), ("c", "r4", 2.5), ("d", "r2", 3.0)];

/// A device agent with simulated sticks, and a power agent with one sensor for each stick.
struct Rack {
    agent: Agent,
    meter: Agent,
}

impl Rack {
    fn start(bench: &Bench, sticks: &[(&str, &str, f64)]) -> Self {
        let mut agent = "cache_dir = 'cache'\n".to_owned();
        let mut meter = String::new();
        for (stick, rail, watts) in sticks {
            agent += &format!(
                "devices.{stick} = {{ kind = 'sim:5ms', wire = '{stick}', busy_power = '{watts} W' }}\n"
            );
            meter += &format!(
                "[sensors.{rail}]
                 kind = 'sim:ina219'
                 wire = '{stick}'
                 gain_error_percent = 0
                 shunt = '0.1 ohm'
                 averaging = '32x/1x'\n"
            );
        }
        let agent = Agent::start(bench, "agent", &agent, Clocks::Injected, AGENT_AHEAD_S);
        let meter = Agent::start(bench, "power-agent", &meter, Clocks::Injected, METER_AHEAD_S);
        Self { agent, meter }
    }

    /// Writes `lab.toml` with these pairs of a stick and a sensor, which may be wrong.
    fn write_lab(&self, bench: &Bench, pairs: &[(&str, &str)]) {
        let Self { agent, meter } = self;
        let mut lab =
            format!("hosts = {{ pi = '{}', meter = '{}' }}\n", agent.address, meter.address);
        for (stick, rail) in pairs {
            lab += &format!("devices.{stick} = {{ at = 'pi/{stick}', sensor = 'meter/{rail}' }}\n");
        }
        bench.write("lab.toml", lab);
    }
}

#[test]
fn timed_four_shuffled_sensors_are_each_matched_to_their_stick() {
    let bench = Bench::timed();
    let rack = Rack::start(&bench, &STICKS);
    rack.write_lab(&bench, &[("a", "r1"), ("b", "r2"), ("c", "r3"), ("d", "r4")]);
    let printed = bench.run("doctor --lab lab.toml --wiring --json").expect(4).stdout;
    let checkup: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(checkup["faults"].as_array().unwrap().len(), 4);
    for (index, (stick, rail, watts)) in STICKS.into_iter().enumerate() {
        let [answer] = &checkup["devices"][index]["answers"].as_array().unwrap()[..] else {
            panic!("{printed}");
        };
        assert_eq!(
            (&answer["sensor"], &answer["simulated"]),
            (&json!(format!("meter/{rail}")), &json!(true))
        );
        // The stick is idle between the calls of a pulse, for a time that depends on the machine.
        // So the rise is only a part of the difference between its busy and idle power.
        let share = answer["rise_w"].as_f64().unwrap() / (watts - 1.0);
        assert!((0.25..1.0).contains(&share), "{answer}");
        // The limit is one reading with the averaging `32x/1x`: 33 conversions of 532 µs.
        assert!(answer["lag_ns"].as_i64().unwrap().abs() < 17_556_000, "{answer}");
        let help = format!("under [devices.{stick}], write sensor = \"meter/{rail}\"");
        assert_eq!(checkup["faults"][index]["help"], help);
    }
}

#[test]
fn timed_doctor_passes_a_correct_lab_and_reports_each_fault_of_a_broken_one() {
    let bench = Bench::timed();
    let rack = Rack::start(&bench, &STICKS[..2]);
    rack.write_lab(&bench, &[("b", "r1")]);
    let ended = bench.run("doctor --lab lab.toml --wiring").expect(0);
    ended.says(&[
        "b SIMULATED sim:5ms ready simulated",
        "device answers rise lag b SIMULATED meter/r1",
        "The wiring is as the lab file says",
    ]);

    rack.write_lab(&bench, &[("a", "r33"), ("e", "r1")]);
    bench.run("doctor --lab lab.toml").expect(4).says(&[
        "no sensor `r33`",
        "mean `r3`",
        "device `e`",
    ]);
    drop(rack);
    let ended = bench.run("doctor --lab lab.toml --wiring").expect(4);
    ended.says(&["cannot reach the host `meter`", "cannot reach the host `pi`", "no sensor works"]);
}

#[test]
fn timed_a_sensor_that_is_late_or_backwards_is_a_fault() {
    let bench = Bench::timed();
    let rack = Rack::start(&bench, &STICKS[..3]);
    rack.write_lab(&bench, &[("a", "r3")]);
    let mut doctor = bench.start("doctor --lab lab.toml --wiring --json");
    // Copy the wire of `a` to the wires of `b` and `c`, 300 ms later. Negate the power for `c`.
    let append = |wire| File::options().create(true).append(true).open(bench.path(wire)).unwrap();
    let mut wires = ["etc/b", "etc/c"].map(append);
    let mut copied = 0;
    while doctor.child.try_wait().unwrap().is_none() {
        let steps = bench.read("etc/a");
        for line in steps[copied..].split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            let (at, watts) = line.split_once(',').unwrap();
            let later = at.parse::<i64>().unwrap() + 300_000_000;
            for (wire, sign) in wires.iter_mut().zip(["", "-"]) {
                wire.write_all(format!("{later},{sign}{watts}").as_bytes()).unwrap();
            }
            copied += line.len();
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    let ended = doctor.end().expect(4);
    let ended =
        ended.says(&["`meter/r1` shows the power", "ms late", "`meter/r4` is wired backwards"]);
    let checkup: Value = serde_json::from_str(&ended.stdout).unwrap();
    let late = &checkup["devices"][0]["answers"][0];
    assert!((late["lag_ns"].as_i64().unwrap() - 300_000_000).abs() < 5_000_000, "{late}");
}

#[test]
fn timed_a_sensor_that_fails_during_the_check_does_not_stop_it_for_the_others() {
    let bench = Bench::timed();
    let rack = Rack::start(&bench, &STICKS[..1]);
    rack.write_lab(&bench, &[("a", "r3")]);
    bench.write("etc/chip/power1_input", "2000000");
    let spare = Meter::start(&bench, "sensors.x = { kind = 'hwmon', path = 'chip' }");
    let hosts = format!("{{ spare = '{}', pi", spare.address);
    bench.write("lab.toml", bench.read("lab.toml").replace("{ pi", &hosts));
    let doctor = bench.start("doctor --lab lab.toml --wiring --json").reach("idle");
    std::fs::remove_file(bench.path("etc/chip/power1_input")).unwrap();
    let checkup: Value = serde_json::from_str(&doctor.end().expect(4).stdout).unwrap();
    let [fault] = &checkup["faults"].as_array().unwrap()[..] else { panic!("{checkup}") };
    assert!(fault["message"].as_str().unwrap().starts_with("sensor `spare/x`"), "{fault}");
    assert_eq!(checkup["sensors"][1]["ready"], false);
    assert_eq!(checkup["devices"][0]["answers"][0]["sensor"], "meter/r3");
}

#[test]
fn timed_a_pool_adds_each_of_its_sensors_once() {
    let bench = Bench::timed();
    let rack = Rack::start(&bench, &STICKS[..3]);
    rack.write_lab(&bench, &[("a", "r3"), ("b", "r1"), ("c", "r1")]);
    bench
        .run("bench builtin:null --lab lab.toml -d a,b,c --scenario Offline -t 1s -o out")
        .expect(0);
    let cell = bench.cell("out");
    assert_eq!(cell["per_sensor"].as_array().unwrap().len(), 2);
    // The two sensors measure `a` and `b`: 1 W each when idle, and 1.5 W and 2 W when busy.
    assert!((metric(&cell, "power_idle_w") - 2.0).abs() < 0.005);
    assert!((2.0..3.51).contains(&metric(&cell, "power_avg_w")));
    assert!(!codes(&cell).contains(&"sensor-shared"));
}

#[test]
fn timed_energy_is_void_if_another_run_uses_a_device_on_the_same_sensor() {
    let bench = Bench::timed();
    let rack = Rack::start(&bench, &STICKS[..2]);
    rack.write_lab(&bench, &[("a", "r3"), ("b", "r3")]);
    let run = |out| bench.run(&format!("bench builtin:null --lab lab.toml -d a -t 1s -o {out}"));
    run("alone").says(&["also measures `b`, so only the energy above idle is the target's own"]);
    let _other = bench.start("bench builtin:null --lab lab.toml -d b -t 1h -o b").reach("idle");
    run("beside").expect(3).says(&["also measures `b`, which another run used meanwhile"]);
    let above_idle = &bench.cell("beside")["metrics"]["energy_above_idle_per_sample_j"];
    assert!(above_idle.get("value").unwrap().is_null());
}
