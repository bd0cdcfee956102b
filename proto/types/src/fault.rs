//! Errors for the user. Each says what went wrong and what the user can do about it.

use std::error::Error;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// An error as the user reads it. Errors take this form to be printed, stored or sent by gRPC.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub message: String,
    /// What the user can do about the error.
    pub help: String,
    /// One of the constants of [`Fault`], for the few errors that a program must recognise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
}

/// An error that has advice for the user, and so can become a [`Fault`].
pub trait ErrorWithHelp: Error {
    /// The advice, which is printed under the error as `help:`.
    fn remedy(&self) -> String;

    /// The value for [`Fault::code`].
    fn code(&self) -> Option<&'static str> {
        None
    }
}

impl Fault {
    /// The device can run the model, but not with the requested batch size.
    pub const BATCH_REFUSED: &str = "batch-refused";
    pub const CHIP_HELD_BY_KERNEL: &str = "bus-held"; // A Linux driver is using the INA219 sensor.
    pub const BUS_TOO_SLOW: &str = "bus-too-slow"; // I2C cannot keep up with an INA219's readings.
    /// Another controller is using the device.
    pub const DEVICE_IN_USE: &str = "device-held";
    /// An agent cannot be reached, or has restarted.
    pub const AGENT_LOST: &str = "agent-lost";
    /// A file in an agent's cache is damaged or missing. The controller then uploads it again.
    pub const CACHE_DAMAGED: &str = "cache-damaged";
    /// The results folder cannot be written to.
    pub const UNWRITABLE: &str = "unwritable";

    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { message: message.into(), help: help.into(), code: None }
    }

    pub fn with_code(self, code: &str) -> Self {
        Self { code: Some(code.into()), ..self }
    }

    pub fn has_code(&self, code: &str) -> bool {
        self.code.as_deref() == Some(code)
    }

    pub fn is_batch_refused(&self) -> bool {
        self.has_code(Self::BATCH_REFUSED)
    }

    /// Makes a fault whose message ends with `cause`, followed by the causes of `cause`.
    pub fn with_cause(message: impl Display, cause: &dyn Error, help: impl Into<String>) -> Self {
        Self::new(format!("{message}: {}", text_and_causes(cause)), help)
    }

    /// Puts `place` (such as a file or a host) in front of the message.
    pub fn prefixed(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl<E: ErrorWithHelp> From<E> for Fault {
    fn from(error: E) -> Self {
        let code = error.code().map(Into::into);
        Self { message: text_and_causes(&error), help: error.remedy(), code }
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

fn text_and_causes(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        // Some errors already include their cause in their own message.
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
