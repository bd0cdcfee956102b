//! Writes random lines of a serial power sensor, and checks the readings that the parser gives.

use proptest::collection::vec;
use wattrig_agent::power::serial::{LineParser, ParsedInput};
use wattrig_types::Stamp;

use super::{CASES, assert_close};
use crate::for_all;
use crate::targets::serial::{LATENCY, columns};

const PERIOD_MS: i64 = 250;
/// The parser gives no readings in its warm-up of one second. That is four periods, with a line at
/// each end.
const WARM_UP_LINES: usize = 5;

#[test]
fn serial_lines_give_the_same_readings_however_they_are_split() {
    let values = vec((0.0..30.0, -5e3..5e3), 8..20);
    let inputs = (values, 0..1_i64 << 31, "[,;\t ] ?", "\r?\n", 1..80_usize);
    for_all(CASES, inputs, |(values, first_ms, gap, end, piece)| {
        let mut parser =
            LineParser::new(columns("time_ms skip voltage_v current_ma").unwrap(), LATENCY, None);
        let mut readings = Vec::new();
        for (n, (volts, milliamps)) in (0..).zip(&values) {
            let line =
                format!("{}{gap}ok{gap}{volts}{gap}{milliamps:e}{end}", first_ms + n * PERIOD_MS);
            for piece in line.as_bytes().chunks(piece) {
                match parser.push(piece, Stamp::from_nanos(n * PERIOD_MS * 1_000_000)) {
                    ParsedInput::Valid(new_readings) => readings.extend(new_readings.unwrap()),
                    other => assert_eq!(other, ParsedInput::Nothing),
                }
            }
        }
        // The parser gives the reading of a line only when the next line has arrived.
        let want = &values[WARM_UP_LINES..values.len() - 1];
        assert_eq!(readings.len(), want.len());
        for (reading, &(volts, milliamps)) in readings.iter().zip(want) {
            assert_eq!((reading.volts, reading.missed), (volts, 0));
            assert_close(reading.amps, milliamps / 1e3);
            assert_eq!(reading.end_ns - reading.start_ns, PERIOD_MS * 1_000_000);
        }
    });
}
