//! A module for each runtime, which is a library that runs models. Each module has a constant
//! `RUNTIME`, which says how the runtime is installed and opened.
//!
//! A new runtime needs its module here, and an entry in [`wattrig_types::runtime_list`].

pub mod coral;
pub(crate) mod cpu; // The runtime that is compiled into wattrig: the crate `rten`.
mod onnxruntime;
mod openvino;
mod tflite;
mod tflitec;

use itertools::Itertools;
use wattrig_types::{DeviceKind, Package};

pub use self::openvino::ncs2;
use crate::{Runtime, VendorLibrary};

/// Declares `RUNTIMES`. `runtime_list!` calls it. An entry without a module is a compile error.
macro_rules! declare_runtimes {
    ($($constant:ident = $module:ident $unused_fields:tt)*) => {
        /// The runtimes of `runtime_list!`, and then those that drive USB sticks.
        static RUNTIMES: &[(DeviceKind, Runtime)] = &[
            $((DeviceKind::$constant, $module::RUNTIME),)*
            (DeviceKind::NCS2, ncs2::RUNTIME),
            (DeviceKind::CORAL, coral::RUNTIME),
        ];
    };
}
wattrig_types::runtime_list!(declare_runtimes);

/// Returns the runtime of a kind of device. Simulated sticks and `command` devices have none.
pub fn of_kind(kind: DeviceKind) -> Option<&'static Runtime> {
    RUNTIMES.iter().find(|(listed, _)| *listed == kind).map(|(_, runtime)| runtime)
}

pub fn vendor_libraries() -> Vec<&'static VendorLibrary> {
    let all = RUNTIMES.iter().flat_map(|(_, runtime)| runtime.libraries);
    all.unique_by(|library| library.config_key).collect()
}

/// Returns the packages in which the vendors publish their shared libraries.
pub fn packages() -> Vec<&'static Package> {
    let all = vendor_libraries().into_iter().map(|library| &library.package);
    all.unique_by(|package| package.name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_docs_name_every_runtime_and_the_config_key_of_every_library() {
        let devices = include_str!("../../../docs/devices.md");
        for (kind, _) in RUNTIMES {
            // The second spelling is the start of a name with a selector, as in `coral[:PORT]`.
            let spellings = [format!("`{kind}`"), format!("`{kind}[:")];
            let is_named = spellings.iter().any(|spelling| devices.contains(spelling));
            assert!(is_named, "docs/devices.md does not name `{kind}`");
        }
        let configuration = include_str!("../../../docs/configuration.md");
        for VendorLibrary { config_key, .. } in vendor_libraries() {
            let is_named = configuration.contains(&format!("`{config_key}`"));
            assert!(is_named, "docs/configuration.md does not name `{config_key}`");
        }
    }
}
