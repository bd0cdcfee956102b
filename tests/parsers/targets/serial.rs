//! Provides a fuzz check and seed inputs for the lines that a `serial` sensor sends.

use std::time::Duration;

use wattrig_agent::power::columns::Columns;
use wattrig_agent::power::serial::{LineParser, MAX_LINE_BYTES, ParsedInput};
use wattrig_proto::v1::Reading;
use wattrig_types::Stamp;

use super::{Parser, Target, accepted, files, joined};

pub const TARGET: Target =
    Target { name: "serial", parsers: &[Parser { check: check_lines, seeds: line_seeds }] };

/// The `max_delay` of the parser: it assumes that in every second, at least one line arrives no
/// more than this late.
pub const LATENCY: Duration = Duration::from_millis(20);

/// Parses column names that are separated by spaces.
pub fn columns(names: &str) -> Result<Columns, String> {
    names.split(' ').map(String::from).collect::<Vec<_>>().try_into()
}

/// Returns whether the parser produced a reading. `bytes` contains four parts:
/// 1. The column names.
/// 2. The pauses before the lines, one byte each, in units of 10 ms.
/// 3. The length of a window, in the same unit. It is optional.
/// 4. The text that the sensor sends.
fn check_lines(bytes: &[u8]) -> bool {
    let [names, pauses, window, sent] = files(bytes);
    let columns = columns(&String::from_utf8_lossy(names));
    let Ok(columns) = columns.inspect_err(|why| assert!(!why.is_empty())) else { return false };
    let span = |tens: &u8| Duration::from_millis(10) * u32::from(*tens);
    let mut lines =
        LineParser::new(columns, LATENCY, window.first().map(span).filter(|s| !s.is_zero()));
    let mut pauses = pauses.iter().cycle().map(span);
    let mut now = Stamp::from_nanos(0);
    let mut last_end = i64::MIN;
    let mut has_reading = false;
    for line in sent.split_inclusive(|&byte| byte == b'\n') {
        now = now + pauses.next().unwrap_or_default();
        for piece in line.chunks(MAX_LINE_BYTES / 3) {
            let ParsedInput::Valid(outcome) = lines.push(piece, now) else { continue };
            assert!(line.len() <= MAX_LINE_BYTES && piece.ends_with(b"\n"), "a part was a sample");
            let Some(reading) = accepted(outcome).flatten() else { continue };
            let Reading { start_ns, end_ns, edge_error_ns, length_error_ns, .. } = reading;
            assert!(last_end <= start_ns && start_ns < end_ns && end_ns <= now.nanos());
            assert!(0 <= length_error_ns && length_error_ns <= edge_error_ns);
            assert!(lines.period() > Some(Duration::ZERO));
            assert_finite(reading);
            (last_end, has_reading) = (end_ns, true);
        }
    }
    has_reading
}

pub(super) fn assert_finite(Reading { volts, amps, watts, .. }: Reading) {
    let power = watts.unwrap_or(volts * amps);
    assert!([volts, amps, power].iter().all(|value| value.is_finite()), "{volts} V, {amps} A");
}

fn line_seeds() -> Vec<Vec<u8>> {
    let sent = |line: fn(u64) -> String| (0..12).map(line).collect::<String>();
    let plain = sent(|n| format!("{}, 5.04, 321.5\r\n", n * 250));
    // The sensor's 32-bit microsecond counter wraps around during these lines.
    let wrapping = sent(|n| format!("{};ok;{n}e2\n", (4_293_000_000 + n * 250_000) % (1 << 32)));
    vec![
        joined(&[&"time_ms voltage_v current_ma", &[25], &[], &format!("boot\n# v1\n{plain}")]),
        joined(&[&"time_us skip power_mW", &[24, 26], &[10], &wrapping]),
    ]
}
