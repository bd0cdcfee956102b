//! The lab: its hosts, their devices, and which sensor is wired to which device.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};
use wattrig_proto::tls::{Credentials, Role};
use wattrig_results::records::{LabRecord, PlacementRecord};
use wattrig_types::Fault;
use wattrig_types::text::{one_of, one_or_many, parse_toml};

use crate::host::Host;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lab {
    /// The controller's certificate, for all the file's hosts.
    tls: Option<PathBuf>,
    /// For each host that is reached through TLS.
    #[serde(skip)]
    pub credentials: BTreeMap<String, Credentials>,
    /// Each agent's `host:port`.
    pub hosts: BTreeMap<String, String>,
    pub devices: BTreeMap<String, Placement>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Placement {
    pub at: Address,
    #[serde(default, rename = "sensor", deserialize_with = "addresses")]
    pub sensors: Vec<Address>,
}

/// `host/name`: a device or a sensor, by the name that its agent gives it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Address {
    pub host: String,
    pub name: String,
}

impl Lab {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let mut lab = Self::read_alone(path)?;
        if let Some(file) = &lab.tls {
            let credentials =
                Credentials::read(&path.with_file_name("").join(file), Role::Controller)?;
            lab.credentials =
                lab.hosts.keys().map(|name| (name.clone(), credentials.clone())).collect();
        }
        Ok(lab)
    }

    /// Without its certificate.
    pub(crate) fn read_alone(path: &Path) -> Result<Self, Fault> {
        let text = std::fs::read_to_string(path).map_err(|error| {
            let help = "give --lab the path of a TOML file saved as UTF-8";
            Fault::caused(format!("cannot read the lab file {}", path.display()), &error, help)
        })?;
        Self::parse(path, &text)
    }

    fn parse(path: &Path, text: &str) -> Result<Self, Fault> {
        let lab: Self = parse_toml(path, text)?;
        lab.check().map_err(|fault| fault.within(path.display()))?;
        Ok(lab)
    }

    fn check(&self) -> Result<(), Fault> {
        if self.devices.is_empty() {
            let help = "add a table such as [devices.stick] with at = \"HOST/sim:coral\"";
            return Err(Fault::new("the lab has no devices", help));
        }
        for (name, address) in &self.hosts {
            if without_port(address).is_none() || address.contains('/') {
                let help = "write it as \"name:port\"; device agents use 7447, power agents 7448";
                return Err(Fault::new(format!("the host `{name}` is at `{address}`"), help));
            }
        }
        for (name, device) in &self.devices {
            let mut addresses = [&device.at].into_iter().chain(&device.sensors);
            if let Some(Address { host, .. }) =
                addresses.find(|at| !self.hosts.contains_key(&at.host))
            {
                let message =
                    format!("the device `{name}` names the host `{host}`, which is not in [hosts]");
                return Err(Fault::new(
                    message,
                    one_of(host, self.hosts.keys().map(String::as_str)),
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn uses_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// `name` is one of its hosts.
    pub(crate) fn host(&self, name: &str) -> Host {
        let (address, tls) = (self.hosts[name].clone(), self.credentials.get(name).cloned());
        Host { name: name.into(), address, tls }
    }

    /// With its hosts, and this device alone.
    pub(crate) fn with_only(&self, name: &str, sensors: Vec<Address>) -> Self {
        let placement = Placement { at: self.devices[name].at.clone(), sensors };
        Self { devices: [(name.into(), placement)].into(), ..self.clone() }
    }

    pub(crate) fn record(&self) -> LabRecord {
        let placement = |device: &Placement| PlacementRecord {
            at: device.at.to_string(),
            sensors: device.sensors.iter().map(Address::to_string).collect(),
        };
        let devices = self.devices.iter().map(|(name, device)| (name.clone(), placement(device)));
        LabRecord { hosts: self.hosts.clone(), devices: devices.collect(), ..LabRecord::default() }
    }
}

impl TryFrom<String> for Address {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once('/').map(|(host, name)| (host.trim(), name.trim())) {
            Some((host, name)) if !host.is_empty() && !name.is_empty() => {
                Ok(Self { host: host.into(), name: name.into() })
            }
            _ => Err(format!("`{text}` is not a host and a name, such as \"pi4/tflite\"")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.name)
    }
}

/// `None` if it has none.
pub(crate) fn without_port(address: &str) -> Option<&str> {
    let (host, port) = address.rsplit_once(':')?;
    port.parse::<u16>().is_ok().then_some(host)
}

fn addresses<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Address>, D::Error> {
    let addresses = one_or_many(input)?.into_iter().map(Address::try_from);
    addresses.collect::<Result<_, _>>().map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(hosts: &str, device: &str) -> Result<Lab, Fault> {
        Lab::parse(Path::new("lab.toml"), &format!("[hosts]\n{hosts}\n[devices.a]\n{device}"))
    }

    #[test]
    fn a_sensor_is_one_name_or_a_list() {
        for (sensor, want) in [("'pi/x'", vec!["pi/x"]), ("['pi/x', 'pi/y']", vec!["pi/x", "pi/y"])]
        {
            let lab = parse("pi = '[::1]:7447'", &format!("at = 'pi/cpu'\nsensor = {sensor}"));
            assert_eq!(lab.unwrap().record().devices["a"].sensors, want);
        }
    }

    #[test]
    fn mistakes_are_named() {
        let cases = [
            ("pi = 'pi.lab'", "at = 'pi/cpu'", "the host `pi` is at `pi.lab`", "7447"),
            ("pi4 = 'a:1'", "at = 'pi/cpu'", "names the host `pi`", "mean `pi4`"),
            ("pi = 'a:1'", "at = 'cpu'", "lab.toml:4: `cpu` is not a host and a name", "at = "),
            (
                "pi = 'a:1'",
                "at = 'pi/cpu'\nsensors = 'pi/x'",
                "lab.toml:5: unknown key",
                "`sensor`",
            ),
        ];
        for (hosts, device, message, help) in cases {
            let fault = parse(hosts, device).unwrap_err();
            assert!(fault.message.contains(message) && fault.help.contains(help), "{fault:?}");
        }
    }
}
