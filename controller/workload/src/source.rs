//! The trait that each kind of data implements: images, sentences, tensors and random inputs.

use std::sync::Arc;
use std::time::Duration;

use wattrig_records::Truth;
use wattrig_types::{Fault, Sha256, Tensor};

use crate::answers::Reader;

/// Samples, each known by its place among them.
pub(crate) trait Source: Send + Sync {
    fn len(&self) -> usize;
    /// The size of the largest one's tensors.
    fn sample_bytes(&self) -> usize;
    /// Of one sample's tensors. There are none if they vary.
    fn shapes(&self) -> Vec<Vec<usize>>;
    /// How a sample becomes the model's input, for people.
    fn describe(&self) -> String;
    fn sample(&self, index: usize) -> Result<Sample, Fault>;
    /// Finds any fault in it. The hashes stand for it and for its truth.
    fn check(&self, index: usize) -> Result<Vec<Sha256>, Fault>;

    /// Beyond a label.
    fn truth(&self, _index: usize) -> Result<Option<Truth>, Fault> {
        Ok(None)
    }
}

/// With its reader, if one was asked for.
pub(crate) type Opened = (Arc<dyn Source>, Option<Reader>);

#[derive(Default)]
pub(crate) struct Sample {
    pub tensors: Vec<Tensor>,
    pub file: Option<String>,
    pub label: Option<i64>,
    pub preprocessing: Option<Duration>,
}
