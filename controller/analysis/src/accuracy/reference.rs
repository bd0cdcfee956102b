//! Compares a target's answers with the answers that a reference device gave to the same samples.

use std::path::Path;

use wattrig_records::{FolderError, RunRecord};

use super::{Predictions, check_all_answered};
use crate::findings::{Finding, FindingCode};
use crate::metrics::{Metric, MetricName, Source};
use crate::notation::{count_of, format_name_and_score};
use crate::results::Run;

/// A clearly lower `agreement` gets a finding. On quantized models, correct runtimes reach 97-98%.
const MIN_AGREEMENT: f64 = 0.9;

/// Adds to `run` the agreement (the share of matching answers) and the reference's score. The
/// reference's predictions are read from `folder`, and are also passed to `on_read`.
pub(crate) fn compare_with_reference(
    run: &mut Run,
    record: &RunRecord,
    of_target: &Predictions,
    folder: &Path,
    on_read: impl FnOnce(&Predictions) -> Result<(), FolderError>,
) -> Result<(), FolderError> {
    let (Some(reference), None) = (&record.reference, &record.failure) else { return Ok(()) };
    let Some(scoring) = &reference.data.scoring else { return Ok(()) };
    let scorer = of_target.scorer;
    let samples = of_target.all.len();
    let device = &reference.device.name;
    let of_reference = Predictions::read(scoring, folder)?;
    on_read(&of_reference)?;
    if let Some(mut finding) = check_all_answered(&of_reference, samples) {
        finding.message = format!("on the reference `{device}`, {}", finding.message);
        run.findings.push(finding.affecting_only(Source::ReferenceAnswers));
        return Ok(());
    }
    let pairs = of_target.all.iter().zip(&of_reference.all);
    let answer_pairs = pairs.filter_map(|(a, b)| a.answer.as_ref().zip(b.answer.as_ref()));
    let agreed = answer_pairs.filter(|(a, b)| scorer.agree(a, b)).count();
    let agreement = Metric::proportion(agreed, samples);
    let name = scorer.main_metric();
    let score = scorer.score(&of_reference.borrow_each())[&name];
    run.metrics.insert(MetricName::Agreement, agreement);
    run.metrics.insert(MetricName::ReferenceAccuracy, score);
    // The whole 95% interval must be too low. A target with missing answers has no main score.
    if agreement.high < Some(MIN_AGREEMENT) && run.value(name).is_some() {
        let message = format!(
            "the reference `{device}`, running {}, agrees on only {agreed} of {}, and has {}",
            reference.model.name,
            count_of(samples, scorer.sample_noun()),
            format_name_and_score(name, score)
        );
        let help = "the devices got the same data, so a device or the model conversion is wrong; \
                    predictions.csv in accuracy/ and in reference/ has the answers of each device";
        let finding = Finding::new(FindingCode::AnswersDisagree, message, help);
        run.findings.push(finding.affecting(scorer.metric_names()));
    }
    Ok(())
}
