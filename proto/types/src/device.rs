use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::text::one_of;
use crate::{ModelFormat, Setting, TimeSpan};

/// A device as users name it: a kind, and for some kinds which one, as in `coral:2-1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceName {
    pub kind: DeviceKind,
    /// A stick's port, or one of OpenVINO's devices.
    pub which: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    Cpu,
    Tflite,
    /// TFLite in a worker that was linked to it at build time.
    Tflitec,
    OpenVino,
    OnnxRuntime,
    Stick(Stick),
    Sim(SimStick),
    /// A program that an agent's configuration names.
    Command,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stick {
    Coral,
    Ncs2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SimStick {
    Like(Stick),
    /// Takes this long over every sample.
    Fixed(Duration),
}

impl DeviceKind {
    pub const CORAL: Self = Self::Stick(Stick::Coral);
    pub const NCS2: Self = Self::Stick(Stick::Ncs2);

    /// The way out for whoever names [`Self::Command`] itself as a device.
    pub const DECLARE_COMMAND: &str = "declare the program in an agent's configuration, and name \
        that device in a lab file; docs/command-devices.md shows how";

    /// The kinds that have a name of their own; `sim:` also takes any time, and `command` has
    /// only the names that an agent's configuration gives it.
    pub const NAMED: [Self; 9] = [
        Self::Cpu,
        Self::Tflite,
        Self::Tflitec,
        Self::OpenVino,
        Self::OnnxRuntime,
        Self::CORAL,
        Self::NCS2,
        Self::Sim(SimStick::Like(Stick::Coral)),
        Self::Sim(SimStick::Like(Stick::Ncs2)),
    ];

    pub fn is_simulated(self) -> bool {
        matches!(self, Self::Sim(_))
    }

    /// Real or simulated. Any other kind may need its host's cores.
    pub fn is_stick(self) -> bool {
        matches!(self, Self::Stick(_) | Self::Sim(_))
    }

    /// The model formats that it runs, the preferred one first.
    pub fn formats(self) -> &'static [ModelFormat] {
        use ModelFormat::{Ir, Manifest, Onnx, Tflite};
        match self {
            Self::Cpu | Self::OnnxRuntime => &[Onnx],
            Self::Tflite | Self::Tflitec | Self::CORAL => &[Tflite],
            Self::NCS2 => &[Ir, Onnx],
            Self::OpenVino => &[Onnx, Tflite, Ir],
            Self::Sim(_) | Self::Command => &[Onnx, Tflite, Ir, Manifest],
        }
    }

    /// The settings that it can vary.
    pub fn settings(self) -> &'static [Setting] {
        use Setting::{Batch, Clock, InFlight, Threads};
        match self {
            Self::Cpu | Self::OnnxRuntime | Self::Command => &[Batch, Threads],
            Self::Tflite | Self::Sim(SimStick::Fixed(_)) => &[Batch],
            Self::Tflitec => &[],
            Self::OpenVino => &[Batch, InFlight, Threads],
            Self::CORAL | Self::Sim(SimStick::Like(Stick::Coral)) => &[Clock],
            Self::NCS2 | Self::Sim(SimStick::Like(Stick::Ncs2)) => &[Batch, InFlight],
        }
    }

    /// The device that runs `format` on any host's processor.
    pub fn for_format(format: ModelFormat) -> Self {
        match format {
            ModelFormat::Onnx => Self::Cpu,
            ModelFormat::Tflite => Self::Tflite,
            ModelFormat::Ir => Self::OpenVino,
            ModelFormat::Manifest => Self::Command,
        }
    }
}

impl fmt::Display for Stick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Coral => "coral",
            Self::Ncs2 => "ncs2",
        })
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Tflite => f.write_str("tflite"),
            Self::Tflitec => f.write_str("tflitec"),
            Self::OpenVino => f.write_str("openvino"),
            Self::OnnxRuntime => f.write_str("onnxruntime"),
            Self::Command => f.write_str("command"),
            Self::Stick(stick) => stick.fmt(f),
            Self::Sim(SimStick::Like(stick)) => write!(f, "sim:{stick}"),
            Self::Sim(SimStick::Fixed(time)) => {
                write!(f, "sim:{}ms", time.as_nanos() as f64 / 1e6)
            }
        }
    }
}

impl FromStr for DeviceKind {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let kinds = || Self::NAMED.into_iter().chain([Self::Command]);
        if let Some(kind) = kinds().find(|kind| kind.to_string() == text) {
            return Ok(kind);
        }
        let time = text.strip_prefix("sim:");
        match time.filter(|time| time.starts_with(|c: char| !c.is_alphabetic())) {
            Some(time) => time.parse().map(|TimeSpan(time)| Self::Sim(SimStick::Fixed(time))),
            None => {
                let names = Vec::from_iter(kinds().map(|kind| kind.to_string()));
                Err(one_of(text, names.iter().map(String::as_str).chain(["sim:2.4ms"])))
            }
        }
    }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)?;
        self.which.iter().try_for_each(|which| write!(f, ":{which}"))
    }
}

impl FromStr for DeviceName {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':').map(|(kind, which)| (kind.parse(), which)) {
            Some((Ok(kind @ (DeviceKind::Stick(_) | DeviceKind::OpenVino)), which))
                if !which.is_empty() =>
            {
                Ok(Self { kind, which: Some(which.into()) })
            }
            _ => Ok(Self { kind: text.parse()?, which: None }),
        }
    }
}

crate::text::serde_as_text!(DeviceName);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_back_as_they_print() {
        let names = "cpu tflite sim:coral sim:ncs2 sim:2.4ms sim:0ms coral ncs2:2-1.4 \
                     coral:0000:01:00.0 openvino:GPU.1 onnxruntime";
        for name in names.split(' ') {
            assert_eq!(name.parse::<DeviceName>().unwrap().to_string(), name);
        }
        let fixed = DeviceKind::Sim(SimStick::Fixed(Duration::from_micros(250)));
        assert_eq!("sim:250us".parse(), Ok(fixed));
        assert!("sim:2MS".parse::<DeviceName>().unwrap_err().contains("`2ms`"));
        for (wrong, meant) in [("sim:corral", "sim:coral"), ("coral:", "coral"), ("cpu:0", "cpu")] {
            let advice = wrong.parse::<DeviceName>().unwrap_err();
            assert!(advice.contains(&format!("mean `{meant}`")), "{advice}");
        }
    }
}
