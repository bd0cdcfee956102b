//! The keys of one `[sensors.NAME]` table, and which of them each kind takes.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;
use wattrig_types::number::Whole;
use wattrig_types::{Amps, Calibration, Fault, Ohms, Scope, TimeSpan, Watts};

use crate::power::columns::Columns;
use crate::power::ina219::{Averaging, Flaw};

const DEFAULT_ADDRESS: u16 = 0x40;
pub(super) const DEFAULT_ZONE: &str = "package-0";

/// Declares the keys that only some kinds take, with a way to list those that were given.
macro_rules! keys {
    ($($key:ident: $type:ty,)*) => {
        #[derive(Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(super) struct Keys {
            pub kind: Kind,
            pub scope: Option<Scope>,
            pub supply: Option<String>,
            pub power_range: Option<[Watts; 2]>,
            $(pub $key: Option<$type>,)*
        }

        impl Keys {
            fn given(&self) -> impl Iterator<Item = &'static str> {
                [$(self.$key.as_ref().map(|_| stringify!($key))),*].into_iter().flatten()
            }
        }
    };
}

keys! {
    bus: PathBuf,
    address: Whole<u16>,
    shunt: Ohms,
    shunt_tolerance_percent: f64,
    max_current: Amps,
    averaging: Averaging,
    calibration: Calibration,
    wire: PathBuf,
    seed: Whole<u64>,
    gain_error_percent: f64,
    fault: Flaw,
    port: PathBuf,
    baud: Whole<NonZeroU32>,
    columns: Columns,
    latency: TimeSpan,
    window: TimeSpan,
    accuracy_percent: f64,
    path: PathBuf,
    rail: String,
    zone: String,
    card: Card,
    library: PathBuf,
    file: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Ina219,
    BusPirate,
    Hwmon,
    Serial,
    Rapl,
    Nvml,
    Replay,
    #[serde(rename = "sim:ina219")]
    SimulatedIna219,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "a card's index, UUID or PCI address")]
pub(super) enum Card {
    Index(Whole<u32>),
    Id(String),
}

impl Kind {
    /// Its name, and the keys that it takes.
    pub fn entry(self) -> (&'static str, Vec<&'static str>) {
        let chip = |link: &[_]| {
            let own =
                ["shunt", "max_current", "shunt_tolerance_percent", "averaging", "calibration"];
            [link, &own].concat()
        };
        let rated = |keys: &[_]| [keys, &["accuracy_percent"]].concat();
        match self {
            Self::Ina219 => ("ina219", chip(&["bus", "address"])),
            Self::BusPirate => ("buspirate", chip(&["port", "address"])),
            Self::SimulatedIna219 => {
                ("sim:ina219", chip(&["wire", "seed", "gain_error_percent", "fault"]))
            }
            Self::Hwmon => (
                "hwmon",
                rated(&["bus", "address", "path", "rail", "shunt", "shunt_tolerance_percent"]),
            ),
            Self::Serial => ("serial", rated(&["port", "columns", "baud", "latency", "window"])),
            Self::Rapl => ("rapl", rated(&["zone"])),
            Self::Nvml => ("nvml", rated(&["card", "library"])),
            Self::Replay => ("replay", vec!["file", "rail"]),
        }
    }
}

impl Keys {
    pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let Self { bus, wire, port, path, library, file, .. } = self;
        [bus, wire, port, path, library, file].into_iter().flatten()
    }

    pub fn refuse_strays(&self) -> Result<(), Fault> {
        let (kind, taken) = self.kind.entry();
        self.given().find(|key| !taken.contains(key)).map_or(Ok(()), |key| {
            let help = format!("its keys are {}, scope, supply and power_range", taken.join(", "));
            Err(Fault::new(format!("the kind `{kind}` has no key `{key}`"), help))
        })
    }

    pub fn required<T: Clone>(&self, key: &str, value: &Option<T>) -> Result<T, Fault> {
        value.clone().ok_or_else(|| {
            let message = format!("the kind `{}` needs `{key}`", self.kind.entry().0);
            Fault::new(message, "add it: docs/sensors.md has an example of each kind")
        })
    }

    pub fn address(&self) -> u16 {
        self.address.map_or(DEFAULT_ADDRESS, Whole::get)
    }

    pub fn card(&self) -> Option<String> {
        self.card.as_ref().map(|card| match card {
            Card::Index(Whole(index)) => index.to_string(),
            Card::Id(id) => id.clone(),
        })
    }

    /// The bus, port or folder that it is reached through, with links followed.
    pub fn link(&self) -> Option<PathBuf> {
        let path = [&self.bus, &self.port, &self.path].into_iter().flatten().next()?;
        Some(path.canonicalize().unwrap_or_else(|_| path.clone()))
    }

    /// The same for two sensors that read the same thing. `None` for those that read nothing real.
    pub fn source(&self) -> Option<(Option<PathBuf>, u16, Option<String>)> {
        let part = match self.kind {
            Kind::SimulatedIna219 | Kind::Replay => return None,
            Kind::Rapl => Some(self.zone.clone().unwrap_or(DEFAULT_ZONE.into())),
            Kind::Nvml => Some(self.card().unwrap_or("0".into())),
            _ => self.rail.clone(),
        };
        Some((self.link(), self.address(), part))
    }
}
