//! Checks the result of a peak search, which looks for the highest load that a target sustains.
//! Short trials find that load, and one full run then confirms it.

use itertools::Itertools;
use wattrig_loadgen::Scenario;
use wattrig_records::PeakSearchEnd::{Confirmed, NotFound};
use wattrig_records::{Params, RunRecord, Trial};

use crate::findings::{Finding, FindingCode};
use crate::metrics::Source;
use crate::results::Run;

/// A peak below this share of the highest load that passed a trial, or of another run's peak, gets
/// a warning. No metric is withheld for that.
const MIN_PEAK_SHARE: f64 = 0.9;
const UNSTEADY_HELP: &str =
    "stop other programs on the hosts, or raise --duration, so that a short delay matters less";

/// The load that a peak search varies, and its value in the confirming run.
struct PeakLoad {
    key: &'static str, // The study key that sets the load.
    /// The key that sets the same load under LoadGen's own name.
    loadgen_key: &'static str,
    value: serde_json::Value,
}

/// Copies the search's trials into `run`, and adds a finding if the peak is missing or unsteady.
pub(crate) fn check_peak_search(run: &mut Run, record: &RunRecord) {
    let Some(peak) = &record.peak else { return };
    run.trials.clone_from(&peak.trials);
    let invalid_verdict = run.findings.iter().find(|one| one.code == FindingCode::MlperfInvalid);
    let finding = match (peak.end, invalid_verdict) {
        (Confirmed, None) => peak_below_best_trial(record, &peak.trials),
        (search_end, _) => {
            let lowest = peak.trials.iter().map(|trial| trial.load).fold(f64::INFINITY, f64::min);
            let message = match search_end {
                Confirmed => "the run that should confirm the peak is INVALID".into(),
                NotFound => format!(
                    "no load could be confirmed as valid (the lowest load tried was {lowest}), so \
                     the metrics are for a low load, not for the peak"
                ),
            };
            let help = invalid_verdict.map_or(UNSTEADY_HELP, |finding| &finding.help);
            Some(Finding::new(FindingCode::NoPeak, message, help))
        }
    };
    run.findings.extend(finding);
}

fn peak_below_best_trial(record: &RunRecord, trials: &[Trial]) -> Option<Finding> {
    let confirmed = peak_load(record)?.value.as_f64()?;
    let passed = trials.iter().filter(|trial| trial.failure.is_none());
    let best = passed.map(|trial| trial.load).fold(0.0, f64::max);
    let message =
        format!("a trial passed at a load of {best}, but a full run confirmed only {confirmed}");
    let finding = Finding::new(FindingCode::PeakUnsteady, message, UNSTEADY_HELP);
    (confirmed < best * MIN_PEAK_SHARE).then(|| finding.affecting_only(Source::Verdict))
}

pub(crate) fn check_peak_loads_agree(records: &[RunRecord]) -> Option<Finding> {
    let loads = records.iter().filter_map(|record| peak_load(record)?.value.as_f64());
    let (lowest, highest) = loads.minmax().into_option()?;
    (lowest < highest * MIN_PEAK_SHARE).then(|| {
        let message = format!(
            "the runs found peaks from {lowest} to {highest}, and each metric is a mean over \
             those loads"
        );
        Finding::new(FindingCode::PeakUnsteady, message, UNSTEADY_HELP)
    })
}

/// Writes the peak load of the run `record` into `params`, if the run had a peak search.
pub(crate) fn set_found_load(params: &mut Params, record: &RunRecord) {
    let Some(PeakLoad { key, loadgen_key, value }) = peak_load(record) else { return };
    if let Some(stored) = params.get_mut(loadgen_key) {
        stored.clone_from(&value);
    }
    params.insert(key.into(), value);
}

/// Whether the peak load of the run `record` is lower than the load in `params`.
pub(crate) fn found_lower_load(params: &Params, record: &RunRecord) -> bool {
    let Some(PeakLoad { key, value, .. }) = peak_load(record) else { return false };
    value.as_f64() < params.get(key).and_then(|stored| stored.as_f64())
}

fn peak_load(record: &RunRecord) -> Option<PeakLoad> {
    record.peak.as_ref()?; // Only a run with a peak search has a peak load.
    match record.performance.as_ref()?.scenario {
        Scenario::Server { target_qps, .. } => Some(PeakLoad {
            key: "target_qps",
            loadgen_key: "loadgen.server_target_qps",
            value: target_qps.into(),
        }),
        Scenario::PeriodicMultiStream { samples_per_query, .. } => Some(PeakLoad {
            key: "samples_per_query",
            loadgen_key: "loadgen.multi_stream_samples_per_query",
            value: samples_per_query.into(),
        }),
        _ => None,
    }
}
