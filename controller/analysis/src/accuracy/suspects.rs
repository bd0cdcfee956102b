//! Why a score is near chance: the change that would mend it, if one does.

use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;
use wattrig_records::files::read_lines;
use wattrig_records::{FolderError, Line, RetryLine, RunRecord, Scoring};

use super::preprocessing::as_flags;
use super::{Prediction, Predictions, Scorer};
use crate::accuracy::scorer_for;
use crate::findings::{Finding, FindingCode};
use crate::metrics::{Metric, Metrics};
use crate::notation::{counted, labelled_score};

/// Among some dozens of changes, one may well get fewer than these right by luck.
const MIN_SAMPLES: usize = 6;

/// A change, and the score with it.
struct Suspect {
    keys: Vec<String>,
    score: Metric,
}

pub(super) fn near_chance(
    record: &RunRecord,
    predictions: &Predictions,
    metrics: &Metrics,
    folder: &Path,
) -> Result<Option<Finding>, FolderError> {
    let (task, name) = (predictions.scorer, predictions.scorer.metric_names()[0]);
    let own = metrics[&name];
    if !could_be_guessed(task, own) {
        return Ok(None);
    }
    let is_clear = |one: &Suspect| {
        one.score.n >= MIN_SAMPLES
            && !could_be_guessed(task, one.score)
            && one.score.low > own.value
    };
    // The first of equals has the fewest changes.
    let best = |suspects: Vec<Suspect>| {
        let clear = suspects.into_iter().filter(is_clear);
        clear.reduce(|a, b| if b.score.value > a.score.value { b } else { a })
    };
    let retries =
        if folder.join(RetryLine::FILE).exists() { read_lines(folder)? } else { Vec::new() };
    let (simpler, retry) = (
        best(reread(predictions.scoring, &[], &predictions.select(|_| true))),
        best(retried(predictions, &retries)),
    );
    // A retry has few images, so it must be clearly better than a change that needs none.
    let suspect = simpler
        .filter(|one| retry.as_ref().is_none_or(|other| other.score.low <= one.score.high))
        .or(retry);

    let said = |score: Metric| {
        format!("{} on {}", labelled_score(name, score), counted(score.n, task.sample_noun()))
    };
    let mut message = format!("{} cannot be told from guessing", said(own));
    let evidence = record.data.evidence.as_ref();
    let help = match (suspect, evidence.and_then(|evidence| evidence.rival.as_ref())) {
        (_, Some(rival)) => {
            message += &format!("; suspect {}", causes(&rival.keys));
            as_flags(&rival.keys)
        }
        (Some(Suspect { keys, score }), None) => {
            message +=
                &format!("; suspect {}, which put right gives {}", causes(&keys), said(score));
            as_flags(&keys)
        }
        (None, None) => advice(record, evidence.is_some() || !retries.is_empty()),
    };
    Ok(Some(
        Finding::new(FindingCode::AccuracyNearChance, message, help)
            .only_metrics(task.metric_names()),
    ))
}

fn headline(task: &dyn Scorer, predictions: &[&Prediction]) -> Metric {
    task.score(predictions)[&task.metric_names()[0]]
}

fn could_be_guessed(task: &dyn Scorer, score: Metric) -> bool {
    score.low.or(score.value).zip(task.chance()).is_some_and(|(least, chance)| least <= chance)
}

/// Each other reading of answers that were got with these `keys`.
fn reread(scoring: &Scoring, keys: &[String], predictions: &[&Prediction]) -> Vec<Suspect> {
    let readings = scoring.other_readings().into_iter();
    readings
        .map(|reading| Suspect {
            keys: [keys, &reading.changes_from(scoring)].concat(),
            score: headline(scorer_for(&reading), predictions),
        })
        .collect()
}

fn retried(predictions: &Predictions, retries: &[RetryLine]) -> Vec<Suspect> {
    let Predictions { scoring, scorer: task, all, .. } = predictions;
    let by_index: HashMap<u32, _> = all.iter().map(|one| (one.sample.sample_index, one)).collect();
    let of_change = |lines: &[RetryLine]| {
        let again = |RetryLine { sample_index, answer, .. }: &RetryLine| {
            let answer = Some(answer.why_unreadable().is_none().then(|| answer.clone())?);
            Some(Prediction { answer, ..(*by_index.get(sample_index)?).clone() })
        };
        let Some(again) = lines.iter().map(again).collect::<Option<Vec<_>>>() else {
            return Vec::new();
        };
        let (again, keys) = (Vec::from_iter(&again), &lines[0].keys);
        let as_read = Suspect { keys: keys.clone(), score: headline(*task, &again) };
        [as_read].into_iter().chain(reread(scoring, keys, &again)).collect()
    };
    retries.chunk_by(|a, b| a.keys == b.keys).flat_map(of_change).collect()
}

fn causes(keys: &[String]) -> String {
    let cause = |key: &String| match key.split('=').next() {
        Some("label_offset") => "a label offset",
        Some("channel_order") => "swapped channels",
        Some("box_order") => "the order of a box's corners",
        Some("class_numbering") => "the numbering of the categories",
        Some("bin_content") => "what the .bin files hold",
        _ => "a wrong normalisation",
    };
    keys.iter().map(cause).unique().collect_vec().join(" and ")
}

fn advice(record: &RunRecord, was_retried: bool) -> String {
    let Some(offset) = record.data.scoring.as_ref().and_then(Scoring::label_offset) else {
        return "check that the references are in the model's target language, and that each is on its source's line".into();
    };
    let tried = match was_retried {
        true => "no other label offset, order of channels or usual normalisation is clearly better",
        false => "a label offset, swapped channels or a wrong normalisation would do this",
    };
    format!(
        "{tried}. Use more images, or check that the labels are this model's (`label_offset` is \
         {offset}) and that it expects this input: {}",
        record.data.preprocessing
    )
}
