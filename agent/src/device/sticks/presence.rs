//! Checks that a USB stick has stayed plugged in. The kernel gives it a new device number
//! (`devnum`) each time it is plugged in, so even a short absence shows.

use std::path::{Path, PathBuf};

use wattrig_types::Fault;

use super::plugged::USB_DEVICES;
use crate::sysfs;

pub struct PresenceCheck {
    devnum_file: PathBuf,
    devnum_at_start: String,
    port: String,
}

impl PresenceCheck {
    /// Returns `None` if the port has no device. `system_root`, normally `/`, contains `sys`.
    pub fn new(system_root: &Path, port: &str) -> Option<Self> {
        let devnum_file = system_root.join(USB_DEVICES).join(port).join("devnum");
        let devnum_at_start = sysfs::read_text(&devnum_file)?;
        Some(Self { devnum_file, devnum_at_start, port: port.into() })
    }

    pub fn check(&self) -> Result<(), Fault> {
        let suffix = match sysfs::read_text(&self.devnum_file) {
            Some(number) if number == self.devnum_at_start => return Ok(()),
            Some(_) => ", and was then connected to it again",
            None => "",
        };
        let message = format!("the stick disconnected from port {}{suffix}", self.port);
        Err(Fault::new(message, "try another cable first, and then a powered hub"))
    }
}
