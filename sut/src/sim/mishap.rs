//! What can be made to go wrong with a simulated stick. The times and sizes are invented.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};

use crate::BackendError;

/// The stick of a slowdown takes twice as long once it has worked for this long.
const HEATING: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mishap {
    Crash,
    Hang,
    Unplug,
    Slowdown,
}

impl Mishap {
    pub const ALL: [Self; 4] = [Self::Crash, Self::Hang, Self::Unplug, Self::Slowdown];
    /// From the first call.
    pub const STRIKES_AFTER: Duration = Duration::from_secs(1);

    /// For a call that comes this long after the first: what its computation's time is multiplied by.
    pub(super) fn strike(self, worked: Duration) -> Result<f64, BackendError> {
        match self {
            Self::Slowdown => Ok(1.0 + worked.div_duration_f64(HEATING).min(1.0)),
            _ if worked < Self::STRIKES_AFTER => Ok(1.0),
            Self::Unplug => Err(BackendError::Unplugged),
            Self::Hang => loop {
                std::thread::park();
            },
            Self::Crash => {
                eprintln!("simulated: a USB transfer failed");
                // At worst it leaves a core file.
                let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
                std::process::abort()
            }
        }
    }
}
