//! The rules by which a model's answers are checked against the ground truth.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The rules for one kind of workload. The JSON has no tag: its fields show which variant it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Scoring {
    Classification(Classification),
    Detection(Detection),
    Translation(Translation),
    Combinations(Combinations),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Classification {
    pub classes: usize, // The number of classes in the model's output.
    /// The model's class `label + label_offset` is the right answer.
    pub label_offset: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Detection {
    /// The ids of the categories, in the order of the ground truth's COCO annotations file.
    pub categories: Vec<i64>,
    pub class_numbering: Numbering,
    /// The model's class is this offset plus the category's number under `class_numbering`.
    pub label_offset: i64,
    pub box_order: BoxOrder,
}

/// How categories are numbered. The two ways differ: COCO's 80 categories have ids up to 90.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Numbering {
    Id,    // The category's `id` in the annotations file.
    Place, // The category's position in `categories`, counted from 1.
}

/// The order of a box's coordinates. The top left corner comes before the bottom right corner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum BoxOrder {
    Yxyx,
    Xyxy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Translation {
    pub tokenizer: Tokenizer,
}

/// How a translation is split into words. The names are those of the scoring tool sacreBLEU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tokenizer {
    #[default]
    #[serde(rename = "13a")]
    Mteval13a, // The rules of the script mteval-v13a.
}

/// Each sample has one tensor for each model input. The outputs are compared with expected tensors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Combinations {
    pub inputs: Vec<String>,  // The names of the model's inputs.
    pub outputs: Vec<String>, // The names of the outputs that are checked.
    pub absolute_tolerance: f64,
    pub relative_tolerance: f64,
    /// Each input has a list of tensors. If true, sample n takes the nth tensor of every list. If
    /// false, each combination of one tensor from every list is a sample.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_rows: bool,
}

impl Scoring {
    pub fn label_offset(&self) -> Option<i64> {
        match self {
            Self::Classification(Classification { label_offset, .. })
            | Self::Detection(Detection { label_offset, .. }) => Some(*label_offset),
            Self::Translation(_) | Self::Combinations(_) => None,
        }
    }

    /// Returns the study keys that select these rules, each as `KEY=VALUE`.
    pub fn keys(&self) -> Vec<String> {
        let mut keys = Vec::new();
        if let Self::Detection(Detection { box_order, class_numbering, .. }) = self {
            keys.push(format!("box_order={box_order}"));
            keys.push(format!("class_numbering={class_numbering}"));
        }
        keys.extend(self.label_offset().map(|offset| format!("label_offset={offset}")));
        keys
    }

    /// Returns the other ways to interpret the same answers, with the fewest changed keys first.
    pub fn alternatives(&self) -> Vec<Self> {
        let mut alternatives: Vec<Self> = match self {
            // A background class, and labels that count from 1, can each shift the classes by one.
            Self::Classification(old) => [1, -1, 2, -2]
                .map(|shift| old.label_offset + shift)
                .map(|label_offset| Classification { label_offset, ..*old })
                .map(Self::Classification)
                .into(),
            // Every box order, with every numbering, with a `label_offset` of 0, -1 or 1.
            Self::Detection(old) => itertools::iproduct!(BoxOrder::ALL, Numbering::ALL, [0, -1, 1])
                .map(|((_, box_order), (_, class_numbering), label_offset)| Detection {
                    box_order,
                    class_numbering,
                    label_offset,
                    ..old.clone()
                })
                .map(Self::Detection)
                .collect(),
            Self::Translation(_) | Self::Combinations(_) => Vec::new(),
        };
        alternatives.retain(|alternative| alternative != self);
        alternatives.sort_by_key(|alternative| alternative.changes_from(self).len());
        alternatives
    }

    /// Returns each `KEY=VALUE` of `self` that `other` does not have.
    pub fn changes_from(&self, other: &Self) -> Vec<String> {
        let other_keys = other.keys();
        self.keys().into_iter().filter(|key| !other_keys.contains(key)).collect()
    }
}

/// Describes the rules, and names the study keys that change them.
impl fmt::Display for Scoring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Classification(Classification { label_offset, .. }) => {
                write!(f, "label 0 is the model's class {label_offset} (`label_offset`)")
            }
            Self::Detection(Detection { class_numbering, label_offset, box_order, .. }) => write!(
                f,
                "box coordinates are in the order {box_order} (`box_order`), and the model's class number is the category's {class_numbering} {label_offset:+} (`class_numbering`, `label_offset`)"
            ),
            Self::Translation(_) => {
                // sacreBLEU's notation for its defaults: one reference translation, letter case
                // matters, no "effective n-gram order", tokenizer 13a, and exponential smoothing.
                f.write_str("BLEU is sacreBLEU's nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp")
            }
            Self::Combinations(rules) => write!(
                f,
                "`{}` may differ from the expected value by {} (`absolute_tolerance`) plus {} times that value (`relative_tolerance`)",
                rules.outputs.join("`, `"),
                rules.absolute_tolerance,
                rules.relative_tolerance
            ),
        }
    }
}

impl Numbering {
    /// Each variant, with its name as the value of a study key.
    pub const ALL: [(&str, Self); 2] = [("id", Self::Id), ("place", Self::Place)];
}

impl BoxOrder {
    pub const ALL: [(&str, Self); 2] = [("yxyx", Self::Yxyx), ("xyxy", Self::Xyxy)];
}
