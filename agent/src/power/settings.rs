use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use serde::Deserialize;
use wattrig_types::{Amps, Fault, Ohms, PowerRange, SensorSpec, TimeSpan, Watts};

use super::ina219::{Averaging, Setup};
use crate::Flags;
use crate::layers::Variables;

const VARIABLES: Variables =
    &[("listen", false), ("insecure", false), ("simulated_clock_offset", false)];

/// A power agent's configuration. `docs/configuration.md` describes each key.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub listen: SocketAddr,
    pub insecure: bool,
    pub simulated_clock_offset: TimeSpan,
    sensors: BTreeMap<String, SensorSettings>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct SensorSettings {
    kind: Kind,
    bus: Option<PathBuf>,
    address: Option<u16>,
    wire: Option<PathBuf>,
    gain_error_percent: Option<f64>,
    shunt: Ohms,
    shunt_tolerance_percent: Option<f64>,
    max_current: Amps,
    #[serde(default)]
    averaging: Averaging,
    power_range: Option<[Watts; 2]>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
enum Kind {
    #[serde(rename = "ina219")]
    Ina219,
    #[serde(rename = "sim:ina219")]
    SimulatedIna219,
}

/// A sensor whose settings make sense.
pub(super) struct Sensor {
    pub chip: Chip,
    pub setup: Setup,
    pub spec: SensorSpec,
}

#[derive(Clone, PartialEq)]
pub(super) enum Chip {
    Real { bus: PathBuf, address: u16 },
    Modelled { wire: PathBuf, gain_error: f64 },
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7448).into(),
            insecure: false,
            simulated_clock_offset: TimeSpan::default(),
            sensors: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub fn load(flags: &Flags) -> Result<Self, Fault> {
        let mut settings: Self = flags.layer(VARIABLES)?;
        let paths = settings.sensors.values_mut().flat_map(|s| [&mut s.bus, &mut s.wire]);
        paths.flatten().for_each(|path| flags.resolve(path));
        Ok(settings)
    }

    pub fn sensors(&self) -> Result<BTreeMap<String, Sensor>, Fault> {
        if self.sensors.is_empty() {
            let help = "describe them as [sensors.NAME] in a file, and give it with --config; \
                        docs/configuration.md has an example";
            return Err(Fault::new("the power agent has no sensors", help));
        }
        let mut sensors = BTreeMap::<String, Sensor>::new();
        for (name, settings) in &self.sensors {
            let sensor = settings.check().map_err(|f| f.within(format!("[sensors.{name}]")))?;
            // Each would clear the other's ready flag, and a pool would count the power twice.
            let twin = sensors.iter().find(|(_, other)| other.chip == sensor.chip);
            if let (Some((twin, _)), Chip::Real { .. }) = (twin, &sensor.chip) {
                let message = format!("the sensors `{twin}` and `{name}` are the same chip");
                return Err(Fault::new(message, "give each its own `address`"));
            }
            sensors.insert(name.clone(), sensor);
        }
        Ok(sensors)
    }
}

impl SensorSettings {
    fn check(&self) -> Result<Sensor, Fault> {
        let chip = self.chip()?;
        let tolerance = percent("shunt_tolerance_percent", self.shunt_tolerance_percent, 1.0)?;
        let setup = Setup::new(self.shunt, self.max_current, self.averaging)?;
        let power_range = match self.power_range {
            None => None,
            Some([low, high]) if low < high => {
                Some(PowerRange { lowest_w: low.0, highest_w: high.0 })
            }
            Some(_) => {
                return Err(Fault::new("`power_range` is empty", "give the lowest power first"));
            }
        };
        let simulated = matches!(chip, Chip::Modelled { .. });
        let spec = SensorSpec { simulated, power_range, ..setup.spec(tolerance.abs()) };
        Ok(Sensor { chip, setup, spec })
    }

    fn chip(&self) -> Result<Chip, Fault> {
        match (self.kind, &self.bus, self.address, &self.wire, self.gain_error_percent) {
            (Kind::Ina219, Some(bus), address, None, None) => match address.unwrap_or(0x40) {
                address @ 0x40..=0x4f => Ok(Chip::Real { bus: bus.clone(), address }),
                address => Err(Fault::new(
                    format!("no INA219 has the address {address:#04x}"),
                    "give one from 0x40 to 0x4f, with its 0x",
                )),
            },
            (Kind::SimulatedIna219, None, None, Some(wire), error) => {
                let gain_error = percent("gain_error_percent", error, 0.0)?;
                Ok(Chip::Modelled { wire: wire.clone(), gain_error })
            }
            _ => Err(Fault::new(
                "its keys do not fit its `kind`",
                "`ina219` needs `bus` and may have `address`; \
                 `sim:ina219` needs `wire` and may have `gain_error_percent`",
            )),
        }
    }
}

fn percent(key: &str, value: Option<f64>, default: f64) -> Result<f64, Fault> {
    match value.unwrap_or(default) {
        value if value.abs() <= 50.0 => Ok(value / 100.0),
        value => Err(Fault::new(format!("`{key}` is {value}"), "give a percentage of at most 50")),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_listens_on_loopback_by_default() {
        assert_eq!(super::Settings::default().listen.to_string(), "127.0.0.1:7448");
    }
}
