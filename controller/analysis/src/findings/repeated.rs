//! What many devices, sensors or hosts have alike is said once, with their count.

use itertools::Itertools;
use wattrig_types::Fault;

use crate::findings::Finding;
use crate::notation::counted;

/// Beside the one that the message is about.
const MAX_NAMED: usize = 3;

/// One run's findings, with those that several subjects have as one.
pub(crate) fn merge_similar_findings(findings: &[Finding]) -> Vec<Finding> {
    let mut once = Vec::new();
    for group in groups(findings, is_alike_finding) {
        let subjects = group.iter().filter_map(|finding| finding.subject.as_ref());
        let names = subjects.map(|subject| subject.name.as_str()).unique().collect_vec();
        match group[0].subject.as_ref().filter(|_| names.len() > 1) {
            Some(subject) => {
                let message = with_others(&group[0].message, subject.kind, &names);
                once.push(Finding { message, ..group[0].clone() });
            }
            None => once.extend(group.into_iter().cloned()),
        }
    }
    once
}

/// The faults, with those that differ only in their device, sensor or host as one.
pub fn merge_similar_faults(faults: &[Fault]) -> Vec<Fault> {
    let merged = groups(faults, is_alike_fault).into_iter().map(|group| {
        let names = group.iter().filter_map(|fault| Some(Placed::of(fault)?.name));
        let names = names.unique().collect_vec();
        match Placed::of(group[0]).filter(|_| names.len() > 1) {
            Some(first) => {
                let message = with_others(&group[0].message, first.kind, &names);
                Fault { message, ..group[0].clone() }
            }
            None => group[0].clone(),
        }
    });
    merged.collect()
}

/// A message that starts with its place, such as "device `a`: …".
struct Placed<'a> {
    kind: &'static str,
    name: &'a str,
    rest: &'a str,
}

impl<'a> Placed<'a> {
    fn of(fault: &'a Fault) -> Option<Self> {
        // A study names the cells first.
        let (start, named) = fault.message.split_once(" `")?;
        let kind = ["device", "sensor", "host"].into_iter().find(|kind| start.ends_with(kind))?;
        let (name, rest) = named.split_once("`: ")?;
        Some(Self { kind, name, rest })
    }
}

fn is_alike_fault(one: &Fault, other: &Fault) -> bool {
    let both = Placed::of(one).zip(Placed::of(other));
    one.help == other.help && both.is_some_and(|(a, b)| a.kind == b.kind && a.rest == b.rest)
}

fn is_alike_finding(one: &Finding, other: &Finding) -> bool {
    let subjects = one.subject.as_ref().zip(other.subject.as_ref());
    subjects.is_some_and(|(a, b)| a.kind == b.kind)
        && one.code == other.code
        && one.severity == other.severity
        && one.affects == other.affects
        && one.help == other.help
        && wording(&one.message).eq(wording(&other.message))
}

/// A message's letters, without the names between backticks. Its numbers may differ too.
fn wording(message: &str) -> impl Iterator<Item = char> {
    message.split('`').step_by(2).flat_map(str::chars).filter(|one| one.is_alphabetic())
}

/// In the order of their first items.
fn groups<T>(items: &[T], is_alike: fn(&T, &T) -> bool) -> Vec<Vec<&T>> {
    let mut groups: Vec<Vec<&T>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| is_alike(group[0], item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// `message` is about the first of the `names`.
fn with_others(message: &str, kind: &str, names: &[&str]) -> String {
    let others = &names[1..];
    let named = others[..others.len().min(MAX_NAMED)].join("`, `");
    let more = match others.len().saturating_sub(MAX_NAMED) {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    format!("{message}. Likewise `{named}`{more}: {} in all", counted(names.len(), kind))
}

/// Each kind of finding as the first run to have it put it, with the number of runs that had it.
pub(crate) fn merge_runs<'a>(
    runs: impl Iterator<Item = &'a [Finding]> + Clone,
    repeats: usize,
) -> Vec<Finding> {
    let alike = |a: &Finding, b: &Finding| (a.code, a.severity) == (b.code, b.severity);
    let mut merged: Vec<Finding> = Vec::new();
    for findings in runs.clone() {
        let earlier = merged.len();
        for finding in findings {
            if merged[..earlier].iter().any(|other| alike(finding, other)) {
                continue;
            }
            let mut finding = finding.clone();
            if repeats > 1 && !finding.code.spec().is_in_every_run {
                let count =
                    runs.clone().filter(|run| run.iter().any(|f| alike(f, &finding))).count();
                finding.message = format!("in {count} of {repeats} runs: {}", finding.message);
            }
            merged.push(finding);
        }
    }
    merged
}

#[test]
fn faults_that_differ_only_in_their_device_are_told_once() {
    let fault =
        |name: usize, what: &str| Fault::new(what, "mend it").within(format!("device `{name}`"));
    let mut faults = Vec::from_iter((0..128).map(|name| fault(name, "it is slow")));
    faults.insert(5, fault(5, "it is gone"));
    let told = Vec::from_iter(merge_similar_faults(&faults).into_iter().map(|fault| fault.message));
    let slow = "device `0`: it is slow. Likewise `1`, `2`, `3` and 124 more: 128 devices in all";
    assert_eq!(told, [slow, "device `5`: it is gone"]);
}
