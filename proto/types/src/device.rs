//! The kinds of device that can run a model, their names, and the list of runtimes.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::ModelFormat::{Ir, Manifest, Onnx, Tflite};
use crate::Setting::{Batch, Clock, InFlight, Threads};
use crate::text::suggest;
use crate::{ModelFormat, Setting, TimeSpan, nanos};

/// The one list of runtimes. `cpu` is the built-in crate rten, and `tflitec` is TFLite through the
/// crate of that name, to test wattrig's own binding (`tflite`) against.
/// An entry is `CONSTANT = name { the other fields of RuntimeSpec }`.
///
/// The list is passed to the macro `$callback`, because two crates read it. This crate makes a
/// [`DeviceKind`] of each entry, so that study files and results can be read without a runtime's
/// library. `wattrig-sut` finds each runtime's code in a module such as `runtimes::cpu`.
#[macro_export]
macro_rules! runtime_list {
    ($callback:ident) => {
        $callback! {
            CPU = cpu { formats: &[Onnx], settings: &[Batch, Threads], has_selector: false }
            TFLITE = tflite { formats: &[Tflite], settings: &[Batch], has_selector: false }
            TFLITEC = tflitec { formats: &[Tflite], settings: &[], has_selector: false }
            OPENVINO = openvino {
                formats: &[Onnx, Tflite, Ir],
                settings: &[Batch, InFlight, Threads],
                has_selector: true,
            }
            ONNX_RUNTIME = onnxruntime {
                formats: &[Onnx],
                settings: &[Batch, Threads],
                has_selector: false,
            }
        }
    };
}

/// Declares a constant for each entry of the list, such as `DeviceKind::CPU`.
macro_rules! declare_runtime_kinds {
    ($($constant:ident = $name:ident { $($fields:tt)* })*) => {
        impl DeviceKind {
            $(pub const $constant: Self =
                Self::Runtime(&RuntimeSpec { name: stringify!($name), $($fields)* });)*

            const RUNTIMES: &[Self] = &[$(Self::$constant),*];
        }
    };
}
runtime_list!(declare_runtime_kinds);

/// What is known about a runtime without loading its libraries.
#[derive(Debug, PartialEq, Eq)]
pub struct RuntimeSpec {
    pub name: &'static str,
    pub formats: &'static [ModelFormat], // The preferred format is first.
    pub settings: &'static [Setting],    // The settings that the runtime supports.
    /// Whether users can choose among the runtime's own devices, as in `openvino:GPU`.
    pub has_selector: bool,
}

/// A device as users write it: `KIND`, or `KIND:SELECTOR` as in `coral:2-1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceName {
    pub kind: DeviceKind,
    /// Chooses one device of the kind: a stick's port, or a runtime's own name for a device.
    pub selector: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// A runtime from [`runtime_list`], on the host's own hardware.
    Runtime(&'static RuntimeSpec),
    Stick(Stick),
    Sim(SimStick),
    /// The user's own program.
    Command,
}

/// A USB accelerator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Stick {
    /// Google's Coral, whose chip is the Edge TPU. It also comes as a PCIe card.
    Coral,
    /// Intel's Neural Compute Stick 2.
    Ncs2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SimStick {
    /// Imitates the timing and the power of a real stick.
    Imitating(Stick),
    /// Takes a fixed time for every sample.
    Fixed(Duration),
}

impl DeviceKind {
    pub const CORAL: Self = Self::Stick(Stick::Coral);
    pub const NCS2: Self = Self::Stick(Stick::Ncs2);
    const SIM_CORAL: Self = Self::Sim(SimStick::Imitating(Stick::Coral));
    const SIM_NCS2: Self = Self::Sim(SimStick::Imitating(Stick::Ncs2));

    /// The help for a user who gives `command` as a device's name.
    pub const COMMAND_HELP: &str = "declare the program in an agent's configuration, and name \
        that device in a lab file; docs/command-devices.md shows how";

