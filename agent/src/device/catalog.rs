//! The devices that this agent has, and which of them are in use.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use wattrig_proto::v1;
use wattrig_sut::Tflite;
use wattrig_types::text::one_of;
use wattrig_types::{DeviceKind, Fault};

use super::settings::DeviceSettings;
use crate::worker::protocol::{Wire, path_to_bytes};

pub(super) struct Catalog {
    configured: BTreeMap<String, Device>,
    pub tflite_library: PathBuf,
    in_use: Arc<Mutex<HashSet<String>>>,
}

#[derive(Clone)]
pub(super) struct Device {
    pub name: String,
    pub kind: DeviceKind,
    pub wire: Option<Wire>,
}

/// The sole use of a device, until dropped. Two users would each measure the other.
pub(super) struct Lease {
    pub device: Device,
    in_use: Arc<Mutex<HashSet<String>>>,
}

impl Catalog {
    pub fn new(
        devices: BTreeMap<String, DeviceSettings>,
        tflite_library: PathBuf,
    ) -> Result<Self, Fault> {
        let mut configured = BTreeMap::new();
        for (name, settings) in devices {
            let wire = match (settings.kind, settings.wire) {
                (DeviceKind::Sim(stick), Some(path)) => Some(Wire {
                    path: path_to_bytes(&path),
                    idle_w: settings.idle_power.unwrap_or(stick.idle_power()).0,
                    busy_w: settings.busy_power.unwrap_or(stick.busy_power()).0,
                }),
                _ => None,
            };
            // A stick draws power from the moment it is plugged in.
            wire.as_ref().map(Wire::plug_in).transpose()?;
            configured.insert(name.clone(), Device { name, kind: settings.kind, wire });
        }
        Ok(Self { configured, tflite_library, in_use: Arc::default() })
    }

    pub fn names(&self) -> Vec<String> {
        let built_in = DeviceKind::NAMED.iter().map(DeviceKind::to_string);
        let built_in = built_in.filter(|name| !self.configured.contains_key(name));
        self.configured.keys().cloned().chain(built_in).collect()
    }

    pub fn find(&self, name: &str) -> Result<Device, Fault> {
        if let Some(device) = self.configured.get(name) {
            return Ok(device.clone());
        }
        let kind: DeviceKind = name.parse().map_err(|_| {
            let help = one_of(name, self.names().iter().map(String::as_str));
            Fault::new(format!("the agent has no device `{name}`"), help)
        })?;
        Ok(Device { name: kind.to_string(), kind, wire: None })
    }

    pub fn describe(&self, name: &str) -> Result<v1::Device, Fault> {
        let Device { name, kind, .. } = self.find(name)?;
        let ready = match kind {
            DeviceKind::Tflite => Tflite::check_installed(&self.tflite_library),
            DeviceKind::Cpu | DeviceKind::Sim(_) => Ok(()),
        };
        Ok(v1::Device {
            name,
            kind: kind.to_string(),
            simulated: kind.is_simulated(),
            formats: kind.formats().iter().map(|&f| v1::ModelFormat::from(f).into()).collect(),
            unavailable: ready.err().map(|error| Fault::from(error).into()),
        })
    }

    pub fn lease(&self, name: &str) -> Result<Lease, Fault> {
        let device = self.find(name)?;
        if !self.in_use.lock().expect("no holder panics").insert(device.name.clone()) {
            let help = "wait for the run that is using it, and name each device once in a pool";
            return Err(Fault::new(format!("the device `{name}` is in use"), help));
        }
        Ok(Lease { device, in_use: Arc::clone(&self.in_use) })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A worker that was killed in mid-inference has left its wire at busy power.
        if let Some(Err(error)) = self.device.wire.as_ref().map(Wire::plug_in) {
            tracing::warn!(%error, "cannot return a simulated stick to idle");
        }
        self.in_use.lock().expect("no holder panics").remove(&self.device.name);
    }
}
