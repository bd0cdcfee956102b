//! The answers and the ground truth that do not fit in a table.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A record of a file that has a JSON object on each line.
pub trait Line: Serialize + DeserializeOwned {
    const FILE: &'static str;
}

/// What `outputs.csv` is to a classifier.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnswerLine {
    pub sample: u64,
    pub sample_index: u32,
    pub postprocess_ns: i64,
    pub answer: Answer,
}

/// What the `label` in `samples.csv` is to a classifier.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TruthLine {
    pub sample_index: u32,
    pub truth: Truth,
}

/// An image that was preprocessed otherwise and run again, because the score was near chance. Only
/// the runs of the first release have these: later ones have [`crate::Evidence`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RetryLine {
    /// What was changed, each as `--set` takes it.
    pub keys: Vec<String>,
    pub sample_index: u32,
    pub answer: Answer,
}

impl Line for AnswerLine {
    const FILE: &'static str = "answers.jsonl";
}

impl Line for TruthLine {
    const FILE: &'static str = "truth.jsonl";
}

impl Line for RetryLine {
    const FILE: &'static str = "retries.jsonl";
}

/// In the model's own numbering and order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    /// The best first.
    Classes([Option<u32>; 5]),
    Boxes(Vec<FoundBox>),
    Text(String),
    Tensors(Vec<Values>),
    /// Why the outputs are none of those.
    Unreadable(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FoundBox {
    pub class: i64,
    pub score: f32,
    /// As shares of the image's sides.
    pub corners: [f32; 4],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Truth {
    Image(AnnotatedImage),
    Text(String),
    Tensors {
        /// Each input's value, by its place in that input's file.
        values: Vec<usize>,
        expected: Vec<Values>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AnnotatedImage {
    pub id: i64,
    pub width: u32,
    pub height: u32,
    pub objects: Vec<Object>,
}

/// An annotation, with COCO's names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub id: i64,
    pub category_id: i64,
    /// Left, top, width and height, in pixels.
    pub bbox: [f64; 4],
    pub iscrowd: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Values {
    pub shape: Vec<usize>,
    /// They are integers, for which no tolerance applies.
    pub exact: bool,
    #[serde(serialize_with = "write_numbers", deserialize_with = "read_numbers")]
    pub numbers: Vec<f64>,
}

/// JSON has no infinities and no NaN, so those are strings.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Number {
    Finite(f64),
    Other(String),
}

fn write_numbers<S: Serializer>(numbers: &[f64], output: S) -> Result<S::Ok, S::Error> {
    let number =
        |&x: &f64| if x.is_finite() { Number::Finite(x) } else { Number::Other(x.to_string()) };
    output.collect_seq(numbers.iter().map(number))
}

fn read_numbers<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<f64>, D::Error> {
    let value = |number| match number {
        Number::Finite(value) => Ok(value),
        Number::Other(text) => text.parse().map_err(serde::de::Error::custom),
    };
    Vec::deserialize(input)?.into_iter().map(value).collect()
}

impl Answer {
    pub fn why_unreadable(&self) -> Option<&String> {
        if let Self::Unreadable(why) = self { Some(why) } else { None }
    }
}
