//! Lets the labelled images decide what nothing else says of a model's preprocessing, and holds
//! what is said against them. `docs/data.md` gives the method.
//!
//! The resizing is not tried. Images favour whichever crop suits them, and that would flatter the
//! model.

mod race;
mod trial;

use std::sync::Arc;
use std::time::Instant;

use race::{CLEAR_LEAD, FINAL_LEAD, Runner, Standing};
use trial::{Choice, Trial};
use wattrig_records::{Evidence, Rival, Tried};
use wattrig_types::{Fault, nanos};

use crate::data_set::DataSet;

pub use trial::{Outputs, Runtime};

/// A choice, with how it did.
type Ran = (Choice, Runner);

/// `data` is scored, and has images. Only its first `count` samples are used.
pub async fn gather(
    data: &Arc<DataSet>,
    count: usize,
    runtime: &mut impl Runtime,
) -> Result<Evidence, Fault> {
    let start = Instant::now();
    let device = runtime.device();
    let mut trial = Trial::new(data, count, runtime);
    let (open, ruled_out) = choices(data).into_iter().partition(|choice| choice.is_open);

    let ran = trial.race(open, FINAL_LEAD).await?;
    let (used, runner) = &ran[winner(&ran)];
    let challenge = trial.race([vec![used.clone()], ruled_out].concat(), CLEAR_LEAD).await?;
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
