//! Finds the highest load that the devices can sustain (`--mode peak`). A load is a rate of
//! queries, or a number of streams (samples per query). Trials find it, and a full run confirms it.

mod search;

use search::{LoadUnit, NextStep, Search};
use wattrig_analysis::notation;
use wattrig_analysis::performance::explain_overload;
use wattrig_loadgen::ScenarioName;
use wattrig_records::{PeakRecord, PeakSearchEnd, Trial};
use wattrig_types::Fault;
use wattrig_types::text::round_to_digits;
use wattrig_workload::keys::MAX_SAMPLES;

use crate::run::{RunPurpose, default_server_rate};
use crate::schedule::retry::{AttemptRunner, FinishedAttempt, RunOutcome};
use crate::study::params::ALLOWED_RATES;

/// The lowest query rate that is tried, as a share of the throughput in the warm-up. At this rate
/// a query almost never waits for another, so a lower rate cannot help.
const MIN_RATE_SHARE: f64 = 1.0 / 256.0;

enum Judgement {
    Passed,
    /// The load was too high. The text describes the symptom.
    Overloaded(String),
    /// The run failed for a reason other than its load. Its record has the fault.
    OtherFailure,
}

/// Starts at the previous repeat's peak, or else at the load that the cell has without a search.
pub(super) async fn search_for_peak(runner: &mut AttemptRunner<'_>) -> Result<RunOutcome, Fault> {
    let params = &runner.cell.params;
    let (unit, given_load) = match params.scenario {
        ScenarioName::PeriodicMultiStream => {
            (LoadUnit::Streams, params.samples_per_query.map(|streams| streams as f64))
        }
        _ => (LoadUnit::QueriesPerSecond, params.target_qps),
    };
    runner.cell_state.chosen_load = runner.cell_state.chosen_load.or(given_load);

    let mut search = None;
    let mut purpose = RunPurpose::Trial;
    let mut trials = Vec::new();
    loop {
        let Some(finished) = runner.run_with_retries(purpose).await? else {
            return Ok(RunOutcome::HardwareMissing);
        };
        let failure = match judge(&finished)? {
            Judgement::OtherFailure => {
                // The run ends with no result. Its record stays in the folder `attempts`.
                finished.attempt.save_in_attempts(&finished.record)?;
                return Ok(RunOutcome::Recorded);
            }
            Judgement::Passed if purpose == RunPurpose::Confirm => {
                return save_result(finished, PeakRecord { end: PeakSearchEnd::Confirmed, trials });
            }
            Judgement::Passed => None,
            Judgement::Overloaded(reason) => Some(reason),
        };
        let load = runner.cell_state.chosen_load.expect("every timed phase has a load");
        let warm_up_rate = runner.cell_state.warm_up_rate;
        let search = search.get_or_insert_with(|| new_search(unit, load, warm_up_rate));
        let next = match purpose {
            RunPurpose::Trial if failure.is_none() => search.after_passed_trial(load),
            RunPurpose::Trial => search.after_failed_trial(load),
            _ => search.after_failed_confirmation(load),
        };
        let trial = Trial { attempt: finished.attempt.number, load, failure };
        finished.attempt.save_in_attempts(&finished.record)?;
        report_trial(runner, &trial, unit, next);
        trials.push(trial);

        let (NextStep::Try(next_load) | NextStep::Confirm(next_load)) = next else {
            return measure_light_load(runner, unit, trials).await;
        };
        runner.cell_state.chosen_load = Some(next_load);
        purpose = if let NextStep::Try(_) = next { RunPurpose::Trial } else { RunPurpose::Confirm };
    }
}

fn new_search(unit: LoadUnit, first_load: f64, warm_up_rate: f64) -> Search {
    let range = match unit {
        LoadUnit::Streams => 1.0..=MAX_SAMPLES as f64,
        LoadUnit::QueriesPerSecond => {
            let lowest = round_to_digits(warm_up_rate * MIN_RATE_SHARE, 2).min(first_load);
            lowest.max(*ALLOWED_RATES.start())..=ALLOWED_RATES.end().max(first_load)
        }
    };
    Search::new(range, unit)
}

/// Judges a run from its records, with the same code that judges it in the results.
fn judge(finished: &FinishedAttempt) -> Result<Judgement, Fault> {
    Ok(match &finished.record.failure {
        Some(fault) if finished.overloaded => Judgement::Overloaded(fault.message.clone()),
        Some(_) => Judgement::OtherFailure,
        None => explain_overload(&finished.attempt.performance_folder(), &finished.record)?
            .map_or(Judgement::Passed, Judgement::Overloaded),
    })
}

/// Without a peak, one run at 1 stream or at most half the warm-up's rate still gives results.
async fn measure_light_load(
    runner: &mut AttemptRunner<'_>,
    unit: LoadUnit,
    trials: Vec<Trial>,
) -> Result<RunOutcome, Fault> {
    let light_rate = default_server_rate(runner.cell_state.warm_up_rate).min(trials[0].load);
    runner.cell_state.chosen_load = Some(if unit == LoadUnit::Streams { 1.0 } else { light_rate });
    let Some(finished) = runner.run_with_retries(RunPurpose::Measure).await? else {
        return Ok(RunOutcome::HardwareMissing);
    };
    save_result(finished, PeakRecord { end: PeakSearchEnd::NotFound, trials })
}

fn save_result(mut finished: FinishedAttempt, peak: PeakRecord) -> Result<RunOutcome, Fault> {
    finished.record.peak = Some(peak);
    finished.save().map(|()| RunOutcome::Recorded)
}

fn report_trial(runner: &AttemptRunner, trial: &Trial, unit: LoadUnit, next: NextStep) {
    let AttemptRunner { cell, progress, .. } = runner;
    let is_streams = unit == LoadUnit::Streams;
    let load = notation::format_load(trial.load, is_streams);
    let outcome = trial.failure.as_ref().map_or("passed".into(), |why| format!("failed: {why}"));
    let simulated = if cell.target.is_simulated() { " (simulated)" } else { "" };
    progress.note(format!("trial {}{simulated}: {load} {outcome}", trial.attempt));
    match next {
        NextStep::Try(_) => {}
        NextStep::Confirm(load) => {
            progress.note(format!("confirming {}", notation::format_load(load, is_streams)))
        }
        NextStep::GiveUp => progress.note("found no peak; measuring at a light load".into()),
    }
}
