//! How a model's answers are held against the truth.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Each is known by its fields.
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
    /// The number of the model's outputs.
    pub classes: usize,
    /// The model's class `label + label_offset` is the right answer.
    pub label_offset: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Detection {
    /// The annotations' ids, in the order of their file.
    pub categories: Vec<i64>,
    pub class_numbering: Numbering,
    /// Added to a category's number, it gives the model's class.
    pub label_offset: i64,
    pub box_order: BoxOrder,
}

/// What a category's number is. COCO's 80 categories have ids up to 90.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Numbering {
    Id,
    /// In the list of categories, from 1.
    Place,
}

/// Of a box's top left corner and then its bottom right one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BoxOrder {
    Yxyx,
    Xyxy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Translation {
    pub tokenizer: Tokenizer,
}

/// By sacreBLEU's name for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tokenizer {
    #[default]
    #[serde(rename = "13a")]
    Mteval13a,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Combinations {
    /// The names of the model's inputs, and of those of its outputs that are checked.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub absolute_tolerance: f64,
    pub relative_tolerance: f64,
    /// A sample is one row of every input, and not any combination of rows.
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

    /// The keys that read answers in this way, each as `--set` takes it.
    pub fn keys(&self) -> Vec<String> {
        let mut keys = Vec::new();
        if let Self::Detection(Detection { box_order, class_numbering, .. }) = self {
            keys.push(format!("box_order={}", BoxOrder::ALL[*box_order as usize].0));
            keys.push(format!("class_numbering={}", Numbering::ALL[*class_numbering as usize].0));
        }
        keys.extend(self.label_offset().map(|offset| format!("label_offset={offset}")));
        keys
    }

    /// The other ways to read the same answers. Those that change the fewest keys come first.
    pub fn other_readings(&self) -> Vec<Self> {
        let mut readings: Vec<Self> = match self {
            // A background class, and labels that count from 1, can each be missed or imagined.
            Self::Classification(own) => [1, -1, 2, -2]
                .map(|shift| Classification { label_offset: own.label_offset + shift, ..*own })
                .map(Self::Classification)
                .into(),
            Self::Detection(own) => itertools::iproduct!(BoxOrder::ALL, Numbering::ALL, [0, -1, 1])
                .map(|((_, box_order), (_, class_numbering), label_offset)| Detection {
                    box_order,
                    class_numbering,
                    label_offset,
                    ..own.clone()
                })
                .map(Self::Detection)
                .collect(),
            Self::Translation(_) | Self::Combinations(_) => Vec::new(),
        };
        readings.retain(|reading| reading != self);
        readings.sort_by_key(|reading| reading.changes_from(self).len());
        readings
    }

    /// Those of its keys that `other` does not have.
    pub fn changes_from(&self, other: &Self) -> Vec<String> {
        let theirs = other.keys();
        self.keys().into_iter().filter(|key| !theirs.contains(key)).collect()
    }
}

/// What was assumed, with the keys that change it.
impl fmt::Display for Scoring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Classification(Classification { label_offset, .. }) => {
                write!(f, "label 0 is the model's class {label_offset} (`label_offset`)")
            }
            Self::Detection(Detection { class_numbering, label_offset, box_order, .. }) => write!(
                f,
                "boxes are {} (`box_order`), and a class is its category's {} {label_offset:+} (`class_numbering`, `label_offset`)",
                BoxOrder::ALL[*box_order as usize].0,
                Numbering::ALL[*class_numbering as usize].0
            ),
            Self::Translation(_) => {
                f.write_str("BLEU is sacreBLEU's nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp")
            }
            Self::Combinations(Combinations {
                outputs,
                absolute_tolerance,
                relative_tolerance,
                ..
            }) => write!(
                f,
                "`{}` may be out by {absolute_tolerance} (`absolute_tolerance`) plus {relative_tolerance} of its value (`relative_tolerance`)",
                outputs.join("`, `")
            ),
        }
    }
}

impl Numbering {
    pub const ALL: [(&str, Self); 2] = [("id", Self::Id), ("place", Self::Place)];
}

impl BoxOrder {
    pub const ALL: [(&str, Self); 2] = [("yxyx", Self::Yxyx), ("xyxy", Self::Xyxy)];
}
