//! Reads `spl.txt`, the log of an MLPerf power analyzer. Each row has a timestamp and a power.

use itertools::Itertools;
use jiff::civil::DateTime;
use wattrig_types::text::numbered_lines;
use wattrig_types::{Fault, Scope};

use super::detail_log::parse_date;
use crate::files::POWER_LOG;
use crate::import::imported_run::PowerLog;
use crate::import::tool_files::{SECONDS_PER_YEAR, damaged_file};

pub struct PowerRows {
    /// Every row above 0 W, as (seconds after the start of the timed phase, watts).
    pub positive: Vec<(f64, f64)>,
    pub timed: PowerLog, // The rows of the timed phase.
    pub simulated: bool,
    pub scope: Scope,
}

impl PowerRows {
    /// The timed phase starts at `begin` and lasts `timed_s`. Adding `shift_s` to a row's time
    /// converts it to the time zone of `begin`.
    pub fn parse(text: &str, begin: DateTime, shift_s: f64, timed_s: f64) -> Result<Self, Fault> {
        let mut positive = Vec::new();
        let mut empty_rows = Vec::new(); // The timed rows of 0 W or less, which mean "no reading".
        let mut is_ranging = false;
        let mut simulated = false;
        let mut scope = Scope::Host;
        for (number, line) in numbered_lines(text) {
            let Some(fields) = split_row(line) else { continue };
            let date = fields.get(1).and_then(|date| parse_date(date));
            let time = date.map(|date| date.duration_since(begin).as_secs_f64() + shift_s);
            let is_timed = time.is_some_and(|time| 0.0 < time && time < timed_s);
            match (time, parse_watts(&fields)) {
                (Some(time), Some(watts)) if watts > 0.0 => positive.push((time, watts)),
                (Some(time), Some(watts)) if is_timed => empty_rows.push((time, watts)),
                (Some(_), _) if !is_timed => {}
                _ => {
                    let form = "`Time,DATE,Watts,NUMBER,…`";
                    let message = format!("line {number} of {POWER_LOG} is not {form}");
                    return Err(damaged_file(message));
                }
            }
            // A ranging run is a first run that only chooses the measuring range of the analyzer.
            is_ranging |= is_timed && fields.iter().any(|field| field.ends_with("_ranging"));
            // `SIMULATED` and `Scope` occur only in a log that wattrig itself wrote.
            simulated |= fields.contains(&"SIMULATED");
            if fields.ends_with(&["Scope", "device"]) {
                scope = Scope::Device;
            }
        }
        positive.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut valid_rows = positive.clone();
        valid_rows.retain(|&(time, _)| 0.0 < time && time < timed_s);
        if valid_rows.is_empty() {
            return Err(no_valid_row_fault(&positive, &empty_rows));
        }
        let period_s = usual_period_s(&positive);
        if period_s > SECONDS_PER_YEAR {
            return Err(damaged_file(format!("{POWER_LOG} has its rows over a year apart")));
        }
        let timed = PowerLog { valid_rows, empty_rows, period_s, is_ranging };
        Ok(Self { positive, timed, simulated, scope })
    }
}

/// Returns `None` unless the line is a row. A spreadsheet may have changed the separator.
fn split_row(line: &str) -> Option<Vec<&str>> {
    let after_time = line.trim_start().trim_start_matches('"').strip_prefix("Time")?;
    let delimiter = after_time.chars().find(|c| ",;\t".contains(*c)).unwrap_or(',');
    Some(line.split(delimiter).map(unquoted).collect())
}

/// Removes quotes only as a pair. `"12,5"` may be split at its comma, and `"12` must not parse.
fn unquoted(field: &str) -> &str {
    let field = field.trim();
    field.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(field)
}

fn parse_watts(fields: &[&str]) -> Option<f64> {
    // Require a field after the watts, because a truncated line may have lost some digits.
    let [_, _, "Watts", watts, _, ..] = fields else { return None };
    watts.parse().ok().filter(|watts: &f64| watts.is_finite())
}

/// Returns the median time between rows, to a millisecond, or 1 s if all have the same timestamp.
fn usual_period_s(rows: &[(f64, f64)]) -> f64 {
    let steps_ms = rows.windows(2).map(|pair| ((pair[1].0 - pair[0].0) * 1e3).round() as u64);
    let steps_ms = steps_ms.filter(|step| *step > 0).sorted().collect_vec();
    let median_ms = steps_ms.get(steps_ms.len() / 2);
    median_ms.map_or(1.0, |&step| std::time::Duration::from_millis(step).as_secs_f64())
}

fn no_valid_row_fault(positive: &[(f64, f64)], empty_rows: &[(f64, f64)]) -> Fault {
    if !empty_rows.is_empty() {
        let help = "the analyzer had no reading: check its measuring range and its connection to \
                    the host, and make the run again";
        return Fault::new(format!("every timed row of {POWER_LOG} is negative or zero"), help);
    }
    let Some((first, _)) = positive.first() else {
        return damaged_file(format!("{POWER_LOG} has no row with a power"));
    };
    let message = format!(
        "no row of {POWER_LOG} lies in the timed phase: the first row is at {first:.0} s, and the phase starts at 0 s"
    );
    let help = "check that the power log and LoadGen's log are from the same run; if the hosts' \
                time zones differ, keep MLPerf's `power` folder beside the run's folder";
    Fault::new(message, help)
}
