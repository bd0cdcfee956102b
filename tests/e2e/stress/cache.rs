//! An agent's cache that is damaged, or removed.

use std::fs;

use super::BRIEF;
use crate::support::agents::{Agent, Clocks};
use crate::support::{Bench, codes, files};

/// With no retries, it passes only if the cache costs it no attempt.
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
fn the_command_that_finds_the_cache_damaged_or_gone_mends_it() {
    let bench = Bench::untimed();
    let mut agent = one_host(&bench);
    measure(&bench);
    let cache = bench.path("etc/cache");
    let sound = files(&cache);
    assert_eq!(sound.len(), 9, "a model and its samples");
    let flip = |content: &[u8]| content.iter().map(|byte| !byte).collect();
    let as_after_a_power_cut = |_: &[u8]| Vec::new();
    for damage in [flip, as_after_a_power_cut] as [fn(&[u8]) -> Vec<u8>; 2] {
        for restarts in [false, true] {
            sound.iter().for_each(|(file, content)| fs::write(file, damage(content)).unwrap());
            if restarts {
                agent.restart(&bench, "agent");
            }
            measure(&bench);
            assert_eq!(files(&cache), sound);
        }
    }
    fs::remove_dir_all(&cache).unwrap();
    measure(&bench);
    assert_eq!(files(&cache), sound);
}

/// A write through a mapping that has been written to before changes none of a file's times.
#[test]
fn so_does_one_that_finds_files_which_have_rotted_without_a_sign() {
    const ROT: &str = "import mmap, os, sys
maps = [mmap.mmap(os.open(f.path, os.O_RDWR), 0) for f in os.scandir('etc/cache')]
for one in maps: one[0] = one[0]
print('mapped', file=sys.stderr, flush=True)
open('go').read()
for one in maps: one[0] ^= 1";
    let bench = Bench::untimed();
    let _agent = one_host(&bench);
    measure(&bench);
    let sound = files(&bench.path("etc/cache"));
    super::make_pipe(&bench, "go");
    let mut python = std::process::Command::new("python3");
    python.args(["-c", ROT]).current_dir(bench.path(""));
    let rot = crate::support::Running::new(&mut python).reach("mapped");
    measure(&bench);
    bench.write("go", "");
    rot.end().expect(0);
    assert_ne!(files(&bench.path("etc/cache")), sound);
    measure(&bench);
    assert_eq!(files(&bench.path("etc/cache")), sound);
}
