//! Checks one device for `wattrig doctor`, by running one inference on it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use wattrig_analysis::wiring::SensorResponse;
use wattrig_types::{DeviceKind, Fault, Link, ModelFormat, nanos};

use super::DoctorReport;
use crate::lab::{Address, Device, Lab};
use crate::plan::{Cell, CellPreparer, ModelSource};
use crate::progress::Progress;
use crate::run::{OneInference, run_one_inference};
use crate::study::params::Params;
use crate::study::published_models::PublishedModel;

const BUILT_IN_MODEL: &str = "builtin:mobilenet-v1";
/// A model that `wattrig install` downloads. Unlike the built-in model, it has a file for a Coral.
const PUBLISHED_MODEL: &str = "mobilenet-v1";
pub(super) const DEVICE_BUSY_HELP: &str = "run the command again when the device is free";

#[derive(Debug, Default, Serialize)]
pub struct DeviceCheck {
    pub name: String,
    /// The kind of device, such as "coral". `None` if its agent could not describe it.
    pub kind: Option<String>,
    pub simulated: bool,
    /// Whether the check found no fault.
    pub ready: bool,
    /// The other controller that is using the device, if there is one.
    pub held_by: Option<String>,
    /// `None` if no inference was tried, or if it failed.
    pub inference: Option<FirstCall>,
    /// The sensors that the lab file wires to the device.
    pub sensors: Vec<String>,
    /// The sensors that responded to the device in a wiring check. `None` if there was no check.
    pub answers: Option<Vec<SensorResponse>>,
}

#[derive(Debug, Serialize)]
pub struct FirstCall {
    pub model: String,
    /// The time of the runtime's first call, which is far slower than later calls.
    pub duration_ns: i64,
    /// The runtime's description of itself, such as its version.
    pub runtime: BTreeMap<String, String>,
}

impl DoctorReport {
    pub(super) async fn check_device(&mut self, lab: &Lab, name: &str, models: &[ModelSource]) {
        let lab_entry = &lab.devices[name];
        let sensors = lab_entry.sensors.iter().map(Address::to_string).collect();
        let mut check = DeviceCheck { name: name.into(), sensors, ..DeviceCheck::default() };
        // A host that is down has been reported already.
        if self.agent_on(&lab_entry.at.host).is_some() {
            let context = format!("device `{name}`");
            match check.run(lab, models).await {
                Ok(warning) => {
                    check.ready = true;
                    self.warnings.extend(warning.map(|warning| warning.prefixed(context)));
                }
                Err(fault) => self.faults.push(fault.prefixed(context)),
            }
        }
        self.devices.push(check);
    }
}

impl DeviceCheck {
    /// Asks the agent about the device, and tries an inference on it. Returns any warning.
    async fn run(&mut self, lab: &Lab, models: &[ModelSource]) -> Result<Option<Fault>, Fault> {
        let device = Device::find(lab, &self.name).await?;
        let agent_info = device.agent_info.clone();
        self.kind = Some(agent_info.kind);
        self.simulated = agent_info.simulated;
        if let Some(fault) = agent_info.unavailable {
            return Err(fault.into());
        }
        self.held_by =
            agent_info.held_by.or(agent_info.in_use.then(|| "another controller".into()));
        if let Some(holder) = &self.held_by {
            return Ok(Some(skip_warning(&format!("it is in use by {holder}"), DEVICE_BUSY_HELP)));
        }
        let cell = match plan_inference(lab, &device, models).await {
            Ok(cell) => cell,
            Err(fault) => return Ok(Some(skip_warning(&fault.message, &fault.help))),
        };
        match run_one_inference(&cell).await {
            Ok(OneInference { duration, opened }) => {
                let model = cell.variants.name();
                let duration_ns = nanos(duration);
                self.inference = Some(FirstCall { model, duration_ns, runtime: opened.runtime });
                Ok(opened.link.and_then(|link| slow_usb_warning(&link.into())))
            }
            // The same hardware is in use under another name, or by another agent.
            Err(fault) if fault.has_code(Fault::DEVICE_IN_USE) => {
                self.held_by = Some("another controller".into());
                Ok(Some(skip_warning(&fault.message, DEVICE_BUSY_HELP)))
            }
            Err(fault) => Err(fault),
        }
    }
}

fn skip_warning(reason: &str, help: &str) -> Fault {
    Fault::new(format!("no inference was tried: {reason}"), help)
}

fn slow_usb_warning(link: &Link) -> Option<Fault> {
    if !link.is_below_usb3() {
        return None;
    }
    let message = format!("it is connected at {} Mb/s, though it can do USB 3", link.speed_mbps?);
    Some(Fault::new(message, "use a USB 3 port, cable and hub; the device is far slower on USB 2"))
}

/// Returns the first model that the device can run: one of the user's `models`, the built-in model,
/// or the published model if it has been downloaded.
pub(super) fn model_for(device: &Device, models: &[ModelSource]) -> Result<ModelSource, Fault> {
    let published = PublishedModel::named(Path::new(PUBLISHED_MODEL));
    let files = published.into_iter().flat_map(|model| model.files()).map(|(_, file)| file);
    let fallback_files = std::iter::once(BUILT_IN_MODEL.into()).chain(files);
    let fallbacks = fallback_files.filter_map(|file| ModelSource::open(&file).ok());
    let mut candidates = models.iter().cloned().chain(fallbacks);
    if let Some(model) = candidates.find(|model| device.runnable_formats(model).is_ok()) {
        return Ok(model);
    }
    let mut help = "use --model to give a model that it can run".to_owned();
    if device.is_kind(DeviceKind::CORAL) {
        let command = format!("`wattrig install {PUBLISHED_MODEL}`");
        help += &format!("; a Coral needs a compiled model, which {command} downloads");
    }
    let kind = &device.agent_info.kind;
    Err(Fault::new(format!("a {kind} cannot run the built-in model, or any given model"), help))
}

async fn plan_inference(lab: &Lab, device: &Device, models: &[ModelSource]) -> Result<Cell, Fault> {
    // A `command` device is the user's own program. Its kind accepts every model format, but the
    // program might read only one. So it is tried only with a manifest from the user.
    let model = if device.is_kind(DeviceKind::Command) {
        let manifest = models.iter().find(|model| model.formats() == [ModelFormat::Manifest]);
        let message = "wattrig cannot know which models the device's program accepts";
        manifest.cloned().ok_or_else(|| Fault::new(message, "give a manifest with --model"))?
    } else {
        model_for(device, models)?
    };
    // The data is one random sample. With `inline`, the query carries it, so it is not preloaded.
    let params = Params::of(&[("device", &device.name), ("samples", "1"), ("delivery", "inline")])?;
    let no_sensors = Vec::new();
    let lab = lab.with_only_device(&device.name, no_sensors);
    CellPreparer::new(&lab, &Progress::default()).prepare(&model, params).await
}
