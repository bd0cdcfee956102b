//! `--mode peak`: runs at one load after another, until one confirms the highest that is valid.

mod search;
mod tally;

use search::{Next, Search};
pub(crate) use tally::Tally;
use wattrig_loadgen::ScenarioName;
use wattrig_results::records::{PeakEnd, PeakRecord, Trial};
use wattrig_results::summary;
use wattrig_types::Fault;
use wattrig_types::text::to_digits;
use wattrig_workload::keys::MAX_SAMPLES;

use crate::attempt::{Attempts, Made};
use crate::params::RATES;
use crate::progress::Update;
use crate::run::{Purpose, server_rate};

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
    attempts.carried.load = attempts.carried.load.or(given);

    let (mut search, mut purpose, mut trials) = (None::<Search>, Purpose::Try, Vec::<Trial>::new());
    loop {
        let Some(made) = attempts.make(purpose).await? else { return Ok(None) };
        let failure = match outcome(&made)? {
            Outcome::Broken => return Ok(Some(made.attempt.set_aside(&made.record)?)),
            Outcome::Passed if purpose == Purpose::Confirm => {
                return conclude(made, PeakEnd::Confirmed, trials).map(Some);
            }
            Outcome::Passed => None,
            Outcome::Failed(why) => Some(why),
        };
        let load = attempts.carried.load.expect("a run that was timed had a load");
        let unloaded_rate = attempts.carried.warm_up_rate;
        let search = search.get_or_insert_with(|| match streams {
            true => Search::new(1.0..=MAX_SAMPLES as f64, true),
            false => {
                let lightest = to_digits(unloaded_rate * LIGHTEST_SERVER_LOAD, 2).min(load);
                Search::new(lightest.max(*RATES.start())..=RATES.end().max(load), false)
            }
        });
        let next = match purpose {
            Purpose::Try => search.after_trial(load, failure.is_none()),
            _ => search.after_failure_to_confirm(load),
        };
        let trial = Trial { attempt: made.attempt.number, load, failure };
        made.attempt.set_aside(&made.record)?;
        report(attempts, &trial, streams, next);
        trials.push(trial);

        (purpose, attempts.carried.load) = match next {
            Next::Try(load) => (Purpose::Try, Some(load)),
            Next::Confirm(load) => (Purpose::Confirm, Some(load)),
            Next::GiveUp => {
                let rate = server_rate(unloaded_rate).min(trials[0].load);
                attempts.carried.load = Some(if streams { 1.0 } else { rate });
                let made = attempts.make(Purpose::Measure).await?;
                return made.map(|made| conclude(made, PeakEnd::NotFound, trials)).transpose();
            }
        };
    }
}

/// From the records, by the same judge as the results.
fn outcome(Made { attempt, record, overloaded, .. }: &Made) -> Result<Outcome, Fault> {
    Ok(match &record.failure {
        Some(fault) if *overloaded => Outcome::Failed(fault.message.clone()),
        Some(_) => Outcome::Broken,
        None => wattrig_results::overload(&attempt.performance_path(), record)?
            .map_or(Outcome::Passed, Outcome::Failed),
    })
}

fn conclude(mut made: Made, end: PeakEnd, trials: Vec<Trial>) -> Result<(), Fault> {
    made.record.peak = Some(PeakRecord { end, trials });
    made.end()
}

fn report(attempts: &Attempts, trial: &Trial, streams: bool, next: Next) {
    let named = |load: f64| summary::load(load, streams);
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
