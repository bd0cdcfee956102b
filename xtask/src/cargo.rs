//! Runs cargo in the repository.

use std::error::Error;
use std::path::Path;
use std::process::Command;

/// The result of an xtask command. The error is a message for the person who ran it.
pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// The environment variables that `cargo run` sets for xtask start with these prefixes.
const CARGO_RUN_PREFIXES: [&str; 2] = ["CARGO_PKG_", "CARGO_MANIFEST_"];

pub fn repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the repository")
}

/// Returns the command `cargo`, to be run at the top of the repository.
///
/// It does not inherit the variables that cargo set for xtask. Some build scripts run again if
/// those change, so each switch between xtask and plain cargo would build their crates again.
pub fn command() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository_root());
    for (name, _) in std::env::vars_os() {
        if CARGO_RUN_PREFIXES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo
}

pub fn run(command: &mut Command, error_message: &str) -> Outcome {
    if command.status()?.success() { Ok(()) } else { Err(error_message.into()) }
}
