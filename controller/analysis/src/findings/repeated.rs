//! Merges messages that repeat for many devices, sensors, hosts or runs into one, with a count.

use itertools::Itertools;
use wattrig_types::Fault;

use crate::findings::Finding;
use crate::notation::{and_more, count_of};

/// The most devices, sensors or hosts that a merged message names after the first one.
const MAX_OTHER_NAMES: usize = 3;

/// Merges a run's findings that differ only in their numbers and their device, sensor or host.
pub(crate) fn merge_similar_findings(findings: &[Finding]) -> Vec<Finding> {
    let mut merged = Vec::new();
    for group in group_similar(findings, are_similar_findings) {
        let subjects = group.iter().filter_map(|finding| finding.subject.as_ref());
        let names = subjects.map(|subject| subject.name.as_str()).unique().collect_vec();
        match &group[0].subject {
            Some(subject) if names.len() > 1 => {
                let message = with_other_names(&group[0].message, subject.kind, &names);
                merged.push(Finding { message, ..group[0].clone() });
            }
            _ => merged.extend(group.into_iter().cloned()),
        }
    }
    merged
}

/// Merges the faults that differ only in their device, sensor or host.
pub fn merge_similar_faults(faults: &[Fault]) -> Vec<Fault> {
    let merged = group_similar(faults, are_similar_faults).into_iter().map(|group| {
        let names = group.iter().filter_map(|fault| Some(FaultMessage::parse(fault)?.name));
        let names = names.unique().collect_vec();
        match FaultMessage::parse(group[0]) {
            Some(first) if names.len() > 1 => {
                let message = with_other_names(&group[0].message, first.kind, &names);
                Fault { message, ..group[0].clone() }
            }
            _ => group[0].clone(),
        }
    });
    merged.collect()
}

/// The parts of a message of the form "kind `name`: problem", such as "device `a`: it is slow".
struct FaultMessage<'a> {
    kind: &'static str,
    name: &'a str,
    problem: &'a str,
}

impl<'a> FaultMessage<'a> {
    fn parse(fault: &'a Fault) -> Option<Self> {
        // The kind may follow other text, as in "cells 1, 2: device `a`: it is slow".
        let (start, rest) = fault.message.split_once(" `")?;
        let kind = ["device", "sensor", "host"].into_iter().find(|kind| start.ends_with(kind))?;
        let (name, problem) = rest.split_once("`: ")?;
        Some(Self { kind, name, problem })
    }
}

fn are_similar_faults(one: &Fault, other: &Fault) -> bool {
    let both = FaultMessage::parse(one).zip(FaultMessage::parse(other));
    one.help == other.help && both.is_some_and(|(a, b)| a.kind == b.kind && a.problem == b.problem)
}

fn are_similar_findings(one: &Finding, other: &Finding) -> bool {
    let subjects = one.subject.as_ref().zip(other.subject.as_ref());
    subjects.is_some_and(|(a, b)| a.kind == b.kind)
        && one.code == other.code
        && one.severity == other.severity
        && one.affects == other.affects // The affected metrics.
        && one.help == other.help
        && letters_to_compare(&one.message).eq(letters_to_compare(&other.message))
}

/// Returns the letters of a message, without its numbers and without the names between backticks.
fn letters_to_compare(message: &str) -> impl Iterator<Item = char> {
    message.split('`').step_by(2).flat_map(str::chars).filter(|one| one.is_alphabetic())
}

/// Returns groups of similar items, in the order of their first items.
fn group_similar<T>(items: &[T], are_similar: fn(&T, &T) -> bool) -> Vec<Vec<&T>> {
    let mut groups: Vec<Vec<&T>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| are_similar(group[0], item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// Appends the other `names` to a `message` that is about the first of the `names`.
fn with_other_names(message: &str, kind: &str, names: &[&str]) -> String {
    let others = &names[1..];
    let listed = others.iter().take(MAX_OTHER_NAMES).join("`, `");
    let more = and_more(others.len().saturating_sub(MAX_OTHER_NAMES));
    format!("{message}. Likewise `{listed}`{more}: {} in all", count_of(names.len(), kind))
}

/// Merges the findings of a cell's runs. For each code and severity, it keeps the findings of the
/// first run that has them. It adds how many of the `repeats` planned runs have them, unless the
/// finding's cause is always common to all runs (`is_in_every_run`).
pub(crate) fn merge_findings_of_runs<'a>(
    runs: impl Iterator<Item = &'a [Finding]> + Clone,
    repeats: usize,
) -> Vec<Finding> {
    let mut merged: Vec<Finding> = Vec::new();
    for findings in runs.clone() {
        let count_before_this_run = merged.len();
        for finding in findings {
            if has_code_and_severity(&merged[..count_before_this_run], finding) {
                continue;
            }
            let mut finding = finding.clone();
            if repeats > 1 && !finding.code.spec().is_in_every_run {
                let count = runs.clone().filter(|run| has_code_and_severity(run, &finding)).count();
                finding.message = format!("in {count} of {repeats} runs: {}", finding.message);
            }
            merged.push(finding);
        }
    }
    merged
}

fn has_code_and_severity(findings: &[Finding], wanted: &Finding) -> bool {
    findings.iter().any(|one| one.code == wanted.code && one.severity == wanted.severity)
}

#[test]
fn faults_that_differ_only_in_their_device_are_merged() {
    fn fault(device: usize, problem: &str) -> Fault {
        Fault::new(problem, "fix it").prefixed(format!("device `{device}`"))
    }
    let mut faults = Vec::from_iter((0..128).map(|device| fault(device, "it is slow")));
    faults.insert(5, fault(5, "it is gone"));
    let merged = Vec::from_iter(merge_similar_faults(&faults).into_iter().map(|one| one.message));
    let slow = "device `0`: it is slow. Likewise `1`, `2`, `3` and 124 more: 128 devices in all";
    assert_eq!(merged, [slow, "device `5`: it is gone"]);
}
