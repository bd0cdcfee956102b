//! The command line's help texts that list runtimes. They are built from the list of runtimes.

use wattrig_sut::WorkerProgram;
use wattrig_sut::runtimes::{self, ncs2};
use wattrig_types::DeviceKind;

pub fn for_device_flag() -> String {
    let mut names = Vec::new();
    // These are all the kinds except `sim:TIME` and `command`, which have no fixed name.
    for kind in DeviceKind::with_fixed_names() {
        // Leave out a kind that needs a separate worker executable, which most builds do not have.
        let worker = runtimes::of_kind(kind).map(|runtime| &runtime.worker);
        match (worker, kind.selector_placeholder()) {
            (Some(WorkerProgram::Separate { .. }), _) => {}
            (_, Some(placeholder)) => names.push(format!("{kind}[:{placeholder}]")),
            (_, None) => names.push(kind.to_string()),
        }
    }
    let names = names.join(", ");
    format!(
        "A device from the lab file, or {names} or sim:TIME (simulated, with a device time such as \
         2.4ms). Several devices make a pool [default: the best available device for the model]"
    )
}

pub fn for_install_argument() -> String {
    let mut names = Vec::new();
    for package in runtimes::packages() {
        let note = if package.name == ncs2::LIBRARY.package.name { " (for the NCS2)" } else { "" };
        names.push(format!("{}{note}", package.name));
    }
    let last = names.pop().unwrap_or_default();
    format!(
        "{} or {last}; or a model, such as mobilenet-v1, inception-v1, ssd-mobilenet-v1 or resnet50 \
         (see docs/models.md)",
        names.join(", ")
    )
}
