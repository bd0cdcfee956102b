//! Builds the fuzzer in `fuzz/`, and runs it on wattrig's parsers. `fuzz/README.md` says how to
//! read a failure.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cargo::{self, Outcome, repository_root};

const PROGRAM: &str = "parsers"; // The name of the fuzzer's executable.
/// libFuzzer's options for each fuzz target. An input that takes ten seconds counts as a hang.
const LIMITS: [&str; 4] =
    ["-max_total_time=300", "-timeout=10", "-max_len=16384", "-print_final_stats=1"];

/// Fuzzes the `chosen` fuzz target (a parser), or else each in turn. Each of `options` is an option
/// of libFuzzer, or the path of an input to try.
pub fn run(chosen: Option<&str>, options: &[&str]) -> Outcome {
    let folder = repository_root().join("fuzz");
    let program = build_program(&folder)?;
    let corpus = folder.join("corpus"); // It gets a folder of inputs for each fuzz target.
    let failure = format!("cannot write the fuzzer's first inputs to {}", corpus.display());
    // With this variable, the program writes its built-in starting inputs to `corpus` and exits.
    cargo::run(Command::new(&program).env("WATTRIG_FUZZ_SEEDS", &corpus), &failure)?;
    let mut targets = Vec::new();
    for entry in corpus.read_dir()? {
        targets.push(entry?.file_name().display().to_string());
    }
    targets.sort();
    if let Some(name) = chosen.filter(|name| !targets.iter().any(|known| known == name)) {
        return Err(format!("`{name}` is not a fuzz target: use {}", targets.join(", ")).into());
    }
    for target in targets.iter().filter(|target| chosen.is_none_or(|name| name == *target)) {
        let artifacts = folder.join("artifacts").join(target);
        std::fs::create_dir_all(&artifacts)?;
        eprintln!("fuzzing {target}");
        let mut fuzzer = Command::new(&program);
        fuzzer.env("WATTRIG_FUZZ_TARGET", target).args(LIMITS).args(options);
        fuzzer.arg(format!("-artifact_prefix={}/", artifacts.display()));
        if options.iter().all(|option| option.starts_with('-')) {
            fuzzer.arg(corpus.join(target)); // The user named no input to try.
        }
        let failure = format!("{target} failed: its input is in {}", artifacts.display());
        cargo::run(&mut fuzzer, &failure)?;
    }
    Ok(())
}

fn build_program(folder: &Path) -> Outcome<PathBuf> {
    let version = String::from_utf8(cargo::command().arg("-vV").output()?.stdout)?;
    let host = version.lines().find_map(|line| line.strip_prefix("host: "));
    let host = host.ok_or("`cargo -vV` printed no `host:` line")?;
    let output = folder.join("target");
    let mut build = cargo::command();
    // Sanitizers need a nightly compiler. `--dev` keeps debug assertions and overflow checks.
    build.args(["fuzz", "build", "--dev", "--sanitizer", "none", "--target", host]);
    build.arg("--target-dir").arg(&output).current_dir(folder);
    let failure =
        "cannot build the fuzzer: it needs `cargo install --locked cargo-fuzz` and a C++ compiler";
    cargo::run(&mut build, failure)?;
    Ok(output.join(host).join("debug").join(PROGRAM))
}
