//! Compares the throughput of a pool of three simulated sticks (2, 4 and 12 ms a call, on two
//! agents) with the sum of their separate throughputs. Fails if the median ratio is too low.

#[allow(dead_code, reason = "shared with the end-to-end tests")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::process::ExitCode;

use support::agents::mixed_speed_pool;
use support::{Bench, metric};

const MIN_RATIO: f64 = 0.97;
const ROUNDS: usize = 5;

fn main() -> ExitCode {
    let bench = Bench::timed(); // The test harness. Its `run` starts `wattrig` with arguments.
    let _agents = mixed_speed_pool(&bench); // Starts both agents, and writes `lab.toml`.
    println!("samples a second, in Offline, on SIMULATED sticks");
    println!("{:>8}{:>8}{:>8}{:>8}{:>8}", "2 ms", "4 ms", "12 ms", "pool", "ratio");
    let mut ratios = Vec::new();
    for round in 0..ROUNDS {
        let [fast, middle, slow, pool] = ["fast", "middle", "slow", "fast,middle,slow"].map(|target| {
            let folder = format!("{round}-{target}"); // The results folder.
            // `-d` is the target, `-t` the duration, and `expect(0)` checks the exit code.
            bench.run(&format!("bench builtin:null --lab lab.toml -d {target} --scenario Offline -t 3s -o {folder}")).expect(0);
            metric(&bench.cell(&folder), "throughput_per_s") // From the only cell in the results.
        });
        let ratio = pool / (fast + middle + slow);
        println!("{fast:>8.1}{middle:>8.1}{slow:>8.1}{pool:>8.1}{:>7.1}%", ratio * 100.0);
        ratios.push(ratio);
    }
    ratios.sort_by(f64::total_cmp);
    let median = ratios[ROUNDS / 2];
    println!("median ratio {:.1}%; the goal is {}%", median * 100.0, MIN_RATIO * 100.0);
    if median >= MIN_RATIO { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
