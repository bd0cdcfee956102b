//! `wattrig install`.

use wattrig_agent::device::Installed;
use wattrig_controller::PublishedModel;
use wattrig_controller::install::{
    CORAL, Installable, MYRIAD, ONNXRUNTIME, OPENVINO, Runtime, TFLITE,
};
use wattrig_types::Fault;

use crate::progress::Display;
use crate::{Exit, terminal};

/// One that fails does not stop the others.
pub fn run(names: &[String]) -> Result<Exit, Fault> {
    let wanted: Result<Vec<_>, _> = names.iter().map(|name| Installable::named(name)).collect();
    let mut exit = Exit::Success;
    for one in wanted? {
        let (name, installed) = match one {
            Installable::Runtime(runtime) => (runtime.name, install(runtime)),
            Installable::Model(model) => (model.name, download(model)),
        };
        match installed {
            Ok(place) => terminal::print(&format!("{name} is installed: {place}\n")),
            Err(fault) => {
                terminal::print_fault(&fault);
                exit = Exit::BadInput;
            }
        }
    }
    Ok(exit)
}

/// Where an agent looks unless it is told otherwise.
pub fn places() -> Result<Installed, Fault> {
    Ok(Installed {
        tflite: TFLITE.library()?,
        openvino: OPENVINO.library()?,
        onnxruntime: ONNXRUNTIME.library()?,
        myriad: MYRIAD.library()?,
        coral: CORAL.folder()?,
    })
}

fn download(model: &PublishedModel) -> Result<String, Fault> {
    let (progress, display) = Display::start();
    let outcome = model.install(&progress);
    display.finish();
    outcome.and(model.folder()).map(|folder| folder.display().to_string())
}

fn install(runtime: &Runtime) -> Result<String, Fault> {
    let is_coral = runtime.name == CORAL.name;
    if let Some(pair) = places()?.find_coral().filter(|_| is_coral) {
        return Ok(format!("{} with {}", pair.edgetpu.display(), pair.tflite.display()));
    }
    if is_coral || !runtime.is_installed()? {
        runtime.install(|wheel| terminal::note(&format!("downloading {wheel} with pip")))?;
    }
    Ok(runtime.library()?.display().to_string())
}
