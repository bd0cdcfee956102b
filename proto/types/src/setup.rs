use std::fmt;

use serde::{Deserialize, Serialize};

/// How a device is to run a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Setup {
    /// The samples in one tensor.
    pub batch: usize,
    /// The requests that are outstanding on the device at once.
    pub in_flight: usize,
    pub threads: usize,
    /// `None` leaves it to the library.
    pub clock: Option<CoralClock>,
}

/// A field of [`Setup`]. Each kind of device can vary only some.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Batch,
    InFlight,
    Threads,
    Clock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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

    /// The settings that are not at their defaults.
    pub fn varied(self) -> impl Iterator<Item = Setting> {
        let all = [Setting::Batch, Setting::InFlight, Setting::Threads, Setting::Clock];
        all.into_iter().filter(move |&setting| self.without(setting) != self)
    }

    /// With that setting at its default.
    pub fn without(self, setting: Setting) -> Self {
        let default = Self::default();
        match setting {
            Setting::Batch => Self { batch: default.batch, ..self },
            Setting::InFlight => Self { in_flight: default.in_flight, ..self },
            Setting::Threads => Self { threads: default.threads, ..self },
            Setting::Clock => Self { clock: default.clock, ..self },
        }
    }
}

/// Its study key.
impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Batch => "batch",
            Self::InFlight => "in_flight",
            Self::Threads => "threads",
            Self::Clock => "clock",
        })
    }
}

impl fmt::Display for CoralClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Std => "std",
            Self::Max => "max",
        })
    }
}
