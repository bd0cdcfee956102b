//! Tests the power metrics and the findings about sensors, on the results folder
//! `format-1-sensors/`. Never change that folder: it proves that format 1 can still be read.
//!
//! It has the run of `format-1/`, with one billion multiply-adds per sample. The sensor `rail`
//! measures the stick. A second sensor, `wall`, counts the energy of the whole host, which draws 10
//! W more than the stick.

use serde_json::{Value, json};

use crate::copy::{FolderCopy, assert_near};
use crate::{EVENTS, POWER, RUN};

/// The length of the timed phase.
const SECONDS: f64 = 0.99499;
/// The stick's energy in the timed phase: 2 W throughout, and 1 W more for one reading of 20 ms.
const JOULES: f64 = 2.0 * SECONDS + 0.02;

pub fn two_sensors() -> FolderCopy {
    FolderCopy::of("format-1-sensors")
}

/// Gives both sensors the scope `scope`, and each sensor its supply line. The device becomes a
/// `command` device, because a USB stick could not draw as much power as they read.
fn on_supplies(scope: &str, supplies: [Option<&str>; 2]) -> FolderCopy {
    two_sensors().edit_json(RUN, |run| {
        run["devices"][0]["kind"] = "command".into();
        for (sensor, supply) in run["sensors"].as_array_mut().unwrap().iter_mut().zip(supplies) {
            sensor["kind"] = "serial".into();
            sensor["scope"] = scope.into();
            sensor["supply"] = json!(supply);
            sensor["bystanders"] = json!([]);
        }
    })
}

/// Returns the codes of a cell's findings, except `too-few-samples`. The stored run has only 100
/// queries, so it always gets that finding.
pub fn codes(cell: &Value) -> Vec<&str> {
    let all = cell["findings"].as_array().unwrap().iter().map(|one| one["code"].as_str().unwrap());
    all.filter(|code| *code != "too-few-samples").collect()
}

#[test]
fn a_hosts_power_is_shown_separately_and_never_added_to_the_devices_power() {
    let cell = two_sensors().derive().unwrap();
    assert_eq!((&cell["power_scope"], codes(&cell)), (&json!("device"), vec![]));
    assert_near(&cell["metrics"]["power_avg_w"]["value"], JOULES / SECONDS, "stick");
    let [rail, wall] = [0, 1].map(|index| &cell["per_sensor"][index]);
    assert_eq!([&rail["counted"], &wall["counted"]], [true, false]);
    assert_near(&wall["metrics"]["power_avg_w"]["value"], 10.0 + JOULES / SECONDS, "host");
    assert_near(&wall["metrics"]["power_idle_w"]["value"], 11.0, "idle host");

    let host_gap = two_sensors().drop_lines(POWER, 160..200).derive().unwrap();
    assert_eq!((&host_gap["valid"], &host_gap["metrics"]), (&json!(true), &cell["metrics"]));
    assert_eq!(codes(&host_gap)[0], "power-gap");
    assert!(host_gap["per_sensor"][1]["metrics"]["power_avg_w"].get("value").unwrap().is_null());
}

#[test]
fn sensors_on_separate_supplies_are_added_with_their_bounds() {
    for scope in ["device", "host"] {
        for unknown in [[None, None], [Some("12 V"), None]] {
            let cell = on_supplies(scope, unknown).derive().unwrap();
            assert_eq!(codes(&cell), ["sensors-overlap"]);
            assert!(cell["metrics"]["power_avg_w"]["value"].is_null());
        }
        let cell = on_supplies(scope, [Some("5 V"), Some("12 V")]).derive().unwrap();
        assert_eq!((&cell["power_scope"], codes(&cell)), (&json!(scope), vec![]));
        let energy = &cell["metrics"]["energy_per_sample_j"];
        assert_near(&energy["value"], (2.0 * JOULES + 10.0 * SECONDS) / 100.0, "energy");
        assert_near(&cell["metrics"]["power_peak_w"]["value"], 3.0 + 13.0, "peak");
        for bound in ["bound_low", "bound_high"] {
            let bound_of =
                |at: usize| &cell["per_sensor"][at]["metrics"]["energy_per_sample_j"][bound];
            assert_near(
                &energy[bound],
                bound_of(0).as_f64().unwrap() + bound_of(1).as_f64().unwrap(),
                bound,
            );
        }
    }
}

