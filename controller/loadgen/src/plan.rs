use crate::issuer::{Issuer, NextIds};
use crate::random::Random;
use crate::settings::{Settings, SettingsError, count};

/// A whole test: an iterator over one [`Issuer`] for each set of samples to load.
#[derive(Clone, Debug)]
pub struct Plan {
    settings: Settings,
    mode: Mode,
    order: Vec<u32>,
    set_size: usize,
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
        settings.check()?;
        count("total", library.total as f64)?;
        count("loaded", library.loaded as f64)?;
        // Since LoadGen 6.0.5 the performance set is the library's first samples, reordered.
        let used = match mode {
            Mode::Performance => library.total.min(library.loaded),
            Mode::Accuracy => library.total,
        };
        let mut order: Vec<u32> = (0..used as u32).collect();
        Random::new(settings.seeds.qsl).shuffle(&mut order);
        Ok(Self {
            settings: settings.clone(),
            mode,
            order,
            set_size: library.loaded,
            done: 0,
            ids: NextIds::default(),
        })
    }
}

impl Iterator for Plan {
    type Item = Issuer;

    fn next(&mut self) -> Option<Issuer> {
        let set = self.order[self.done..].chunks(self.set_size).next()?;
        self.done += set.len();
        let issuer = Issuer::new(&self.settings, self.mode, set, self.ids);
        self.ids = issuer.ids_after_least();
        Some(issuer)
    }
}
