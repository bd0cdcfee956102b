//! Formats numbers and dates as MLPerf's LoadGen prints them in its logs.

use std::time::SystemTime;

/// Formats like C's `%g`: six significant digits, as a plain decimal if the exponent is -4 to 5.
pub(super) fn printf_g(value: f64) -> String {
    let scientific = format!("{value:.5e}");
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase(); // `inf` or `nan`.
    };
    match exponent.parse().expect("an exponent is a number") {
        exponent @ -4..=5_i32 => {
            without_trailing_zeros(&format!("{value:.*}", (5 - exponent) as usize)).into()
        }
        exponent => format!("{}e{exponent:+03}", without_trailing_zeros(digits)),
    }
}

fn without_trailing_zeros(digits: &str) -> &str {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
}

/// Formats a time as `12-31-2026 23:59:59.999`, in UTC, which MLPerf's power scripts expect.
pub(super) fn power_date(time: SystemTime) -> String {
    let text = humantime::format_rfc3339_millis(time).to_string();
    // `text` has the form 2026-12-31T23:59:59.999Z.
    format!("{}-{} {}", &text[5..10], &text[..4], &text[11..23])
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn numbers_and_dates_match_the_commands_printf_and_date() {
        let cases = [
            (0.0, "0"),
            (100.0, "100"),
            (1918.4, "1918.4"),
            (248_773.2, "248773"),
            (999_999.5, "1e+06"),
            (1_234_567.0, "1.23457e+06"),
            (0.0001, "0.0001"),
            (0.000_012_5, "1.25e-05"),
        ];
        for (value, want) in cases {
            assert_eq!(printf_g(value), want);
        }
        let time = SystemTime::UNIX_EPOCH + Duration::new(1_700_000_000, 999_999_999);
        assert_eq!(power_date(time), "11-14-2023 22:13:20.999");
    }
}
