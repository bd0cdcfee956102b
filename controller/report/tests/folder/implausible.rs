//! Tests how the analysis treats readings that are valid numbers but cannot be true. The tests edit
//! the stored folder `format-1-sensors/`.

use std::ops::Range;

use serde_json::{Value, json};

use crate::copy::FolderCopy;
use crate::sensors::{codes, two_sensors};
use crate::{POWER, QUERIES, RUN};

/// Sets the voltage and the power in some rows of `power.csv`. The rows of the sensor `rail` come
/// first: 0 to 24 are in the idle phase, and the timed phase starts at 50. The rows of the sensor
/// `wall` start at 105.
fn with_readings(
    copy: FolderCopy,
    numbers: Range<usize>,
    value: impl Fn(usize) -> (f64, f64),
) -> FolderCopy {
    let row = |(line, row): (usize, &str)| {
        let mut fields: Vec<String> = row.split(',').map(String::from).collect();
        if numbers.contains(&line.wrapping_sub(1)) {
            let (volts, watts) = value(line - 1);
            (fields[6], fields[10]) = (volts.to_string(), watts.to_string());
        }
        fields.join(",") + "\n"
    };
    copy.edit(POWER, |rows| rows.lines().enumerate().map(row).collect())
}

#[test]
fn a_few_implausible_readings_become_gaps_and_many_void_the_power() {
    let no_full_scale = |range: Value| {
        two_sensors().edit_json(RUN, |run| {
            (run["sensors"][0]["full_scale_a"], run["sensors"][0]["power_range"]) =
                (json!(0), range);
        })
    };
    let one_reading = |copy, volts, watts| with_readings(copy, 70..71, |_| (volts, watts));
    // Only the first four calls take any time. The two readings of 20 W cover those calls, so they
    // count as the busy power and not as outliers.
    let rare_calls =
        with_readings(no_full_scale(Value::Null), 50..52, |_| (5.0, 20.0)).edit(QUERIES, |rows| {
            let end = rows.split(',').position(|column| column == "invoke_end_ns").unwrap();
            let row = |(line, row): (usize, &str)| {
                let mut fields: Vec<&str> = row.split(',').collect();
                fields[end] = fields[end - usize::from(line > 4)];
                fields.join(",") + "\n"
            };
            rows.lines().enumerate().map(row).collect()
        });
    let steady = || with_readings(two_sensors(), 50..100, |_| (5.0, 2.0));
    let gap = "readings-discarded";
    let void = "sensor-implausible";
    let narrow = json!({"lowest_w": 0, "highest_w": 4});
    let cases = [
        (
            one_reading(two_sensors(), 5.0, 0.0),
            Some((gap, "1 of its 70 readings, of which the first is 0.000 W")),
        ),
        (with_readings(two_sensors(), 80..83, |_| (5.0, -0.001)), Some((gap, "3 of its 70"))),
        (with_readings(two_sensors(), 80..84, |_| (5.0, -0.001)), Some((void, "4 of its 70"))),
        (one_reading(two_sensors(), 5.0, 0.2), None),
        (
            one_reading(two_sensors(), 500.0, 200.0),
            Some((gap, "500.00 V, but the usual voltage is 5.00 V")),
        ),
        (one_reading(two_sensors(), 0.5, 2.0), Some((gap, "0.50 V"))),
        (one_reading(no_full_scale(Value::Null), 5.0, 20.0), Some((gap, "20.0 W"))),
        (one_reading(no_full_scale(Value::Null), 5.0, 9.0), None),
        (one_reading(no_full_scale(narrow), 5.0, 20.0), Some((gap, "20.0 W"))),
        (one_reading(no_full_scale(json!({"lowest_w": 0, "highest_w": 25})), 5.0, 20.0), None),
        (rare_calls, None),
        (steady(), None),
        (
            with_readings(steady(), 0..25, |n| (5.0, 1.0 + n as f64 / 1e3)),
            Some((void, "reported exactly 2.000 W")),
        ),
    ];
    for (row, (folder, want)) in cases.into_iter().enumerate() {
        let cell = folder.derive().unwrap();
        let found = codes(&cell).into_iter().find(|code| [gap, void].contains(code));
        assert_eq!(found, want.map(|(code, _)| code), "row {row}");
        assert!(cell["findings"].to_string().contains(want.unwrap_or_default().1), "row {row}");
        let power = &cell["metrics"]["power_avg_w"]["value"];
        assert_eq!(power.is_null(), found == Some(void), "row {row}");
        // The stick draws 2 W, except for one reading of 3 W. That reading may be discarded.
        if found == Some(gap) {
            assert!((1.999..2.021).contains(&power.as_f64().unwrap()), "row {row}: {power}");
        }
    }
    let no_idle_power = with_readings(two_sensors(), 0..25, |_| (5.0, 0.0)).derive().unwrap();
    assert_eq!((codes(&no_idle_power)[0], &no_idle_power["valid"]), ("no-power", &json!(true)));
}

#[test]
fn a_hosts_energy_counter_has_wider_limits_for_outliers() {
    // The host draws 12 W. A counter may read almost 0 W, and up to 50 times the busy power.
    for (watts, discarded) in [(0.5, 0), (500.0, 0), (700.0, 1)] {
        let cell = with_readings(two_sensors(), 170..171, |_| (5.0, watts)).derive().unwrap();
        assert_eq!(cell["per_sensor"][1]["discarded"], discarded, "{watts}");
    }
}
