//! The trait that each kind of data implements: images, sentences, tensors and random inputs.

use std::sync::Arc;
use std::time::Duration;

use wattrig_records::Truth;
use wattrig_types::{Fault, Sha256, Tensor};

use crate::answers::AnswerReader;

/// A list of samples, numbered from 0. A sample is one input of a model, such as an image.
pub(crate) trait SampleSource: Send + Sync {
    fn len(&self) -> usize;
    /// Returns the size of the largest sample, summed over its tensors.
    fn sample_bytes(&self) -> usize;
    /// Returns the shapes of one sample's tensors, or no shapes if they vary between samples.
    fn shapes(&self) -> Vec<Vec<usize>>;
    /// Returns a text for the user on how a sample becomes the model's input.
    fn describe(&self) -> String;
    fn sample(&self, index: usize) -> Result<Sample, Fault>;
    /// Checks that a sample can be read. Returns hashes of the sample and of its correct answer,
    /// which go into the hash of the whole data set.
    fn check_and_hash(&self, index: usize) -> Result<Vec<Sha256>, Fault>;

    /// Returns a sample's correct answer. `None` if it is unknown, or is in [`Sample::label`].
    fn truth(&self, _index: usize) -> Result<Option<Truth>, Fault> {
        Ok(None)
    }
}

/// Samples, and the way to read the model's answers to them.
pub(crate) struct OpenedData<S: ?Sized = dyn SampleSource> {
    pub samples: Arc<S>,
    pub answer_reader: Option<AnswerReader>, // `None` if the answers are not scored.
}

#[derive(Default)]
pub(crate) struct Sample {
    pub tensors: Vec<Tensor>,
    /// The sample's file, relative to the data's folder, if each sample has its own file.
    pub file: Option<String>,
    /// The correct class, if the data is for a classifier.
    pub label: Option<i64>,
    /// How long it took to read an image file and turn it into the tensor.
    pub preprocessing_time: Option<Duration>,
}
