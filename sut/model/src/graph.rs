//! A summary of the operators and weights inside a model, in the same form for every file format.

use std::collections::BTreeMap;

use wattrig_types::Work;

use crate::layer_work::element_count;

/// The Edge TPU compiler replaces everything that the chip can run with this one operator.
pub const EDGE_TPU_OPERATOR: &str = "edgetpu-custom-op";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    /// How many operators of each name there are. The names are those of the file's format.
    pub operators: BTreeMap<String, usize>,
    /// The numbers of multiply-adds and of weights in the layers that could be counted.
    pub(crate) counted_work: Work,
    /// The first reason why the count is incomplete, other than an [`EDGE_TPU_OPERATOR`].
    pub(crate) why_incomplete: Option<String>,
    /// For each element type, the total number of elements in stored tensors, such as weights.
    constant_counts: BTreeMap<String, u64>,
}

impl Graph {
    /// The work for one sample, or `None` unless the whole graph could be counted.
    pub fn work(&self) -> Option<Work> {
        (self.why_incomplete.is_none() && !self.is_for_edge_tpu()).then_some(self.counted_work)
    }

    pub fn is_for_edge_tpu(&self) -> bool {
        self.operators.contains_key(EDGE_TPU_OPERATOR)
    }

    /// The most common element type in the stored tensors, or `None` if there are none.
    pub fn weight_type(&self) -> Option<&str> {
        self.constant_counts.iter().max_by_key(|(_, count)| **count).map(|(name, _)| name.as_str())
    }

    pub(crate) fn add_operator(&mut self, name: &str) {
        *self.operators.entry(name.into()).or_default() += 1;
    }

    pub(crate) fn add_constant(&mut self, element_type: &str, shape: &[u64]) {
        let count = self.constant_counts.entry(element_type.into()).or_default();
        *count = count.saturating_add(element_count(shape).unwrap_or(0));
    }

    /// Adds the work of one layer. `work` is `None` if the layer's sizes are not known.
    pub(crate) fn add_work(&mut self, operator: &str, work: Option<Work>) {
        let sum = work.and_then(|work| {
            let multiply_adds = self.counted_work.multiply_adds.checked_add(work.multiply_adds)?;
            let weights = self.counted_work.weights.checked_add(work.weights)?;
            Some(Work { multiply_adds, weights })
        });
        if let Some(sum) = sum {
            self.counted_work = sum;
        } else {
            self.mark_incomplete(format!("the sizes of a {operator} are not fixed in the file"));
        }
    }

    /// Notes an operator that may hide any amount of work: a loop, a branch, or an unknown one.
    pub(crate) fn add_uncountable(&mut self, operator: &str) {
        self.mark_incomplete(format!("wattrig cannot count inside {operator}"));
    }

    fn mark_incomplete(&mut self, reason: String) {
        self.why_incomplete.get_or_insert(reason);
    }
}
