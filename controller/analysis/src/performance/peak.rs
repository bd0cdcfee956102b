//! What a peak search adds to its run's results.

use wattrig_loadgen::Scenario;
use wattrig_records::{Params, PeakEnd, RunRecord, Trial};

use crate::findings::{Finding, FindingCode};
use crate::metrics::Source;
use crate::results::Run;

/// A peak under this share of the best trial that passed, or of another run's peak, is reported.
const STEADY_SHARE: f64 = 0.9;
const STEADIER: &str =
    "take other load off the hosts, or give a longer -t, in which a hiccup counts for less";

pub(crate) fn review(run: &mut Run, record: &RunRecord) {
    let Some(peak) = &record.peak else { return };
    run.trials.clone_from(&peak.trials);
    let invalid = run.findings.iter().find(|finding| finding.code == FindingCode::MlperfInvalid);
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
            Some(Finding::new(FindingCode::NoPeak, message, help))
        }
    };
    run.findings.extend(finding);
}

fn unsteady(record: &RunRecord, trials: &[Trial]) -> Option<Finding> {
    let confirmed = load_of(record)?.2.as_f64()?;
    let passed = trials.iter().filter(|trial| trial.failure.is_none());
    let best = passed.map(|trial| trial.load).fold(0.0, f64::max);
    (confirmed < best * STEADY_SHARE).then(|| {
        let message =
            format!("a trial passed at {best}, but no more than {confirmed} could be confirmed");
        Finding::new(FindingCode::PeakUnsteady, message, STEADIER).only_source(Source::Verdict)
    })
}

/// Of a cell whose runs found peaks far apart.
pub(crate) fn scattered(records: &[RunRecord]) -> Option<Finding> {
    let loads = || records.iter().filter_map(|record| load_of(record)?.2.as_f64());
    let (lowest, highest) = loads().reduce(f64::min).zip(loads().reduce(f64::max))?;
    (lowest < highest * STEADY_SHARE).then(|| {
        let message = format!(
            "the runs found peaks from {lowest} to {highest}, and each figure is a mean over those loads"
        );
        Finding::new(FindingCode::PeakUnsteady, message, STEADIER)
    })
}

/// Puts the load that the search ended on in a cell's `params`: the lowest, if it has several runs.
pub(crate) fn note_load(params: &mut Params, record: &RunRecord, first: bool) {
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
