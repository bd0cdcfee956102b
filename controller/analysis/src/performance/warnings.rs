//! Warns about timings that are correct, but that a reader could misunderstand.

use std::time::Duration;

use itertools::Itertools;
use wattrig_loadgen::{Scenario, Settings};
use wattrig_records::RunRecord;
use wattrig_types::{TensorSpec, nanos};

use super::slow_link::slow_links;
use crate::accuracy::cannot_score_finding;
use crate::findings::{Finding, FindingCode};
use crate::pass::Pass;

/// A stall is a delay that exceeds both this and `MIN_STALL_SHARE` of the timed phase.
const MIN_STALL: Duration = Duration::from_millis(100);
const MIN_STALL_SHARE: f64 = 0.01;

pub(crate) fn check(record: &RunRecord, settings: &Settings, pass: &Pass) -> Vec<Finding> {
    let mut findings = Vec::from_iter(stall(record, settings, pass));
    findings.extend(chosen_rate_finding(record));
    findings.extend(fixed_batch(&record.model.inputs));
    // MLPerf's accuracy log holds the answers, but only if wattrig knows how to score them.
    if settings.accuracy_log.is_on() && record.data.scoring.is_none() {
        findings.push(cannot_score_finding(record, "the responses in the accuracy log are empty"));
    }
    findings
}

/// Returns the findings about LoadGen's settings. They are the same in every run of a cell.
pub fn check_loadgen_settings(record: &RunRecord) -> Vec<Finding> {
    let Some(loadgen) = &record.loadgen else { return Vec::new() };
    let audit = loadgen.audit_config.iter().map(|file| {
        let message = format!("{} overrode the settings: this is a compliance run", file.path);
        let help = "for an ordinary run, remove the file, or add `--set audit_config=` (no value)";
        Finding::new(FindingCode::AuditConfig, message, help)
    });
    let faults = loadgen.warnings.iter();
    let ignored =
        faults.map(|one| Finding::new(FindingCode::SettingIgnored, &one.message, &one.help));
    audit.chain(ignored).collect()
}

/// Returns the query rate of the Server scenario, if wattrig chose it without a peak search.
pub(crate) fn automatic_query_rate(record: &RunRecord) -> Option<f64> {
    record.chosen_load().filter(|_| record.peak.is_none())
}

fn chosen_rate_finding(record: &RunRecord) -> Option<Finding> {
    let rate = automatic_query_rate(record)?;
    let message =
        format!("Server ran at {rate} queries a second, about half of the target's top speed");
    let help = "the MLPerf score only repeats the rate that wattrig chose; --mode peak finds the highest valid rate; --set target_qps=N sets a rate";
    Some(Finding::new(FindingCode::RateChosen, message, help))
}

/// Returns a finding for a stall: a long delay of a query by the controller or the network.
/// If links are slow, the slowest one's round trip is not counted: another finding reports it.
fn stall(record: &RunRecord, settings: &Settings, pass: &Pass) -> Option<Finding> {
    let round_trip_ns = slow_links(record, pass).first().map_or(0, |link| nanos(link.round_trip));
    let mut max_delay = pass.query_log.rows().map(|row| row.in_transit_ns()).max()? - round_trip_ns;
    // These two scenarios send on a schedule. The others send after the previous query's answer.
    let is_paced =
        matches!(settings.scenario, Scenario::Server { .. } | Scenario::PeriodicMultiStream { .. });
    let mut last_completed_ns = 0;
    for query in pass.query_log.queries() {
        let due_ns = if is_paced { nanos(query.timing.scheduled) } else { last_completed_ns };
        max_delay = max_delay.max(query.issued_ns - due_ns);
        last_completed_ns = nanos(query.timing.completed);
    }
    let max_delay = Duration::from_nanos(max_delay.try_into().ok()?);
    let message = format!("the controller or the network delayed a query by {max_delay:.2?}");
    let help = "the latency includes that delay: stop other programs on the hosts, and run again";
    let is_stall = max_delay > MIN_STALL.max(pass.duration().mul_f64(MIN_STALL_SHARE));
    is_stall.then(|| Finding::new(FindingCode::HarnessStalled, message, help))
}

/// Warns if all inputs have the same first dimension, above 1, which may be a fixed batch size.
/// This is only a guess. A fixed batch of images (4 dimensions) is refused before the run instead.
fn fixed_batch(inputs: &[TensorSpec]) -> Option<Finding> {
    let mut sizes = inputs.iter().map(|input| match input.shape[..] {
        [Some(size), _, ..] if size > 1 => Some(size),
        _ => None,
    });
    let size = sizes.all_equal_value().ok()??;
    let input = &inputs[0];
    let message =
        format!("the input {input} looks like a batch of {size} items, but counts as one sample");
    let help = "for metrics per item, export the model with a batch size of 1 or a variable one";
    Some(Finding::new(FindingCode::FixedBatch, message, help))
}
