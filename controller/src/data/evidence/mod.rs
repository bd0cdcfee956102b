//! Lets the labelled images decide what nothing else says of a model's preprocessing, and holds
//! what is said against them. `docs/data.md` gives the method.

mod follow;
mod race;
mod trial;

use std::sync::Arc;
use std::time::Instant;

use race::{CLEAR_LEAD, FINAL_LEAD, Runner, Standing, Test};
use trial::{Choice, Trial};
pub(crate) use trial::{Outputs, Runtime};
use wattrig_results::records::{Evidence, Rival, Tried};
use wattrig_types::{Fault, nanos};

use super::DataSet;
use super::images::Preparation;

/// Two ways of resizing are seldom told apart, so they would take all the time that there is.
const MAX_RESIZED_IMAGES: usize = 128;

/// A choice, with how it did.
type Ran = (Choice, Runner);

/// `data` is scored, and has images. Only its first `count` samples are used.
pub(crate) async fn gather(
    data: &Arc<DataSet>,
    count: usize,
    runtime: &mut impl Runtime,
) -> Result<Evidence, Fault> {
    let start = Instant::now();
    let device = runtime.device();
    let mut trial = Trial::new(data, count, runtime);
    let (open, ruled_out) = choices(data).into_iter().partition(|choice| choice.is_open);

    let mut ran = trial.race(open, Test::ScoreOrConfidence, FINAL_LEAD, usize::MAX).await?;
    let best = winner(&ran);

    let challengers = [vec![ran[best].0.clone()], ruled_out].concat();
    let challenge =
        trial.race(challengers, Test::ScoreOrConfidence, CLEAR_LEAD, usize::MAX).await?;

    let resized = resizings(data, &ran[best].0);
    let resized = trial.race(resized, Test::ScoreAlone, CLEAR_LEAD, MAX_RESIZED_IMAGES).await?;
    if winner(&resized) > 0 {
        ran[best].1.standing = Standing::Beaten;
        ran.insert(0, resized[winner(&resized)].clone());
    }

    let (used, runner) = &ran[winner(&ran)];
    Ok(Evidence {
        device,
        inferences: trial.inferences,
        duration_ns: nanos(start.elapsed()),
        keys: used.keys(),
        is_conclusive: runner.beats_chance(),
        tried: tried(&ran),
        rival: rival(&challenge),
    })
}

/// Each way to prepare the images with each way to read the answers. The usual one is first.
fn choices(data: &DataSet) -> Vec<Choice> {
    let own = &data.reader.as_ref().expect("it is scored").scoring;
    let mut choices = Vec::new();
    for scoring in [own.clone()].into_iter().chain(own.other_readings()) {
        let is_open = data.may_read_as(&scoring);
        for preparation in data.images().colour_choices() {
            choices.push(Choice {
                is_open: is_open && preparation.is_open,
                changed_reading: scoring.changes_from(own),
                scoring: scoring.clone(),
                preparation,
            });
        }
    }
    choices
}

/// `used`, and then the same with each other way to resize.
fn resizings(data: &DataSet, used: &Choice) -> Vec<Choice> {
    let others = data.images().resizing_choices().into_iter().map(|resizing| {
        let preparation = Preparation {
            name: format!("{}, {}", used.preparation.name, resizing.name),
            keys: [used.preparation.keys.clone(), resizing.keys].concat(),
            is_open: true,
        };
        Choice { preparation, ..used.clone() }
    });
    [used.clone()].into_iter().chain(others).collect()
}

fn winner(ran: &[Ran]) -> usize {
    let first_left = ran.iter().position(|(_, runner)| runner.standing == Standing::Running);
    first_left.expect("the best score is never beaten")
}

/// The winner, and then those that differ from it in the images or in the reading, but not in both.
fn tried(ran: &[Ran]) -> Vec<Tried> {
    let best = &ran[winner(ran)];
    let others = ran.iter().filter(|(choice, _)| {
        (choice.preparation.keys == best.0.preparation.keys) != (choice.scoring == best.0.scoring)
    });
    [best]
        .into_iter()
        .chain(others)
        .map(|(choice, runner)| Tried {
            name: choice.name_beside(&best.0),
            keys: choice.keys(),
            samples: runner.merits.len(),
            merit: runner.mean(runner.merits.len()),
            is_beaten: runner.standing == Standing::Beaten,
        })
        .collect()
}

/// The first of `challenge` is what is used.
fn rival(challenge: &[Ran]) -> Option<Rival> {
    let (used, used_runner) = &challenge[0];
    if used_runner.standing != Standing::Beaten {
        return None;
    }
    let (best, best_runner) = &challenge[winner(challenge)];
    let samples = used_runner.merits.len();
    let mut keys = best.keys();
    keys.retain(|key| !used.keys().contains(key));
    Some(Rival { keys, samples, merit: best_runner.mean(samples), used: used_runner.mean(samples) })
}
