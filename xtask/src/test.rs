//! Runs every test that this machine can run without root. They install what they need.

use std::process::Command;

use crate::{Outcome, cargo_command, repository};

/// These are too heavy for every change.
const FRAMEWORKS: &str = "::frameworks::";

pub fn run(require_data: bool) -> Outcome {
    let has_data = repository().join("../shared/data").is_dir();
    if require_data && !has_data {
        return Err("../shared/data is absent, so the tests that read it cannot run".into());
    }
    let has_browser = Command::new("chromium").arg("--version").output().is_ok();
    if require_data && !has_browser {
        return Err("chromium is not on the PATH, so the report cannot be tested in it".into());
    }
    let mut test = vec!["test", "--locked", "--workspace", "--no-fail-fast"];
    if has_data {
        test.extend(["--", "--include-ignored", "--skip", "needs_root::", "--skip", "::kernel::"]);
        test.extend(["--skip", FRAMEWORKS]);
        if !has_browser {
            eprintln!("chromium is not on the PATH, so the report is not tested in a browser");
            test.extend(["--skip", "::browser::"]);
        }
    }
    cargo(&test)
}

pub fn frameworks() -> Outcome {
    cargo(&[
        "test",
        "--locked",
        "--workspace",
        "--test",
        "e2e",
        "--",
        "--ignored",
        "--show-output",
        FRAMEWORKS,
    ])
}

fn cargo(arguments: &[&str]) -> Outcome {
    let status = cargo_command().args(arguments).current_dir(repository()).status()?;
    if status.success() { Ok(()) } else { Err("the tests failed".into()) }
}
