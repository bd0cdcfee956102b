//! The faults that the key `fault` injects into a simulated stick. Their delays are invented.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};

use crate::BackendError;

/// In a slowdown, the computing time rises linearly from the first call. After this long it is
/// double, and it stays so.
const TIME_TO_HALF_SPEED: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, strum::FromRepr)]
#[serde(rename_all = "lowercase")]
#[repr(u32)]
pub enum InjectedFault {
    /// The worker process aborts, as libedgetpu does when a USB transfer fails.
    Crash,
    Hang,
    Unplug,
    /// The stick gets slower, as if it were heating up.
    Slowdown,
}

impl InjectedFault {
    /// The time from the first call until a crash, a hang or an unplugging.
    pub const DELAY: Duration = Duration::from_secs(1);

    /// Applies the fault to a call. If the call succeeds, returns a factor for its computing time.
    pub(super) fn apply(self, since_first_call: Duration) -> Result<f64, BackendError> {
        let slowdown_progress = since_first_call.div_duration_f64(TIME_TO_HALF_SPEED).min(1.0);
        match self {
            Self::Slowdown => Ok(1.0 + slowdown_progress),
            _ if since_first_call < Self::DELAY => Ok(1.0),
            Self::Unplug => Err(BackendError::Unplugged),
            Self::Hang => loop {
                std::thread::park();
            },
            Self::Crash => {
                eprintln!("simulated: a USB transfer failed");
                // Asks for no core dump. If that fails, the only harm is a core file.
                let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
                std::process::abort()
            }
        }
    }
}
