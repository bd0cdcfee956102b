//! A power analyzer's log. MLPerf's power is the plain mean of the rows that lie strictly between
//! LoadGen's two dates and read above zero.

use std::time::Duration;

use jiff::civil::DateTime;
use wattrig_records::files::POWER_LOG;
use wattrig_types::text::numbered_lines;
use wattrig_types::{Fault, Scope};

use crate::findings::{Finding, FindingCode, Severity};
use crate::import::damaged;
use crate::metrics::MetricName;
use crate::power::gap_finding;
use crate::statistics::{mean, median, quantile};

/// MLPerf's analyzers write a row a second.
const LONGEST_PERIOD_S: f64 = 2.5;
/// The share of the timed rows that may repeat a date without a word.
const FEW: f64 = 0.02;
/// No system draws this many times its usual power for a second. An analyzer that is over its
/// range gives 9.91e37.
const SPIKE_FACTOR: f64 = 10.0;
/// Nor does any draw this at all, though most rows say so.
const MAX_WATTS: f64 = 1e9;
const NO_READING_HELP: &str = "check its range and its link to the host, and make the run again";

pub(super) struct Rows {
    /// Seconds from the start of the timed phase, and watts.
    pub points: Vec<(f64, f64)>,
    /// Those that count. Never empty.
    timed: Vec<(f64, f64)>,
    /// The timed rows of 0 W or less.
    left_out: Vec<(f64, f64)>,
    seconds: f64,
    /// They are of the run in which the analyzer finds its range.
    ranging: bool,
    pub simulated: bool,
    pub scope: Scope,
}

pub(super) fn date(text: &str) -> Option<DateTime> {
    DateTime::strptime("%m-%d-%Y %H:%M:%S%.f", text.trim()).ok()
}

/// `None` for a line that is no row. A spreadsheet may have changed the commas, or added quotes.
fn fields(line: &str) -> Option<Vec<&str>> {
    let after_time = line.trim_start().trim_start_matches('"').strip_prefix("Time")?;
    let delimiter = after_time.chars().find(|c| ",;\t".contains(*c)).unwrap_or(',');
    Some(line.split(delimiter).map(unquoted).collect())
}

/// A lone quote stays, so that the first half of `"12,5"` is no number.
fn unquoted(field: &str) -> &str {
    let field = field.trim();
    field.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(field)
}

impl Rows {
    /// `shift` is added to each row's time, in seconds. The timed phase lasts `seconds`.
    pub fn parse(text: &str, begin: DateTime, shift: f64, seconds: f64) -> Result<Self, Fault> {
        let is_timed = |at: f64| 0.0 < at && at < seconds;
        let mut points = Vec::new();
        let mut left_out = Vec::new();
        let (mut ranging, mut simulated, mut scope) = (false, false, Scope::Host);
        for (number, line) in numbered_lines(text) {
            let Some(fields) = fields(line) else { continue };
            let at = fields.get(1).and_then(|time| date(time));
            let at = at.map(|time| time.duration_since(begin).as_secs_f64() + shift);
            // A fifth field shows that the watts were not cut short.
            let watts = match fields[..] {
                [_, _, "Watts", watts, _, ..] => watts.parse().ok().filter(|w: &f64| w.is_finite()),
                _ => None,
            };
            match (at, watts) {
                (Some(at), Some(watts)) if watts > 0.0 => points.push((at, watts)),
                // An analyzer writes a negative number when it has no reading.
                (Some(at), Some(watts)) => left_out.extend(is_timed(at).then_some((at, watts))),
                (Some(at), None) if !is_timed(at) => {}
                _ => {
                    let form = "`Time,DATE,Watts,NUMBER,…`";
                    return Err(damaged(format!("line {number} of {POWER_LOG} is not {form}")));
                }
            }
            ranging |= at.is_some_and(is_timed) && fields.iter().any(|f| f.ends_with("_ranging"));
            // Only our own rows say these.
            simulated |= fields.contains(&"SIMULATED");
            if fields.ends_with(&["Scope", "device"]) {
                scope = Scope::Device;
            }
        }
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let timed: Vec<_> = points.iter().copied().filter(|(at, _)| is_timed(*at)).collect();
        match points.first() {
            _ if timed.is_empty() && !left_out.is_empty() => Err(Fault::new(
                format!("every timed row of {POWER_LOG} is negative or zero"),
                format!("the analyzer had no reading: {NO_READING_HELP}"),
            )),
            None => Err(damaged(format!("{POWER_LOG} has no row with a power"))),
            Some((first, _)) if timed.is_empty() => Err(Fault::new(
                format!(
                    "no row of {POWER_LOG} lies in the timed phase: its first is {first:.0} s from the start"
                ),
                "check that the two files are of one run; if the hosts were in different time zones, \
                 keep the submission's `power` folder beside the run's",
            )),
            Some(_) => Ok(Self { points, timed, left_out, seconds, ranging, simulated, scope }),
        }
    }

