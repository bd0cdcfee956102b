//! Fuzzes one of the parsers ("targets") that `tests/parsers` lists. `cargo xtask fuzz` runs it.

#![no_main]

#[path = "../../tests/parsers/targets/mod.rs"]
mod targets;
#[path = "../../tests/parsers/writers/mod.rs"]
mod writers; // Makes valid files in each format.

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use targets::{TARGETS, Target};

/// The environment variable that names the target to fuzz.
const NAME_VARIABLE: &str = "WATTRIG_FUZZ_TARGET";

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var(NAME_VARIABLE).unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        eprintln!("set {NAME_VARIABLE} to one of {}", TARGETS.map(|target| target.name).join(", "));
        process::exit(2)
    })
});

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| {
    TARGET.check(input); // Parses the input. A panic shows a bug.
});

fn start() {
    // If this variable names a folder, write each target's seeds (first inputs) there, and exit.
    if let Some(folder) = env::var_os("WATTRIG_FUZZ_SEEDS") {
        for target in &TARGETS {
            write_seeds(target, &Path::new(&folder).join(target.name));
        }
        process::exit(0);
    }
    LazyLock::force(&TARGET);
}

fn write_seeds(target: &Target, folder: &Path) {
    fs::create_dir_all(folder).expect("cannot make the folder for the seeds");
    for (number, seed) in target.seeds().iter().enumerate() {
        fs::write(folder.join(format!("seed-{number}")), seed).expect("cannot write a seed");
    }
}
