use std::error::Error;
use std::fmt;

use serde::{Deserialize, Serialize};

/// An error as the user reads it: what went wrong, and the way out.
///
/// Errors take this form to cross a process boundary, and to be stored or printed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub message: String,
    pub help: String,
    /// Set on the few that a program must tell from the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
}

/// An error that knows the way out.
pub trait Remedy: Error {
    /// Printed under the error as `help:`.
    fn remedy(&self) -> String;

    fn code(&self) -> Option<&'static str> {
        None
    }
}

impl Fault {
    /// The device takes the model, but not in a batch of that size.
    pub const BATCH_REFUSED: &str = "batch-refused";
    /// A kernel driver has the sensor's chip.
    pub const BUS_HELD: &str = "bus-held";
    /// A sensor's bus is too slow for its settings.
    pub const BUS_TOO_SLOW: &str = "bus-too-slow";
    /// Another controller has the device.
    pub const DEVICE_HELD: &str = "device-held";
    /// An agent cannot be reached, or has restarted.
    pub const AGENT_LOST: &str = "agent-lost";
    /// A file in an agent's cache was damaged or gone. Sending it again mends that.
    pub const CACHE_DAMAGED: &str = "cache-damaged";
    /// The results folder cannot be written to.
    pub const UNWRITABLE: &str = "unwritable";

    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { message: message.into(), help: help.into(), code: None }
    }

    pub fn coded(self, code: &str) -> Self {
        Self { code: Some(code.into()), ..self }
    }

    pub fn is(&self, code: &str) -> bool {
        self.code.as_deref() == Some(code)
    }

    pub fn is_batch_refused(&self) -> bool {
        self.is(Self::BATCH_REFUSED)
    }

    /// A fault whose message ends with `cause` and its own causes.
    pub fn caused(message: impl fmt::Display, cause: &dyn Error, help: impl Into<String>) -> Self {
        Self::new(format!("{message}: {}", with_causes(cause)), help)
    }

    /// Says where the fault happened.
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl<E: Remedy> From<E> for Fault {
    fn from(error: E) -> Self {
        Self {
            code: error.code().map(Into::into),
            ..Self::new(with_causes(&error), error.remedy())
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

fn with_causes(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        // Some errors quote their cause already.
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
