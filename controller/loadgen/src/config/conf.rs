//! `user.conf` and `audit.config`: read as the original reads them, but never in silence.

use std::collections::BTreeMap;

use super::keys::{Meaning, Number, meaning};
use super::{Config, ScenarioName};

/// A line of a conf file that made a setting, or that does not do what it seems to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConfLine {
    /// From 1.
    pub number: usize,
    /// The setting that took its value.
    pub sets: Option<&'static str>,
    /// Why it is dropped, or how it is read.
    pub warning: Option<String>,
}

/// A line for which the original rejects the whole file, or that asks for the impossible.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {number}: {problem}")]
#[non_exhaustive]
pub struct ConfError {
    /// From 1.
    pub number: usize,
    /// What is wrong with it.
    pub problem: String,
    /// How to write it.
    pub remedy: String,
}

/// `model.scenario.key = value`
#[derive(Clone, Copy)]
struct Entry<'a> {
    number: usize,
    model: &'a str,
    scenario: &'a str,
    key: &'a str,
    value: Number,
}

/// The lines that have something to say, as they are found.
#[derive(Default)]
struct Report(Vec<ConfLine>);

impl Config {
    /// Applies the text of a conf file for this scenario and `model`. The original reads an
    /// `audit.config` with the model `*`, so that lines which name a model do nothing.
    ///
    /// Within the file `model.scenario` beats `*.scenario`, which beats `model.*`, which beats
    /// `*.*`; among equals the last wins. On an error nothing is applied.
    pub fn apply_conf(&mut self, text: &str, model: &str) -> Result<Vec<ConfLine>, ConfError> {
        let (mut report, mut entries) = (Report::default(), Vec::new());
        for (number, line) in (1..).zip(text.split('\n')) {
            entries.extend(parse(number, line, &mut report)?);
        }
        let scenario = self.scenario();
        let names_model = entries.iter().any(|entry| entry.model == model && model != "*");
        entries.retain(|entry| entry.applies(model, scenario, names_model, &mut report));
        entries.sort_by_key(|entry| (entry.scenario != "*", entry.model != "*"));

        let mut applied = self.clone();
        let mut winners = BTreeMap::new();
        winners.extend(entries.iter().map(|entry| (entry.key, entry)));
        for entry in &entries {
            let winner = winners[entry.key];
            if winner.number == entry.number {
                applied.apply_entry(entry, &mut report)?;
            } else if entry.is_lost_to(winner) {
                report.dropped(entry.number, format!("line {} takes its place", winner.number));
            }
        }
        *self = applied;
        report.0.sort_by_key(|line| line.number);
        Ok(report.0)
    }

    fn apply_entry(&mut self, entry: &Entry, report: &mut Report) -> Result<(), ConfError> {
        let Entry { number, key, value, .. } = *entry;
        match meaning(key, self.scenario()) {
            Meaning::Sets(name, factor) => {
                let (setting, taken) = value.read_as(name, factor).map_err(|needed| {
                    error(
                        number,
                        format!("`{key}` cannot be {}", value.real),
                        format!("give {needed}"),
                    )
                })?;
                self.0.insert(name, setting);
                let warning = (taken != value.real)
                    .then(|| format!("is read as {taken}, as LoadGen reads it"));
                report.0.push(ConfLine { number, sets: Some(name), warning });
            }
            Meaning::Tokens if value.whole == Some(1) => {
                return Err(error(number, "wattrig has no token metrics", "remove the line"));
            }
            Meaning::OtherScenario if entry.scenario == "*" => {}
            Meaning::OtherScenario => {
                report.dropped(number, format!("{} has no `{key}`", self.scenario()));
            }
            Meaning::Unread(reason) => report.dropped(number, reason),
            Meaning::Unknown => report.dropped(number, format!("LoadGen has no key `{key}`")),
            Meaning::Tokens => {}
        }
        Ok(())
    }
}

