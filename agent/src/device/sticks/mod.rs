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
    root: PathBuf,
}

impl StickFinder {
    pub fn under(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn list(&self, kind: Stick) -> Vec<PluggedStick> {
        let usb_folders = sysfs::entries(self.root.join(USB_DEVICES), "");
        let pci_folders = sysfs::entries(self.root.join(PCI_DEVICES), "");
        let mut sticks = Vec::new();
        sticks.extend(usb_folders.iter().filter_map(|folder| PluggedStick::on_usb(folder)));
        sticks.extend(pci_folders.iter().filter_map(|folder| PluggedStick::on_pci(folder)));
        sticks.retain(|stick| stick.kind == kind);
        sticks.sort_by(|a, b| a.stable_port().cmp(b.stable_port()));
        sticks
    }

    /// Finds the stick at `port`. With no port, the kind must have only one stick plugged in.
    pub fn find(&self, kind: Stick, port: Option<&str>) -> Result<PluggedStick, Fault> {
        let sticks = self.list(kind);
        let title = title(kind);
        let names = Vec::from_iter(sticks.iter().map(|stick| format!("`{}`", stick.name())));
        let names = names.join(", ");
        match (&sticks[..], port) {
            ([], _) => Err(Fault::new(
                format!("no {title} is plugged in"),
                format!(
                    "plug one in, and see that `lsusb` lists it; a container or a virtual machine \
                     must be given the USB bus. To try wattrig without one, use -d sim:{kind}"
                ),
            )),
            ([only], None) => Ok(only.clone()),
            (several, None) => Err(Fault::new(
                format!("{} {title} devices are plugged in", several.len()),
                format!("name one by its port: {names}"),
            )),
            (_, Some(port)) => match sticks.iter().find(|stick| stick.is_at(port)) {
                Some(stick) => Ok(stick.clone()),
                None => Err(Fault::new(
                    format!("no {title} is at the port {port}"),
                    format!(
                        "a stick is named by its physical port, never an index; there is {names}"
                    ),
                )),
            },
        }
    }

    /// Finds `stick` again after its opening, which moves an NCS2 to its socket's USB 3 port. On a
    /// Raspberry Pi 4 the kernel does not know which ports share a socket, so the stick is
    /// recognised as the only one that has booted since `sticks_before` was listed.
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
            .retain(|now| now.has_booted && sticks_before.iter().all(|old| old.link != now.link));
        if just_booted.len() == 1 { just_booted.pop() } else { None }
    }

    pub fn check_can_open(&self, stick: &PluggedStick) -> Result<(), Fault> {
        let subject = format!("the {} at {}", title(stick.kind), stick.link.port);
        let Some(device_file) = &stick.device_file else {
            let help = "install the gasket-dkms package for this kernel, and `modprobe apex`";
            return Err(Fault::new(format!("{subject} has no driver"), help));
        };
        let device_file = self.root.join("dev").join(device_file);
        if let Err(error) = rustix::fs::access(&device_file, Access::READ_OK | Access::WRITE_OK) {
            return Err(access_fault(&subject, &device_file, &error.into()));
        }
        // An NCS2 is booted by whoever opens it, and is reset afterwards. A Coral stays booted.
        if stick.kind == Stick::Ncs2 && stick.has_booted {
            return Err(Fault::new(
                format!("{subject} is already booted, so some other run or program has it"),
                "end that run or program; if it has ended, wait for the stick to reset itself, or plug it in again",
            ));
        }
        Ok(())
    }

    pub fn can_open_again(&self, stick: &PluggedStick) -> bool {
        let found = self.find(stick.kind, Some(stick.stable_port()));
        found.is_ok_and(|found| self.check_can_open(&found).is_ok())
    }

    pub fn presence_check(&self, stick: &PluggedStick) -> Option<PresenceCheck> {
        PresenceCheck::new(&self.root.join(USB_DEVICES), &stick.link.port)
    }
}

fn access_fault(subject: &str, device_file: &Path, error: &io::Error) -> Fault {
    let help = match error.kind() {
        io::ErrorKind::NotFound => {
            "in a container, share the host's /dev/bus/usb, or the card's /dev/apex_N"
        }
        _ => {
            "put the agent's user in the group plugdev, and log in again; without wattrig's package, \
             also copy deploy/99-wattrig.rules to /etc/udev/rules.d, and plug the stick in again"
        }
    };
    Fault::with_cause(
        format!("cannot open {subject} through {}", device_file.display()),
        error,
        help,
    )
}

fn title(kind: Stick) -> &'static str {
    match kind {
        Stick::Coral => "Coral",
        Stick::Ncs2 => "NCS2",
    }
}
