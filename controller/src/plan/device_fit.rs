//! Decides which devices can run a model and with which settings, and chooses the best device for a
//! user who names none.

use itertools::Itertools;
use wattrig_model::{Model, edge_tpu_model_path};
use wattrig_types::{DeviceKind, Fault, ModelFormat, Setting, Setup, Stick};

use crate::lab::{Device, Lab, Target};
use crate::plan::model_source::ModelSource;
use crate::progress::Progress;

#[derive(Clone, Copy)]
pub struct LocalDeviceChecks {
    pub has_stick: fn(Stick) -> bool, // Whether this kind of stick is on the controller's host.
    /// Returns the reason why the built-in device `cpu` cannot load an ONNX model, if there is one.
    pub why_cpu_cannot_load: fn(&Model) -> Option<String>,
}

/// Returns the name of the best device for a model. If the lab has devices, it chooses one of them,
/// and prefers a real one. Otherwise it chooses a device of the controller's host.
pub(crate) async fn best_device(
    lab: &Lab,
    model: &ModelSource,
    host: LocalDeviceChecks,
    progress: &Progress,
) -> Result<String, Fault> {
    let why_cpu_cannot_load = model.as_onnx_file().and_then(host.why_cpu_cannot_load);
    let local_kind = match why_cpu_cannot_load {
        Some(_) => DeviceKind::ONNX_RUNTIME,
        None => model.best_device_kind(host.has_stick),
    };
    if lab.device_and_pool_names().next().is_none() {
        if let Some(reason) = why_cpu_cannot_load {
            let name = model.name();
            progress.note(format!("{name} will run on `{local_kind}`; on `cpu`, {reason}"));
        }
        return Ok(local_kind.to_string());
    }
    let mut candidates = Vec::new();
    for name in lab.names_without_pool_members() {
        let device = Device::find_or_first_in_pool(lab, name).await?; // `name` may be a pool's.
        if device.runnable_formats(model).is_ok() {
            let drawbacks = Drawbacks {
                is_simulated: device.agent_info.simulated,
                cannot_load_model: why_cpu_cannot_load.is_some() && device.is_kind(DeviceKind::CPU),
                lacks_runtime: device.agent_info.unavailable.is_some(),
                is_command_device: device.is_kind(DeviceKind::Command),
            };
            candidates.push((name, drawbacks));
        }
    }
    if let Some((name, _)) = candidates.into_iter().min_by_key(|(_, drawbacks)| *drawbacks) {
        return Ok(name.clone());
    }
    let format = model.formats()[0];
    let message = format!("no device of the lab runs {format} models such as {}", model.name());
    let help = match local_kind {
        DeviceKind::Command => DeviceKind::COMMAND_HELP.into(),
        kind => format!(
            "add a device with at = \"HOST/{kind}\" to the lab file, or use this machine with -d {kind}"
        ),
    };
    Err(Fault::new(message, help))
}

/// The reasons not to choose a device. They are compared in order, so the worst is first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Drawbacks {
    /// A real device is better even if it will fail, because the user then learns of its fault.
    is_simulated: bool,
    cannot_load_model: bool,
    lacks_runtime: bool,
    /// A `command` device is listed as reading every format, but its program may read only one.
    is_command_device: bool,
}

impl Target {
    /// Returns the runtime settings of each device, such as its threads. A non-default setting goes
    /// only to the devices that support it. At least one must support it, and for `batch`, all.
    pub fn setups(&self, asked: Setup) -> Result<Vec<Setup>, Fault> {
        let mut setups = vec![asked; self.devices.len()];
        for setting in asked.non_defaults() {
            let is_supported = self.devices.iter().any(|device| device.supports(setting));
            for (device, setup) in self.devices.iter().zip(&mut setups) {
                if device.supports(setting) {
                    continue;
                }
                if !is_supported || setting == Setting::Batch {
                    return Err(cannot_vary(setting, device));
                }
                *setup = setup.with_default(setting);
            }
        }
        Ok(setups)
    }
}

impl Device {
    /// Returns the model's formats that this device runs, with the preferred one first. Fails with
    /// the reason if there are none.
    pub fn runnable_formats(&self, model: &ModelSource) -> Result<Vec<ModelFormat>, Fault> {
        let name = &self.name;
        let model_name = model.name();
        let mut formats = model.formats();
        formats.retain(|&format| self.supports_format(format));
        if formats.is_empty() {
            let format = model.formats()[0];
            let message =
                format!("the device `{name}` cannot run {format} models such as {model_name}");
            return Err(Fault::new(message, other_device_help(model)));
        }
        let is_coral = self.is_kind(DeviceKind::CORAL);
        if is_coral && !model.is_for_edge_tpu() {
            let message = format!(
                "{model_name} is not compiled for the Edge TPU, so `{name}` would leave all of it to the host's processor"
            );
            return Err(Fault::new(message, compiled_model_help(model)));
        }
        let may_run_compiled =
            is_coral || self.is_kind(DeviceKind::Command) || self.agent_info.simulated;
        if model.is_for_edge_tpu() && !may_run_compiled {
            let message = format!(
                "`{name}` cannot load the model {model_name}: it is compiled into an `edgetpu-custom-op`, which only a Coral runs"
            );
            return Err(Fault::new(message, other_device_help(model)));
        }
        Ok(formats)
    }

    pub fn supports_format(&self, format: ModelFormat) -> bool {
        self.agent_info.formats().any(|supported| supported == format.into())
    }

    fn supports(&self, setting: Setting) -> bool {
        self.agent_info.settings.contains(&setting.to_string())
    }
}

fn other_device_help(model: &ModelSource) -> String {
    match model.best_device_kind(/* has_stick */ |_| false) {
        DeviceKind::Command => DeviceKind::COMMAND_HELP.into(),
        kind => format!("use a device that can run the model, such as -d {kind}"),
    }
}

fn compiled_model_help(model: &ModelSource) -> String {
    match model.path().map(edge_tpu_model_path).filter(|compiled| compiled.is_file()) {
        Some(compiled) => format!("use {}", compiled.display()),
        None => "give a quantized model that `edgetpu_compiler` has compiled, named like model_edgetpu.tflite".into(),
    }
}

fn cannot_vary(setting: Setting, device: &Device) -> Fault {
    // These are all kinds of device, except `sim:TIME`.
    let kinds = DeviceKind::with_fixed_names().chain([DeviceKind::Command]);
    let kinds = kinds.filter(|kind| kind.settings().contains(&setting));
    let kinds = kinds.map(|kind| format!("`{kind}`")).join(", ");
    let alternative = match setting {
        Setting::Batch => "; `samples_per_query` puts several samples in a query on any device",
        _ => "",
    };
    let message = format!("the device `{}` cannot change `{setting}`", device.name);
    Fault::new(message, format!("do not set that key: it is for {kinds}{alternative}"))
}
