//! The settings with which a device runs a model, such as the batch size.

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Setup {
    /// The number of samples in one call of the runtime.
    pub batch: usize,
    /// The number of calls that may be in progress on the device at once.
    pub in_flight: usize,
    /// The number of threads that the runtime uses on the host's processor.
    pub threads: usize,
    /// A Coral's clock speed. `None` leaves the choice to the Coral's library.
    pub clock: Option<CoralClock>,
}

/// A field of [`Setup`]. It is displayed as its study key. Not every device supports every setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Setting {
    Batch,
    InFlight,
    Threads,
    Clock,
}

/// The clock speed of Google's Coral accelerator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CoralClock {
    /// 250 MHz
    Std,
    /// 500 MHz
    Max,
}

impl Default for Setup {
    fn default() -> Self {
        Self { batch: 1, in_flight: 1, threads: 1, clock: None }
    }
}

impl Setup {
    pub const MAX_BATCH: usize = 65_536;
    pub const MAX_IN_FLIGHT: usize = 64;
    pub const MAX_THREADS: usize = 1024;

    pub fn non_defaults(self) -> impl Iterator<Item = Setting> {
        Setting::iter().filter(move |&setting| self.with_default(setting) != self)
    }

    pub fn with_default(self, setting: Setting) -> Self {
        let default = Self::default();
        match setting {
            Setting::Batch => Self { batch: default.batch, ..self },
            Setting::InFlight => Self { in_flight: default.in_flight, ..self },
            Setting::Threads => Self { threads: default.threads, ..self },
            Setting::Clock => Self { clock: default.clock, ..self },
        }
    }
}
