//! Recognises an accelerator, a Coral or an NCS2, from the kernel's folder for it under `/sys`.
//! Here, a Coral PCIe card also counts as a stick. Paths such as `sys/bus` are relative to `/`.

use std::path::Path;

use wattrig_types::{Link, Stick};

use crate::sysfs;

pub const USB_DEVICES: &str = "sys/bus/usb/devices";
pub const PCI_DEVICES: &str = "sys/bus/pci/devices";

/// A stick has one USB id until its firmware is loaded, and another afterwards.
pub struct UsbIds {
    kind: Stick,
    pub before_boot: &'static str,
    pub after_boot: &'static str,
}

pub const USB_IDS: [UsbIds; 2] = [
    UsbIds { kind: Stick::Coral, before_boot: "1a6e:089a", after_boot: "18d1:9302" },
    UsbIds { kind: Stick::Ncs2, before_boot: "03e7:2485", after_boot: "03e7:f63b" },
];
const CORAL_PCI_ID: &str = "1ac1:089a";

#[derive(Clone, Debug, PartialEq)]
pub struct PluggedStick {
    pub kind: Stick,
    pub link: Link,
    /// Linux sees one physical USB 3 socket as two ports: one on a USB 2 bus and one on a USB 3
    /// bus. This is the port that is not in use. An NCS2 moves to the USB 3 port when it boots.
    pub other_port_of_socket: Option<String>,
    pub has_booted: bool, // Whether the firmware is loaded.
    /// The device's path, relative to `/dev`. `None` for a PCIe card whose driver is not loaded.
    pub(super) device_file: Option<String>,
}

impl PluggedStick {
    pub(super) fn from_usb_folder(folder: &Path) -> Option<Self> {
        let link = Link::usb(folder.file_name()?.to_str()?)?;
        let id = format!("{}:{}", attribute(folder, "idVendor")?, attribute(folder, "idProduct")?);
        let ids = USB_IDS.iter().find(|ids| id == ids.before_boot || id == ids.after_boot)?;
        let bus_number: u32 = attribute(folder, "busnum")?.parse().ok()?;
        let device_number: u32 = attribute(folder, "devnum")?.parse().ok()?;
        let speed_mbps = attribute(folder, "speed").and_then(|speed| speed.parse().ok());
        Some(Self {
            kind: ids.kind,
            has_booted: id == ids.after_boot,
            link: Link { speed_mbps, id: Some(id), ..link },
            other_port_of_socket: other_port(folder),
            device_file: Some(format!("bus/usb/{bus_number:03}/{device_number:03}")),
        })
    }

    pub(super) fn from_pci_folder(folder: &Path) -> Option<Self> {
        let id = format!("{}:{}", attribute(folder, "vendor")?, attribute(folder, "device")?);
        let id = id.replace("0x", "");
        if id != CORAL_PCI_ID {
            return None;
        }
        let port = folder.file_name()?.to_str()?.into();
        let speed_mbps = pci_speed_mbps(folder);
        // The Coral's kernel driver is called apex.
        let driver_entries = sysfs::entries(folder.join("apex"), /* name prefix */ "");
        let device_file = driver_entries.first().and_then(|path| path.file_name()?.to_str());
        Some(Self {
            kind: Stick::Coral,
            link: Link { port, bus: None, hubs: Vec::new(), speed_mbps, id: Some(id) },
            other_port_of_socket: None,
            has_booted: true,
            device_file: device_file.map(String::from),
        })
    }

    /// The name by which users choose the stick, such as `coral:2-1` for port 1 of USB bus 2.
    pub fn name(&self) -> String {
        format!("{}:{}", self.kind, self.stable_port())
    }

    /// The port in the stick's name, which stays the same when the stick boots. Of the socket's two
    /// ports it is the USB 3 port, whose bus has the higher number.
    pub fn stable_port(&self) -> &str {
        let ports = self.other_port_of_socket.iter().chain([&self.link.port]);
        ports.max_by_key(|port| bus_number(port)).expect("a stick has a port")
    }

    /// The name by which the runtime opens the stick: a path for a Coral, and the port for an NCS2.
    pub fn address(&self) -> String {
        let is_card = self.link.bus.is_none();
        match (self.kind, &self.device_file) {
            (Stick::Coral, Some(file)) if is_card => format!("/dev/{file}"),
            (Stick::Coral, _) => format!("/{USB_DEVICES}/{}", self.link.port),
            (Stick::Ncs2, _) => self.link.port.clone(),
        }
    }

    pub(super) fn is_at(&self, port: &str) -> bool {
        self.link.port == port || self.other_port_of_socket.as_deref() == Some(port)
    }
}

fn bus_number(port: &str) -> Option<u32> {
    port.split('-').next()?.parse().ok()
}

/// Reads the kernel's symbolic link to the socket's other port. In such a link, `usb2-port1` stands
/// for the port `2-1`, and `2-1-port4` stands for the port `2-1.4`.
fn other_port(folder: &Path) -> Option<String> {
    let peer = folder.join("port/peer").read_link().ok()?;
    let (hub, number) = peer.file_name()?.to_str()?.rsplit_once("-port")?;
    Some(match hub.strip_prefix("usb") {
        Some(bus) => format!("{bus}-{number}"),
        None => format!("{hub}.{number}"),
    })
}

/// The kernel gives a text such as "5.0 GT/s PCIe", meaning 5 gigabits per second on one lane.
fn pci_speed_mbps(folder: &Path) -> Option<f64> {
    let speed = attribute(folder, "current_link_speed")?;
    Some(speed.split(' ').next()?.parse::<f64>().ok()? * 1e3)
}

fn attribute(folder: &Path, name: &str) -> Option<String> {
    sysfs::read_text(folder.join(name))
}
