use crate::check::{self, SettingsError};
use crate::issuer::{Issuer, NextIds};
use crate::random::Random;
use crate::sampling::Sampling;
use crate::settings::Settings;

/// A whole test: an iterator over one [`Issuer`] for each set of samples to load.
#[derive(Clone, Debug)]
pub struct Plan {
    settings: Settings,
    mode: Mode,
    library: Library,
    order: Vec<u32>,
    done: usize,
    ids: NextIds,
}

/// What a test is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Draws from one set of samples until the settings' minimums are met.
    Performance,
    /// Issues every sample, set by set, with the scenario's pacing.
    Accuracy,
}

/// The size of the sample library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Library {
    /// The samples in the data set.
    pub total: usize,
    /// How many of them fit in memory at once.
    pub loaded: usize,
}

impl Plan {
    /// Plans a test, or names the setting that rules it out.
    pub fn new(settings: &Settings, mode: Mode, library: Library) -> Result<Self, SettingsError> {
        check::values(settings, library)?;
        let (settings, order, ids) = (settings.clone(), Vec::new(), NextIds::default());
        let mut plan = Self { settings, mode, library, order, done: 0, ids };
        check::combination(&plan)?;
        plan.order = (0..plan.samples_used() as u32).collect();
        Random::new(plan.settings.seeds.qsl).shuffle(&mut plan.order);
        plan.ids = plan.first_ids();
        Ok(plan)
    }

    /// What it was made from.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The test uses the library's first samples, this many.
    pub fn samples_used(&self) -> usize {
        self.used_in(self.mode)
    }

    /// The most samples that it has loaded at once.
    pub fn samples_loaded(&self) -> usize {
        self.set_size().min(self.samples_used())
    }

    /// The sequence number of its first sample: 0 unless it [follows](Settings::submission) another.
    pub fn first_sample(&self) -> u64 {
        self.first_ids().sample
    }

    /// Says for each of its samples, in order, whether the response belongs in the accuracy log.
    pub fn sampling(&self) -> Sampling {
        Sampling::new(self)
    }

    pub(crate) fn mode(&self) -> Mode {
        self.mode
    }

    pub(crate) fn library(&self) -> Library {
        self.library
    }

    /// The original's effective `performance_sample_count`.
    pub(crate) fn set_size(&self) -> usize {
        self.settings.performance_sample_count.unwrap_or(self.library.loaded)
    }

    /// The original's effective `accuracy_sample_count`.
    pub(crate) fn accuracy_samples(&self) -> usize {
        self.settings.accuracy_sample_count.unwrap_or(self.library.total)
    }

    /// The original's effective `samples_per_query`, which is before any rounding for equal issue.
    pub(crate) fn samples_per_query(&self) -> usize {
        let unique = self.settings.scenario.is_offline() && self.settings.issue_unique;
        if unique { self.set_size() } else { self.settings.samples_per_query() }
    }

    pub(crate) fn set_sizes(&self) -> impl Iterator<Item = usize> {
        self.set_sizes_in(self.mode)
    }

    fn set_sizes_in(&self, mode: Mode) -> impl Iterator<Item = usize> {
        let (used, size) = (self.used_in(mode), self.set_size());
        (0..used).step_by(size).map(move |start| size.min(used - start))
    }

    /// Since LoadGen 6.0.5 the performance set is the library's first samples, reordered.
    fn used_in(&self, mode: Mode) -> usize {
        self.library.total.min(match mode {
            Mode::Performance => self.set_size(),
            Mode::Accuracy => self.accuracy_samples(),
        })
    }

    fn first_ids(&self) -> NextIds {
        if self.mode == Mode::Accuracy || !self.settings.submission {
            return NextIds::default();
        }
        self.set_sizes_in(Mode::Accuracy).fold(NextIds::default(), |ids, size| {
            let per_query = self.query_size(Mode::Accuracy, size);
            ids.after(size.div_ceil(per_query) as u64, per_query)
        })
    }

    fn query_size(&self, mode: Mode, set_size: usize) -> usize {
        match mode {
            _ if !self.settings.scenario.is_offline() => self.samples_per_query(),
            Mode::Accuracy => set_size,
            _ if self.settings.equal_issue => {
                self.samples_per_query().div_ceil(set_size).saturating_mul(set_size)
            }
            _ => self.samples_per_query(),
        }
    }
}

impl Iterator for Plan {
    type Item = Issuer;

    fn next(&mut self) -> Option<Issuer> {
        let set = self.order[self.done..].chunks(self.set_size()).next()?;
        self.done += set.len();
        let per_query = self.query_size(self.mode, set.len());
        let issuer = Issuer::new(&self.settings, self.mode, set, per_query, self.ids);
        self.ids = self.ids.after(set.len().div_ceil(per_query) as u64, per_query);
        Some(issuer)
    }
}
