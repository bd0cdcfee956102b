//! Lists the choices that are tried on labelled images, to find the model's preprocessing.

use wattrig_records::Scoring;

use crate::data_set::DataSet;
use crate::images::PreprocessingChoice;

/// One way to preprocess the images, together with one way to compare the answers with the labels.
#[derive(Clone)]
pub(super) struct Choice {
    pub preprocessing: PreprocessingChoice,
    pub scoring: Scoring, // How answers are compared with labels, such as the label offset.
    /// The study keys, as `key=value`, in which `scoring` differs from the data's initial scoring.
    scoring_changes: Vec<String>,
    /// It may win: neither the study keys, the model's metadata, the catalogue nor the range of the
    /// labels rule it out. Other choices are tried only to warn if one of them does clearly better.
    pub is_allowed: bool,
}

/// The first choice is the one that `data` uses before the search.
pub(super) fn all_choices(data: &DataSet) -> Vec<Choice> {
    let initial_scoring = data.scoring().expect("the search runs only on scored data");
    let preprocessings = data.images().preprocessing_choices();
    let mut choices = Vec::new();
    for scoring in [initial_scoring.clone()].into_iter().chain(initial_scoring.alternatives()) {
        let is_scoring_allowed = data.allows_scoring(&scoring);
        for preprocessing in &preprocessings {
            choices.push(Choice {
                preprocessing: preprocessing.clone(),
                scoring: scoring.clone(),
                scoring_changes: scoring.changes_from(initial_scoring),
                is_allowed: is_scoring_allowed && preprocessing.is_allowed,
            });
        }
    }
    choices
}

impl Choice {
    /// Returns the study keys that select this choice, each in the form `key=value`.
    pub fn keys(&self) -> Vec<String> {
        [self.preprocessing.keys.clone(), self.scoring.keys()].concat()
    }

    /// Returns the name to show: what differs from `winner`, or a full description of the winner.
    /// `self` must not differ from `winner` in both its scoring and its preprocessing.
    pub fn name_relative_to(&self, winner: &Self) -> String {
        let differences = self.scoring.changes_from(&winner.scoring);
        let has_same_preprocessing = self.preprocessing.keys == winner.preprocessing.keys;
        if !differences.is_empty() {
            differences.join(" and ")
        } else if has_same_preprocessing && !self.scoring_changes.is_empty() {
            format!("{} with {}", self.preprocessing.name, self.scoring_changes.join(" and "))
        } else {
            self.preprocessing.name.clone()
        }
    }
}
