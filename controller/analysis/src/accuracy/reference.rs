//! A target's answers, held against those of a reference device.

use std::path::Path;

use wattrig_records::{FolderError, RunRecord};

use super::{Prediction, Predictions, missing};
use crate::findings::{Finding, FindingCode};
use crate::metrics::{Metric, MetricName, Source};
use crate::notation::{counted, labelled_score};
use crate::results::Run;

/// Two sound runtimes differ in 2 or 3% of a quantized network's answers.
const MIN_AGREEMENT: f64 = 0.9;

/// `folder` has the reference's pass. `on_read` is given the reference's predictions.
pub(crate) fn hold_against(
    run: &mut Run,
    record: &RunRecord,
    ours: &Predictions,
    folder: &Path,
    on_read: impl FnOnce(&Predictions) -> Result<(), FolderError>,
) -> Result<(), FolderError> {
    let finished = record.reference.as_ref().filter(|_| record.failure.is_none());
    let Some((reference, scoring)) =
        finished.and_then(|one| Some((one, one.data.scoring.as_ref()?)))
    else {
        return Ok(());
    };
    let (task, n, device) = (ours.scorer, ours.all.len(), &reference.device.name);
    let theirs = Predictions::read(scoring, folder)?;
    on_read(&theirs)?;
    if let Some(mut finding) = missing(&theirs, n, &MetricName::needing(Source::ReferenceAnswers)) {
        finding.message = format!("on the reference `{device}`, {}", finding.message);
        run.findings.push(finding);
        return Ok(());
    }
    let agree = |(own, other): &(&Prediction, &Prediction)| {
        own.answer.as_ref().zip(other.answer.as_ref()).is_some_and(|(a, b)| task.agree(a, b))
    };
    let agreed = ours.all.iter().zip(&theirs.all).filter(agree).count();
    let (agreement, name) = (Metric::proportion(agreed, n), task.metric_names()[0]);
    let score = task.score(&theirs.select(|_| true))[&name];
    run.metrics
        .extend([(MetricName::Agreement, agreement), (MetricName::ReferenceAccuracy, score)]);
    if agreement.high < Some(MIN_AGREEMENT) && run.value(name).is_some() {
        run.findings.push(Finding::new(FindingCode::AnswersDisagree, format!(
                "the reference `{device}`, running {}, agrees on only {agreed} of {}, and has {}",
                reference.model.name,
                counted(n, task.sample_noun()),
                labelled_score(name, score)
            ), "both had the same data, so the cause is the device or the model's conversion; \
             predictions.csv in accuracy/ and in reference/ has each one's answers").only_metrics(task.metric_names()));
    }
    Ok(())
}
