//! Phases for which a sensor has too few readings.

use itertools::Itertools;

use super::checks::{Checks, Stretch};
use crate::findings::{Finding, FindingCode};
use crate::metrics::MetricName;
use crate::trace::{Span, Trace, length};

/// The share of a phase with no readings that earns a warning, and that voids the figures.
const GAP_WARNING: f64 = 0.02;
const GAP_LIMIT: f64 = 0.10;
const MISSED_WARNING: f64 = 0.01;
/// A phase must be this many of the sensor's periods long, or its edges swamp it.
const FEWEST_PERIODS: u32 = 10;

/// What a sensor's readings tell of those that are missing before them.
#[derive(Default)]
pub(super) struct Losses {
    readings: u64,
    pub missed: u64,
    pub lost: u64,
    resets: u64,
}

impl Losses {
    /// It takes in the reading after `span`, which tells of any gap at the end.
    pub fn over(trace: &Trace, span: &Span) -> Self {
        let mut losses = Self::default();
        for window in trace.around(span).filter(|window| window.middle() >= span.start) {
            losses.readings += 1;
            losses.missed += window.missed;
            losses.lost += window.lost;
            losses.resets += u64::from(window.after_reset);
        }
        losses
    }
}

pub(super) fn check(checks: &mut Checks, trace: &Trace) {
    let phases = checks.phases();
    let whole = phases.iter().fold(checks.pass.timed.clone(), |whole, phase| {
        whole.start.min(phase.span.start)..whole.end.max(phase.span.end)
    });
    let Losses { readings, missed, lost, resets } = Losses::over(trace, &whole);
    let slow = format!(
        "take other load off the power agent's host{}",
        checks.if_ina219(", or raise the sensor's `averaging`")
    );
    let unreachable = "check the link to the power agent, or raise its `buffer_readings`";

    let help = if lost > missed { unreachable } else { &slow };
    let found = phases.iter().filter_map(|phase| of_phase(checks, trace, phase, help));
    let found: Vec<Finding> = found.dedup().collect();
    checks.findings.extend(found);
    let conversions = readings + missed + lost;
    if missed as f64 > MISSED_WARNING * conversions as f64 {
        checks.report(
            FindingCode::ConversionsMissed,
            format!("missed {missed} of {conversions} results"),
            slow,
        );
    }
    if lost > 0 {
        let what = format!("took {lost} readings that never arrived");
        checks.report(FindingCode::ReadingsLost, what, unreachable);
    }
    if resets > 0 {
        let times = if resets == 1 { "once".into() } else { format!("{resets} times") };
        let what = format!("reset itself {times}, and saw nothing until it was set up again");
        checks.report(
            FindingCode::SensorReset,
            what,
            "give the sensor a supply that does not dip with the load",
        );
    }
}

fn of_phase(checks: &Checks, trace: &Trace, phase: &Stretch, help: &str) -> Option<Finding> {
    let (sensor, Stretch { name, key, span, source }) = (&checks.sensor.name, phase);
    let needed = trace.period() * FEWEST_PERIODS;
    if length(span) < needed {
        let message = format!("`{sensor}` needs {needed:.0?} or more of the {name} phase");
        let help =
            format!("raise {key}{}", checks.if_ina219(", or lower the sensor's `averaging`"));
        return Some(Finding::new(FindingCode::PhaseTooShort, message, help).only_source(*source));
    }
    gap_finding(
        sensor,
        trace.missing(span).div_duration_f64(length(span)),
        name,
        &MetricName::needing(*source),
        help,
    )
}

/// For a source of readings that lacks them for this share of a phase.
pub(crate) fn gap_finding(
    source: &str,
    share: f64,
    phase: &str,
    affects: &[MetricName],
    help: &str,
) -> Option<Finding> {
    if share <= GAP_WARNING || share.is_nan() {
        return None;
    }
    let message =
        format!("`{source}` has no readings for {:.1}% of the {phase} phase", share * 100.0);
    let finding = Finding::new(FindingCode::PowerGap, message, help).only_metrics(affects);
    Some(if share > GAP_LIMIT { finding.invalid() } else { finding })
}
