use proptest::collection::vec;
use proptest::sample::select;
use wattrig_agent::power::replay;
use wattrig_agent::power::serial::{Heard, Lines};
use wattrig_types::Stamp;

use super::{CASES, assert_close};
use crate::for_all;
use crate::targets::serial::{LATENCY, columns};

const PERIOD_MS: i64 = 250;
/// Four periods of warm-up, with a line at each end.
const WARM_UP_LINES: usize = 5;

#[test]
fn a_board_s_lines_give_its_values_however_they_are_cut_up() {
    let values = vec((0.0..30.0, -5e3..5e3), 8..20);
    let inputs = (values, 0..1_i64 << 31, "[,;\t ] ?", "\r?\n", 1..80_usize);
    for_all(CASES, inputs, |(values, first_ms, gap, end, piece)| {
        let mut lines =
            Lines::new(columns("time_ms skip voltage_v current_ma").unwrap(), LATENCY, None);
        let mut readings = Vec::new();
        for (n, (volts, milliamps)) in (0..).zip(&values) {
            let line =
                format!("{}{gap}ok{gap}{volts}{gap}{milliamps:e}{end}", first_ms + n * PERIOD_MS);
            for piece in line.as_bytes().chunks(piece) {
                match lines.take(piece, Stamp::from_nanos(n * PERIOD_MS * 1_000_000)) {
                    Heard::Sample(placed) => readings.extend(placed.unwrap()),
                    other => assert_eq!(other, Heard::Nothing),
                }
            }
        }
        // The last line is held until another follows.
        let want = &values[WARM_UP_LINES..values.len() - 1];
        assert_eq!(readings.len(), want.len());
        for (reading, &(volts, milliamps)) in readings.iter().zip(want) {
            assert_eq!((reading.volts, reading.missed), (volts, 0));
            assert_close(reading.amps, milliamps / 1e3);
            assert_eq!(reading.end_ns - reading.start_ns, PERIOD_MS * 1_000_000);
        }
    });
}

#[test]
fn a_trace_gives_each_row_s_power_since_the_row_before() {
    let rows = vec((1..3_600_000_u64, 0.0..1e6), 2..12);
    for_all(CASES, (rows, select(&[",", ";", "\t", ", "]), "\r?\n"), |(rows, gap, end)| {
        let (mut text, mut now) = (format!("power_mw{gap}note{gap}time_ms{end}"), 0);
        for (step, milliwatts) in &rows {
            now += step;
            text += &format!("{milliwatts}{gap}x{gap}{now}{end}");
        }
        let steps = replay::steps(&text, None).unwrap();
        assert_eq!(steps.len(), rows.len() - 1);
        for ((length, reading), &(step, milliwatts)) in steps.iter().zip(&rows[1..]) {
            assert_eq!(length.as_nanos(), u128::from(step) * 1_000_000);
            assert_close(reading.watts.unwrap(), milliwatts / 1e3);
        }
    });
}