#[test]
fn operations_per_watt_leave_the_pauses_out() {
    let metrics = two_sensors().derive().unwrap()["metrics"].take();
    // The latencies add up to 449.5 ms. The rest of the phase is pauses, at the idle power of 1 W.
    let tera_operations = 100.0 * 2e9 / 1e12;
    let pauses = SECONDS - 0.4495;
    let tops_per_w = &metrics["tops_per_w"];
    assert_near(&tops_per_w["value"], tera_operations / (JOULES - pauses), "value");
    let bound = |name: &str, side: &str| metrics[name][side].as_f64().unwrap();
    for (side, other) in [("bound_low", "bound_high"), ("bound_high", "bound_low")] {
        let joules = 100.0 * bound("energy_per_sample_j", other);
        let want = tera_operations / (joules - pauses * bound("power_idle_w", side));
        assert_near(&tops_per_w[side], want, side);
    }
}

#[test]
fn the_parts_of_a_bound_add_up_to_it() {
    let cell = two_sensors().drop_lines(POWER, 60..62).derive().unwrap();
    let parts = &cell["per_sensor"][0]["bound_width_percent"];
    // 46 windows are certainly inside the timed phase, and one of them reads 3 W. Each may be 2%
    // too high or too low.
    let percent = 100.0 / JOULES;
    let seen = 0.02 * (1.0 - 100.02e-6);
    assert_near(&parts["datasheet"], 0.04 * (45.0 * 2.0 + 3.0) * seen * percent, "datasheet");
    // The two removed readings leave 40 ms unmeasured, in which the power may be from 0.5 to 4 W.
    let part = |name: &str| parts[name].as_f64().unwrap();
    assert_near(&json!(part("gaps") + part("between_windows")), 3.5 * 0.04 * percent, "unseen");
    assert!(part("gaps") > 5.0 * part("between_windows"), "{parts}");
    let energy = |side: &str| cell["metrics"]["energy_per_sample_j"][side].as_f64().unwrap();
    let sum: f64 = parts.as_object().unwrap().keys().map(|name| part(name)).sum();
    assert_near(&json!(sum), 100.0 * (energy("bound_high") - energy("bound_low")) * percent, "sum");
}

#[test]
fn each_sensor_problem_gets_its_finding_and_does_not_void_the_latency() {
    let event = |line: Value| two_sensors().edit(EVENTS, |log| format!("{log}{line}\n"));
    let fault = json!({"message": "held", "help": "unbind it", "code": "bus-held"});
    let held =
        json!({"event": "sensor-failed", "at_ns": 1, "sensor": "meter/rail", "fault": fault});
    let rail = |key: &'static str, value| move |run: &mut Value| run["sensors"][0][key] = value;
    let shared = |copy: FolderCopy| copy.edit_json(RUN, rail("bystanders", json!(["b"])));
    // `peak` replaces the one reading of 3 W. `flat` replaces the power in all readings of the busy
    // stick.
    let peak = |to| two_sensors().replace(POWER, "5.0,0.6,false,true,3.0,0,false", to);
    let flat = |to| two_sensors().replace(POWER, ",2.0,0,", to).replace(POWER, ",3.0,0,", to);
    let on_12_volts = |copy: FolderCopy| copy.replace(POWER, ",5.0,0.", ",12.0,0.");
    let cases = [
        (event(held), vec!["bus-held"], false),
        (peak("5.0,0.6,false,true,3.0,0,true"), vec!["sensor-reset"], true),
        (peak("5.0,0.6,false,true,3.0,1,false"), vec![], true),
        (peak("5.0,0.6,false,true,3.0,2,false"), vec!["conversions-missed"], true),
        (two_sensors().drop_lines(POWER, 60..61), vec!["readings-lost"], true),
        (peak("4.76,0.6,false,true,3.0,0,false"), vec![], true),
        (peak("4.74,0.6,false,true,3.0,0,false"), vec!["supply-sag"], true),
        (two_sensors().replace(POWER, ",5.0,0.", ",4.66,0."), vec![], true),
        (two_sensors().replace(POWER, ",5.0,0.", ",4.64,0."), vec!["supply-sag"], true),
        (on_12_volts(peak("11.3,0.6,false,true,3.0,0,false")), vec!["supply-sag"], true),
        (flat(",1.011,0,"), vec![], true),
        (flat(",1.009,0,"), vec!["no-power-rise"], false),
        (shared(two_sensors()), vec!["sensor-shared"], false),
        (
            shared(event(json!({"event": "bystander-used", "device": "b"}))),
            vec!["sensor-shared"],
            false,
        ),
        (
            two_sensors().edit_json(RUN, rail("assumed", json!("it is so"))),
            vec!["bound-assumed"],
            true,
        ),
    ];
    for (row, (folder, want, valid)) in cases.into_iter().enumerate() {
        let cell = folder.derive().unwrap();
        assert_eq!((codes(&cell), &cell["valid"]), (want, &json!(valid)), "row {row}");
        for name in ["power_avg_w", "energy_per_sample_j", "tops_per_w"] {
            assert_eq!(cell["metrics"][name]["value"].is_number(), valid, "row {row}: {name}");
        }
        assert_eq!(cell["metrics"]["latency_p90_ns"]["value"], 4_900_000);
    }
}

