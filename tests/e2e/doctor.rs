//! Tests `wattrig doctor`. The tests of its wiring check are in `wiring.rs`.

use serde_json::{Value, json};

use crate::support::agents::{Clocks, TestLab};
use crate::support::sticks::{CORAL, Tflite};
use crate::support::tflite::{self, Layer};
use crate::support::{Bench, Running};

fn messages<'a>(checkup: &'a Value, list: &str) -> Vec<&'a str> {
    checkup[list].as_array().unwrap().iter().map(|one| one["message"].as_str().unwrap()).collect()
}

#[test]
fn timed_every_host_clock_runtime_device_and_sensor_is_checked() {
    let bench = Bench::timed();
    bench.write("host/sys/class/hwmon/hwmon0/name", "rpi_volt");
    bench.write("host/sys/class/hwmon/hwmon0/in0_lcrit_alarm", "1");
    bench.write("broken.so", "no library");
    bench.set_env("WATTRIG_TFLITE_LIBRARY", bench.path("broken.so"));
    let _lab = TestLab::start(&bench, "sim:5ms", Clocks::Injected);
    let more =
        "\n[devices.cpu]\nat = 'pi/cpu'\n[devices.lite]\nat = 'pi/tflite'\nsensor = 'pi/rail'";
    bench.write("lab.toml", bench.read("lab.toml") + more);
    let checkup: Value =
        bench.run("doctor --lab lab.toml --json").expect(4).stdout.parse().unwrap();

    let want = [
        "sensor `meter/unplugged`",
        "the supply of `pi`",
        "not the kind of agent",
        "device `lite`, loading",
    ];
    let faults = messages(&checkup, "faults");
    assert!(
        faults.len() == want.len()
            && faults.iter().zip(want).all(|(fault, want)| fault.contains(want)),
        "{faults:?}"
    );
    let hosts = checkup["hosts"].as_array().unwrap();
    assert_eq!(
        Value::from_iter(hosts.iter().map(|host| host["agent"].clone())),
        json!(["power", "device"])
    );
    assert!(hosts.iter().all(|host| host["alignment_bound_ns"].as_i64() > Some(0)));
    let [cpu, lite, stick] = [0, 1, 2].map(|index| &checkup["devices"][index]);
    assert_eq!(cpu["inference"]["runtime"]["runtime"], "rten");
    assert_eq!((&lite["ready"], &lite["inference"]), (&json!(false), &Value::Null));
    assert!(stick["inference"]["duration_ns"].as_i64() >= Some(5_000_000));
    assert!((checkup["sensors"][0]["power_w"].as_f64().unwrap() - 1.0).abs() < 0.002);
}

#[test]
fn with_no_lab_it_checks_this_machine_and_says_what_it_could_not_try() {
    let bench = Bench::untimed();
    bench.install_coral(Tflite::Old, "DIRECT");
    bench.plug("1-1", CORAL, 480);
    bench.write("tiny_edgetpu.tflite", tflite::model(8, &[Layer::EdgeTpu(4)]));
    let doctor = |more: &str| {
        let mut command = bench.command(&[], &format!("doctor {more}"));
        Running::new(command.env("XDG_CACHE_HOME", bench.path("empty"))).end().expect(0)
    };
    doctor("").says(&[
        "cpu cpu ready rten",
        "unknown",
        "device `coral:1-1`: no inference was tried",
        "--model",
    ]);
    doctor("--model tiny_edgetpu.tflite")
        .says(&["device `coral:1-1`: it is connected at 480 Mb/s"]);
}
