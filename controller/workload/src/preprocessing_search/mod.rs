//! The preprocessing search. It runs a model on some labelled images with each common preprocessing
//! and label offset, to find the ones that the model was trained with. It also checks any
//! preprocessing that the user or the model's metadata gave. `docs/data.md` describes the method.
//!
//! The search does not try other ways to resize. It would pick the crop that happens to suit these
//! images, and that would make the model's accuracy look too high.

mod choice;
mod comparison;
mod search;

use std::sync::Arc;
use std::time::Instant;

use choice::{Choice, all_choices};
use comparison::{ChoiceResults, ChoiceStatus, DECISIVE_LEAD, FINAL_LEAD};
use search::Search;
pub use search::{InferenceOutputs, LoadedModel};
use wattrig_records::{ExcludedChoice, PreprocessingSearch, TriedChoice};
use wattrig_types::{Fault, nanos};

use crate::data_set::DataSet;

/// Runs the search on the first `sample_count` samples of `data`, which must be labelled images.
pub async fn run_search(
    data: &Arc<DataSet>,
    sample_count: usize,
    model: &mut impl LoadedModel,
) -> Result<PreprocessingSearch, Fault> {
    let start = Instant::now();
    let device = model.device();
    let mut search = Search::new(data, sample_count, model);
    // A choice is excluded if it contradicts the user's keys, the model's metadata or the data.
    let (allowed, mut challengers): (Vec<_>, Vec<_>) =
        all_choices(data).into_iter().partition(|choice| choice.is_allowed);

    // A choice beats another after the last image if it is `FINAL_LEAD` standard errors ahead.
    let results = search.compare(&allowed, FINAL_LEAD).await?;
    let winner = comparison::winner(&results);
    // An excluded choice is never used. It is only reported, as the `rival`, if it beats the winner
    // by the larger `DECISIVE_LEAD`.
    challengers.insert(0, allowed[winner].clone());
    let challenge_results = search.compare(&challengers, DECISIVE_LEAD).await?;
    Ok(PreprocessingSearch {
        device,
        inferences: search.inferences,
        duration_ns: nanos(start.elapsed()),
        keys: allowed[winner].keys(), // The study keys that select the choice, as `key=value`.
        is_conclusive: results[winner].beats_guessing(), // Clearly better than chance.
        tried: choices_to_report(&allowed, &results),
        rival: find_rival(&challengers, &challenge_results),
    })
}

/// Returns the winner, and then each choice that differs from the winner in its preprocessing or in
/// its scoring (how answers are compared with labels, such as the label offset), but not in both.
fn choices_to_report(choices: &[Choice], results: &[ChoiceResults]) -> Vec<TriedChoice> {
    let winner_index = comparison::winner(results);
    let winner = &choices[winner_index];
    let others = (0..choices.len()).filter(|&index| {
        let has_same_preprocessing = choices[index].preprocessing.keys == winner.preprocessing.keys;
        let has_same_scoring = choices[index].scoring == winner.scoring;
        has_same_preprocessing != has_same_scoring
    });
    let reported = [winner_index].into_iter().chain(others).map(|index| {
        let samples = results[index].image_scores.len();
        TriedChoice {
            name: choices[index].name_relative_to(winner),
            keys: choices[index].keys(),
            samples,
            merit: results[index].mean_score_over(samples), // Such as the top-1, or the mAP.
            is_beaten: results[index].status == ChoiceStatus::Beaten,
        }
    });
    reported.collect()
}

/// Returns the choice that clearly beat the choice in use, which is `choices[0]`, if one did.
fn find_rival(choices: &[Choice], results: &[ChoiceResults]) -> Option<ExcludedChoice> {
    if results[0].status != ChoiceStatus::Beaten {
        return None;
    }
    let rival = comparison::winner(results);
    let samples = results[0].image_scores.len(); // A beaten choice gets no further images.
    let mut keys = choices[rival].keys();
    keys.retain(|key| !choices[0].keys().contains(key));
    Some(ExcludedChoice {
        keys,
        samples,
        merit: results[rival].mean_score_over(samples),
        used: results[0].mean_score_over(samples), // The choice in use.
    })
}
