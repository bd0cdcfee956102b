//! Garbage that looks like numbers, in `format-1-sensors/`.

use std::ops::Range;

use serde_json::{Value, json};

use crate::copy::Copy;
use crate::sensors::{codes, stored};
use crate::{POWER, QUERIES, RUN};

/// Gives these rows a voltage and a power. The rail's first 25 are idle and its timed ones start at
/// 50; the wall's follow them.
fn with_readings(copy: Copy, numbers: Range<usize>, value: impl Fn(usize) -> (f64, f64)) -> Copy {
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
fn readings_that_no_working_sensor_gives_are_gaps_or_else_void_the_figures() {
    let rangeless = |range: Value| {
        stored().edit_json(RUN, |run| {
            (run["sensors"][0]["full_scale_a"], run["sensors"][0]["power_range"]) =
                (json!(0), range);
        })
    };
    let one = |copy, volts, watts| with_readings(copy, 70..71, |_| (volts, watts));
    // All but the first four calls take no time.
    let rare_calls =
        with_readings(rangeless(Value::Null), 50..52, |_| (5.0, 20.0)).edit(QUERIES, |rows| {
            let end = rows.split(',').position(|column| column == "invoke_end_ns").unwrap();
            let row = |(line, row): (usize, &str)| {
                let mut fields: Vec<&str> = row.split(',').collect();
                fields[end] = fields[end - usize::from(line > 4)];
                fields.join(",") + "\n"
            };
            rows.lines().enumerate().map(row).collect()
        });
    let steady = || with_readings(stored(), 50..100, |_| (5.0, 2.0));
    let gap = "readings-discarded";
    let void = "sensor-implausible";
    let narrow = json!({"lowest_w": 0, "highest_w": 4});
    let cases = [
        (
            one(stored(), 5.0, 0.0),
            Some((gap, "1 of its 70 readings, of which the first is 0.000 W")),
        ),
        (with_readings(stored(), 80..83, |_| (5.0, -0.001)), Some((gap, "3 of its 70"))),
        (with_readings(stored(), 80..84, |_| (5.0, -0.001)), Some((void, "4 of its 70"))),
        (one(stored(), 5.0, 0.2), None),
        (
            one(stored(), 500.0, 200.0),
            Some((gap, "500.00 V of a supply that is usually at 5.00 V")),
        ),
        (one(stored(), 0.5, 2.0), Some((gap, "0.50 V"))),
        (one(rangeless(Value::Null), 5.0, 20.0), Some((gap, "20.0 W"))),
        (one(rangeless(Value::Null), 5.0, 9.0), None),
        (one(rangeless(narrow), 5.0, 20.0), Some((gap, "20.0 W"))),
        (one(rangeless(json!({"lowest_w": 0, "highest_w": 25})), 5.0, 20.0), None),
        (rare_calls, None),
        (steady(), None),
        (
            with_readings(steady(), 0..25, |n| (5.0, 1.0 + n as f64 / 1e3)),
            Some((void, "stood at 2.000 W")),
        ),
    ];
    for (row, (folder, want)) in cases.into_iter().enumerate() {
        let cell = folder.derive().unwrap();
        let found = codes(&cell).into_iter().find(|code| [gap, void].contains(code));
        assert_eq!(found, want.map(|(code, _)| code), "row {row}");
        assert!(cell["findings"].to_string().contains(want.unwrap_or_default().1), "row {row}");
        let power = &cell["metrics"]["power_avg_w"]["value"];
        assert_eq!(power.is_null(), found == Some(void), "row {row}");
        // The stick draws 2 W, and 3 W for one reading, which may be the one that is gone.
        if found == Some(gap) {
            assert!((1.999..2.021).contains(&power.as_f64().unwrap()), "row {row}: {power}");
        }
    }
    let dark = with_readings(stored(), 0..25, |_| (5.0, 0.0)).derive().unwrap();
    assert_eq!((codes(&dark)[0], &dark["valid"]), ("no-power", &json!(true)));
}

#[test]
fn a_hosts_counter_may_swing_further() {
    for (watts, discarded) in [(0.5, 0), (500.0, 0), (700.0, 1)] {
        let cell = with_readings(stored(), 170..171, |_| (5.0, watts)).derive().unwrap();
        assert_eq!(cell["per_sensor"][1]["discarded"], discarded, "{watts}");
    }
}
