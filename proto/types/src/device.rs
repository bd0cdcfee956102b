use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::text::one_of;
use crate::{ModelFormat, TimeSpan, Watts};

/// A kind of device, as users name it: `cpu`, `tflite` or `sim:…`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    Cpu,
    Tflite,
    Sim(SimStick),
}

/// A simulated stick. `docs/commands.md` gives the sources of its figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SimStick {
    Coral,
    Ncs2,
    /// Takes this long over every sample.
    Fixed(Duration),
}

impl DeviceKind {
    /// The kinds that have a name of their own; `sim:` also takes any time.
    pub const NAMED: [Self; 4] =
        [Self::Cpu, Self::Tflite, Self::Sim(SimStick::Coral), Self::Sim(SimStick::Ncs2)];

    pub fn is_simulated(self) -> bool {
        matches!(self, Self::Sim(_))
    }

    /// The model formats that it runs, the preferred one first.
    pub fn formats(self) -> &'static [ModelFormat] {
        match self {
            Self::Cpu => &[ModelFormat::Onnx],
            Self::Tflite => &[ModelFormat::Tflite],
            Self::Sim(_) => &[ModelFormat::Onnx, ModelFormat::Tflite],
        }
    }

    /// The device that runs `format` on any host's processor.
    pub fn for_format(format: ModelFormat) -> Self {
        match format {
            ModelFormat::Onnx => Self::Cpu,
            ModelFormat::Tflite => Self::Tflite,
        }
    }
}

impl SimStick {
    /// How long it takes over a sample, whatever the model.
    pub fn inference_time(self) -> Duration {
        match self {
            // Google's figure for MobileNet v1 on a desktop's USB 3 port.
            Self::Coral => Duration::from_micros(2400),
            // Invented: published ratios to the Coral only imply 10 to 13 ms.
            Self::Ncs2 => Duration::from_micros(11_500),
            Self::Fixed(time) => time,
        }
    }

    /// What it draws between samples.
    pub fn idle_power(self) -> Watts {
        match self {
            Self::Coral | Self::Fixed(_) => Watts(1.0),
            Self::Ncs2 => Watts(1.5),
        }
    }

    /// What it draws during a sample.
    pub fn busy_power(self) -> Watts {
        Watts(2.0)
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Tflite => f.write_str("tflite"),
            Self::Sim(SimStick::Coral) => f.write_str("sim:coral"),
            Self::Sim(SimStick::Ncs2) => f.write_str("sim:ncs2"),
            Self::Sim(SimStick::Fixed(time)) => {
                write!(f, "sim:{}ms", time.as_nanos() as f64 / 1e6)
            }
        }
    }
}

impl FromStr for DeviceKind {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(kind) = Self::NAMED.into_iter().find(|kind| kind.to_string() == text) {
            return Ok(kind);
        }
        match text.strip_prefix("sim:").map(str::parse) {
            Some(Ok(TimeSpan(time))) => Ok(Self::Sim(SimStick::Fixed(time))),
            _ => {
                let names = Self::NAMED.map(|kind| kind.to_string());
                Err(one_of(text, names.iter().map(String::as_str).chain(["sim:2.4ms"])))
            }
        }
    }
}

crate::text::serde_as_text!(DeviceKind);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_back_as_they_print() {
        for name in ["cpu", "tflite", "sim:coral", "sim:ncs2", "sim:2.4ms", "sim:0ms"] {
            assert_eq!(name.parse::<DeviceKind>().unwrap().to_string(), name);
        }
        let fixed = DeviceKind::Sim(SimStick::Fixed(Duration::from_micros(250)));
        assert_eq!("sim:250us".parse(), Ok(fixed));
        assert!("sim:corral".parse::<DeviceKind>().unwrap_err().contains("mean `sim:coral`"));
    }
}
