//! Fuzzes the target of `tests/parsers` that the environment names. `cargo xtask fuzz` runs it.

#![no_main]

#[path = "../../tests/parsers/targets/mod.rs"]
mod targets;
#[path = "../../tests/parsers/writers/mod.rs"]
mod writers;

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use targets::{TARGETS, Target};

/// The target's name.
const CHOSEN: &str = "WATTRIG_FUZZ_TARGET";
/// If set, each target's seeds go to a folder of its name in this one, and nothing is fuzzed.
const SEEDS: &str = "WATTRIG_FUZZ_SEEDS";

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var(CHOSEN).unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        eprintln!("set {CHOSEN} to one of {}", TARGETS.map(|target| target.name).join(", "));
        process::exit(2)
    })
});

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| {
    TARGET.check(input);
});

fn start() {
    if let Some(folder) = env::var_os(SEEDS) {
        TARGETS.iter().for_each(|target| sow(target, &Path::new(&folder).join(target.name)));
        process::exit(0);
    }
    LazyLock::force(&TARGET);
}

fn sow(target: &Target, folder: &Path) {
    fs::create_dir_all(folder).expect("cannot make the corpus");
    for (number, seed) in target.seeds().iter().enumerate() {
        fs::write(folder.join(format!("seed-{number}")), seed).expect("cannot write a seed");
    }
}
