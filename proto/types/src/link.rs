//! Describes the USB or PCI Express connection between an accelerator and its host.

use serde::{Deserialize, Serialize};

use crate::number::is_digits;

/// How a stick (a USB accelerator) or a PCI Express card is attached to its host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// Linux's name for a stick's port, such as `2-1.4`, or a card's PCI address.
    pub port: String,
    /// The USB bus, such as `usb2`, or `None` for a card. Sticks on one bus share its bandwidth.
    pub bus: Option<String>,
    /// For each USB hub between the host and the stick, the port that it is plugged into. The hub
    /// nearest to the host is first.
    pub hubs: Vec<String>,
    /// The negotiated speed in megabits per second. For a card it is the speed of one lane.
    pub speed_mbps: Option<f64>,
    /// The hardware id, as `vendor:product`. A stick's id changes when its firmware is loaded.
    pub id: Option<String>,
}

impl Link {
    pub const USB2_MBPS: f64 = 480.0;
    pub const USB3_MBPS: f64 = 5000.0;

    /// Derives the bus and the hubs from Linux's name for a USB port. For example, `2-1.4` is on
    /// the bus `usb2`, behind the hub at `2-1`. Returns `None` if `port` is not such a name.
    pub fn usb(port: &str) -> Option<Self> {
        let (bus, path) = port.split_once('-')?;
        let mut numbers = path.split('.').chain([bus]);
        numbers.all(|part| !part.is_empty() && is_digits(part)).then(|| Self {
            port: port.into(),
            bus: Some(format!("usb{bus}")),
            hubs: port.match_indices('.').map(|(dot, _)| port[..dot].into()).collect(),
            speed_mbps: None,
            id: None,
        })
    }

    pub fn is_below_usb3(&self) -> bool {
        self.bus.is_some() && self.speed_mbps.is_some_and(|speed| speed < Self::USB3_MBPS)
    }
}

#[test]
fn a_port_names_its_bus_and_its_hubs() {
    let link = Link::usb("12-1.4.2").unwrap();
    assert_eq!(link.bus.unwrap(), "usb12");
    assert_eq!(link.hubs, ["12-1", "12-1.4"]);
    for other in ["usb2", "2-1:1.0", "2-", "2-1.", "0000:01:00.0", "../2-1"] {
        assert_eq!(Link::usb(other), None, "{other}");
    }
}
