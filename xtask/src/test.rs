//! Runs the tests with cargo-nextest, and says which tests this machine had to skip.
//!
//! `.config/nextest.toml` decides which tests may run at the same time.

use std::process::{Command, Stdio};

use itertools::Itertools;

use crate::cargo::{self, Outcome, repository_root};

const NEXTEST_VERSION: &str = "0.9.143";
const WHOLE_WORKSPACE: [&str; 2] = ["--locked", "--workspace"];

/// Something that a test needs and that a machine may lack. Such a test is marked `#[ignore]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    SharedData, // The folder `../shared/data`.
    Chromium,
    Root, // Also for the tests that download Debian's kernel and boot it in QEMU.
    /// PyTorch, TensorFlow and the model converters, whose tests are too slow to run by default.
    Frameworks,
}

impl Need {
    /// Returns what an ignored test needs. The name of the test's module decides that.
    fn of(test: &str) -> Self {
        if test.contains("::frameworks::") {
            Self::Frameworks
        } else if test.starts_with("needs_root::") || test.contains("::kernel::") {
            Self::Root
        } else if test.contains("::browser::") {
            Self::Chromium
        } else {
            Self::SharedData
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::SharedData => {
                "the published models and photographs in ../shared/data, which we may not distribute"
            }
            Self::Chromium => "chromium on the PATH",
            Self::Root => {
                "root, or a download of Debian's kernel to boot in QEMU: `cargo xtask test --root` runs them"
            }
            Self::Frameworks => "PyTorch and TensorFlow: `cargo xtask frameworks` runs them",
        }
    }
}

/// Runs every test that this machine can run without root.
pub fn run() -> Outcome {
    let missing = missing_here();
    let skipped = ignored_tests()?.into_iter().filter(|test| missing.contains(&Need::of(test)));
    let skipped = skipped.collect_vec();

    let mut nextest = nextest("run")?;
    nextest.args(["--run-ignored", "all", "-E", &format!("not ({})", filter_for(&skipped))]);
    let tests = cargo::run(&mut nextest, "the tests failed");
    // nextest does not run the examples in the documentation.
    let mut doc_tests = cargo::command();
    doc_tests.args(["test", "--doc", "--quiet"]).args(WHOLE_WORKSPACE);
    let doc_tests = cargo::run(&mut doc_tests, "the documentation's examples failed");

    eprintln!("\n{}", describe_skipped(&skipped));
    tests.and(doc_tests)
}

/// Like [`run`], but fails at once if `SharedData` or `Chromium` (the needs `< Root`) is missing.
pub fn run_requiring_data() -> Outcome {
    match missing_here().into_iter().find(|need| *need < Need::Root) {
        Some(need) => Err(format!("some tests need {}", need.description()).into()),
        None => run(),
    }
}

/// Runs the campaign: a test that randomly kills or pauses a lab's processes, and cuts its network.
/// `faults` is how many faults it injects. Without a `seed`, the test uses its default seed.
pub fn run_campaign(faults: &str, seed: Option<&str>) -> Outcome {
    let mut nextest = nextest("run")?;
    for (variable, value) in [("CAMPAIGN_FAULTS", Some(faults)), ("CAMPAIGN_SEED", seed)] {
        let Some(value) = value else { continue };
        if value.parse::<u64>().is_err() {
            return Err(format!("`{value}` is not a whole number: try `campaign 200 7`").into());
        }
        nextest.env(variable, value);
    }
    nextest.args(["--run-ignored", "only", "--no-capture", "needs_root::campaign"]);
    cargo::run(&mut nextest, "the campaign failed")
}

/// Writes the generated tables in `docs/`. The tests that check those tables can also write them.
pub fn write_manual() -> Outcome {
    let mut nextest = nextest("run")?;
    nextest.arg("manual::generated::").env("WATTRIG_UPDATE_MANUAL", "1");
    cargo::run(&mut nextest, "cannot write the manual's tables")
}

pub fn run_only(need: Need) -> Outcome {
    let mut tests = ignored_tests()?;
    tests.retain(|test| Need::of(test) == need);
    let mut nextest = nextest("run")?;
    nextest.args(["--run-ignored", "only", "--success-output", "final", "-E", &filter_for(&tests)]);
    cargo::run(&mut nextest, "the tests failed")
}

/// Returns the expression with which nextest selects exactly these tests.
fn filter_for(tests: &[String]) -> String {
    tests.iter().map(|test| format!("test(={test})")).join(" | ")
}

/// Returns the needs that a plain `cargo xtask test` cannot meet on this machine.
fn missing_here() -> Vec<Need> {
    let mut missing = vec![Need::Root, Need::Frameworks];
    if !repository_root().join("../shared/data").is_dir() {
        missing.push(Need::SharedData);
    }
    if Command::new("chromium").arg("--version").output().is_err() {
        missing.push(Need::Chromium);
    }
    missing
}

/// Builds the tests, and returns the names of those that are marked `#[ignore]`.
fn ignored_tests() -> Outcome<Vec<String>> {
    let mut nextest = nextest("list")?;
    nextest.args(["--run-ignored", "only", "--message-format", "oneline"]);
    let output = nextest.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err("cannot build the tests".into());
    }
    // Each line has the name of a test program, a space, and the name of a test.
    let listing = String::from_utf8(output.stdout)?;
    Ok(listing.lines().filter_map(|line| Some(line.split_once(' ')?.1.into())).collect())
}

fn describe_skipped(tests: &[String]) -> String {
    let mut text = format!("{} tests were skipped:", tests.len());
    for (count, need) in tests.iter().map(|test| Need::of(test)).sorted().dedup_with_count() {
        let verb = if count == 1 { "needs" } else { "need" };
        text += &format!("\n{count:>4} {verb} {}", need.description());
    }
    text
}

/// Returns the command `cargo nextest SUBCOMMAND`. If nextest is missing, it is installed first,
/// into `target/tools`.
fn nextest(subcommand: &str) -> Outcome<Command> {
    let tools = repository_root().join("target/tools");
    let mut path =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect_vec();
    path.push(tools.join("bin"));
    let path = std::env::join_paths(path)?;

    let version = cargo::command().args(["nextest", "--version"]).env("PATH", &path).output()?;
    if !version.status.success() {
        let mut install = cargo::command();
        install.args(["install", "--locked", "cargo-nextest", "--version", NEXTEST_VERSION]);
        cargo::run(install.arg("--root").arg(tools), "cannot install cargo-nextest")?;
    }
    let mut nextest = cargo::command();
    nextest.args(["nextest", subcommand]).args(WHOLE_WORKSPACE).env("PATH", path);
    Ok(nextest)
}

#[test]
fn the_skipped_tests_are_counted_by_what_they_need() {
    let tests = [
        "needs_root::disk::a",
        "real_models::a",
        "sensors::kernel::a",
        "coral::a",
        "x::browser::a",
    ];
    let text = describe_skipped(&tests.map(String::from));
    let starts = [
        "5 tests were skipped:",
        "   2 need the published models",
        "   1 needs chromium",
        "   2 need root",
    ];
    for (line, start) in text.lines().zip_eq(starts) {
        assert!(line.starts_with(start), "{text}");
    }
}
