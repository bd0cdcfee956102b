//! Compares wattrig with other tools (its "peers"): `cargo bench --bench peers [-- ROW…]`. A row is
//! one benchmark of `docs/performance.md`, run in rounds. If a row misses a goal, `main` fails.

#[allow(dead_code, reason = "shared with the end-to-end tests")]
#[path = "../../tests/e2e/support/mod.rs"]
mod support;

mod device;
mod latency;
mod rig;
mod row;
mod scale;
mod throughput;

use std::process::ExitCode;

use rig::Rig; // A temporary folder in which wattrig and the peers are run.
use row::Row;

type MakeRow = fn(&Rig) -> Row;

const ROWS: [(&str, MakeRow); 10] = [
    ("overhead", latency::overhead), // The overhead of a query in SingleStream.
    ("inline", latency::inline_delivery), // The same, when each query carries its tensor.
    ("null", latency::instant_device), // The latency on a device that answers at once.
    ("lateness", latency::issue_delay), // How late Server's queries are issued.
    ("server", throughput::server_row), // The highest valid query rate in Server.
    ("offline", throughput::offline_row), // The samples per second in Offline.
    ("busy", throughput::busy_row),  // The share of the time for which a stick is busy in Offline.
    ("fleet", scale::fleet),         // The throughput of 64 simulated sticks on 16 agents.
    ("device", device::row),         // The device time of a real model on the processor.
    ("memory", scale::memory),       // The memory use with 1 million and 10 million queries.
];

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let asked = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    let names = ROWS.map(|(name, _)| name);
    if let Some(unknown) = asked.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("there is no row `{unknown}`; choose from {}", names.join(", "));
        return ExitCode::from(2);
    }
    println!("On {}. Values are the median and the range of all rounds.", rig::describe_machine());
    let rig = Rig::new();
    let mut missed = Vec::new();
    for (name, row) in ROWS {
        if (asked.is_empty() || asked.iter().any(|word| word == name)) && !row(&rig).measure(name) {
            missed.push(name);
        }
    }
    if missed.is_empty() {
        return ExitCode::SUCCESS;
    }
    println!("\nthese rows missed a goal: {}", missed.join(", "));
    ExitCode::FAILURE
}
