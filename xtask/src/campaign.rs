//! Runs the fault campaign of `tests/e2e/needs_root` at its full length.

use crate::{Outcome, cargo_command, repository};

const FAULTS: &str = "200";

/// Without a `seed`, the test takes its usual one.
pub fn run(faults: Option<&str>, seed: Option<&str>) -> Outcome {
    let mut cargo = cargo_command();
    let chosen = [("CAMPAIGN_FAULTS", faults.or(Some(FAULTS))), ("CAMPAIGN_SEED", seed)];
    for (name, value) in chosen {
        let Some(value) = value else { continue };
        if value.parse::<u64>().is_err() {
            return Err(format!("`{value}` is not a whole number: try `campaign 200 7`").into());
        }
        cargo.env(name, value);
    }
    cargo.args(["test", "--locked", "--workspace", "--test", "e2e", "--"]);
    cargo.args(["--ignored", "--nocapture", "needs_root::campaign"]);
    let has_passed = cargo.current_dir(repository()).status()?.success();
    if has_passed { Ok(()) } else { Err("the campaign failed".into()) }
}