    pub fn mean(&self) -> f64 {
        mean(self.timed.iter().map(|(_, watts)| *watts)).unwrap_or_default()
    }

    pub fn peak(&self) -> f64 {
        self.timed.iter().map(|(_, watts)| *watts).fold(0.0, f64::max)
    }

    /// The usual time between rows, in seconds.
    pub fn period(&self) -> f64 {
        let steps =
            self.points.windows(2).map(|pair| ((pair[1].0 - pair[0].0) * 1e3).round() as u64);
        let steps = steps.filter(|step| *step > 0).map(Duration::from_millis);
        median(steps).map_or(1.0, |step| step.as_secs_f64())
    }

    pub fn findings(&self, affects: &[MetricName]) -> Vec<Finding> {
        let (count, period) = (self.timed.len(), self.period());
        let repeated = self.timed.windows(2).filter(|pair| pair[0].0 == pair[1].0).count();
        let many_repeat = repeated as f64 > FEW * count as f64;
        let doubts = [
            self.ranging.then(|| "is of a ranging run, which MLPerf does not score".into()),
            (period > LONGEST_PERIOD_S).then(|| format!("has a row only every {period:.1} s")),
            many_repeat.then(|| format!("repeats the date in {repeated} timed rows")),
        ];
        let doubt = |what: String| {
            let help = "use the file of `performance/run_1`, as the analyzer wrote it";
            Finding::new(FindingCode::SourceDoubtful, format!("{POWER_LOG} {what}"), help)
                .only_metrics(affects)
        };
        let faults = [self.spike(affects), self.gap(affects), self.omission(affects)];
        let faults = faults.into_iter().flatten();
        faults.chain(doubts.into_iter().flatten().map(doubt)).collect()
    }

    fn spike(&self, affects: &[MetricName]) -> Option<Finding> {
        let (peak, usual) = (self.peak(), quantile(self.timed.iter().map(|row| row.1), 0.5)?);
        let message = format!("{POWER_LOG} has a row of {peak:.2e} W, among those of {usual:.2} W");
        let help = "make the run again, with the analyzer in a wider range";
        (peak > MAX_WATTS.min(SPIKE_FACTOR * usual)).then(|| {
            Finding::new(FindingCode::SensorImplausible, message, help).only_metrics(affects)
        })
    }

    /// For the stretches that have no row at all.
    fn gap(&self, affects: &[MetricName]) -> Option<Finding> {
        let share = self.share_without(self.timed.iter().chain(&self.left_out));
        gap_finding(
            POWER_LOG,
            share,
            "timed",
            affects,
            "check that the file is whole, and of this run",
        )
    }

    /// For the rows that are there, but do not count.
    fn omission(&self, affects: &[MetricName]) -> Option<Finding> {
        let negative = self.left_out.iter().filter(|(_, watts)| *watts < 0.0).count();
        let zero = self.left_out.len() - negative;
        let rows = match (negative, zero) {
            (0, 0) => return None,
            (_, 0) => format!("{} negative", rows_are(negative)),
            (0, _) => format!("{} zero", rows_are(zero)),
            _ => format!("{} negative, {} zero,", rows_are(negative), rows_are(zero)),
        };
        let verb = if self.left_out.len() == 1 { "was" } else { "were" };
        let total = self.timed.len() + self.left_out.len();
        let message = format!("in {POWER_LOG}, {rows} and {verb} left out, of {total} timed rows");
        let help = format!(
            "an analyzer writes such a row when it has no reading, and MLPerf leaves it out too; \
             to have none, {NO_READING_HELP}"
        );
        let unseen = self.share_without(self.timed.iter());
        Some(match gap_finding(POWER_LOG, unseen, "timed", affects, &help) {
            Some(gap) if gap.severity == Severity::Invalid => {
                Finding { message: format!("{}: {message}", gap.message), ..gap }
            }
            _ => Finding::new(FindingCode::SourceDoubtful, message, help).only_metrics(affects),
        })
    }

    /// The share of the timed phase in which none of `rows` came when one was due.
    fn share_without<'a>(&self, rows: impl Iterator<Item = &'a (f64, f64)>) -> f64 {
        let mut times: Vec<f64> = rows.map(|(at, _)| *at).chain([0.0, self.seconds]).collect();
        times.sort_by(f64::total_cmp);
        let period = self.period();
        let steps = times.windows(2).map(|pair| pair[1] - pair[0]);
        let missing: f64 =
            steps.filter(|step| *step > 1.5 * period).map(|step| step - period).sum();
        missing / self.seconds
    }
}

fn rows_are(count: usize) -> String {
    if count == 1 { "1 row is".into() } else { format!("{count} rows are") }
}
