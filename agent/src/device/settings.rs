use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use serde::Deserialize;
use wattrig_sut::sim::{Mishap, idle_power};
use wattrig_types::{
    ByteSize, DeviceKind, DeviceName, Fault, Link, Sha256, SimStick, TimeSpan, Watts,
};

use crate::Flags;
use crate::layers::Variables;
use crate::worker::protocol::{Command, Simulation, path_to_bytes};

const VARIABLES: Variables = &[
    ("listen", false),
    ("insecure", false),
    ("tls", true),
    ("cache_dir", true),
    ("cache_size", false),
    ("tflite_library", true),
    ("openvino_library", true),
    ("onnxruntime_library", true),
    ("myriad_library", true),
    ("edgetpu_library", true),
    ("edgetpu_tflite_library", true),
    ("system_root", true),
    ("simulated_clock_offset", false),
];

/// A device agent's configuration. `docs/configuration.md` describes each key.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub listen: SocketAddr,
    pub insecure: bool,
    pub tls: Option<PathBuf>,
    pub cache_dir: Option<PathBuf>,
    pub cache_size: ByteSize,
    pub tflite_library: Option<PathBuf>,
    pub openvino_library: Option<PathBuf>,
    pub onnxruntime_library: Option<PathBuf>,
    pub myriad_library: Option<PathBuf>,
    pub edgetpu_library: Option<PathBuf>,
    pub edgetpu_tflite_library: Option<PathBuf>,
    pub system_root: PathBuf,
    pub simulated_clock_offset: TimeSpan,
    pub devices: BTreeMap<String, DeviceSettings>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DeviceSettings {
    pub kind: DeviceName,
    pub wire: Option<PathBuf>,
    pub idle_power: Option<Watts>,
    pub busy_power: Option<Watts>,
    pub link: Option<Usb>,
    pub port: Option<String>,
    pub fault: Option<Mishap>,
    pub command: Option<Vec<String>>,
    pub hardware: Option<String>,
    pub allowed_sha256: Option<Vec<Sha256>>,
    /// Where the program starts: the configuration's folder.
    #[serde(skip)]
    pub working_folder: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Usb {
    Usb2,
    Usb3,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, wattrig_proto::DEVICE_AGENT_PORT).into(),
            insecure: false,
            tls: None,
            cache_dir: None,
            cache_size: ByteSize(4 << 30),
            tflite_library: None,
            openvino_library: None,
            onnxruntime_library: None,
            myriad_library: None,
            edgetpu_library: None,
            edgetpu_tflite_library: None,
            system_root: "/".into(),
            simulated_clock_offset: TimeSpan::default(),
            devices: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub fn load(flags: &Flags) -> Result<Self, Fault> {
        let mut settings: Self = flags.layer(VARIABLES)?;
        for (name, device) in &settings.devices {
            device.check().map_err(|fault| fault.within(format!("[devices.{name}]")))?;
        }
        if settings.edgetpu_library.is_some() != settings.edgetpu_tflite_library.is_some() {
            return Err(Fault::new(
                "only one of `edgetpu_library` and `edgetpu_tflite_library` is given",
                "give both or neither: libedgetpu works only with the TFLite that it was built for",
            ));
        }
        let mut folder = PathBuf::from(".");
        flags.resolve(&mut folder);
        let folder = std::path::absolute(&folder).unwrap_or(folder);
        settings.devices.values_mut().for_each(|device| device.working_folder = folder.clone());
        let wires = settings.devices.values_mut().map(|device| &mut device.wire);
        let paths = wires.chain([
            &mut settings.tls,
            &mut settings.cache_dir,
            &mut settings.tflite_library,
            &mut settings.openvino_library,
            &mut settings.onnxruntime_library,
            &mut settings.myriad_library,
            &mut settings.edgetpu_library,
            &mut settings.edgetpu_tflite_library,
        ]);
        paths.flatten().chain([&mut settings.system_root]).for_each(|path| flags.resolve(path));
        Ok(settings)
    }
}

impl DeviceSettings {
    pub fn simulation(&self, name: &str) -> Simulation {
        let DeviceKind::Sim(stick) = self.kind.kind else { return Simulation::default() };
        let alone = || Link {
            port: name.into(),
            bus: Some(name.into()),
            hubs: Vec::new(),
            speed_mbps: None,
            id: None,
        };
        let link = self.port.as_deref().and_then(Link::usb).or(self.link.map(|_| alone()));
        let speed_mbps =
            Some(if self.link == Some(Usb::Usb2) { Link::USB2_MBPS } else { Link::USB3_MBPS });
        Simulation {
            wire: self.wire.as_deref().map(path_to_bytes),
            idle_w: self.idle_power.unwrap_or(idle_power(stick)).0,
            busy_w: self.busy_power.map(|power| power.0),
            link: link.map(|link| Link { speed_mbps, ..link }.into()),
            mishap: None,
            bursty: matches!(stick, SimStick::Like(_)),
        }
    }

    pub fn command(&self) -> Option<Command> {
        let working_folder = path_to_bytes(&self.working_folder);
        Some(Command { words: self.command.clone()?, working_folder })
    }

    fn check(&self) -> Result<(), Fault> {
        match (self.kind.kind, self.command.as_deref()) {
            (DeviceKind::Command, None | Some([])) => {
                let help = "add a line such as command = [\"python3\", \"worker.py\"]";
                return Err(Fault::new("a `command` device needs its program", help));
            }
            (kind, Some(_)) if kind != DeviceKind::Command => {
                let help = "remove it, or write kind = \"command\"";
                return Err(Fault::new(format!("a `{kind}` takes no `command`"), help));
            }
            _ => {}
        }
        if self.hardware.is_some() && self.kind.kind != DeviceKind::Command {
            let message = format!("a `{}` takes no `hardware`", self.kind);
            return Err(Fault::new(message, "remove it: only a `command` device's is not known"));
        }
        if self.wire.is_some() && !self.kind.kind.is_simulated() {
            let message = format!("`{}` is a real device, and cannot drive a wire", self.kind);
            return Err(Fault::new(message, "remove `wire`, or choose a `sim:` kind"));
        }
        if self.fault.is_some() && !self.kind.kind.is_simulated() {
            let message = format!("`{}` is a real device, and has only real faults", self.kind);
            return Err(Fault::new(message, "remove `fault`, or choose a `sim:` kind"));
        }
        if self.wire.is_none() && self.idle_power.or(self.busy_power).is_some() {
            let help = "add `wire`, or remove `idle_power` and `busy_power`";
            return Err(Fault::new("a power is given, but no wire to draw it from", help));
        }
        let has_link = matches!(self.kind.kind, DeviceKind::Sim(SimStick::Like(_)));
        if !has_link && (self.link.is_some() || self.port.is_some()) {
            let help = "remove them; a real stick's port goes in its kind, as in \"coral:2-1\"";
            return Err(Fault::new(
                "`link` and `port` are only for `sim:coral` and `sim:ncs2`",
                help,
            ));
        }
        match &self.port {
            Some(port) if Link::usb(port).is_none() => Err(Fault::new(
                format!("`{port}` is no USB port"),
                "write it like \"2-1\", or \"2-1.4\" behind a hub",
            )),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_listens_on_loopback_by_default() {
        assert_eq!(super::Settings::default().listen.to_string(), "127.0.0.1:7447");
    }
}
