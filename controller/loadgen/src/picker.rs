//! Which samples go in each query.

use std::sync::Arc;

use crate::plan::Mode;
use crate::random::Random;
use crate::settings::{Scenario, Settings};

/// The sample indices of one query. However many they are, they take no memory of their own.
#[derive(Clone, Debug)]
pub struct Samples {
    list: Arc<[u32]>,
    position: usize,
    left: usize,
}

impl Iterator for Samples {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.left = self.left.checked_sub(1)?;
        let index = self.list[self.position];
        self.position = (self.position + 1) % self.list.len();
        Some(index)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Samples {}

/// A query is a stretch of the load set, which wraps round. The picker chooses where it starts.
#[derive(Clone, Debug)]
pub(crate) struct Picker {
    pub set: Arc<[u32]>,
    pub per_query: usize,
    starts: Starts,
}

#[derive(Clone, Debug)]
enum Starts {
    /// Offline goes through the set in order.
    First,
    /// Accuracy mode uses each start once.
    Listed(std::vec::IntoIter<usize>),
    /// With replacement.
    Drawn(Box<Random>),
}

impl Picker {
    pub fn new(settings: &Settings, mode: Mode, set: &[u32]) -> Self {
        let offline = matches!(settings.scenario, Scenario::Offline { .. });
        let per_query = match mode {
            Mode::Accuracy if offline => set.len(),
            _ => settings.samples_per_query(),
        };
        let starts =
            if offline { Starts::First } else { starts(settings, mode, set.len(), per_query) };
        Self { set: set.into(), per_query, starts }
    }

    pub fn pick(&mut self) -> Samples {
        let position = match &mut self.starts {
            Starts::First => 0,
            Starts::Listed(starts) => starts.next().expect("one start for each query"),
            Starts::Drawn(random) => random.below(self.set.len()),
        };
        Samples { list: Arc::clone(&self.set), position, left: self.per_query }
    }
}

fn starts(settings: &Settings, mode: Mode, set_size: usize, per_query: usize) -> Starts {
    let mut random = Random::new(settings.seeds.sample_index);
    let mut starts: Vec<usize> = (0..set_size).step_by(per_query).collect();
    random.shuffle(&mut starts);
    if mode == Mode::Accuracy {
        return Starts::Listed(starts.into_iter());
    }
    // The original shuffles its issue-unique list (above) and its equal-issue lists (below)
    // whether or not it needs them, and the draws that follow depend on that.
    let padded = set_size + per_query - 1;
    for _ in 0..settings.min_query_count.div_ceil(padded as u64) {
        random.shuffle(&mut vec![(); padded]);
    }
    Starts::Drawn(Box::new(random))
}
