//! Checks the log of an imported MLPerf run's power meter (the "analyzer") for spikes, gaps and
//! other problems. Only rows in the timed phase ("timed" rows) are checked. Each is a pair: seconds
//! since the phase's start, and watts. `valid_rows` are above 0 W, and the others are `empty_rows`.

use wattrig_records::files::POWER_LOG;
use wattrig_records::import::PowerLog;

use crate::findings::{Finding, FindingCode};
use crate::metrics::MetricName;
use crate::power::gap_finding;
use crate::statistics::quantile;

/// A longer period (the usual time between rows) gives a warning. MLPerf's analyzers use 1 s.
const MAX_PERIOD_S: f64 = 2.5;
const MAX_SHARE_OF_REPEATED_TIMES: f64 = 0.02;
/// A row above this many times the median power is a spike: no real system draws that for a second.
/// An analyzer writes 9.91e37 if the power is above its range.
const SPIKE_FACTOR: f64 = 10.0;
/// A power above this limit is implausible even if most of the rows have it.
const MAX_WATTS: f64 = 1e9;
/// If two consecutive rows are more than this many periods apart, rows are missing between them.
const MAX_PERIODS_BETWEEN_ROWS: f64 = 1.5;

pub struct PowerLogChecks<'a> {
    pub log: &'a PowerLog,
    pub timed_seconds: f64,
    pub peak_watts: f64,          // The highest power in `valid_rows`.
    pub affects: Vec<MetricName>, // The run's metrics that need the power.
}

impl PowerLogChecks<'_> {
    pub fn findings(&self) -> Vec<Finding> {
        let PowerLog { valid_rows, period_s, is_ranging, .. } = self.log;
        let mut findings = Vec::from_iter(self.spike());
        findings.extend(self.missing_rows());
        findings.extend(self.empty_rows_finding());
        if *is_ranging {
            let problem = "is of a ranging run, which only chooses the meter's range";
            findings.push(self.warning(problem));
        }
        if *period_s > MAX_PERIOD_S {
            findings.push(self.warning(&format!("has a row only every {period_s:.1} s")));
        }
        let repeated = valid_rows.windows(2).filter(|rows| rows[0].0 == rows[1].0).count();
        if repeated as f64 > MAX_SHARE_OF_REPEATED_TIMES * valid_rows.len() as f64 {
            findings.push(self.warning(&format!("repeats the timestamp in {repeated} timed rows")));
        }
        findings
    }

    /// The "source" in `SourceDoubtful` is the imported file.
    fn warning(&self, problem: &str) -> Finding {
        let help = "use the file in the folder `performance/run_1`, as the analyzer wrote it";
        Finding::new(FindingCode::SourceDoubtful, format!("{POWER_LOG} {problem}"), help)
            .affecting(&self.affects)
    }

    fn spike(&self) -> Option<Finding> {
        let peak = self.peak_watts;
        let usual = quantile(self.log.valid_rows.iter().map(|(_, watts)| *watts), 0.5)?;
        let message =
            format!("{POWER_LOG} has a row of {peak:.2e} W, but the median is {usual:.2} W");
        let help = "make the run again, with the analyzer in a wider range";
        let finding = Finding::new(FindingCode::SensorImplausible, message, help);
        (peak > MAX_WATTS.min(SPIKE_FACTOR * usual)).then(|| finding.affecting(&self.affects))
    }

    /// `gap_finding` gives `None`, a warning or an `invalid` finding, as the gaps' share grows.
    fn missing_rows(&self) -> Option<Finding> {
        let share = self.gap_share(self.log.valid_rows.iter().chain(&self.log.empty_rows));
        let help = "check that the file is complete, and belongs to this run";
        gap_finding(POWER_LOG, share, "timed", &self.affects, help)
    }

    fn empty_rows_finding(&self) -> Option<Finding> {
        let PowerLog { valid_rows, empty_rows, .. } = self.log;
        let negative = empty_rows.iter().filter(|(_, watts)| *watts < 0.0).count();
        let zero = empty_rows.len() - negative;
        let rows = match (negative, zero) {
            (0, 0) => return None,
            (_, 0) => format!("{} negative", rows_are(negative)),
            (0, _) => format!("{} zero", rows_are(zero)),
            _ => format!("{} negative, {} zero,", rows_are(negative), rows_are(zero)),
        };
        let verb = if empty_rows.len() == 1 { "was" } else { "were" };
        let total = valid_rows.len() + empty_rows.len();
        let message = format!("in {POWER_LOG}, {rows} and {verb} left out, of {total} timed rows");
        let help = "an analyzer writes such a row when it has no reading, and MLPerf leaves it out \
                    too; to avoid such rows, check the analyzer's range and its connection to the \
                    host, and make the run again";
        let share = self.gap_share(valid_rows.iter());
        if let Some(gap) = gap_finding(POWER_LOG, share, "timed", &self.affects, help)
            && gap.is_invalid()
        {
            return Some(Finding { message: format!("{}: {message}", gap.message), ..gap });
        }
        Some(Finding::new(FindingCode::SourceDoubtful, message, help).affecting(&self.affects))
    }

    /// Returns the share of the timed phase in which a row was due, but `rows` has none.
    fn gap_share<'a>(&self, rows: impl Iterator<Item = &'a (f64, f64)>) -> f64 {
        let edges = [0.0, self.timed_seconds];
        let mut times: Vec<f64> = rows.map(|(time, _)| *time).chain(edges).collect();
        times.sort_by(f64::total_cmp);
        let steps = times.windows(2).map(|pair| pair[1] - pair[0]);
        let gaps = steps.filter(|step| *step > MAX_PERIODS_BETWEEN_ROWS * self.log.period_s);
        gaps.map(|step| step - self.log.period_s).sum::<f64>() / self.timed_seconds
    }
}

fn rows_are(count: usize) -> String {
    if count == 1 { "1 row is".into() } else { format!("{count} rows are") }
}
