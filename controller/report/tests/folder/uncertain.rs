//! Tests the analysis of stored runs whose records have no spot readings and no uncertainty.
//!
//! Never change the results folder `format-1-bursts/`: it is exactly what the first release wrote.
//! Its simulated stick rises from 1 W to 5.5 W for 3 ms, 70 times per second. Two ideal INA219s
//! measure the same current. `narrow` has a range of 0.8 A and the averaging `64x/1x`. `wide` has
//! the widest range and the averaging `32x/1x`.

use serde_json::{Value, json};

use crate::RUN;
use crate::copy::{FolderCopy, assert_near};
use crate::sensors::codes;

/// The true mean power in the timed phase, from the file to which the simulated stick wrote its
/// power. The first release gave 1.633 W and 1.976 W for the two sensors.
const TRUE_WATTS: f64 = 1.9617;

/// Returns the cell's results if `sensor` is the stick's only sensor.
fn read_by(sensor: &str) -> Value {
    let only = |run: &mut Value| run["devices"][0]["sensors"] = json!([format!("meter/{sensor}")]);
    FolderCopy::of("format-1-bursts").edit_json(RUN, only).derive().unwrap()
}

fn number(metric: &Value, part: &str) -> f64 {
    metric[part].as_f64().unwrap_or_else(|| panic!("{metric} has no {part}"))
}

#[test]
fn two_sensors_that_measure_the_same_current_are_not_added() {
    let cell = FolderCopy::of("format-1-bursts").derive().unwrap();
    assert!(codes(&cell).contains(&"sensors-overlap") && cell["valid"] == false);
    assert!(cell["metrics"]["power_avg_w"]["value"].is_null());
}

#[test]
fn peaks_that_a_narrow_range_clipped_are_detected_from_the_voltage() {
    let cell = read_by("narrow");
    assert_eq!((codes(&cell)[0], &cell["valid"]), ("sensor-near-top", &json!(false)));
    assert!(cell["metrics"]["power_avg_w"]["value"].is_null());
}

#[test]
fn a_narrow_range_with_an_averaged_voltage_voids_the_power() {
    for (sensor, averaging, has_power) in [("narrow", "64x/1x", false), ("wide", "32x/1x", true)] {
        let only =
            |run: &mut Value| run["devices"][0]["sensors"] = json!([format!("meter/{sensor}")]);
        let folder = FolderCopy::of("format-1-bursts")
            .edit_json(RUN, only)
            .replace(RUN, averaging, "32x/32x");
        let cell = folder.derive().unwrap();
        assert_eq!(cell["metrics"]["power_avg_w"]["value"].is_number(), has_power);
        assert!(has_power || cell["findings"].to_string().contains("read a mean of"));
    }
}

#[test]
fn the_soft_supply_of_a_stored_run_is_corrected() {
    let cell = read_by("wide");
    let power = &cell["metrics"]["power_avg_w"];
    assert!((number(power, "value") / TRUE_WATTS - 1.0).abs() < 0.003, "{power}");
    assert!(number(power, "bound_low") < TRUE_WATTS && TRUE_WATTS < number(power, "bound_high"));
    assert!((0.015..0.04).contains(&(number(power, "uncertainty") / TRUE_WATTS)), "{power}");
}

#[test]
fn a_stored_run_gets_the_uncertainty_that_its_records_support() {
    let metrics = FolderCopy::new().derive().unwrap()["metrics"].take();
    // The record has only the total gain error, 2%. It is split into the errors of an INA219: the
    // shunt's tolerance, and 0.5% each for the current and the voltage. Three drifts of 0.1% are
    // added.
    let shunt: f64 = 1.0 - 1.0 / (1.02 * 0.995 * 0.995);
    let gain = (shunt.powi(2) + 2.0 * 0.005_f64.powi(2) + 3.0 * 0.001_f64.powi(2)).sqrt();
    // A uniform error has the standard deviation limit / √3, and 1.96 of those give 95% confidence.
    let expanded = 1.959_964 / 3_f64.sqrt();
    assert_near(&metrics["power_peak_w"]["uncertainty"], expanded * gain * 3.0, "peak");
    // The run has one idle phase, in which the stick was cold, so the idle power may be wrong by
    // 5%.
    assert_near(&metrics["power_idle_w"]["uncertainty"], expanded * gain.hypot(0.05), "idle");
    for name in ["power_avg_w", "energy_per_sample_j", "energy_above_idle_per_sample_j"] {
        assert!(
            number(&metrics[name], "uncertainty")
                > expanded * gain * number(&metrics[name], "value")
        );
    }
    assert!(metrics["latency_p90_ns"].get("uncertainty").is_none());
}

#[test]
fn a_lower_energy_wins_only_if_the_difference_exceeds_the_uncertainty() {
    // The target `rival` draws 25% more power than `lean`. Each sensor may be wrong by 2%, or by
    // 40%.
    for (gain_error, is_tie) in [(0.02, false), (0.4, true)] {
        let cell = |target: &str, volts: &str| {
            let folder =
                FolderCopy::new().replace(crate::POWER, ",5.0,", volts).edit_json(RUN, |run| {
                    run["sensors"][0]["description"] = target.into();
                    run["sensors"][0]["gain_error"] = gain_error.into();
                });
            let mut cell =
                wattrig_analysis::study::analyse(&folder.open()).unwrap().cells.remove(0);
            cell.target = target.into();
            cell
        };
        let cells = [cell("lean", ",4.8,"), cell("rival", ",6.0,")];
        let answers = wattrig_report::summary::best_cells(&cells.each_ref()).remove(0).winners;
        let best = answers.iter().find(|answer| answer.question == "least energy").unwrap();
        assert_eq!((best.winner.target.as_str(), best.tied_rival.is_some()), ("lean", is_tie));
    }
}