#[test]
fn the_bounds_of_a_reading_include_each_of_its_errors() {
    let folder = two_sensors().edit_json(RUN, |run| {
        run["sensors"][0]["offset_error_v"] = json!(0.1);
        (run["sensors"][1]["gain_error"], run["sensors"][1]["power_range"]) =
            (json!(0.01), Value::Null);
    });
    // The counter's highest reading is 0.26 J in 20 ms. Its length may now be wrong by 1 ms.
    let cell = folder
        .replace(POWER, "0,0,,,false,true,13.0", "0,1000000,,,false,true,13.0")
        .derive()
        .unwrap();
    let peak =
        |at: usize, side: &str| cell["per_sensor"][at]["metrics"]["power_peak_w"][side].clone();
    assert_near(&peak(0, "bound_high"), 5.1 * 0.6 * 1.02, "voltage offset");
    assert_near(&peak(1, "bound_low"), 0.26 * 0.99 / 0.021, "longest step");
    assert_near(&peak(1, "bound_high"), 0.26 * 1.01 / 0.019, "shortest step");
    assert!(
        cell["findings"].to_string().contains("the load stays under 26.3 W"),
        "{}",
        cell["findings"]
    );
}

#[test]
fn a_bad_idle_phase_voids_only_the_metrics_that_need_the_idle_power() {
    let cases = [
        (two_sensors().drop_lines(POWER, 8..18), "of the idle phase"),
        (
            two_sensors().replace(EVENTS, "\"start_ns\":9000000000", "\"start_ns\":9300000000"),
            "needs 200ms",
        ),
    ];
    for (folder, want) in cases {
        let cell = folder.derive().unwrap();
        assert!(cell["findings"][0]["message"].as_str().unwrap().contains(want), "{cell}");
        for metrics in [&cell["metrics"], &cell["per_sensor"][0]["metrics"]] {
            assert_near(&metrics["energy_per_sample_j"]["value"], JOULES / 100.0, want);
            for name in ["power_idle_w", "energy_above_idle_per_sample_j"] {
                assert!(metrics[name].get("value").unwrap().is_null(), "{name}");
            }
        }
        assert!(cell["metrics"]["tops_per_w"].get("value").unwrap().is_null());
    }
}

#[test]
fn two_sensors_of_a_pools_host_may_overlap_though_each_device_has_one() {
    let mut sensors =
        serde_json::from_str::<Value>(&two_sensors().read(RUN)).unwrap()["sensors"].take();
    sensors[0]["scope"] = "host".into();
    sensors[1]["kind"] = "serial".into();
    for (hosts, want) in [(["pi", "pi"], true), (["pi", "other"], false)] {
        let pool = FolderCopy::of("format-1-pool").edit_json(RUN, |run| {
            for (index, host) in hosts.into_iter().enumerate() {
                run["devices"][index]["sensors"] = json!([sensors[index]["name"]]);
                run["devices"][index]["host"] = host.into();
            }
            run["sensors"] = sensors.clone();
        });
        assert_eq!(codes(&pool.derive().unwrap()).contains(&"sensors-overlap"), want);
    }
}

