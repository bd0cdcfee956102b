//! A model's answers and the ground truth. They are stored as lines of JSON, except a classifier's.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// One line of a file that has a JSON object on each line.
pub trait JsonLine: Serialize + DeserializeOwned {
    const FILE: &'static str;
}

/// The answer to one sample. `Answer::Classes` is stored in `outputs.csv` instead.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnswerLine {
    pub sample: u64,         // The sample's sequence number, in the order of sending.
    pub sample_index: u32,   // The sample's index in the data set.
    pub postprocess_ns: i64, // The time taken to turn the model's outputs into the answer.
    pub answer: Answer,
}

/// The ground truth of one sample. A classifier's labels are in `samples.csv` instead.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TruthLine {
    pub sample_index: u32,
    pub truth: Truth,
}

/// An image that wattrig reran with other preprocessing, because the accuracy was close to random
/// guessing. Only the first release wrote these. Later ones write [`crate::PreprocessingSearch`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RetryLine {
    /// The study keys that were changed, each as `KEY=VALUE`.
    pub keys: Vec<String>,
    pub sample_index: u32,
    pub answer: Answer,
}

impl JsonLine for AnswerLine {
    const FILE: &'static str = "answers.jsonl";
}

impl JsonLine for TruthLine {
    const FILE: &'static str = "truth.jsonl";
}

impl JsonLine for RetryLine {
    const FILE: &'static str = "retries.jsonl";
}

/// What a model's outputs mean. Class numbers and box coordinates keep the model's own conventions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    /// The five best classes, with the best one first. `None` fills the rest if there are fewer.
    Classes([Option<u32>; 5]),
    Boxes(Vec<FoundBox>),
    Text(String),
    Tensors(Vec<TensorValues>),
    /// The reason why the outputs could not be read as an answer.
    Unreadable(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FoundBox {
    pub class: i64,
    pub score: f32,
    /// The top left and bottom right corners, as fractions of the image's size. The study key
    /// `box_order` says whether x or y is first in each.
    pub corners: [f32; 4],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Truth {
    Image(AnnotatedImage),
    Text(String),
    Tensors {
        /// For each model input, the index of the row that it got from its NumPy file in the data.
        values: Vec<usize>,
        expected: Vec<TensorValues>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AnnotatedImage {
    pub id: i64,
    pub width: u32,
    pub height: u32,
    pub objects: Vec<AnnotatedObject>,
}

/// An annotated object in an image. The fields have the names that the COCO data set uses.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AnnotatedObject {
    pub id: i64,
    pub category_id: i64,
    /// Left, top, width and height, in pixels.
    pub bbox: [f64; 4],
    pub iscrowd: bool, // The box is around a group of objects.
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorValues {
    pub shape: Vec<usize>,
    pub exact: bool, // True for integers, which must equal the expected ones, with no tolerance.
    #[serde(serialize_with = "write_numbers", deserialize_with = "read_numbers")]
    pub numbers: Vec<f64>,
}

/// JSON has no infinities and no NaN, so they are stored as strings.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum JsonNumber {
    Finite(f64),
    NotFinite(String),
}

fn write_numbers<S: Serializer>(numbers: &[f64], output: S) -> Result<S::Ok, S::Error> {
    output.collect_seq(numbers.iter().map(|&value| match value.is_finite() {
        true => JsonNumber::Finite(value),
        false => JsonNumber::NotFinite(value.to_string()),
    }))
}

fn read_numbers<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<f64>, D::Error> {
    let values = Vec::deserialize(input)?.into_iter().map(|number| match number {
        JsonNumber::Finite(value) => Ok(value),
        JsonNumber::NotFinite(text) => text.parse().map_err(serde::de::Error::custom),
    });
    values.collect()
}

impl Answer {
    pub fn why_unreadable(&self) -> Option<&String> {
        if let Self::Unreadable(why) = self { Some(why) } else { None }
    }
}
