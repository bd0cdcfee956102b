//! Reports the result of the preprocessing search, which tries several ways to turn an image into
//! a tensor, and scores each way on some labelled samples. Its result is stored as `evidence`.
//! `origins` says what decided each step: study keys, the model, the search or a default.

use itertools::{Itertools, chain};
use wattrig_records::{
    DataRecord, ExcludedChoice, Origin, PreprocessingStep, RunRecord, TriedChoice,
};

use super::Scorer;
use crate::findings::{Finding, FindingCode};
use crate::notation::count_of;

/// Returns findings for each model variant: a pool or a reference device may use other formats.
pub(super) fn findings(record: &RunRecord, scorer: &dyn Scorer) -> Vec<Finding> {
    let pooled = record.devices.iter().filter_map(|one| one.model.as_ref().zip(one.data.as_ref()));
    let reference = record.reference.iter().map(|reference| (&reference.model, &reference.data));
    let others = pooled.chain(reference).filter(|(model, _)| model.sha256 != record.model.sha256);
    let mut findings = search_findings(&record.data, scorer);
    for (model, data) in others.unique_by(|(model, _)| model.sha256) {
        findings.extend(search_findings(data, scorer).into_iter().map(|finding| Finding {
            message: format!("for {} ({}), {}", model.name, model.format, finding.message),
            help: format!("{}. These keys apply to all formats of the model", finding.help),
            ..finding
        }));
    }
    findings
}

fn search_findings(data: &DataRecord, scorer: &dyn Scorer) -> Vec<Finding> {
    chain(chosen_by_search(data, scorer), better_alternative(data, scorer)).collect()
}

pub(super) fn as_command_line(keys: &[String]) -> String {
    keys.iter().map(|key| format!("--set {key}")).join(" ")
}

/// Returns a finding if the search (`Origin::Evidence`) chose a step that nothing else specified.
fn chosen_by_search(data: &DataRecord, scorer: &dyn Scorer) -> Option<Finding> {
    let (origins, evidence) = data.origins.as_ref().zip(data.evidence.as_ref())?;
    let steps = origins.steps_from(Origin::Evidence);
    if steps.is_empty() {
        return None;
    }
    let (winner, others) = evidence.tried.split_first()?;
    let TriedChoice { name, samples, .. } = winner;
    let mut message = format!("nothing specifies the model's {}", steps.iter().join(" or "));
    let labelled = count_of(*samples, &format!("labelled {}", scorer.sample_noun()));
    message += &match evidence.is_conclusive {
        true => format!(", so {labelled} chose {name}"),
        false => format!(", and {labelled} could not tell which is right, so {name} is assumed"),
    };
    for (is_beaten, heading) in [(true, "Clearly worse"), (false, "Not clearly worse")] {
        let names = others.iter().filter(|one| one.is_beaten == is_beaten).map(|one| &one.name);
        let names = names.format(", ").to_string();
        if !names.is_empty() {
            message += &format!(". {heading}: {names}");
        }
    }
    // Resizing is not searched: the best crop on these images may not be the model's own crop.
    if origins.steps.get(&PreprocessingStep::Resizing) == Some(&Origin::Assumed) {
        message += ". The score is for the default resizing; for the model's own resizing, put its \
                    config.json or preprocessor_config.json beside the model's file";
    }
    // `evidence.keys` are the `KEY=VALUE` settings that give the chosen steps without a search.
    let help = format!("to keep this choice, add {}", as_command_line(&evidence.keys));
    let finding = Finding::new(FindingCode::PreprocessChosen, message, help);
    Some(finding.affecting(scorer.metric_names()))
}

/// Returns a finding if a specified step scores clearly worse than an alternative.
fn better_alternative(data: &DataRecord, scorer: &dyn Scorer) -> Option<Finding> {
    let (origins, evidence) = data.origins.as_ref().zip(data.evidence.as_ref())?;
    // `rival` scored clearly better, but the keys or the model specified another choice.
    let rival = evidence.rival.as_ref()?;
    let steps: Vec<PreprocessingStep> =
        rival.keys.iter().map(|key| PreprocessingStep::of_setting(key)).unique().collect();
    // The smallest `Origin` overrides the others: the keys, then the catalogue, then the model.
    let deciding_origin = steps.iter().filter_map(|step| origins.steps.get(step)).min();
    // If a key gave half of a step, such as `mean` without `std`, the search chose the other half.
    // The message then says that the keys specified the step.
    let origin = deciding_origin.copied().filter(|&origin| origin != Origin::Evidence);
    let origin = origins.name_of(origin.unwrap_or(Origin::Keys));
    let ExcludedChoice { samples, merit: better, used, .. } = rival; // Mean top-1, or mean mAP.
    let mut message = format!(
        "the {} given by {origin} was used, but another does clearly better: it scores \
         {:.0}% against {:.0}% on {}",
        steps.iter().join(" and "),
        better.score * 100.0,
        used.score * 100.0,
        count_of(*samples, scorer.sample_noun()),
    );
    // `confidence` is a classifier's probability for the right class, or else equals `score`.
    if better.confidence != better.score || used.confidence != used.score {
        message += &format!(
            ", and gives the right class a mean probability of {:.2} against {:.2}",
            better.confidence, used.confidence
        );
    }
    let help = format!("use the better choice: {}", as_command_line(&rival.keys));
    let finding = Finding::new(FindingCode::PreprocessDisputed, message, help);
    Some(finding.affecting(scorer.metric_names()))
}
