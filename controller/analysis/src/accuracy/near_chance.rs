//! Reports a score that is no better than guessing, and looks for settings that would fix it.

use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;
use wattrig_records::files::read_lines;
use wattrig_records::{FolderError, JsonLine, RetryLine, RunRecord, Scoring};

use super::preprocessing::as_command_line;
use super::{Prediction, Predictions, Scorer, scorer_for};
use crate::findings::{Finding, FindingCode};
use crate::metrics::{Metric, Metrics};
use crate::notation::{count_of, format_name_and_score};

/// A fix needs a score on this many samples. With fewer, a wrong fix may look best by luck.
const MIN_SAMPLES: usize = 6;

/// A change of settings, and its main score. `score.low` to `score.high` is its 95% interval.
struct Fix {
    keys: Vec<String>, // Each changed setting, as `key=value`.
    score: Metric,
}

pub(super) fn check(
    record: &RunRecord,
    predictions: &Predictions,
    metrics: &Metrics,
    folder: &Path,
) -> Result<Option<Finding>, FolderError> {
    let scorer = predictions.scorer;
    let score = metrics[&scorer.main_metric()];
    if !is_near_chance(scorer, score) {
        return Ok(None);
    }
    // Only older wattrig releases stored retries: a few images run again with other preprocessing.
    let retries =
        if folder.join(RetryLine::FILE).exists() { read_lines(folder)? } else { Vec::new() };
    let by_decoding =
        decoding_fixes(predictions.scoring, /* keys */ &[], &predictions.borrow_each());
    let by_decoding = best_fix(by_decoding, scorer, score);
    let by_preprocessing = best_fix(preprocessing_fixes(predictions, &retries), scorer, score);
    // A retry has few images, so it wins only if its interval lies wholly above the other fix's.
    let fix = match (by_decoding, by_preprocessing) {
        (Some(decoding), Some(retry)) if retry.score.low <= decoding.score.high => Some(decoding),
        (decoding, retry) => retry.or(decoding),
    };

    let mut message = format!("{} is near that of random guessing", describe_score(scorer, score));
    let search = record.data.evidence.as_ref();
    let help = match (fix, search.and_then(|search| search.rival.as_ref())) {
        // A `rival` beat the preprocessing that the study keys or the model's metadata require.
        (_, Some(rival)) => {
            message += &format!("; likely cause: {}", causes(&rival.keys));
            as_command_line(&rival.keys)
        }
        (Some(Fix { keys, score }), None) => {
            let score = describe_score(scorer, score);
            message += &format!("; likely cause: {}; a fix gives {score}", causes(&keys));
            as_command_line(&keys)
        }
        (None, None) => general_advice(record, &retries),
    };
    let finding = Finding::new(FindingCode::AccuracyNearChance, message, help);
    Ok(Some(finding.affecting(scorer.metric_names())))
}

/// Returns the best fix that clearly beats both guessing and the `current` score. In a tie, the
/// first fix wins, because it changes the fewest settings.
fn best_fix(mut fixes: Vec<Fix>, scorer: &dyn Scorer, current: Metric) -> Option<Fix> {
    fixes.retain(|&Fix { score, .. }| {
        score.n >= MIN_SAMPLES && !is_near_chance(scorer, score) && score.low > current.value
    });
    fixes.into_iter().reduce(|a, b| if b.score.value > a.score.value { b } else { a })
}

fn describe_score(scorer: &dyn Scorer, score: Metric) -> String {
    let samples = count_of(score.n, scorer.sample_noun());
    format!("{} on {samples}", format_name_and_score(scorer.main_metric(), score))
}

fn main_score(scorer: &dyn Scorer, predictions: &[&Prediction]) -> Metric {
    scorer.score(predictions)[&scorer.main_metric()]
}

fn is_near_chance(scorer: &dyn Scorer, score: Metric) -> bool {
    let lowest = score.low.or(score.value);
    lowest.zip(scorer.max_score_by_guessing()).is_some_and(|(low, chance)| low <= chance)
}

/// Scores the same answers with each other way to interpret them, such as another label offset.
/// `keys` are the settings that were already changed to get these answers.
fn decoding_fixes(scoring: &Scoring, keys: &[String], predictions: &[&Prediction]) -> Vec<Fix> {
    let fixes = scoring.alternatives().into_iter().map(|other| Fix {
        keys: [keys, &other.changes_from(scoring)].concat(),
        score: main_score(scorer_for(&other), predictions),
    });
    fixes.collect()
}

/// Scores each preprocessing that was retried, with each way to decode its answers.
fn preprocessing_fixes(predictions: &Predictions, retries: &[RetryLine]) -> Vec<Fix> {
    let Predictions { scoring, scorer, all, .. } = predictions;
    let by_index: HashMap<u32, _> = all.iter().map(|p| (p.sample.sample_index, p)).collect();
    let mut fixes = Vec::new();
    for retry in retries.chunk_by(|a, b| a.keys == b.keys) {
        if retry.iter().any(|line| line.answer.why_unreadable().is_some()) {
            continue;
        }
        let retried = retry.iter().map(|line| {
            let original = *by_index.get(&line.sample_index)?;
            Some(Prediction { answer: Some(line.answer.clone()), ..original.clone() })
        });
        let Some(retried) = retried.collect::<Option<Vec<_>>>() else { continue };
        let retried = retried.iter().collect_vec();
        let keys = &retry[0].keys;
        fixes.push(Fix { keys: keys.clone(), score: main_score(*scorer, &retried) });
        fixes.extend(decoding_fixes(scoring, keys, &retried));
    }
    fixes
}

/// Names the mistakes that the changed `keys` correct.
fn causes(keys: &[String]) -> String {
    let causes = keys.iter().map(|key| match key.split('=').next() {
        Some("label_offset") => "a label offset",
        Some("channel_order") => "swapped channels",
        Some("box_order") => "the order of a box's corners",
        Some("class_numbering") => "the numbering of the categories",
        Some("bin_content") => "what the samples' .bin files hold",
        _ => "a wrong normalisation",
    });
    causes.unique().join(" and ")
}

fn general_advice(record: &RunRecord, retries: &[RetryLine]) -> String {
    let Some(offset) = record.data.scoring.as_ref().and_then(Scoring::label_offset) else {
        // This is translation. Tensors lack a label offset too, but are never near chance.
        return "check that the references are in the model's target language, and that each \
                has the same line number as the sentence that it translates"
            .into();
    };
    let diagnosis = match record.data.evidence.is_some() || !retries.is_empty() {
        true => "no other label offset, channel order or common `mean` and `std` is clearly better",
        false => "a label offset, swapped channels or a wrong normalisation can cause this",
    };
    format!(
        "{diagnosis}. Use more images, or check that the labels use this model's class numbers \
         (`label_offset` is {offset}) and that the model expects this input: {}",
        record.data.preprocessing
    )
}
