//! Installs and runs the third-party tools that the tests check wattrig against.

use std::path::{Path, PathBuf};
use std::process::Command;

pub const PIP_INSTALL: &str = "python3 -m pip install --quiet --no-input --disable-pip-version-check \
                       --no-compile --upgrade --target";
/// The reference implementations of preprocessing, mAP and BLEU, and a runtime for Python workers.
pub const REFERENCE_PACKAGES: &str = "numpy==2.4.6 onnxruntime==1.32.0 opencv-python-headless==5.1.0.95 \
                           pillow==13.0.0 pycocotools==2.0.11 sacrebleu==2.6.0";

/// The packages that `as_found/make.py` uses to write models and data in their own formats.
const WRITERS: &str = "ai-edge-litert==2.4.1 numpy==2.4.6 onnx==1.24.0 onnxruntime==1.32.0 \
                      opencv-python-headless==5.1.0.95 pillow==13.0.0 scipy==1.17.1";

/// Calls `functions` of `as_found/make.py` in the bench's folder. Returns the last one's value.
pub fn make(bench: &super::Bench, functions: &str) -> serde_json::Value {
    let mut python = Command::new("python3");
    python.arg(in_repository("tests/e2e/as_found/make.py")).args(functions.split(' '));
    python.env("PYTHONPATH", install_once(WRITERS, PIP_INSTALL)).env("ORT_DISABLE_TELEMETRY", "1");
    run_checked(python.current_dir(bench.path(""))).lines().last().unwrap().parse().unwrap()
}

/// Installs `packages` with `installer`, unless they are installed already. Returns their folder.
pub fn install_once(packages: &str, installer: &str) -> PathBuf {
    let name = packages.replace(' ', "+");
    let _lock = super::locked(&name, std::fs::File::lock);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if !folder.join("installed").exists() {
        let (program, arguments) = installer.split_once(' ').unwrap();
        let mut command = Command::new(program);
        run_checked(command.args(arguments.split(' ')).arg(&folder).args(packages.split(' ')));
        std::fs::write(folder.join("installed"), "").unwrap();
    }
    folder
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Runs a command, checks that it succeeded, and returns its stdout.
#[track_caller]
pub fn run_checked(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
