//! Runs the manual's commands in a shell, in a network namespace that has only loopback.
//! `manual.sh` provides their files, and shortens their runs.

use crate::manual::blocks;
use crate::support::python::in_repository;
use crate::support::sticks::{CORAL, Tflite};
use crate::support::{Bench, Running};

/// A block that contains one of these texts is skipped here. `tests/deploy/run`,
/// `cargo xtask frameworks` or `demo.rs` tests its commands, except for `cargo install`.
const TESTED_ELSEWHERE: [&str; 6] =
    ["cargo install", "ansible-playbook", "sudo ", "kubectl ", " net", "--data sentences"];

#[test]
#[ignore = "needs root"]
fn the_manuals_commands_run() {
    let bench = Bench::timed().with_data();
    let runtimes = bench.install("tflite").ancestors().nth(2).unwrap().to_owned();
    bench.install_coral(Tflite::New, "DIRECT");
    bench.plug("2-1", CORAL, 5000);
    std::fs::create_dir_all(bench.path("cache/wattrig")).unwrap();
    std::os::unix::fs::symlink(runtimes, bench.path("cache/wattrig/runtimes")).unwrap();
    bench.set_env("XDG_CACHE_HOME", bench.path("cache"));
    bench.set_env("HOME", bench.path(""));
    bench.set_env("SOURCE", in_repository(""));
    bench.write("etc/hosts", "127.0.0.1 localhost pi4.lab meter.lab\n");
    bench.write("etc/nsswitch.conf", "passwd: files\nhosts: files\n");

    let shell = |script: &str| {
        let words =
            ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
        let script = format!("WATTRIG=$0\n. \"$SOURCE/tests/e2e/needs_root/manual.sh\"\n{script}");
        Running::new(&mut bench.command(&[&words[..], &["bash", "-c", &script]].concat(), "")).end()
    };
    shell("furnish").expect(0);
    let mut commands = 0;
    for (page, block) in blocks("sh") {
        let block_commands = block.lines().filter(|line| line.starts_with("wattrig ")).count();
        if block_commands == 0 || TESTED_ELSEWHERE.iter().any(|words| block.contains(words)) {
            continue;
        }
        let needs_lab = block.contains("--lab") && !block.contains("wattrig agent");
        let lab = if needs_lab { "start_lab" } else { "" };
        let ended = shell(&format!("rm -rf monday\n{lab}\n{block}"));
        assert_eq!(
            ended.code,
            Some(0),
            "{page}: {}{}",
            bench.read("typed"),
            ended.stdout + &ended.stderr
        );
        commands += block_commands;
    }
    assert_eq!(bench.read("typed").lines().count(), commands);
    assert!(commands > 35, "{commands}");
}
