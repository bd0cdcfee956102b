//! Other people's tools, which the tests install and hold wattrig against.

use std::path::{Path, PathBuf};
use std::process::Command;

pub const PIP: &str = "python3 -m pip install --quiet --no-input --no-compile --upgrade --target";
/// The references for preprocessing, mAP and BLEU, and a runtime for workers.
pub const ORACLES: &str = "numpy==2.4.6 onnxruntime==1.32.0 opencv-python-headless==5.1.0.95 \
                           pillow==13.0.0 pycocotools==2.0.11 sacrebleu==2.6.0";

/// Returns the folder that `installer` has put `packages` in, now or before.
pub fn installed(packages: &str, installer: &str) -> PathBuf {
    let name = packages.replace(' ', "+");
    let _turn = super::locked(&name, std::fs::File::lock);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if !folder.join("installed").exists() {
        let (program, arguments) = installer.split_once(' ').unwrap();
        let mut command = Command::new(program);
        succeed(command.args(arguments.split(' ')).arg(&folder).args(packages.split(' ')));
        std::fs::write(folder.join("installed"), "").unwrap();
    }
    folder
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