    /// The kinds that users select by a fixed name, such as `cpu`. The list lacks `sim:TIME`, whose
    /// name holds any duration, and `command`, whose devices are named in an agent's configuration.
    pub fn with_fixed_names() -> impl Iterator<Item = Self> {
        let sticks = [Self::CORAL, Self::NCS2, Self::SIM_CORAL, Self::SIM_NCS2];
        Self::RUNTIMES.iter().copied().chain(sticks)
    }

    pub fn is_simulated(self) -> bool {
        matches!(self, Self::Sim(_))
    }

    /// Whether the kind is a real or a simulated stick. Others may compute on the host's cores.
    pub fn is_stick(self) -> bool {
        matches!(self, Self::Stick(_) | Self::Sim(_))
    }

    pub fn formats(self) -> &'static [ModelFormat] {
        match self {
            Self::Runtime(runtime) => runtime.formats,
            Self::CORAL => &[Tflite],
            Self::NCS2 => &[Ir, Onnx],
            Self::Sim(_) | Self::Command => &[Onnx, Tflite, Ir, Manifest],
        }
    }

    pub fn settings(self) -> &'static [Setting] {
        match self {
            Self::Runtime(runtime) => runtime.settings,
            Self::CORAL | Self::SIM_CORAL => &[Clock], // The chip's clock speed.
            Self::NCS2 | Self::SIM_NCS2 => &[Batch, InFlight],
            Self::Sim(SimStick::Fixed(_)) => &[Batch],
            Self::Command => &[Batch, Threads],
        }
    }

    /// The word that stands for the selector in help texts. `None` if the kind takes no selector.
    pub fn selector_placeholder(self) -> Option<&'static str> {
        match self {
            Self::Runtime(runtime) if runtime.has_selector => Some("DEVICE"),
            Self::Stick(_) => Some("PORT"),
            _ => None,
        }
    }

    /// The default kind for models of `format`. It is always one that needs no accelerator.
    pub fn for_format(format: ModelFormat) -> Self {
        match format {
            Onnx => Self::CPU,
            Tflite => Self::TFLITE,
            Ir => Self::OPENVINO,
            Manifest => Self::Command,
        }
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Runtime(runtime) => f.write_str(runtime.name),
            Self::Command => f.write_str("command"),
            Self::Stick(stick) => stick.fmt(f),
            Self::Sim(SimStick::Imitating(stick)) => write!(f, "sim:{stick}"),
            Self::Sim(SimStick::Fixed(time)) => write!(f, "sim:{}ms", nanos(*time) as f64 / 1e6),
        }
    }
}

impl FromStr for DeviceKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let kinds = Vec::from_iter(Self::with_fixed_names().chain([Self::Command]));
        let known_names = Vec::from_iter(kinds.iter().map(Self::to_string));
        if let Some(index) = known_names.iter().position(|name| name == text) {
            return Ok(kinds[index]);
        }
        if let Some(time) = text.strip_prefix("sim:")
            && time.starts_with(|first: char| !first.is_alphabetic())
        {
            let TimeSpan(time) = time.parse()?;
            return Ok(Self::Sim(SimStick::Fixed(time)));
        }
        Err(suggest(text, known_names.iter().map(String::as_str).chain(["sim:2.4ms"])))
    }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.selector {
            Some(selector) => write!(f, "{}:{selector}", self.kind),
            None => self.kind.fmt(f),
        }
    }
}

impl FromStr for DeviceName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some((kind, selector)) = text.split_once(':')
            && let Ok(kind) = kind.parse::<DeviceKind>()
            && kind.selector_placeholder().is_some()
            && !selector.is_empty()
        {
            return Ok(Self { kind, selector: Some(selector.into()) });
        }
        Ok(Self { kind: text.parse()?, selector: None })
    }
}

crate::text::serde_as_text!(DeviceName);

#[test]
fn a_parsed_name_prints_as_it_was_written() {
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
