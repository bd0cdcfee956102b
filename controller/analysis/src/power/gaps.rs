//! Checks that a sensor has enough readings for each phase, and reports why any are missing.

use itertools::Itertools;

use super::checks::{CheckContext, MeasuredPhase};
use crate::findings::{Finding, FindingCode};
use crate::metrics::MetricName;
use crate::trace::{Span, Trace, length};

/// If a larger share of a phase has no readings, there is a warning.
const MAX_GAP_SHARE_WITHOUT_WARNING: f64 = 0.02;
/// If a larger share of a phase has no readings, its metrics are void.
const MAX_GAP_SHARE: f64 = 0.10;
/// If the power agent misses a larger share of the sensor's conversions, there is a warning.
const MAX_MISSED_SHARE: f64 = 0.01;
/// In a phase with fewer readings, those that overlap its start and end cause too large an error.
const MIN_READINGS_PER_PHASE: u32 = 10;

const HELP_FOR_LOST: &str = "check the link to the power agent, or raise its `buffer_readings`";

/// What happened to a sensor's conversions (the results that its chip produced) in a span of time.
#[derive(Default)]
pub(super) struct ReadingCounts {
    received: u64,
    pub missed: u64, // The power agent was too late to read these conversions from the sensor.
    pub lost: u64,   // The power agent read these, but they never reached the controller.
    resets: u64,     // How often the chip reset itself.
}

impl ReadingCounts {
    /// Includes the first reading after `span`, since a reading counts those missing before it.
    pub fn in_span(trace: &Trace, span: &Span) -> Self {
        let mut counts = Self::default();
        for window in
            trace.windows_in_and_beside(span).filter(|window| window.middle() >= span.start)
        {
            counts.received += 1;
            counts.missed += window.missed;
            counts.lost += window.lost;
            counts.resets += u64::from(window.follows_reset);
        }
        counts
    }
}

pub(super) fn check(checks: &mut CheckContext, trace: &Trace) {
    let phases = checks.phases(); // The timed phase and the idle phases.
    let combined = phases.iter().fold(checks.pass.timed_span.clone(), |span, phase| {
        span.start.min(phase.span.start)..span.end.max(phase.span.end)
    });
    let ReadingCounts { received, missed, lost, resets } = ReadingCounts::in_span(trace, &combined);
    let help_for_missed = format!(
        "stop other programs on the power agent's host{}",
        checks.text_if_ina219(", or raise the sensor's `averaging`")
    );

    let help = if lost > missed { HELP_FOR_LOST } else { &help_for_missed };
    let findings = phases.iter().filter_map(|phase| check_phase(checks, trace, phase, help));
    let findings = findings.dedup().collect_vec();
    checks.findings.extend(findings);
    let conversions = received + missed + lost;
    if missed as f64 > MAX_MISSED_SHARE * conversions as f64 {
        let problem = format!("was read too late for {missed} of its {conversions} conversions");
        checks.report(FindingCode::ConversionsMissed, &problem, &help_for_missed);
    }
    if lost > 0 {
        let problem = format!("took {lost} readings that never arrived");
        checks.report(FindingCode::ReadingsLost, &problem, HELP_FOR_LOST);
    }
    if resets > 0 {
        let times = if resets == 1 { "once".into() } else { format!("{resets} times") };
        let problem = format!("reset itself {times}, and gave no readings until set up again");
        let help = "give the sensor a supply whose voltage does not fall when the device works";
        checks.report(FindingCode::SensorReset, &problem, help);
    }
}

fn check_phase(
    checks: &CheckContext,
    trace: &Trace,
    MeasuredPhase { name, length_setting, span, source }: &MeasuredPhase,
    help_for_gaps: &str,
) -> Option<Finding> {
    let min_length = trace.period() * MIN_READINGS_PER_PHASE;
    if length(span) < min_length {
        let problem =
            format!("needs {min_length:.0?} or more of the {name} phase, which was shorter");
        let alternative = checks.text_if_ina219(", or lower the sensor's `averaging`");
        let help = format!("raise {length_setting}{alternative}"); // A key, or `-t` (`--duration`).
        let finding = checks.finding(FindingCode::PhaseTooShort, &problem, &help);
        return Some(finding.affecting_only(*source)); // Voids metrics that need this source.
    }
    let gap_share = trace.missing_time(span).div_duration_f64(length(span));
    gap_finding(&checks.sensor.name, gap_share, name, &MetricName::needing(*source), help_for_gaps)
}

/// Reports that `origin`, a sensor or an imported log, has no readings for `gap_share` of a phase.
/// Returns `None` if that share is too small to matter.
pub(crate) fn gap_finding(
    origin: &str,
    gap_share: f64,
    phase: &str,
    affected: &[MetricName],
    help: &str,
) -> Option<Finding> {
    if gap_share <= MAX_GAP_SHARE_WITHOUT_WARNING || gap_share.is_nan() {
        return None;
    }
    let message =
        format!("`{origin}` has no readings for {:.1}% of the {phase} phase", gap_share * 100.0);
    let finding = Finding::new(FindingCode::PowerGap, message, help).affecting(affected);
    Some(if gap_share > MAX_GAP_SHARE { finding.invalid() } else { finding })
}
