//! What a peak search adds to its run's results.

use std::path::Path;

use wattrig_loadgen::{Mode, Scenario};

use super::logs;
use super::pass::Pass;
use crate::attempt::attempts;
use crate::folder::read_run;
use crate::metrics::Name;
use crate::records::{Params, PeakEnd, RunRecord, Trial};
use crate::results::{Finding, Run};
use crate::{FolderError, checksums};

const UNSTEADY: &str = "peak-unsteady";
/// A peak under this share of the best trial that passed, or of another run's peak, is reported.
const STEADY_SHARE: f64 = 0.9;
const STEADIER: &str =
    "take other load off the hosts, or give a longer -t, in which a hiccup counts for less";

pub(super) fn review(run: &mut Run, record: &RunRecord) {
    let Some(peak) = &record.peak else { return };
    run.trials.clone_from(&peak.trials);
    let invalid = run.findings.iter().find(|finding| finding.code == Finding::MLPERF_INVALID);
    let finding = match (peak.end, invalid) {
        (PeakEnd::Confirmed, None) => unsteady(record, &peak.trials),
        (end, _) => {
            let lightest = peak.trials.iter().map(|trial| trial.load).fold(f64::INFINITY, f64::min);
            let message = match end {
                PeakEnd::Confirmed => "the run that should confirm the peak is INVALID".into(),
                PeakEnd::NotFound => format!(
                    "no load down to {lightest} could be confirmed, so the figures are of a light one"
                ),
            };
            let help = invalid.map_or(STEADIER, |finding| &finding.help);
            Some(Finding::invalid(Finding::NO_PEAK, &[Name::MlperfScore], message, help))
        }
    };
    run.findings.extend(finding);
}

/// Writes the MLPerf logs of a run's trials that ran to their end, even if the search did not.
/// No figure rests on a trial's files, so a damaged trial only goes without logs.
pub(super) fn log_trials(run: &Path) -> Result<(), FolderError> {
    for (_, path) in attempts(run).unwrap_or_default() {
        match log_trial(&path) {
            Ok(()) | Err(FolderError::Read { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn log_trial(path: &Path) -> Result<(), FolderError> {
    let Some(trial) = read_run(path)?.filter(|trial| trial.performance.is_some()) else {
        return Ok(());
    };
    checksums::verify(path, &trial.files)?;
    logs::write(&trial, Mode::Performance, &Pass::read(path, &trial)?, path)
}

fn unsteady(record: &RunRecord, trials: &[Trial]) -> Option<Finding> {
    let confirmed = load_of(record)?.2.as_f64()?;
    let passed = trials.iter().filter(|trial| trial.failure.is_none());
    let best = passed.map(|trial| trial.load).fold(0.0, f64::max);
    (confirmed < best * STEADY_SHARE).then(|| {
        let message =
            format!("a trial passed at {best}, but no more than {confirmed} could be confirmed");
        Finding::warning(UNSTEADY, &[Name::MlperfScore], message, STEADIER)
    })
}

/// Of a cell whose runs found peaks far apart.
pub(super) fn scattered(records: &[RunRecord]) -> Option<Finding> {
    let loads = || records.iter().filter_map(|record| load_of(record)?.2.as_f64());
    let (lowest, highest) = loads().reduce(f64::min).zip(loads().reduce(f64::max))?;
    (lowest < highest * STEADY_SHARE).then(|| {
        let message = format!(
            "the runs found peaks from {lowest} to {highest}, and each figure is a mean over those loads"
        );
        Finding::warning(UNSTEADY, &Name::performance(), message, STEADIER)
    })
}

/// Puts the load that the search ended on in a cell's `params`: the lowest, if it has several runs.
pub(super) fn note_load(params: &mut Params, record: &RunRecord, first: bool) {
    let Some((key, name, load)) = load_of(record) else { return };
    if first || load.as_f64() < params.get(key).and_then(|lowest| lowest.as_f64()) {
        params.get_mut(name).into_iter().for_each(|start| start.clone_from(&load));
        params.insert(key.into(), load);
    }
}

/// The two keys for what a peak search varied, and its value in the run that counts.
fn load_of(record: &RunRecord) -> Option<(&'static str, &'static str, serde_json::Value)> {
    match record.peak.as_ref().and(record.performance.as_ref())?.scenario {
        Scenario::Server { target_qps, .. } => {
            Some(("target_qps", "loadgen.server_target_qps", target_qps.into()))
        }
        Scenario::PeriodicMultiStream { samples_per_query, .. } => Some((
            "samples_per_query",
            "loadgen.multi_stream_samples_per_query",
            samples_per_query.into(),
        )),
        _ => None,
    }
}
