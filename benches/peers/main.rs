//! Compares wattrig with other tools (its "peers"): `cargo bench --bench peers [-- ROW…]`. A row is
//! one benchmark, which `docs/performance.md` describes. The program fails if a goal is missed.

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
    ("overhead", latency::overhead),
    ("inline", latency::inline_delivery),
    ("null", latency::instant_device),
    ("lateness", latency::issue_delay),
    ("server", throughput::server_row),
    ("offline", throughput::offline_row),
    ("busy", throughput::busy_row),
    ("fleet", scale::fleet),
    ("device", device::row),
    ("memory", scale::memory),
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
