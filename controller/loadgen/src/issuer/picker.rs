//! Chooses the samples of each query, in the same order as MLPerf's LoadGen. The samples come from
//! the load set, which is the group of samples that is in memory.

use std::sync::Arc;

use crate::random::Random;
use crate::settings::Settings;
use crate::test_spec::{Mode, TestSpec};

/// The data set indices of one query's samples. They are produced as they are read, so even a very
/// large query needs no more memory than its load set.
#[derive(Clone, Debug)]
pub struct Samples {
    set: Arc<[u32]>,
    positions: Positions,
    remaining: usize,
}

impl Iterator for Samples {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.remaining = self.remaining.checked_sub(1)?;
        Some(self.set[self.positions.next(self.set.len())])
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Samples {}

/// A query is a range of consecutive entries of the load set, which wraps around at the end.
/// `positions` gives each range's start. For Offline's only query, it gives every entry instead.
#[derive(Clone, Debug)]
pub(super) struct Picker {
    /// The data set indices of the load set's samples.
    pub set: Arc<[u32]>,
    pub query_size: usize,
    positions: Positions,
    is_offline: bool,
}

/// A sequence of positions in the load set.
#[derive(Clone, Debug)]
enum Positions {
    Consecutive(usize),                  // Counts up from the given position.
    Same(usize),                         // Always the given position.
    EachOnce(std::vec::IntoIter<usize>), // A shuffled list.
    WithReplacement(Box<Random>),        // Independent random positions, which may repeat.
    Rounds(Box<Rounds>),
}

/// The order for `equal_issue`, which sends each sample equally often. A round has every position
/// once. It shuffles the previous round, or the sorted order if it is the first round of a cycle.
#[derive(Clone, Debug)]
struct Rounds {
    random: Random,
    /// The value to which `random` is reset at the start of every cycle. `None` never resets it.
    cycle_start: Option<Random>,
    rounds_per_cycle: u64, // 1 in Offline. Otherwise enough for the run's minimum of queries.
    order: Vec<usize>,
    positions_given: u64,
}

impl Picker {
    /// `required_queries` is the run's minimum number of queries. It affects the random order.
    pub fn new(spec: &TestSpec, set: &[u32], required_queries: u64) -> Self {
        let settings = &spec.settings;
        let is_offline = settings.scenario.is_offline();
        let streams = settings.scenario.multi_stream_size();
        // LoadGen shuffles three lists: for accuracy mode, for `issue_unique` (no sample twice),
        // and for `equal_issue` (each sample equally often). It shuffles the last two even if it
        // does not use them, and all later random numbers depend on that.
        let mut random = Random::new(settings.seeds.sample_index);
        let for_accuracy =
            (spec.mode == Mode::Accuracy).then(|| shuffled_starts(&mut random, set.len(), streams));
        let for_unique = shuffled_starts(&mut random, set.len(), streams);
        let before_rounds = random.clone();
        let round_length = padded_length(settings, set.len());
        let rounds = required_queries.div_ceil(round_length as u64);
        for _ in 0..rounds {
            random.shuffle(&mut vec![(); round_length]); // This only advances `random`.
        }

        let positions = match settings.issue_same_index {
            Some(index) => Positions::Same(index),
            None if is_offline && settings.equal_issue => Positions::rounds(random, None, 1),
            None if is_offline => Positions::Consecutive(0),
            None if settings.issue_unique => for_unique,
            None if settings.equal_issue && streams.is_none() => {
                Positions::rounds(before_rounds.clone(), Some(before_rounds), rounds)
            }
            None => for_accuracy.unwrap_or_else(|| Positions::WithReplacement(Box::new(random))),
        };
        Self { set: set.into(), query_size: spec.query_size(set.len()), positions, is_offline }
    }

    pub fn pick(&mut self) -> Samples {
        let positions = if self.is_offline {
            self.positions.clone()
        } else {
            Positions::Consecutive(self.positions.next(self.set.len()))
        };
        Samples { set: Arc::clone(&self.set), positions, remaining: self.query_size }
    }
}

/// The first positions of the queries that cover the load set once, in random order. `streams` is
/// the number of samples per query in a multi-stream scenario.
fn shuffled_starts(random: &mut Random, set_size: usize, streams: Option<usize>) -> Positions {
    let mut starts: Vec<usize> = (0..set_size).step_by(streams.unwrap_or(1)).collect();
    random.shuffle(&mut starts);
    Positions::EachOnce(starts.into_iter())
}

/// The length of LoadGen's own copy of a load set. For a multi-stream scenario LoadGen repeats the
/// first entries at the end, so that a query never has to wrap around.
pub(crate) fn padded_length(settings: &Settings, set_size: usize) -> usize {
    set_size + settings.scenario.multi_stream_size().unwrap_or(1) - 1
}

impl Positions {
    fn rounds(random: Random, cycle_start: Option<Random>, rounds_per_cycle: u64) -> Self {
        let order = Vec::new();
        let rounds = Rounds { random, cycle_start, rounds_per_cycle, order, positions_given: 0 };
        Self::Rounds(Box::new(rounds))
    }

    fn next(&mut self, set_size: usize) -> usize {
        match self {
            Self::Consecutive(position) => std::mem::replace(position, (*position + 1) % set_size),
            Self::Same(position) => *position,
            Self::EachOnce(starts) => starts.next().expect("no query is picked after the last"),
            Self::WithReplacement(random) => random.below(set_size),
            Self::Rounds(rounds) => rounds.next(set_size),
        }
    }
}

impl Rounds {
    fn next(&mut self, set_size: usize) -> usize {
        let round = self.positions_given / set_size as u64;
        let index_in_round = self.positions_given % set_size as u64;
        if index_in_round == 0 {
            if round.is_multiple_of(self.rounds_per_cycle) {
                self.order = (0..set_size).collect();
                if let Some(start) = &self.cycle_start {
                    self.random.clone_from(start);
                }
            }
            self.random.shuffle(&mut self.order);
        }
        self.positions_given += 1;
        self.order[index_in_round as usize]
    }
}
