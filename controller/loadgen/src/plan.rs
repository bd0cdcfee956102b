//! Splits a test (LoadGen's word for a pass) into load sets: the samples that are in memory at one
//! time. The library (LoadGen's "query sample library", `qsl`) is the whole data set.

use crate::check::{self, SettingsError};
use crate::issuer::{Issuer, NextIds};
use crate::random::Random;
use crate::sampling::Sampling;
use crate::settings::Settings;
use crate::test_spec::{Library, Mode, TestSpec};

/// A whole test: an iterator that yields one [`Issuer`] (a maker of queries) for each load set.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) spec: TestSpec,
    /// The library indices of the test's samples, in the order in which they are loaded.
    load_order: Vec<u32>,
    /// How many entries of `load_order` have been given to issuers.
    samples_given: usize,
    next_ids: NextIds,
}

impl Plan {
    /// Plans a test, or names the setting that makes the test impossible.
    pub fn new(settings: &Settings, mode: Mode, library: Library) -> Result<Self, SettingsError> {
        let spec = TestSpec { settings: settings.clone(), mode, library };
        check::value_ranges(settings, library)?;
        check::values_together(&spec)?;
        let mut load_order: Vec<u32> = (0..spec.samples_used() as u32).collect();
        Random::new(settings.seeds.qsl).shuffle(&mut load_order);
        Ok(Self { next_ids: first_ids(&spec), spec, load_order, samples_given: 0 })
    }

    /// The settings that the plan was made from.
    pub fn settings(&self) -> &Settings {
        &self.spec.settings
    }

    /// How many samples the test uses. They are the first samples of the library.
    pub fn samples_used(&self) -> usize {
        self.spec.samples_used()
    }

    /// The size of the test's largest load set.
    pub fn samples_loaded(&self) -> usize {
        self.spec.load_set_size().min(self.samples_used())
    }

    /// Samples are numbered as they are issued. Returns the first number: 0, unless the test
    /// continues an accuracy test's numbering.
    pub fn first_sample(&self) -> u64 {
        first_ids(&self.spec).sample
    }

    /// Says for each issued sample, in order, whether its answer is logged for scoring.
    pub fn sampling(&self) -> Sampling {
        Sampling::new(&self.spec, self.first_sample())
    }
}

impl Iterator for Plan {
    type Item = Issuer;

    fn next(&mut self) -> Option<Issuer> {
        let set = self.load_order[self.samples_given..].chunks(self.spec.load_set_size()).next()?;
        self.samples_given += set.len();
        let issuer = Issuer::new(&self.spec, set, self.next_ids);
        self.next_ids = ids_after_set(&self.spec, self.next_ids, set.len());
        Some(issuer)
    }
}

/// In LoadGen's mode `SubmissionRun`, the performance test continues the accuracy test's numbering.
fn first_ids(spec: &TestSpec) -> NextIds {
    if spec.mode == Mode::Accuracy || !spec.settings.submission {
        return NextIds::default();
    }
    let accuracy = TestSpec { mode: Mode::Accuracy, ..spec.clone() };
    let sizes = accuracy.load_set_sizes();
    sizes.fold(NextIds::default(), |ids, size| ids_after_set(&accuracy, ids, size))
}

/// The next query and sample numbers, after each sample of a load set has been issued once.
fn ids_after_set(spec: &TestSpec, ids: NextIds, set_size: usize) -> NextIds {
    let query_size = spec.query_size(set_size);
    ids.after(set_size.div_ceil(query_size) as u64, query_size)
}
