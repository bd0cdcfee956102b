//! Which devices can run a model, and with which settings.

use wattrig_model::{Model, compiled_name};
use wattrig_types::{DeviceKind, Fault, ModelFormat, Setting, Setup, Stick};

use crate::lab::{Device, Lab, Target};
use crate::plan::model_source::ModelSource;
use crate::progress::{Progress, Update};

/// What the machine that runs the controller can do.
#[derive(Clone, Copy)]
pub struct ThisHost {
    pub has_stick: fn(Stick) -> bool,
    /// Why the runtime that is built in as `cpu` cannot load an ONNX model, if it cannot.
    pub cpu_refusal: fn(&Model) -> Option<String>,
}

/// The device for a user who named none. With a lab it is one of the lab's, real if possible;
/// without, one of this host.
pub(crate) async fn best_device(
    lab: &Lab,
    model: &ModelSource,
    host: ThisHost,
    progress: &Progress,
) -> Result<String, Fault> {
    let cpu_refusal = model.cpu_refusal(host);
    let local = match cpu_refusal {
        Some(_) => DeviceKind::ONNX_RUNTIME,
        None => model.natural_kind(host.has_stick),
    };
    if lab.names().next().is_none() {
        if let Some(why) = cpu_refusal {
            let note = format!("{} goes to `{local}`, since on `cpu` {why}", model.name());
            progress.send(Update::Note(note));
        }
        return Ok(local.to_string());
    }
    let mut able = Vec::new();
    for name in lab.entries() {
        let device = Device::first_of(lab, name).await?;
        if device.formats_for(model, false).is_ok() {
            able.push((name, device));
        }
    }
    // One whose runtime is missing is still chosen over a simulated one, so that its fault is told.
    // A program is offered every format, and may take only one.
    let rank = |(_, device @ Device { described, .. }): &(_, Device)| {
        let is_unable = cpu_refusal.is_some() && device.is(DeviceKind::CPU);
        let is_missing = described.unavailable.is_some();
        (described.simulated, is_unable, is_missing, device.is(DeviceKind::Command))
    };
    able.into_iter().min_by_key(rank).map(|(name, _)| name.clone()).ok_or_else(|| {
        Fault::new(
            format!(
                "no device of the lab runs {} models such as {}",
                model.formats()[0],
                model.name()
            ),
            match local {
                DeviceKind::Command => DeviceKind::DECLARE_COMMAND.into(),
                _ => format!(
                    "add one with at = \"HOST/{local}\", or use this machine with -d {local}"
                ),
            },
        )
    })
}

impl Target {
    /// Each device's setup. A setting applies to the devices that have it, and some device must. A
    /// batch is the same for all.
    pub fn setups(&self, asked: Setup) -> Result<Vec<Setup>, Fault> {
        for setting in asked.varied() {
            let lacking: Vec<&Device> =
                self.devices.iter().filter(|device| !device.varies(setting)).collect();
            if lacking.len() == self.devices.len()
                || (setting == Setting::Batch && !lacking.is_empty())
            {
                return Err(refusal(setting, lacking[0]));
            }
        }
        let own = |device: &Device| {
            asked.varied().filter(|&setting| !device.varies(setting)).fold(asked, Setup::without)
        };
        Ok(self.devices.iter().map(own).collect())
    }
}

impl Device {
    /// Those of the model's formats that it runs, the preferred one first: at least one.
    pub fn formats_for(
        &self,
        model: &ModelSource,
        pooled: bool,
    ) -> Result<Vec<ModelFormat>, Fault> {
        let (name, kind, title) = (&self.name, &self.described.kind, model.name());
        let formats: Vec<_> =
            model.formats().into_iter().filter(|&format| self.reads(format)).collect();
        let (is_coral, is_program) = (self.is(DeviceKind::CORAL), self.is(DeviceKind::Command));
        let other_device = match model.natural_kind(|_| false) {
            DeviceKind::Command => DeviceKind::DECLARE_COMMAND.into(),
            kind => format!("use a device that can, such as -d {kind}"),
        };
        let (message, help) = if formats.is_empty() {
            (
                format!(
                    "the device `{name}` cannot run {} models such as {title}",
                    model.formats()[0]
                ),
                other_device,
            )
        } else if is_coral && !model.is_for_edge_tpu() {
            let message = format!(
                "{title} is not compiled for the Edge TPU, so `{name}` would leave all of it to the host's processor"
            );
            (message, way_to_compiled(model))
        } else if model.is_for_edge_tpu() && !is_coral && !is_program && !self.described.simulated {
            (
                format!(
                    "`{name}` cannot load the model {title}: it is compiled into an `edgetpu-custom-op`, which only a Coral runs"
                ),
                other_device,
            )
        } else {
            return Ok(formats);
        };
        let own_file = if pooled {
            format!("; or give it a file of its own, with --set files.{kind}=FILE")
        } else {
            String::new()
        };
        Err(Fault::new(message, help + &own_file))
    }

    pub fn reads(&self, format: ModelFormat) -> bool {
        self.described.formats().any(|runs| runs == format.into())
    }

    fn varies(&self, setting: Setting) -> bool {
        self.described.settings.contains(&setting.to_string())
    }
}

fn way_to_compiled(model: &ModelSource) -> String {
    match model.path().map(compiled_name).filter(|compiled| compiled.is_file()) {
        Some(compiled) => format!("use {}", compiled.display()),
        None => "give a quantized model that `edgetpu_compiler` has compiled, named like model_edgetpu.tflite".into(),
    }
}

fn refusal(setting: Setting, device: &Device) -> Fault {
    let kinds = DeviceKind::named().chain([DeviceKind::Command]);
    let able = kinds.filter(|kind| kind.settings().contains(&setting));
    let able: Vec<String> = able.map(|kind| format!("`{kind}`")).collect();
    let instead = match setting {
        Setting::Batch => "; `samples_per_query` puts several samples in a query on any device",
        _ => "",
    };
    Fault::new(
        format!("the device `{}` cannot vary `{setting}`", device.name),
        format!("leave it out: it is for {}{instead}", able.join(", ")),
    )
}
