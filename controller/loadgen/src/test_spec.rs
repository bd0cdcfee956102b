//! The inputs that define a LoadGen test, and the numbers of samples that follow from them.
//!
//! A load set is the part of the sample library (the data set) that is in memory at one time.

use crate::settings::Settings;

/// What a test measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Draws samples from one load set until the minimum duration and query count are reached.
    Performance,
    /// Issues every sample, one load set after another, with the query timing of the scenario.
    Accuracy,
}

/// The size of the sample library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Library {
    /// The number of samples in the data set.
    pub total: usize,
    /// The number of samples that fit in memory at once.
    pub loaded: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct TestSpec {
    pub settings: Settings,
    pub mode: Mode,
    pub library: Library,
}

impl TestSpec {
    /// The size of a full load set, which LoadGen logs as `performance_sample_count`.
    pub fn load_set_size(&self) -> usize {
        self.settings.performance_sample_count.unwrap_or(self.library.loaded)
    }

    /// How many samples an accuracy test asks for. LoadGen logs it as `accuracy_sample_count`.
    pub fn accuracy_samples(&self) -> usize {
        self.settings.accuracy_sample_count.unwrap_or(self.library.total)
    }

    /// How many samples the test uses. As in LoadGen 6.0.5 and later, it uses the first ones.
    pub fn samples_used(&self) -> usize {
        self.library.total.min(match self.mode {
            Mode::Performance => self.load_set_size(),
            Mode::Accuracy => self.accuracy_samples(),
        })
    }

    /// The size of each load set. The last one may not be full.
    pub fn load_set_sizes(&self) -> impl Iterator<Item = usize> {
        let used = self.samples_used();
        let full_size = self.load_set_size();
        (0..used).step_by(full_size).map(move |start| full_size.min(used - start))
    }

    /// The value that LoadGen logs as `samples_per_query`. See also [`Self::query_size`].
    pub fn samples_per_query(&self) -> usize {
        let each_sample_once = self.settings.scenario.is_offline() && self.settings.issue_unique;
        if each_sample_once { self.load_set_size() } else { self.settings.samples_per_query() }
    }

    /// The true number of samples in each query, when the load set has `set_size` samples.
    pub fn query_size(&self, set_size: usize) -> usize {
        if !self.settings.scenario.is_offline() {
            self.samples_per_query()
        } else if self.mode == Mode::Accuracy {
            set_size
        } else if self.settings.equal_issue {
            // Each sample must be issued equally often, so round up to whole load sets.
            self.samples_per_query().div_ceil(set_size).saturating_mul(set_size)
        } else {
            self.samples_per_query()
        }
    }
}
