//! Runs cargo with the feature `tflitec`, and with the library and the headers that it needs.

use std::fs;
use std::path::Path;

use crate::{Outcome, cargo_command, headers, repository};

/// The two that the crate asks for and the downloaded set lacks.
const OWN_HEADERS: [(&str, &str); 2] = [
    ("c/c_api.h", "#include \"tensorflow/lite/core/c/c_api.h\"\n"),
    ("delegates/xnnpack/xnnpack_delegate.h", include_str!("xnnpack_delegate.h")),
];

/// `arguments` starts with cargo's command, such as `build`.
pub fn cargo(arguments: &[&str]) -> Outcome {
    let [command, rest @ ..] = arguments else { return Err("name a cargo command".into()) };
    let headers = headers::fetch(&repository().join("target/tmp"))?;
    for (name, content) in OWN_HEADERS {
        let path = headers.join("tensorflow/lite").join(name);
        fs::create_dir_all(path.parent().expect("it is in a folder"))?;
        fs::write(path, content)?;
    }
    let status = cargo_command()
        .args([command, "--features", "tflitec"])
        .args(rest)
        .env("TFLITEC_HEADER_DIR", headers)
        .env("TFLITEC_PREBUILT_PATH", library()?)
        .current_dir(repository())
        .status()?;
    if status.success() { Ok(()) } else { Err(format!("cargo {command} failed").into()) }
}

/// The one that the device `tflite` loads, unless the user names another.
fn library() -> Result<std::ffi::OsString, Box<dyn std::error::Error>> {
    if let Some(given) = std::env::var_os("TFLITEC_PREBUILT_PATH") {
        return Ok(given);
    }
    let mut install = cargo_command();
    install.args(["run", "--quiet", "--", "install", "tflite"]).current_dir(repository());
    let printed =
        String::from_utf8(install.stderr(std::process::Stdio::inherit()).output()?.stdout)?;
    let path = printed.trim_end().split_once(": ").map(|(_, path)| Path::new(path));
    Ok(path.ok_or("`wattrig install tflite` failed")?.into())
}
