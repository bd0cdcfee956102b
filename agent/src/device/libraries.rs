//! Where this agent's runtimes are. It only looks: workers load them.

use std::path::{Path, PathBuf};

use wattrig_sut::{CoralLibraries, Runtime};
use wattrig_types::{DeviceKind, Fault};

use super::settings::Settings;

/// The name of the worker that the cargo feature `tflitec` builds.
const TFLITEC_WORKER: &str = "wattrig-tflitec";

/// Where `wattrig install` puts each runtime, or says to put it.
#[derive(Clone)]
pub struct Installed {
    pub tflite: PathBuf,
    pub openvino: PathBuf,
    pub onnxruntime: PathBuf,
    pub myriad: PathBuf,
    /// A folder.
    pub coral: PathBuf,
}

pub(super) struct Libraries {
    paths: Installed,
    /// If the configuration gives the pair.
    coral: Option<CoralLibraries>,
}

impl Installed {
    /// The first folder that has both of a Coral's libraries. One alone is never completed with
    /// another from elsewhere, and least of all with the TFLite that `install` brings.
    pub fn find_coral(&self) -> Option<CoralLibraries> {
        let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        let system = ["/usr/local/lib", &multiarch, "/usr/lib"].map(PathBuf::from);
        CoralLibraries::find(&[std::slice::from_ref(&self.coral), &system].concat())
    }
}

impl Libraries {
    pub fn new(settings: &Settings, installed: Installed) -> Self {
        let paths = Installed {
            tflite: settings.tflite_library.clone().unwrap_or(installed.tflite),
            openvino: settings.openvino_library.clone().unwrap_or(installed.openvino),
            onnxruntime: settings.onnxruntime_library.clone().unwrap_or(installed.onnxruntime),
            myriad: settings.myriad_library.clone().unwrap_or(installed.myriad),
            coral: installed.coral,
        };
        let pair = settings.edgetpu_library.clone().zip(settings.edgetpu_tflite_library.clone());
        Self { paths, coral: pair.map(|(edgetpu, tflite)| CoralLibraries { edgetpu, tflite }) }
    }

    /// What a worker of this kind loads. For a Coral: libedgetpu, and then its TFLite.
    pub fn of(&self, kind: DeviceKind) -> Result<Vec<PathBuf>, Fault> {
        let (runtime, path) = match kind {
            DeviceKind::Cpu | DeviceKind::Sim(_) | DeviceKind::Command => return Ok(Vec::new()),
            DeviceKind::Tflite | DeviceKind::Tflitec => (Runtime::Tflite, &self.paths.tflite),
            DeviceKind::OpenVino => (Runtime::OpenVino, &self.paths.openvino),
            DeviceKind::OnnxRuntime => (Runtime::OnnxRuntime, &self.paths.onnxruntime),
            DeviceKind::NCS2 => (Runtime::Myriad, &self.paths.myriad),
            DeviceKind::CORAL => {
                let pair = self.coral.clone().or_else(|| self.paths.find_coral());
                let pair = pair.unwrap_or_else(|| CoralLibraries::inside(&self.paths.coral));
                pair.check_installed()?;
                return Ok(vec![absolute(&pair.edgetpu), absolute(&pair.tflite)]);
            }
        };
        runtime.check_installed(path)?;
        Ok(vec![absolute(path)])
    }
}

/// The executable that serves as this kind's worker.
pub(super) fn program(kind: DeviceKind) -> Result<PathBuf, Fault> {
    if kind != DeviceKind::Tflitec {
        return Ok(own_program());
    }
    let worker = std::env::current_exe().unwrap_or_default().with_file_name(TFLITEC_WORKER);
    let message = format!("there is no {}", worker.display());
    let help = "build wattrig with the cargo feature `tflitec` (docs/devices.md), or use -d tflite";
    worker.is_file().then_some(worker).ok_or_else(|| Fault::new(message, help))
}

/// This executable. After an upgrade its file is gone, but the kernel still has it.
pub fn own_program() -> PathBuf {
    std::env::current_exe().ok().filter(|own| own.exists()).unwrap_or("/proc/self/exe".into())
}

/// A bare file name would send the loader searching the system's folders.
fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}