impl Entry<'_> {
    /// A file may well serve several models and scenarios, so a line for another is worth a
    /// warning only if that looks like a slip: `names_model` says that some line is for ours.
    fn applies(
        &self,
        model: &str,
        run: ScenarioName,
        names_model: bool,
        report: &mut Report,
    ) -> bool {
        let scenario = ScenarioName::all().find(|name| name.to_string() == self.scenario);
        if self.scenario != "*" && scenario != Some(run) {
            if scenario.is_none() {
                report.dropped(self.number, format!("there is no scenario `{}`", self.scenario));
            } else if (scenario, run)
                == (Some(ScenarioName::MultiStream), ScenarioName::PeriodicMultiStream)
            {
                report.dropped(self.number, format!("this run's scenario is `{run}`"));
            }
            return false;
        }
        let applies = self.model == "*" || self.model == model;
        if !applies && model == "*" {
            report.dropped(self.number, "only lines for the model `*` count in this file");
        } else if !applies && !names_model {
            report.dropped(self.number, format!("this run's model is `{model}`"));
        }
        applies
    }

    /// Whether it loses to a line that is no more specific. A general line is there to be beaten.
    fn is_lost_to(&self, winner: &Self) -> bool {
        (self.model, self.scenario) == (winner.model, winner.scenario)
            || self.model != "*" && winner.model == "*"
    }
}

fn parse<'a>(
    number: usize,
    line: &'a str,
    report: &mut Report,
) -> Result<Option<Entry<'a>>, ConfError> {
    // C's `isspace`.
    let words = line.split([' ', '\t', '\r', '\x0b', '\x0c']).filter(|word| !word.is_empty());
    let (name, values) = match &words.collect::<Vec<_>>()[..] {
        [] | ["#", ..] => return Ok(None),
        [word] | [word, "#", ..] => {
            if !word.starts_with('#') {
                let lack = if word.contains('=') {
                    "`=` needs a space on each side"
                } else {
                    "it has no `=`"
                };
                report.dropped(number, lack);
            }
            return Ok(None);
        }
        [name, "=", values @ ..] => (*name, values.to_vec()),
        [first, ..] if first.starts_with('#') => {
            return Err(error(
                number,
                "`#` starts a comment only as a word of its own",
                "put a space after it",
            ));
        }
        _ => {
            let remedy = "write `model.scenario.key = value`, with a space on each side of `=`";
            return Err(error(number, "its second word is not `=`", remedy));
        }
    };
    let read = |word: &&str| {
        Number::parse(word).ok_or_else(|| match word.starts_with('#') {
            true => error(number, "a comment may not follow `=`", "move it to a line of its own"),
            false => error(
                number,
                format!("`{word}` is not a number"),
                "give a plain number, with no unit or quotes; 1 is true",
            ),
        })
    };
    let values: Vec<Number> = values.iter().map(read).collect::<Result<_, _>>()?;
    // A model's name may have dots of its own.
    let parts: Vec<&str> = name.rsplitn(3, '.').collect();
    match (&parts[..], values.last()) {
        // Commented out without a space: the original takes it for another model's line.
        _ if name.starts_with('#') => {}
        (&[key, scenario, model], Some(&value)) => {
            if values.len() > 1 {
                report.warn(number, "has several values, and only the last counts".into());
            }
            return Ok(Some(Entry { number, model, scenario, key, value }));
        }
        (_, None) => report.dropped(number, "it has no value"),
        _ => report.dropped(
            number,
            "its name is not `model.scenario.key`; either of the first two may be `*`",
        ),
    }
    Ok(None)
}

impl Report {
    fn warn(&mut self, number: usize, warning: String) {
        self.0.push(ConfLine { number, sets: None, warning: Some(warning) });
    }

    fn dropped(&mut self, number: usize, reason: impl std::fmt::Display) {
        self.warn(number, format!("is dropped: {reason}"));
    }
}

fn error(number: usize, problem: impl Into<String>, remedy: impl Into<String>) -> ConfError {
    ConfError { number, problem: problem.into(), remedy: remedy.into() }
}
