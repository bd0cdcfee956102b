//! Tests that an agent's cache is repaired after it is damaged or removed.

use std::fs;

use super::BRIEF;
use crate::support::agents::{Agent, Clocks};
use crate::support::{Bench, codes, files};

/// Runs a benchmark with no retries, so it passes only if repairing the cache costs no attempt.
fn measure(bench: &Bench) {
    let _ = fs::remove_dir_all(bench.path("out"));
    let keys = "--samples 8 --set retries=0 -o out";
    bench.run(&format!("bench builtin:null --lab lab.toml {BRIEF} {keys}")).expect(0);
    assert!(!codes(&bench.cell("out")).contains(&"run-retried"));
}

fn one_host(bench: &Bench) -> Agent {
    let agent = Agent::start(bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    bench.write("lab.toml", format!("hosts.pi = '{}'\ndevices.a.at = 'pi/cpu'", agent.address));
    agent
}

#[test]
fn a_damaged_or_removed_cache_is_repaired_without_a_retry() {
    let bench = Bench::untimed();
    let mut agent = one_host(&bench);
    measure(&bench);
    let cache = bench.path("etc/cache");
    let intact = files(&cache);
    assert_eq!(intact.len(), 9, "a model and its samples");
    let flip = |content: &[u8]| content.iter().map(|byte| !byte).collect();
    // A power cut can leave files empty.
    let truncate = |_: &[u8]| Vec::new();
    for damage in [flip, truncate] as [fn(&[u8]) -> Vec<u8>; 2] {
        for restarts in [false, true] {
            intact.iter().for_each(|(file, content)| fs::write(file, damage(content)).unwrap());
            if restarts {
                agent.restart(&bench, "agent");
            }
            measure(&bench);
            assert_eq!(files(&cache), intact);
        }
    }
    fs::remove_dir_all(&cache).unwrap();
    measure(&bench);
    assert_eq!(files(&cache), intact);
}

/// A failing disk can damage a file and leave its timestamps the same. The Python script imitates
/// that: a second write through a memory mapping changes none of the file's timestamps.
#[test]
fn damaged_files_with_unchanged_timestamps_are_repaired_without_a_retry() {
    const CORRUPT_SCRIPT: &str = "import mmap, os, sys
maps = [mmap.mmap(os.open(f.path, os.O_RDWR), 0) for f in os.scandir('etc/cache')]
for one in maps: one[0] = one[0]
print('mapped', file=sys.stderr, flush=True)
open('go').read()
for one in maps: one[0] ^= 1";
    let bench = Bench::untimed();
    let _agent = one_host(&bench);
    measure(&bench);
    let intact = files(&bench.path("etc/cache"));
    super::make_pipe(&bench, "go");
    let mut python = std::process::Command::new("python3");
    python.args(["-c", CORRUPT_SCRIPT]).current_dir(bench.path(""));
    let script = crate::support::Running::new(&mut python).reach("mapped");
    measure(&bench);
    bench.write("go", "");
    script.end().expect(0);
    assert_ne!(files(&bench.path("etc/cache")), intact);
    measure(&bench);
    assert_eq!(files(&bench.path("etc/cache")), intact);
}
