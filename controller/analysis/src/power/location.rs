//! Where a sensor sits in a power supply: which sensors measure the same current, and which may
//! include a USB device's power. RAPL is the set of energy counters in an x86 processor.

use wattrig_types::{Scope, SensorSpec};

/// Each rail of an NVIDIA Jetson that supplies other rails, with the rails that it supplies.
const JETSON_RAIL_TREE: [(&str, &[&str]); 4] = [
    ("POM_5V_IN", &["POM_5V_GPU", "POM_5V_CPU"]),
    ("VDD_IN", &["VDD_CPU_GPU_CV", "VDD_SOC"]),
    ("VIN_SYS_5V0", &["VDDQ_VDD2_1V8AO"]),
    (THOR_INPUT_RAIL, &["VDD_GPU", "VDD_CPU_SOC_MSS", "VIN_SYS_5V0"]),
];
/// A Jetson AGX Orin has no single input rail. These three supply its processor and its RAM.
pub(super) const AGX_ORIN_RAILS: [&str; 3] = ["VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"];
/// The input of a Jetson Thor. It is the only Jetson rail that also supplies the USB ports.
const THOR_INPUT_RAIL: &str = "VIN";
/// The rail name that a meter in a USB cable reports.
const USB_METER_RAIL: &str = "VBUS";
/// The RAPL zone that covers the whole computer.
const PLATFORM_ZONE: &str = "psys";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SensorLocation<'a> {
    JetsonRail(&'a str),
    /// A named rail of a board that is not a Jetson.
    OtherRail,
    /// The part of the computer that one RAPL counter measures, such as `package-0/dram`.
    RaplZone(&'a str),
    NvidiaCard,
    /// The user has wired the sensor into the supply of a device or of a host.
    Wired(Scope),
}

impl<'a> SensorLocation<'a> {
    /// Parses the sensor's description, such as `RAPL, package-0 alone` (no other zone is added).
    /// `spec.part` is set if the sensor measures only a part of a device or of a host.
    pub fn of(spec: &'a SensorSpec) -> Self {
        let mut parts = spec.description.split(", ");
        match spec.kind.as_str() {
            "rapl" => Self::RaplZone(parts.nth(1).unwrap_or_default().trim_end_matches(" alone")),
            "nvml" => Self::NvidiaCard,
            "hwmon" => match parts.find_map(|part| part.strip_prefix("rail ")) {
                Some(rail) if is_jetson_rail(rail) => Self::JetsonRail(rail),
                Some(rail) if rail != USB_METER_RAIL && spec.part.is_some() => Self::OtherRail,
                _ => Self::Wired(spec.scope),
            },
            _ => Self::Wired(spec.scope),
        }
    }

    /// Whether the user connected the sensor, and so can change its wires and its shunt.
    pub fn is_wired_by_user(self) -> bool {
        matches!(self, Self::Wired(_))
    }

    /// On the host's own board, 0 W can be a true reading, because the host may switch a rail off.
    pub fn is_on_host_board(self) -> bool {
        matches!(self, Self::JetsonRail(_) | Self::OtherRail | Self::RaplZone(_))
    }

    pub fn may_include_usb_power(self) -> bool {
        matches!(self, Self::Wired(_) | Self::JetsonRail(THOR_INPUT_RAIL))
    }

    /// Whether all the current at `inner` is known to pass through this location too.
    pub fn is_upstream_of(self, inner: Self) -> bool {
        match (self, inner) {
            (Self::JetsonRail(outer), Self::JetsonRail(inner)) => JETSON_RAIL_TREE
                .iter()
                .any(|(rail, parts)| *rail == outer && parts.contains(&inner)),
            (Self::RaplZone(PLATFORM_ZONE), Self::RaplZone(inner)) => inner != PLATFORM_ZONE,
            // The zone of a processor package includes all its subzones, except for the memory.
            (Self::RaplZone(outer), Self::RaplZone(inner)) => inner
                .split_once('/')
                .is_some_and(|(package, subzone)| package == outer && subzone != "dram"),
            (Self::Wired(Scope::Host), inner) => !inner.is_wired_by_user(),
            _ => false,
        }
    }

    /// Whether the two locations are known to share no current.
    pub fn is_separate_from(self, other: Self) -> bool {
        let is_nested = self.is_upstream_of(other) || other.is_upstream_of(self);
        match (self, other) {
            (Self::JetsonRail(_), Self::JetsonRail(_)) | (Self::RaplZone(_), Self::RaplZone(_)) => {
                self != other && !is_nested
            }
            (Self::NvidiaCard, Self::NvidiaCard) => true,
            (Self::NvidiaCard, Self::RaplZone(zone)) | (Self::RaplZone(zone), Self::NvidiaCard) => {
                zone != PLATFORM_ZONE
            }
            _ => false,
        }
    }
}

fn is_jetson_rail(rail: &str) -> bool {
    AGX_ORIN_RAILS.contains(&rail)
        || JETSON_RAIL_TREE.iter().any(|(outer, inner)| *outer == rail || inner.contains(&rail))
}
