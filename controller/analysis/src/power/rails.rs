//! What is known of the places where sensors sit: which lies inside which, and which feeds USB.

use wattrig_types::{Scope, SensorSpec};

/// Each of a Jetson's rails that holds others, with all those inside it.
const JETSON_NESTING: [(&str, &[&str]); 4] = [
    ("POM_5V_IN", &["POM_5V_GPU", "POM_5V_CPU"]),
    ("VDD_IN", &["VDD_CPU_GPU_CV", "VDD_SOC"]),
    ("VIN_SYS_5V0", &["VDDQ_VDD2_1V8AO"]),
    (THOR_INPUT, &["VDD_GPU", "VDD_CPU_SOC_MSS", "VIN_SYS_5V0"]),
];
/// An AGX Orin has no one rail that holds the rest. These three make up its module.
pub(super) const AGX_ORIN_RAILS: [&str; 3] = ["VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"];
/// The one rail that includes the carrier board, which is what feeds a Jetson's USB ports.
const THOR_INPUT: &str = "VIN";
/// The label of a meter in a USB cable.
const USB_METER_RAIL: &str = "VBUS";
const WHOLE_PLATFORM: &str = "psys";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place<'a> {
    /// A rail of a Jetson, by its label.
    Jetson(&'a str),
    /// A labelled rail of some other board.
    Board,
    /// A processor's zone, such as `package-0/dram`.
    Rapl(&'a str),
    /// An NVIDIA card.
    Card,
    /// Wherever the lab has wired it in.
    Wired(Scope),
}

impl<'a> Place<'a> {
    /// A description names the rail or the zone, in words that no release changes.
    pub fn of(spec: &'a SensorSpec) -> Self {
        let mut parts = spec.description.split(", ");
        let place = match spec.kind.as_str() {
            "rapl" => Some(Self::Rapl(parts.nth(1).unwrap_or_default().trim_end_matches(" alone"))),
            "nvml" => Some(Self::Card),
            "hwmon" => match parts.find_map(|part| part.strip_prefix("rail ")) {
                Some(rail) if is_of_jetson(rail) => Some(Self::Jetson(rail)),
                Some(rail) if rail != USB_METER_RAIL && spec.part.is_some() => Some(Self::Board),
                _ => None,
            },
            _ => None,
        };
        place.unwrap_or(Self::Wired(spec.scope))
    }

    /// Whether it is built into a host. The host may switch such a rail off, and it then reads 0.
    pub fn is_built_in(self) -> bool {
        matches!(self, Self::Jetson(_) | Self::Board | Self::Rapl(_))
    }

    pub fn may_feed_usb(self) -> bool {
        matches!(self, Self::Wired(_) | Self::Jetson(THOR_INPUT))
    }

    /// Whether all the current that `inner` sees is known to pass this place too.
    pub fn encloses(self, inner: Self) -> bool {
        match (self, inner) {
            (Self::Jetson(outer), Self::Jetson(inner)) => JETSON_NESTING
                .iter()
                .any(|(rail, inside)| *rail == outer && inside.contains(&inner)),
            (Self::Rapl(WHOLE_PLATFORM), Self::Rapl(inner)) => inner != WHOLE_PLATFORM,
            // A package's count leaves out its memory.
            (Self::Rapl(outer), Self::Rapl(inner)) => inner
                .split_once('/')
                .is_some_and(|(package, part)| package == outer && part != "dram"),
            (Self::Wired(Scope::Host), inner) => !matches!(inner, Self::Wired(_)),
            _ => false,
        }
    }

    /// Whether the two are known to see none of the same current.
    pub fn is_apart_from(self, other: Self) -> bool {
        let is_nested = self.encloses(other) || other.encloses(self);
        match (self, other) {
            (Self::Jetson(_), Self::Jetson(_)) | (Self::Rapl(_), Self::Rapl(_)) => {
                self != other && !is_nested
            }
            (Self::Card, Self::Card) => true,
            (Self::Card, Self::Rapl(zone)) | (Self::Rapl(zone), Self::Card) => {
                zone != WHOLE_PLATFORM
            }
            _ => false,
        }
    }
}

fn is_of_jetson(rail: &str) -> bool {
    AGX_ORIN_RAILS.contains(&rail)
        || JETSON_NESTING.iter().any(|(outer, inside)| *outer == rail || inside.contains(&rail))
}
