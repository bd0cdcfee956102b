//! Runs cargo with the feature `tflitec`, which links TensorFlow Lite at build time. That build
//! needs TFLite's library and its C headers, so this module provides both.

use std::ffi::OsString;
use std::fs;
use std::process::Stdio;

use crate::cargo::{self, Outcome, repository_root};
use crate::headers;

/// The path and text of each header that the crate `tflitec` needs and `headers::fetch` omits.
const MISSING_HEADERS: [(&str, &str); 2] = [
    ("c/c_api.h", "#include \"tensorflow/lite/core/c/c_api.h\"\n"),
    ("delegates/xnnpack/xnnpack_delegate.h", include_str!("xnnpack_delegate.h")),
];

/// `arguments` starts with cargo's command, such as `build`.
pub fn run_cargo(arguments: &[&str]) -> Outcome {
    let [command, rest @ ..] = arguments else { return Err("name a cargo command".into()) };
    let headers = headers::fetch(&repository_root().join("target/tmp"))?;
    for (name, content) in MISSING_HEADERS {
        let path = headers.join("tensorflow/lite").join(name);
        fs::create_dir_all(path.parent().expect("a header is in a folder"))?;
        fs::write(path, content)?;
    }
    let mut cargo = cargo::command();
    cargo.args([command, "--features", "tflitec"]).args(rest);
    cargo.env("TFLITEC_HEADER_DIR", headers).env("TFLITEC_PREBUILT_PATH", library_path()?);
    cargo::run(&mut cargo, &format!("cargo {command} failed"))
}

/// Returns the library that the user named, or else the library that `wattrig install` provides.
fn library_path() -> Outcome<OsString> {
    if let Some(given) = std::env::var_os("TFLITEC_PREBUILT_PATH") {
        return Ok(given);
    }
    let mut install = cargo::command();
    install.args(["run", "--quiet", "--", "install", "tflite"]).stderr(Stdio::inherit());
    // The command prints a description, a colon, and the library's path.
    let printed = String::from_utf8(install.output()?.stdout)?;
    let (_, path) = printed.trim_end().split_once(": ").ok_or("`wattrig install tflite` failed")?;
    Ok(path.into())
}
