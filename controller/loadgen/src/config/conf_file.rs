//! Applies a LoadGen conf file, such as `user.conf` or `audit.config`, to a [`Config`]. A line is
//! `model.scenario.key = value`. Of several lines with the same key, only the "winner" has effect.

use std::collections::BTreeMap;

use super::ScenarioName::{MultiStream, PeriodicMultiStream};
use super::conf_keys::{KeyMeaning, key_meaning};
use super::conf_syntax::{Assignment, ConfError, ConfLine, LineReports, parse_line};
use super::{Config, ScenarioName};

impl Config {
    /// Applies the text of a conf file, for the chosen scenario and `model`. For an `audit.config`,
    /// pass the model `*`, as LoadGen does. Lines that name a model then have no effect.
    ///
    /// From high to low priority: `model.scenario`, `*.scenario`, `model.*`, and `*.*`. Among lines
    /// of equal priority the last one wins. After an error nothing is applied. Returns a report on
    /// each line that set a value or has a warning.
    pub fn apply_conf(&mut self, text: &str, model: &str) -> Result<Vec<ConfLine>, ConfError> {
        let mut reports = LineReports::default();
        let mut assignments = Vec::new();
        for (number, line) in (1..).zip(text.split('\n')) {
            assignments.extend(parse_line(number, line, &mut reports)?);
        }
        let model_has_lines = model != "*" && assignments.iter().any(|line| line.model == model);
        assignments.retain(|assignment| {
            assignment.is_for_scenario(self.scenario(), &mut reports)
                && assignment.is_for_model(model, model_has_lines, &mut reports)
        });
        // After the sort, the last assignment to each key is the winner.
        assignments.sort_by_key(|assignment| (assignment.scenario != "*", assignment.model != "*"));
        let mut winners = BTreeMap::new();
        winners.extend(assignments.iter().map(|assignment| (assignment.key, assignment)));

        let mut changed = self.clone();
        for assignment in &assignments {
            let winner = winners[assignment.key];
            if winner.line == assignment.line {
                changed.assign(assignment, &mut reports)?;
            } else if assignment.loses_unexpectedly_to(winner) {
                let reason = format!("line {} overrides it", winner.line);
                reports.add_ignored(assignment.line, reason);
            }
        }
        *self = changed;
        reports.0.sort_by_key(|line| line.number);
        Ok(reports.0)
    }

    fn assign(&mut self, winner: &Assignment, reports: &mut LineReports) -> Result<(), ConfError> {
        let Assignment { line, key, value, .. } = *winner;
        match key_meaning(key, self.scenario()) {
            KeyMeaning::Sets(name, factor_to_setting_unit) => {
                let converted = value.convert(name, factor_to_setting_unit).map_err(|needed| {
                    let problem = format!("`{key}` cannot be {}", value.as_float);
                    ConfError::new(line, problem, format!("give {needed}"))
                })?;
                self.0.insert(name, converted.value);
                let warning =
                    (converted.read_as != value.as_float) // As when 2.5 is read as 2.
                        .then(|| {
                            format!("is read as {}, because LoadGen does so", converted.read_as)
                        });
                reports.0.push(ConfLine { number: line, sets: Some(name), warning });
            }
            KeyMeaning::TokenMetrics if value.as_integer != Some(1) => {} // Only 1 turns them on.
            KeyMeaning::TokenMetrics => {
                let problem = "wattrig has no token metrics (for language models)";
                return Err(ConfError::new(line, problem, "remove the line"));
            }
            KeyMeaning::ForOtherScenarios if winner.scenario == "*" => {}
            KeyMeaning::ForOtherScenarios => {
                reports.add_ignored(line, format!("{} has no `{key}`", self.scenario()));
            }
            KeyMeaning::Ignored(reason) => reports.add_ignored(line, reason),
            KeyMeaning::Unknown => reports.add_ignored(line, format!("LoadGen has no key `{key}`")),
        }
        Ok(())
    }
}

// One file can serve several models and scenarios. A line for another model or scenario therefore
// gets a warning only if it looks like a mistake, such as MultiStream in a PeriodicMultiStream run.
impl Assignment<'_> {
    fn is_for_scenario(&self, chosen: ScenarioName, reports: &mut LineReports) -> bool {
        let named = ScenarioName::all().find(|name| name.to_string() == self.scenario);
        if self.scenario == "*" || named == Some(chosen) {
            return true;
        }
        if named.is_none() {
            reports.add_ignored(self.line, format!("there is no scenario `{}`", self.scenario));
        } else if named == Some(MultiStream) && chosen == PeriodicMultiStream {
            reports.add_ignored(self.line, format!("this run's scenario is `{chosen}`"));
        }
        false
    }

    fn is_for_model(&self, model: &str, model_has_lines: bool, reports: &mut LineReports) -> bool {
        if self.model == "*" || self.model == model {
            return true;
        }
        if model == "*" {
            reports.add_ignored(self.line, "only lines for the model `*` apply in this file");
        } else if !model_has_lines {
            reports.add_ignored(self.line, format!("this run's model is `{model}`"));
        }
        false
    }

    /// Whether `winner` has the same model and scenario, or has the model `*` while this line names
    /// a model. Any other winner is simply more specific, which needs no warning.
    fn loses_unexpectedly_to(&self, winner: &Self) -> bool {
        let is_equally_specific = self.model == winner.model && self.scenario == winner.scenario;
        is_equally_specific || (self.model != "*" && winner.model == "*")
    }
}
