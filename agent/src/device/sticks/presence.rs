//! Checks that a USB stick has stayed plugged in. The kernel gives a device a new number whenever
//! it comes back, so even a short absence shows.

use std::path::{Path, PathBuf};

use wattrig_types::Fault;

use crate::sysfs;

pub struct PresenceCheck {
    number_file: PathBuf,
    first_number: String,
    port: String,
}

impl PresenceCheck {
    pub(super) fn new(usb_devices: &Path, port: &str) -> Option<Self> {
        let number_file = usb_devices.join(port).join("devnum");
        Some(Self { first_number: sysfs::text(&number_file)?, number_file, port: port.into() })
    }

    pub fn check(&self) -> Result<(), Fault> {
        let ending = match sysfs::text(&self.number_file) {
            Some(number) if number == self.first_number => return Ok(()),
            Some(_) => ", and came back",
            None => "",
        };
        Err(Fault::new(
            format!("the stick left the port {}{ending}", self.port),
            "try another cable first, and then a powered hub",
        ))
    }
}