#[test]
fn a_pool_has_no_power_if_its_sensors_have_different_scopes() {
    let sensors =
        serde_json::from_str::<Value>(&two_sensors().read(RUN)).unwrap()["sensors"].take();
    let pool = FolderCopy::of("format-1-pool").edit_json(RUN, |run| {
        for index in 0..2 {
            run["devices"][index]["sensors"] = json!([sensors[index]["name"]]);
        }
        run["sensors"] = sensors;
    });
    let cell = pool.derive().unwrap();
    assert!(codes(&cell).contains(&"scopes-differ") && cell["power_scope"].is_null());
    assert!(cell["metrics"]["power_avg_w"].get("value").unwrap().is_null());
}

#[test]
fn polling_affects_the_energy_only_if_a_counted_sensor_measures_the_host() {
    for (scope, is_affected) in [("device", false), ("host", true)] {
        let poll = |run: &mut serde_json::Value| {
            (run["params"]["polling"], run["sensors"][0]["scope"]) = (true.into(), scope.into());
        };
        let cell = FolderCopy::of("format-1-sensors").edit_json(RUN, poll).derive().unwrap();
        let mut findings = cell["findings"].as_array().unwrap().iter();
        let found = findings.find(|one| one["code"] == "polling-interferes").expect(scope);
        assert_eq!(
            found["affects"].to_string().contains("energy_per_sample_j"),
            is_affected,
            "{found}"
        );
    }
}

#[test]
fn a_host_that_does_other_work_has_a_power_but_no_energy_per_sample() {
    let of_host = || on_supplies("host", [Some("5 V"), Some("12 V")]);
    let polling = of_host().edit_json(RUN, |run| run["params"]["polling"] = true.into());
    let loaded = of_host();
    let health = "host,start_ns,end_ns,temperature_c,throttled,under_voltage,other_load_cores,cores,\
                  usb_resets,usb_ports,simulated\npi,0,99000000000,,,,2,4,,,true\n";
    std::fs::write(loaded.0.path().join("runs/0-0/health.csv"), health).unwrap();
    for folder in [polling, loaded] {
        let cell = folder.derive().unwrap();
        assert!(codes(&cell).contains(&"host-power-shared"), "{}", cell["findings"]);
        assert_near(
            &cell["metrics"]["power_avg_w"]["value"],
            10.0 + 2.0 * JOULES / SECONDS,
            "power",
        );
        for name in ["energy_per_sample_j", "energy_above_idle_per_sample_j", "tops_per_w"] {
            assert!(cell["metrics"][name]["value"].is_null(), "{name}");
        }
    }
}

#[test]
fn a_stick_has_no_tops_per_watt_if_its_host_does_some_multiply_adds() {
    for (operator, has_value) in [("TFLite_Detection_PostProcess", true), ("CONV_2D", false)] {
        let leave_on_cpu =
            |run: &mut Value| run["model"]["work"]["left_on_cpu"] = json!({operator: 1});
        let cell = two_sensors().edit_json(RUN, leave_on_cpu).derive().unwrap();
        assert_eq!(cell["metrics"]["tops_per_w"]["value"].is_number(), has_value);
        assert_eq!(codes(&cell).contains(&"work-not-enclosed"), !has_value);
        assert_near(&cell["metrics"]["energy_per_sample_j"]["value"], JOULES / 100.0, operator);
    }
}

#[test]
fn a_hubs_sensor_is_not_added_to_the_sensor_of_a_stick_on_that_hub() {
    let hub = serde_json::from_str::<Value>(&two_sensors().read(RUN)).unwrap()["sensors"][0].take();
    let named = |name: &str| {
        let mut sensor = hub.clone();
        sensor["name"] = name.into();
        sensor["supply"] = "5 V".into();
        sensor
    };
    let pool = FolderCopy::of("format-1-pool").edit_json(RUN, |run| {
        run["devices"][0]["sensors"] = json!(["meter/own", "meter/rail"]);
        run["devices"][1]["sensors"] = json!(["meter/rail"]);
        run["sensors"] = json!([named("meter/own"), named("meter/rail")]);
    });
    assert!(codes(&pool.derive().unwrap()).contains(&"sensors-overlap"));
}
