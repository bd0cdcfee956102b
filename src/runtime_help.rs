//! The command line's help texts that list runtimes. They are built from the list of runtimes.

use wattrig_sut::WorkerProgram;
use wattrig_sut::runtimes::{self, ncs2};
use wattrig_types::DeviceKind;

pub fn device_flag() -> String {
    let mut names = Vec::new();
    for kind in DeviceKind::named() {
        // A kind whose worker is a separate executable is left out, because most builds lack it.
        let worker = runtimes::of_kind(kind).map(|runtime| &runtime.worker);
        match (worker, kind.selector_placeholder()) {
            (Some(WorkerProgram::Separate { .. }), _) => {}
            (_, Some(placeholder)) => names.push(format!("{kind}[:{placeholder}]")),
            (_, None) => names.push(kind.to_string()),
        }
    }
    let names = names.join(", ");
    format!(
        "A device of the lab, or {names} or sim:2.4ms (simulated; any device time may replace \
         2.4ms). Several devices make a pool [default: the best available device for the model]"
    )
}

pub fn install_argument() -> String {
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
