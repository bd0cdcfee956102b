//! Google's Coral: TFLite with libedgetpu's delegate.

mod clock;
mod edgetpu;

use std::path::{Path, PathBuf};

use edgetpu::{EdgeTpu, Log};
use wattrig_types::{CoralClock, Sha256};

use crate::tflite::api::Api;
use crate::{BackendError, Runtime, Source, Tflite, facts};

/// libedgetpu shares structs with TFLite, so it works only with one of its own age.
#[derive(Clone, Debug, PartialEq)]
pub struct CoralLibraries {
    pub edgetpu: PathBuf,
    pub tflite: PathBuf,
}

/// A stick or a card, not yet open.
pub struct Coral<'a> {
    pub libraries: &'a CoralLibraries,
    /// As libedgetpu lists it. Its place in that list changes when some stick loads its firmware.
    pub path: &'a str,
    pub clock: Option<CoralClock>,
}

impl CoralLibraries {
    /// The first of these folders that holds both.
    pub fn find(folders: &[PathBuf]) -> Option<Self> {
        folders
            .iter()
            .map(|folder| Self::inside(folder))
            .find(|pair| pair.check_installed().is_ok())
    }

    pub fn inside(folder: &Path) -> Self {
        Self {
            edgetpu: folder.join("libedgetpu.so.1"),
            tflite: folder.join("libtensorflowlite_c.so"),
        }
    }

    pub fn check_installed(&self) -> Result<(), BackendError> {
        Runtime::EdgeTpu.check_installed(&self.edgetpu)?;
        Runtime::EdgeTpuTflite.check_installed(&self.tflite)
    }
}

impl Coral<'_> {
    pub fn open(self, model: &Source) -> Result<Tflite, BackendError> {
        // The delegate would claim nothing, and say nothing.
        if !model.read()?.graph.is_for_edge_tpu() {
            return Err(BackendError::NotForEdgeTpu);
        }
        let CoralLibraries { edgetpu: edgetpu_path, tflite: tflite_path } = self.libraries;
        let api = Api::load(Runtime::EdgeTpuTflite.load(tflite_path)?)
            .map_err(|error| Runtime::EdgeTpuTflite.unloadable(tflite_path, &error))?;
        let library = Runtime::EdgeTpu.load(edgetpu_path)?;
        let edgetpu = EdgeTpu::load(library)
            .map_err(|error| Runtime::EdgeTpu.unloadable(edgetpu_path, &error))?;

        let devices = edgetpu.devices();
        let Some(device) =
            devices.iter().find(|device| device.path.as_bytes() == self.path.as_bytes())
        else {
            let listed =
                devices.iter().map(|device| device.path.to_string_lossy().into()).collect();
            return Err(BackendError::NotListed {
                runtime: "libedgetpu",
                wanted: self.path.into(),
                listed,
            });
        };
        let option = self.clock.map(|asked| (c"Performance", clock::option(asked)));
        let (delegate, log) =
            clock::logged(Log::load(library).ok(), || edgetpu.open(device, option.as_slice()));
        let delegate =
            delegate.ok_or_else(|| BackendError::EdgeTpuClosed { path: self.path.into() })?;

        let mut known = facts([
            ("delegate", "libedgetpu"),
            ("edgetpu_version", &edgetpu.version()),
            ("edgetpu_sha256", &hash(Runtime::EdgeTpu, edgetpu_path)?),
            ("tflite_sha256", &hash(Runtime::EdgeTpuTflite, tflite_path)?),
            ("path", self.path),
        ]);
        known.extend(match clock::evidence(&log) {
            Some((CoralClock::Std, _)) if self.clock == Some(CoralClock::Max) => {
                return Err(BackendError::ClockDropped);
            }
            Some((clock, line)) if self.clock.is_none_or(|asked| asked == clock) => {
                facts([("clock", &clock.to_string()), ("clock_evidence", line)])
            }
            _ => facts([("clock", "unconfirmed")]),
        });
        Tflite::with(api, delegate, model, known).map_err(|error| match error {
            BackendError::Load { reason, .. } => {
                BackendError::EdgeTpuLoad { version: edgetpu.version(), reason }
            }
            other => other,
        })
    }
}

fn hash(runtime: Runtime, path: &Path) -> Result<String, BackendError> {
    let content = std::fs::read(path).map_err(|error| runtime.unloadable(path, &error))?;
    Ok(Sha256::of(&content).to_string())
}
