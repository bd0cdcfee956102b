//! Writes random power traces as CSV, and checks what the parser of the `replay` sensor reads.

use proptest::collection::vec;
use proptest::sample::select;
use wattrig_agent::power::replay;

use super::{CASES, assert_close};
use crate::for_all;

/// Each CSV dialect has a field separator, a decimal mark, and a quote to put around each number.
const DIALECTS: [(&str, &str, &str); 8] = [
    (",", ".", ""),
    (", ", ".", ""),
    (",", ".", "\""),
    (",", ",", "\""),
    (";", ".", ""),
    (";", ",", ""),
    ("\t", ".", ""),
    ("\t", ",", ""),
];
const LINE_END: &str = "\n|\r\n|\r";

#[test]
fn each_row_gives_the_power_since_the_previous_row() {
    let rows = vec((1..3_600_000_u64, 0.0..1e6), 2..12);
    let title = vec("[A-Za-z ;,.]{0,9}", 0..4);
    for_all(CASES, (rows, title, select(&DIALECTS), LINE_END), |(rows, title, dialect, end)| {
        let (gap, decimal_mark, quote) = dialect;
        let mut lines = title;
        lines.push(format!("power_mw{gap}note{gap}time_ms"));
        let mut now = 0;
        for (step, milliwatts) in &rows {
            now += step;
            let power = format!("{milliwatts:.12}").replace('.', decimal_mark);
            lines.push(format!("{quote}{power}{quote}{gap}v1.2{gap}{quote}{now}{quote}"));
        }
        let steps = replay::steps(&lines.join(&end), None).unwrap();
        assert_eq!(steps.len(), rows.len() - 1);
        for ((length, reading), &(step, milliwatts)) in steps.iter().zip(&rows[1..]) {
            assert_eq!(length.as_nanos(), u128::from(step) * 1_000_000);
            assert_close(reading.watts.unwrap(), milliwatts / 1e3);
        }
    });
}

#[test]
fn the_error_for_a_bad_row_gives_its_line_number() {
    // The parser ignores these lines, but they count for the line number.
    let ignored = || vec(select(&["", "# a note", ";", "  "]), 0..4);
    for_all(CASES, (ignored(), ignored(), ignored(), LINE_END), |(top, above, below, end)| {
        let before = [&top[..], &["time_s;power_w", "0;1"], &above].concat();
        let text = [&before[..], &["1;high"], &below].concat().join(&end);
        let fault = replay::steps(&text, None).unwrap_err();
        assert!(fault.message.starts_with(&format!("line {} ", before.len() + 1)), "{fault}");
    });
}
