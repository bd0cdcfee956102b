//! What the labelled samples showed of the preprocessing.

use itertools::Itertools;
use wattrig_records::{DataRecord, Evidence, Origin, Origins, Rival, RunRecord, Step, Tried};

use super::Scorer;
use crate::findings::{Finding, FindingCode};
use crate::notation::counted;

/// A pool's other files of the model, and a reference's, each have their own preprocessing.
pub(super) fn findings(record: &RunRecord, task: &dyn Scorer) -> Vec<Finding> {
    let pooled = record.devices.iter().filter_map(|one| one.model.as_ref().zip(one.data.as_ref()));
    let reference = record.reference.iter().map(|reference| (&reference.model, &reference.data));
    let others = pooled.chain(reference).filter(|(model, _)| model.sha256 != record.model.sha256);
    let mut findings = of_data(&record.data, task);
    for (model, data) in others.unique_by(|(model, _)| model.sha256) {
        findings.extend(of_data(data, task).into_iter().map(|finding| Finding {
            message: format!("for {} ({}), {}", model.name, model.format, finding.message),
            help: format!("{}. Keys apply to every file of the model", finding.help),
            ..finding
        }));
    }
    findings
}

fn of_data(data: &DataRecord, task: &dyn Scorer) -> Vec<Finding> {
    let Some((origins, evidence)) = data.origins.as_ref().zip(data.evidence.as_ref()) else {
        return Vec::new();
    };
    [chosen(origins, evidence, task), disputed(origins, evidence, task)]
        .into_iter()
        .flatten()
        .collect()
}

pub(super) fn as_flags(keys: &[String]) -> String {
    keys.iter().map(|key| format!("--set {key}")).join(" ")
}

fn chosen(origins: &Origins, evidence: &Evidence, task: &dyn Scorer) -> Option<Finding> {
    let steps = origins.steps_from(Origin::Evidence);
    let (used, others) = evidence.tried.split_first().filter(|_| !steps.is_empty())?;
    let mut message = format!("nothing gives the model's {}", steps.iter().join(" or "));
    let Tried { name, samples, .. } = used;
    let labelled = counted(*samples, &format!("labelled {}", task.sample_noun()));
    message += &match evidence.is_conclusive {
        true => format!(", so {labelled} chose {name}"),
        false => {
            format!(", and {labelled} could not tell, so it is taken to be {name}")
        }
    };
    for (is_beaten, lead) in [(true, "Clearly worse"), (false, "Not told from it")] {
        let names = others.iter().filter(|one| one.is_beaten == is_beaten).map(|one| &one.name);
        let names = names.format(", ").to_string();
        if !names.is_empty() {
            message += &format!(". {lead}: {names}");
        }
    }
    // Images favour whichever crop suits them, so the best one need not be the makers'.
    if origins.steps.get(&Step::Resizing) == Some(&Origin::Assumed) {
        message += ". The score is for the default resizing; the model's own config.json or \
                    preprocessor_config.json beside it would give the right one";
    }
    let help = format!("to pin it: {}", as_flags(&evidence.keys));
    Some(
        Finding::new(FindingCode::PreprocessChosen, message, help)
            .only_metrics(task.metric_names()),
    )
}

fn disputed(origins: &Origins, evidence: &Evidence, task: &dyn Scorer) -> Option<Finding> {
    let rival = evidence.rival.as_ref()?;
    let steps: Vec<Step> = rival.keys.iter().map(|key| Step::of_key(key)).unique().collect();
    let sources = steps.iter().filter_map(|step| origins.steps.get(step));
    // The evidence chose around a key that gave half of a step, such as `mean` alone.
    let source = sources.min().copied().filter(|&origin| origin != Origin::Evidence);
    let source = origins.name_of(source.unwrap_or(Origin::Keys));
    let Rival { samples, merit, used, .. } = rival;
    let mut message = format!(
        "the {} by {source} was used, but another does clearly better: it scores {:.0}% against {:.0}% on {}",
        steps.iter().join(" and "),
        merit.score * 100.0,
        used.score * 100.0,
        counted(*samples, task.sample_noun()),
    );
    if merit.confidence != merit.score || used.confidence != used.score {
        message += &format!(
            ", and gives the right class a mean probability of {:.2} against {:.2}",
            merit.confidence, used.confidence
        );
    }
    let help = format!("to use the other: {}", as_flags(&rival.keys));
    Some(
        Finding::new(FindingCode::PreprocessDisputed, message, help)
            .only_metrics(task.metric_names()),
    )
}
