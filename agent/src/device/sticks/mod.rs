//! Finds the accelerators that are plugged in, by reading sysfs (the kernel's files under `/sys`).
//! No vendor's library is needed. "Stick" here also covers a Coral on a PCIe card.

mod plugged;
mod presence;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};

pub use plugged::PluggedStick;
use plugged::{PCI_DEVICES, USB_DEVICES};
pub use presence::PresenceCheck;
use rustix::fs::Access;
use wattrig_types::{Fault, Stick};

use crate::sysfs;

#[derive(Clone, Debug)]
pub struct StickFinder {
    /// The folder that holds `sys` and `dev`, usually `/`.
    pub system_root: PathBuf,
}

impl StickFinder {
    pub fn list(&self, kind: Stick) -> Vec<PluggedStick> {
        let usb_folders = sysfs::entries(self.system_root.join(USB_DEVICES), ""); // No name prefix.
        let pci_folders = sysfs::entries(self.system_root.join(PCI_DEVICES), "");
        let on_usb = usb_folders.iter().filter_map(|folder| PluggedStick::from_usb_folder(folder));
        let on_pci = pci_folders.iter().filter_map(|folder| PluggedStick::from_pci_folder(folder));
        let mut sticks = Vec::from_iter(on_usb.chain(on_pci));
        sticks.retain(|stick| stick.kind == kind);
        sticks.sort_by(|a, b| a.stable_port().cmp(b.stable_port()));
        sticks
    }

    /// Finds the stick at `port`. With no port, it fails unless there is just one stick of `kind`.
    pub fn find(&self, kind: Stick, port: Option<&str>) -> Result<PluggedStick, Fault> {
        let sticks = self.list(kind);
        let product_name = product_name(kind);
        let names = Vec::from_iter(sticks.iter().map(|stick| format!("`{}`", stick.name())));
        let names = names.join(", ");
        if sticks.is_empty() {
            let help = format!(
                "plug one in, and check that `lsusb` lists it; a container or a virtual machine \
                 needs access to the host's USB bus. To try wattrig without one, use -d sim:{kind}"
            );
            return Err(Fault::new(format!("no {product_name} is plugged in"), help));
        }
        if port.is_none() && sticks.len() > 1 {
            let message = format!("{} {product_name} devices are plugged in", sticks.len());
            return Err(Fault::new(message, format!("name one by its port: {names}")));
        }
        let Some(port) = port else { return Ok(sticks[0].clone()) };
        sticks.into_iter().find(|stick| stick.is_at(port)).ok_or_else(|| {
            let help =
                format!("name it by its physical port, never an index; plugged in now: {names}");
            Fault::new(format!("no {product_name} is at the port {port}"), help)
        })
    }

    /// Finds `stick` again after it was opened. Linux shows one physical socket as a USB 2 port and
    /// a USB 3 port. Opening boots an NCS2, which moves it to the USB 3 port. `stable_port` is the
    /// USB 3 port even before that move, if Linux says which ports share a socket. A Raspberry Pi 4
    /// does not say, so there we take the only stick that has just booted.
    pub fn find_after_opening(
        &self,
        stick: &PluggedStick,
        sticks_before: &[PluggedStick],
    ) -> Option<PluggedStick> {
        if let Ok(found) = self.find(stick.kind, Some(stick.stable_port())) {
            return Some(found);
        }
        let mut just_booted = self.list(stick.kind);
        just_booted
            .retain(|new| new.has_booted && sticks_before.iter().all(|old| old.link != new.link));
        if just_booted.len() == 1 { just_booted.pop() } else { None }
    }

    pub fn check_can_open(&self, stick: &PluggedStick) -> Result<(), Fault> {
        let subject = format!("the {} at {}", product_name(stick.kind), stick.link.port);
        // Only a Coral PCIe card can lack a device file. Its kernel driver is called apex.
        let Some(device_file) = &stick.device_file else {
            let help = "install the gasket-dkms package for this kernel, and run `modprobe apex`";
            return Err(Fault::new(format!("{subject} has no driver"), help));
        };
        let device_file = self.system_root.join("dev").join(device_file);
        if let Err(error) = rustix::fs::access(&device_file, Access::READ_OK | Access::WRITE_OK) {
            return Err(access_fault(&subject, &device_file, &error.into()));
        }
        // An NCS2 is booted (has its firmware) only while it is open. A Coral stays booted.
        if stick.kind == Stick::Ncs2 && stick.has_booted {
            let message =
                format!("{subject} is already booted, so another run or program has it open");
            let help = "end that run or program; if it has ended, wait for the stick to reset \
                        itself, or plug it in again";
            return Err(Fault::new(message, help));
        }
        Ok(())
    }

    /// Whether a stick that was closed has finished its reset, and can be opened.
    pub fn can_open_again(&self, stick: &PluggedStick) -> bool {
        let found = self.find(stick.kind, Some(stick.stable_port()));
        found.is_ok_and(|found| self.check_can_open(&found).is_ok())
    }
}

fn access_fault(subject: &str, device_file: &Path, error: &io::Error) -> Fault {
    let help = if error.kind() == io::ErrorKind::NotFound {
        "in a container, share the host's /dev/bus/usb, or the card's /dev/apex_N"
    } else {
        "put the agent's user in the group plugdev, and log in again; without wattrig's Debian \
         package, also copy deploy/99-wattrig.rules to /etc/udev/rules.d, and plug the stick in again"
    };
    let message = format!("cannot open {subject} through {}", device_file.display());
    Fault::with_cause(message, error, help)
}

fn product_name(kind: Stick) -> &'static str {
    match kind {
        Stick::Coral => "Coral",
        Stick::Ncs2 => "NCS2",
    }
}
