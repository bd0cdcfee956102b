//! How a run's image preprocessing was chosen. A *choice* is one possible preprocessing.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepOrigins {
    /// What decided each preprocessing step. A step that the data does not need is left out.
    pub steps: BTreeMap<PreprocessingStep, Origin>,
    /// What [`Origin::Model`] stands for, such as `its preprocessor_config.json`.
    pub model: Option<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum PreprocessingStep {
    Resizing,
    Scaling, // Of the pixel values, by the study keys `mean` and `std`.
    #[strum(to_string = "channel order")]
    ChannelOrder,
    /// Matching answers to labels: the model's class numbers, and the order of a box's coordinates.
    #[strum(to_string = "label numbering")]
    Labels,
}

/// What decided a step. The first of these that gives a value wins: the user's study keys, the
/// catalogue of published models, the model's own files, and the search on labelled images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Keys,
    Catalogue,
    Model,
    Evidence, // The search on labelled images.
    /// The data lists as many classes as the model has, so its class numbers are used unchanged.
    Data,
    /// The default, because the search found no clearly better choice.
    Usual,
    /// The default, without a search.
    Assumed,
}

/// The result of the search, which tries choices on some labelled samples before the accuracy pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PreprocessingSearch {
    pub device: String,
    /// How many inferences the search made, and its duration without the loading of the model.
    pub inferences: usize,
    pub duration_ns: i64,
    /// The study keys of the winning choice, each as `KEY=VALUE`.
    pub keys: Vec<String>,
    /// The winning choice did clearly better than chance. "Clearly" means by a statistical test.
    pub is_conclusive: bool,
    /// The choices that the user's study keys and the model's files allow. The first is the winner.
    pub tried: Vec<TriedChoice>,
    /// A choice that those keys or files ruled out, but that did clearly better than the winner.
    pub rival: Option<ExcludedChoice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TriedChoice {
    pub name: String, // A description, shown to the user.
    pub keys: Vec<String>,
    /// How many samples were tried. A choice gets no more samples once another has beaten it.
    pub samples: usize,
    /// This choice's mean score over the samples that were tried.
    pub merit: ChoiceScore,
    pub is_beaten: bool, // Another choice did clearly better.
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExcludedChoice {
    /// The study keys in which this choice differs from the winner.
    pub keys: Vec<String>,
    pub samples: usize,
    /// This choice's mean score on the samples.
    pub merit: ChoiceScore,
    pub used: ChoiceScore, // The winner's mean score on the same samples.
}

/// How well an answer fits its ground truth. Both numbers go from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChoiceScore {
    /// 1 for the right class, or a detector's mean average precision on the image.
    pub score: f64,
    /// A classifier's probability for the right class. For a detector it equals the field above. It
    /// can change while the best class does not, so it tells pixel scalings apart on fewer images.
    pub confidence: f64,
}

impl StepOrigins {
    pub fn name_of(&self, origin: Origin) -> String {
        match origin {
            Origin::Keys => "the keys".into(),
            Origin::Catalogue => "the catalogue".into(),
            Origin::Model => self.model.clone().unwrap_or("the model".into()),
            Origin::Evidence => "the labelled images".into(),
            Origin::Data => "the data".into(),
            Origin::Usual => "default, as the labelled images show nothing better".into(),
            Origin::Assumed => "default".into(),
        }
    }

    pub fn steps_from(&self, origin: Origin) -> Vec<PreprocessingStep> {
        self.steps.iter().filter(|(_, from)| **from == origin).map(|(&step, _)| step).collect()
    }
}

impl fmt::Display for StepOrigins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origins = self.steps.values().copied().sorted().dedup();
        let mut parts = origins.map(|origin| {
            format!("{} by {}", self.steps_from(origin).iter().join(", "), self.name_of(origin))
        });
        f.write_str(&parts.join("; "))
    }
}

impl PreprocessingStep {
    /// Returns the step that `setting`, a `KEY=VALUE`, belongs to.
    pub fn of_setting(setting: &str) -> Self {
        match setting.split('=').next() {
            Some("resize" | "crop_share" | "interpolation") => Self::Resizing,
            Some("channel_order") => Self::ChannelOrder,
            Some("label_offset" | "box_order" | "class_numbering") => Self::Labels,
            _ => Self::Scaling,
        }
    }
}
