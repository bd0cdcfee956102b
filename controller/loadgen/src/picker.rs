//! Which samples go in each query.

use std::sync::Arc;

use crate::plan::Mode;
use crate::random::Random;
use crate::settings::Settings;

/// The sample indices of one query. However many they are, they take no more memory than the set.
#[derive(Clone, Debug)]
pub struct Samples {
    set: Arc<[u32]>,
    positions: Positions,
    left: usize,
}

impl Iterator for Samples {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.left = self.left.checked_sub(1)?;
        Some(self.set[self.positions.next(self.set.len())])
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Samples {}

/// A query is a stretch of the load set, which wraps round. The picker chooses where it starts.
/// In Offline it chooses every position of the one query.
#[derive(Clone, Debug)]
pub(crate) struct Picker {
    pub set: Arc<[u32]>,
    pub per_query: usize,
    positions: Positions,
    offline: bool,
}

/// A sequence of positions in the load set.
#[derive(Clone, Debug)]
enum Positions {
    /// In order from here.
    Onward(usize),
    Same(usize),
    /// Each once.
    Listed(std::vec::IntoIter<usize>),
    /// With replacement.
    Drawn(Box<Random>),
    Rounds(Box<Rounds>),
}

/// Equal issue: each round has every position once, and is the last round shuffled again. After
/// `cycle` rounds it starts from the sorted order again.
#[derive(Clone, Debug)]
struct Rounds {
    random: Random,
    /// The generator to start each cycle with. Without one, it runs on.
    replay: Option<Random>,
    cycle: u64,
    order: Vec<usize>,
    given: u64,
}

impl Picker {
    /// `required` is the number of queries that the original sizes its equal-issue list by.
    pub fn new(
        settings: &Settings,
        mode: Mode,
        set: &[u32],
        per_query: usize,
        required: u64,
    ) -> Self {
        let (offline, streams) = (settings.scenario.is_offline(), settings.scenario.streams());
        // The original shuffles all of these lists, in this order, whether or not it needs them,
        // and the draws that follow depend on that.
        let mut random = Random::new(settings.seeds.sample_index);
        let mut shuffled_starts = || {
            let mut starts: Vec<usize> = (0..set.len()).step_by(streams.unwrap_or(1)).collect();
            random.shuffle(&mut starts);
            Positions::Listed(starts.into_iter())
        };
        let accuracy = (mode == Mode::Accuracy).then(&mut shuffled_starts);
        let unique = shuffled_starts();
        let (before_rounds, padded) = (random.clone(), padded_length(settings, set.len()));
        let rounds = required.div_ceil(padded as u64);
        (0..rounds).for_each(|_| random.shuffle(&mut vec![(); padded]));

        let positions = match settings.issue_same_index {
            Some(index) => Positions::Same(index),
            None if offline && settings.equal_issue => Positions::rounds(random, None, 1),
            None if offline => Positions::Onward(0),
            None if settings.issue_unique => unique,
            None if settings.equal_issue && streams.is_none() => {
                Positions::rounds(before_rounds.clone(), Some(before_rounds), rounds)
            }
            None => accuracy.unwrap_or_else(|| Positions::Drawn(Box::new(random))),
        };
        Self { set: set.into(), per_query, positions, offline }
    }

    pub fn pick(&mut self) -> Samples {
        let positions = if self.offline {
            self.positions.clone()
        } else {
            Positions::Onward(self.positions.next(self.set.len()))
        };
        Samples { set: Arc::clone(&self.set), positions, left: self.per_query }
    }
}

/// The original appends entries to MultiStream's set, so that a stretch never has to wrap.
pub(crate) fn padded_length(settings: &Settings, set_size: usize) -> usize {
    set_size + settings.scenario.streams().unwrap_or(1) - 1
}

impl Positions {
    fn rounds(random: Random, replay: Option<Random>, cycle: u64) -> Self {
        Self::Rounds(Box::new(Rounds { random, replay, cycle, order: Vec::new(), given: 0 }))
    }

    fn next(&mut self, set_size: usize) -> usize {
        match self {
            Self::Onward(position) => std::mem::replace(position, (*position + 1) % set_size),
            Self::Same(position) => *position,
            Self::Listed(starts) => starts.next().expect("the issuer ends with the list"),
            Self::Drawn(random) => random.below(set_size),
            Self::Rounds(rounds) => rounds.next(set_size),
        }
    }
}

impl Rounds {
    fn next(&mut self, set_size: usize) -> usize {
        let (round, place) = (self.given / set_size as u64, self.given % set_size as u64);
        if place == 0 {
            if round.is_multiple_of(self.cycle) {
                self.order = (0..set_size).collect();
                self.replay.iter().for_each(|start| self.random.clone_from(start));
            }
            self.random.shuffle(&mut self.order);
        }
        self.given += 1;
        self.order[place as usize]
    }
}
