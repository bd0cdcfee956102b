//! The command `wattrig install`, which downloads runtimes and published models.

use wattrig_agent::device::RuntimesFolder;
use wattrig_controller::PublishedModel;
use wattrig_controller::install::{Installable, PackageInstaller, runtimes_folder};
use wattrig_sut::runtimes::{self, coral, ncs2};
use wattrig_types::{DeviceKind, Fault, Package};

use crate::exit::Exit;
use crate::progress::ProgressThread;
use crate::terminal;

/// Installs nothing if a name is unknown. If an installation fails, the others are still made.
pub fn run(names: &[String]) -> Result<Exit, Fault> {
    let wanted: Vec<Installable> = names.iter().map(|name| find(name)).collect::<Result<_, _>>()?;
    let mut exit = Exit::Success;
    for installable in wanted {
        let outcome = match installable {
            Installable::Runtime(package) => install_runtime(package),
            Installable::Model(model) => install_model(model),
        };
        if let Err(fault) = outcome {
            terminal::print_fault(&fault);
            exit = Exit::BadInput;
        }
    }
    Ok(exit)
}

/// Returns the folder in which an agent looks for runtimes, unless its configuration names another.
pub fn runtimes_folder_for_agent() -> Result<RuntimesFolder, Fault> {
    runtimes_folder().map(RuntimesFolder)
}

fn find(name: &str) -> Result<Installable, Fault> {
    // The NCS2's runtime is called `myriad`, but users may give the stick's name instead.
    if name == DeviceKind::NCS2.to_string() {
        return Ok(Installable::Runtime(&ncs2::LIBRARY.package));
    }
    Installable::named(name, &runtimes::packages())
}

fn install_model(model: &PublishedModel) -> Result<(), Fault> {
    let (progress, display) = ProgressThread::start();
    let outcome = model.install(&progress);
    display.finish();
    outcome?;
    print_installed(model.name, model.folder()?.display());
    Ok(())
}

fn install_runtime(package: &Package) -> Result<(), Fault> {
    let runtimes_folder = &runtimes_folder()?;
    // A Coral's libraries have no download. If one is missing, the error says how to get them.
    let is_coral = package.name == coral::EDGETPU.package.name;
    if is_coral && let Some([edgetpu, tflite]) = coral::find_libraries(runtimes_folder) {
        print_installed(package.name, format!("{} with {}", edgetpu.display(), tflite.display()));
        return Ok(());
    }
    let architecture = std::env::consts::ARCH;
    let installer = PackageInstaller { package, runtimes_folder, architecture };
    if is_coral || !installer.is_installed() {
        installer.install(|wheel| terminal::note(&format!("downloading {wheel} with pip")))?;
    }
    print_installed(package.name, installer.library_path().display());
    Ok(())
}

fn print_installed(name: &str, location: impl std::fmt::Display) {
    terminal::print(&format!("{name} is installed: {location}\n"));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Other tests cover this machine's architecture: each device's tests install its runtime.
    #[test]
    fn arm64_gets_its_own_libraries_or_the_manual_steps() {
        /// An ELF file's header names its architecture in the bytes 18 and 19.
        const ELF_MACHINE_AARCH64: [u8; 2] = 183_u16.to_le_bytes();
        let folder = tempfile::tempdir().unwrap();
        let runtimes_folder = folder.path();
        // (the package, a part of the advice for installing it by hand, if it has no arm64 build)
        let cases = [
            ("tflite", None),
            ("openvino", None),
            ("onnxruntime", None),
            ("myriad", Some("_arm64.tgz")),
            ("coral", Some("DOCKER_CPUS=aarch64")),
        ];
        for (name, advice_part) in cases {
            let Ok(Installable::Runtime(package)) = find(name) else { panic!("{name}") };
            let installer = PackageInstaller { package, runtimes_folder, architecture: "aarch64" };
            let outcome = installer.install(|_| ());
            if let Some(part) = advice_part {
                let advice = outcome.unwrap_err().help;
                assert!(advice.contains(part) && advice.contains(package.folder), "{advice}");
            } else {
                outcome.unwrap();
                let library = std::fs::read(installer.library_path()).unwrap();
                assert_eq!(library[18..20], ELF_MACHINE_AARCH64);
            }
        }
    }
}
