//! `--mode peak`: runs at one load after another, until one confirms the highest that is valid.

mod search;

use search::{Next, Search};
use wattrig_analysis::notation;
use wattrig_loadgen::ScenarioName;
use wattrig_records::{PeakEnd, PeakRecord, Trial};
use wattrig_types::Fault;
use wattrig_types::text::to_digits;
use wattrig_workload::keys::MAX_SAMPLES;

use crate::progress::Update;
use crate::run::{RunPurpose, server_rate};
use crate::schedule::retry::{Attempts, FinishedAttempt};
use crate::study::params::RATES;

/// At this share of the warm-up's rate queries hardly ever meet, so a lower rate cannot help.
const LIGHTEST_SERVER_LOAD: f64 = 1.0 / 256.0;

enum Outcome {
    Passed,
    Failed(String),
    /// The run broke for a reason other than its load, and its record says which.
    Broken,
}

/// It starts from the last repeat's peak, or else from the load that a plain run would have.
/// `None` if the search is put off.
pub(crate) async fn find(attempts: &mut Attempts<'_>) -> Result<Option<()>, Fault> {
    let params = &attempts.cell.params;
    let streams = params.scenario == ScenarioName::PeriodicMultiStream;
    let given = if streams {
        params.samples_per_query.map(|count| count as f64)
    } else {
        params.target_qps
    };
    attempts.cell_state.load = attempts.cell_state.load.or(given);

    let (mut search, mut purpose, mut trials) =
        (None::<Search>, RunPurpose::Try, Vec::<Trial>::new());
    loop {
        let Some(finished) = attempts.make(purpose).await? else { return Ok(None) };
        let failure = match outcome(&finished)? {
            Outcome::Broken => return Ok(Some(finished.attempt.set_aside(&finished.record)?)),
            Outcome::Passed if purpose == RunPurpose::Confirm => {
                return conclude(finished, PeakEnd::Confirmed, trials).map(Some);
            }
            Outcome::Passed => None,
            Outcome::Failed(why) => Some(why),
        };
        let load = attempts.cell_state.load.expect("a run that was timed had a load");
        let unloaded_rate = attempts.cell_state.warm_up_rate;
        let search = search.get_or_insert_with(|| match streams {
            true => Search::new(1.0..=MAX_SAMPLES as f64, true),
            false => {
                let lightest = to_digits(unloaded_rate * LIGHTEST_SERVER_LOAD, 2).min(load);
                Search::new(lightest.max(*RATES.start())..=RATES.end().max(load), false)
            }
        });
        let next = match purpose {
            RunPurpose::Try => search.after_trial(load, failure.is_none()),
            _ => search.after_failure_to_confirm(load),
        };
        let trial = Trial { attempt: finished.attempt.number, load, failure };
        finished.attempt.set_aside(&finished.record)?;
        report(attempts, &trial, streams, next);
        trials.push(trial);

        (purpose, attempts.cell_state.load) = match next {
            Next::Try(load) => (RunPurpose::Try, Some(load)),
            Next::Confirm(load) => (RunPurpose::Confirm, Some(load)),
            Next::GiveUp => {
                let rate = server_rate(unloaded_rate).min(trials[0].load);
                attempts.cell_state.load = Some(if streams { 1.0 } else { rate });
                let finished = attempts.make(RunPurpose::Measure).await?;
                return finished
                    .map(|finished| conclude(finished, PeakEnd::NotFound, trials))
                    .transpose();
            }
        };
    }
}

/// From the records, by the same judge as the results.
fn outcome(
    FinishedAttempt { attempt, record, overloaded, .. }: &FinishedAttempt,
) -> Result<Outcome, Fault> {
    Ok(match &record.failure {
        Some(fault) if *overloaded => Outcome::Failed(fault.message.clone()),
        Some(_) => Outcome::Broken,
        None => wattrig_analysis::performance::overload(&attempt.performance_path(), record)?
            .map_or(Outcome::Passed, Outcome::Failed),
    })
}

fn conclude(mut finished: FinishedAttempt, end: PeakEnd, trials: Vec<Trial>) -> Result<(), Fault> {
    finished.record.peak = Some(PeakRecord { end, trials });
    finished.end()
}

fn report(attempts: &Attempts, trial: &Trial, streams: bool, next: Next) {
    let named = |load: f64| notation::load(load, streams);
    let verdict = trial.failure.as_ref().map_or("passed".into(), |why| format!("failed: {why}"));
    let mark = if attempts.cell.target.is_simulated() { " (simulated)" } else { "" };
    let say = |note| attempts.progress.send(Update::Note(note));
    say(format!("trial {}{mark}: {} {verdict}", trial.attempt, named(trial.load)));
    match next {
        Next::Try(_) => {}
        Next::Confirm(load) => say(format!("confirming {}", named(load))),
        Next::GiveUp => say("no load passed; measuring a light one".into()),
    }
}
