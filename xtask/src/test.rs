//! The one command that sets the tests up and runs them. It needs no root.

use std::process::Command;

use crate::{Outcome, repository};

pub fn run(require_data: bool) -> Outcome {
    let has_data = repository().join("../shared/data").is_dir();
    if require_data && !has_data {
        return Err("../shared/data is absent, so the tests that read it cannot run".into());
    }
    // The same packages as below, so that the binary is built once.
    cargo(&["test", "--locked", "--workspace", "--no-run"])?;
    let target = std::env::current_exe()?.with_file_name("wattrig");
    finish(Command::new(target).args(["install", "tflite"]))?;

    let mut test = vec!["test", "--locked", "--workspace", "--no-fail-fast"];
    if has_data {
        test.extend(["--", "--include-ignored", "--skip", "needs_root::"]);
    }
    cargo(&test)
}

fn cargo(arguments: &[&str]) -> Outcome {
    finish(Command::new(env!("CARGO")).args(arguments))
}

fn finish(command: &mut Command) -> Outcome {
    let status = command.current_dir(repository()).status()?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed: {status}").into()) }
}
