//! What a peak search adds to its run's results.

use std::path::Path;

use wattrig_loadgen::{Mode, Scenario};

use super::logs;
use super::pass::Pass;
use super::verdict::MLPERF_INVALID;
use crate::FolderError;
use crate::folder::{attempt_path, read_run};
use crate::metrics::Name;
use crate::records::{Params, PeakEnd, RunRecord, Trial};
use crate::results::{Finding, Run};

/// A peak under this share of the best trial that passed is reported.
const STEADY_SHARE: f64 = 0.9;
const STEADIER: &str =
    "take other load off the hosts, or give a longer -t, in which a hiccup counts for less";

/// Lists the trials, and writes the MLPerf logs of those that ran to their end.
pub(super) fn review(run: &mut Run, record: &RunRecord, folder: &Path) -> Result<(), FolderError> {
    let Some(peak) = &record.peak else { return Ok(()) };
    run.trials.clone_from(&peak.trials);
    for path in peak.trials.iter().map(|trial| attempt_path(folder, trial.attempt)) {
        // No figure rests on the trials' records, so they may be deleted.
        if let Some(trial) = read_run(&path)?.filter(|trial| trial.performance.is_some()) {
            logs::write(&trial, Mode::Performance, &Pass::read(&path, &trial)?, &path)?;
        }
    }
    let finding = match peak.end {
        PeakEnd::Confirmed => unsteady(record, &peak.trials),
        PeakEnd::Unbounded => Some(Finding::warning(
            "peak-unbounded",
            &[Name::MlperfScore],
            "no load failed: the run is so short that all of it fits within the latency bound",
            "run for longer, with -t",
        )),
        PeakEnd::NotFound => Some(not_found(run, &peak.trials)),
    };
    run.findings.extend(finding);
    Ok(())
}

fn unsteady(record: &RunRecord, trials: &[Trial]) -> Option<Finding> {
    let confirmed = load_of(record)?.1.as_f64()?;
    let passed = trials.iter().filter(|trial| trial.failure.is_none());
    let best = passed.map(|trial| trial.load).fold(0.0, f64::max);
    (confirmed < best * STEADY_SHARE).then(|| {
        let message =
            format!("a trial passed at {best}, but no more than {confirmed} could be confirmed");
        Finding::warning("peak-unsteady", &[Name::MlperfScore], message, STEADIER)
    })
}

/// If the run that counts is INVALID too, what would mend it is the way out.
fn not_found(run: &Run, trials: &[Trial]) -> Finding {
    let lightest = trials.iter().map(|trial| trial.load).fold(f64::INFINITY, f64::min);
    let invalid = run.findings.iter().find(|finding| finding.code == MLPERF_INVALID);
    Finding::invalid(
        "no-peak",
        &[Name::MlperfScore],
        format!("no load down to {lightest} could be confirmed, so the figures are of a light one"),
        invalid.map_or(STEADIER, |finding| &finding.help),
    )
}

/// Puts the load that the search ended on in a cell's `params`: the lowest, if it has several runs.
pub(super) fn note_load(params: &mut Params, record: &RunRecord, first: bool) {
    let Some((key, load)) = load_of(record) else { return };
    if first || load.as_f64() < params.get(key).and_then(|lowest| lowest.as_f64()) {
        params.insert(key.into(), load);
    }
}

/// The key that a peak search varied, and its value in the run that counts.
fn load_of(record: &RunRecord) -> Option<(&'static str, serde_json::Value)> {
    match record.peak.as_ref().and(record.performance.as_ref())?.scenario {
        Scenario::Server { target_qps, .. } => Some(("target_qps", target_qps.into())),
        Scenario::PeriodicMultiStream { samples_per_query, .. } => {
            Some(("samples_per_query", samples_per_query.into()))
        }
        _ => None,
    }
}
