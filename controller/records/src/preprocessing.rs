//! Where a run's preprocessing came from, and what the labelled samples showed of it.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origins {
    /// A step that the data has no need of is left out.
    pub steps: BTreeMap<Step, Origin>,
    /// What [`Origin::Model`] stands for, such as `its preprocessor_config.json`.
    pub model: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Resizing,
    Scaling,
    ChannelOrder,
    /// How answers are held against labels: the label offset, and a detector's order and numbering.
    Labels,
}

/// The first four are in the order in which they are asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Keys,
    Catalogue,
    Model,
    Evidence,
    /// The data's own files list as many classes as the model has.
    Data,
    /// The usual way, since the labelled samples showed no other to be clearly better.
    Usual,
    /// The usual way, untried.
    Assumed,
}

/// The choices that were tried on some labelled samples, before the accuracy pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// What gave the answers.
    pub device: String,
    /// What it took, once the device had loaded the model.
    pub inferences: usize,
    pub duration_ns: i64,
    /// What was used, each as `--set` takes it.
    pub keys: Vec<String>,
    /// What was used did clearly better than chance.
    pub is_conclusive: bool,
    /// The choices that were open. The first is the one that was used.
    pub tried: Vec<Tried>,
    /// A choice that the keys or the model ruled out, and that did clearly better.
    pub rival: Option<Rival>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tried {
    /// For people.
    pub name: String,
    pub keys: Vec<String>,
    /// A choice is tried no further once it is beaten.
    pub samples: usize,
    /// The mean over those samples.
    pub merit: Merit,
    pub is_beaten: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rival {
    /// Those in which it differs from what was used.
    pub keys: Vec<String>,
    pub samples: usize,
    /// Its mean over those samples, and the mean of what was used.
    pub merit: Merit,
    pub used: Merit,
}

/// How well an answer fits its truth. Both go from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Merit {
    /// 1 for the right class, or a detector's mAP on that image.
    pub score: f64,
    /// The probability that a classifier gave the right class. It moves with every image, while few
    /// answers change, so it tells two scalings apart on fewer images. A detector's is its score.
    pub confidence: f64,
}

impl Origins {
    /// For people.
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

    pub fn steps_from(&self, origin: Origin) -> Vec<Step> {
        self.steps.iter().filter(|(_, from)| **from == origin).map(|(&step, _)| step).collect()
    }
}

impl fmt::Display for Origins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origins = self.steps.values().copied().sorted().dedup();
        let mut parts = origins.map(|origin| {
            format!("{} by {}", self.steps_from(origin).iter().join(", "), self.name_of(origin))
        });
        f.write_str(&parts.join("; "))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Resizing => "resizing",
            Self::Scaling => "scaling",
            Self::ChannelOrder => "channel order",
            Self::Labels => "label numbering",
        })
    }
}

impl Step {
    /// The step that a key belongs to. `setting` is as `--set` takes it.
    pub fn of_key(setting: &str) -> Self {
        match setting.split('=').next() {
            Some("resize" | "crop_share" | "interpolation") => Self::Resizing,
            Some("channel_order") => Self::ChannelOrder,
            Some("label_offset" | "box_order" | "class_numbering") => Self::Labels,
            _ => Self::Scaling,
        }
    }
}
