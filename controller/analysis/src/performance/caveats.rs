//! Warnings about times that are right, but may not mean what a reader would take them to.

use std::time::Duration;

use wattrig_loadgen::{Scenario, Settings};
use wattrig_records::RunRecord;
use wattrig_types::{TensorSpec, nanos};

use super::link::slow_links;
use crate::accuracy::unscored;
use crate::findings::{Finding, FindingCode};
use crate::pass::Pass;

/// A hold-up is reported if it is longer than this, and than this share of the run.
const STALL: Duration = Duration::from_millis(100);
const STALL_SHARE: f64 = 0.01;

pub(crate) fn find(record: &RunRecord, settings: &Settings, pass: &Pass) -> Vec<Finding> {
    let empty_log = (settings.accuracy_log.is_on() && record.data.scoring.is_none())
        .then(|| unscored(record, "the responses in the accuracy log are empty"));
    [
        stall(record, settings, pass),
        guessed_rate(record),
        fixed_batch(&record.model.inputs),
        empty_log,
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// These are the same in every run of a cell.
pub fn settings_findings(record: &RunRecord) -> Vec<Finding> {
    let Some(loadgen) = &record.loadgen else { return Vec::new() };
    let audit = loadgen.audit_config.iter().map(|file| {
        Finding::new(
            FindingCode::AuditConfig,
            format!("{} overrode the settings: this is a compliance run", file.path),
            "for an ordinary run, move the file away or give --set audit_config=",
        )
    });
    let ignored = loadgen
        .warnings
        .iter()
        .map(|fault| Finding::new(FindingCode::SettingIgnored, &fault.message, &fault.help));
    audit.chain(ignored).collect()
}

/// Server's rate, if wattrig chose it.
pub(crate) fn chosen_rate(record: &RunRecord) -> Option<f64> {
    record.chosen_load().filter(|_| record.peak.is_none())
}

fn guessed_rate(record: &RunRecord) -> Option<Finding> {
    let rate = chosen_rate(record)?;
    Some(Finding::new(
        FindingCode::RateChosen,
        format!("Server ran at {rate} queries a second, about half of what the target can do"),
        "its score is that rate; --mode peak finds the highest, and --set target_qps=N sets one",
    ))
}

/// The longest time that the controller or the network, and not the target, held a query up. The
/// round trip of a slow link is no hold-up, and has a finding of its own.
fn stall(record: &RunRecord, settings: &Settings, pass: &Pass) -> Option<Finding> {
    let usual = slow_links(record, pass).first().map_or(0, |link| nanos(link.round_trip));
    let mut longest = pass.query_log.rows().map(|row| row.in_transit_ns()).max()? - usual;
    let mut last_completed = 0;
    for query in pass.query_log.queries() {
        let could_go = match settings.scenario {
            Scenario::Server { .. } | Scenario::PeriodicMultiStream { .. } => {
                nanos(query.timing.scheduled)
            }
            _ => last_completed,
        };
        longest = longest.max(query.issued_ns - could_go);
        last_completed = nanos(query.timing.completed);
    }
    let longest = Duration::from_nanos(longest.try_into().ok()?);
    (longest > STALL.max(pass.duration().mul_f64(STALL_SHARE))).then(|| {
        Finding::new(
            FindingCode::HarnessStalled,
            format!("the controller or the network held a query up for {longest:.2?}"),
            "that time counts against the target: take other load off the hosts, and run again",
        )
    })
}

/// An image model with a fixed batch is refused. With other shapes, one cannot be sure.
fn fixed_batch(inputs: &[TensorSpec]) -> Option<Finding> {
    let batch = |input: &TensorSpec| match input.shape[..] {
        [Some(size), _, ..] if size > 1 => Some(size),
        _ => None,
    };
    let size = batch(inputs.first()?)?;
    inputs.iter().all(|input| batch(input) == Some(size)).then(|| {
        Finding::new(
            FindingCode::FixedBatch,
            format!(
                "the input {} looks like a batch of {size}, and counts as one sample",
                inputs[0]
            ),
            "for figures per item, export the model with a batch of 1, or an open one",
        )
    })
}
