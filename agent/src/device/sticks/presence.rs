//! Whether a USB stick has stayed plugged in.

use std::path::PathBuf;

use wattrig_types::Fault;

use super::{Plugged, Sticks, USB_DEVICES, attribute};

/// The kernel gives a device a new number whenever it comes back.
const NUMBER: &str = "devnum";

pub struct Presence {
    folder: PathBuf,
    number: String,
    port: String,
}

impl Sticks {
    /// `None` for a card, or a stick that is not there now.
    pub fn presence(&self, plugged: &Plugged) -> Option<Presence> {
        let port = plugged.link.port.clone();
        let folder = self.root.join(USB_DEVICES).join(&port);
        Some(Presence { number: attribute(&folder, NUMBER)?, folder, port })
    }
}

impl Presence {
    pub fn check(&self) -> Result<(), Fault> {
        let since = match attribute(&self.folder, NUMBER) {
            Some(number) if number == self.number => return Ok(()),
            Some(_) => ", and came back",
            None => "",
        };
        Err(Fault::new(
            format!("the stick left the port {}{since}", self.port),
            "try another cable first, and then a powered hub",
        ))
    }
}
