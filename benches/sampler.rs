//! Measures how a power agent polls a simulated INA219 at its default averaging, while a controller
//! receives the readings. For comparison, a bare loop polls the same chip every 250 µs and sends
//! nothing. It fails if one of the agent's medians over the rounds misses its goal in `main`.

#[allow(dead_code, reason = "shared with the end-to-end tests")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use support::Bench;
use support::meter::Meter;
use wattrig_agent::power::ina219::Registers;
use wattrig_agent::power::ina219::model::{ChipModel, WireLoad};
use wattrig_types::Ohms;

const ROUNDS: usize = 5;
const ROUND_DURATION: Duration = Duration::from_secs(10);
const CYCLE: Duration = Duration::from_micros(4256); // One reading: eight conversions of 532 µs.
const SENSOR_CONFIG: &str = "[sensors.rail]
    kind = 'sim:ina219'
    wire = '../wire'
    shunt = '0.1 ohm'";

/// The results of one round.
struct Polling {
    /// The share of the chip's readings that were fetched.
    caught_percent: f64,
    /// The share of one processor core that the polling used.
    core_percent: f64,
    /// The median time between the poll that found a reading and the poll before it.
    poll_gap_ms: f64,
}

impl std::fmt::Display for Polling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{:>7.2}%{:>7.2}%{:>8.3}",
            self.caught_percent, self.core_percent, self.poll_gap_ms
        )
    }
}

fn main() -> ExitCode {
    let bench = Bench::timed(); // The test environment. It keeps other tests from running.
    bench.write("wire", "0,1\n"); // From time 0, the simulated device draws 1 W.
    println!("a SIMULATED INA219 that averages 8 conversions; its I2C bus takes no time");
    println!("{:>24} |{:>24}", "wattrig", "a bare polling loop");
    println!("{0} |{0}   ratio of CPU use", "  caught    core  gap ms");
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let ours = poll_by_agent(&bench);
        let bare = bare_loop(&bench);
        println!("{ours} |{bare}{:>16.2}", ours.core_percent / bare.core_percent);
        rounds.push(ours);
    }
    let medians @ Polling { caught_percent, core_percent, poll_gap_ms: gap_ms } = Polling {
        caught_percent: median(rounds.iter().map(|round| round.caught_percent).collect()),
        core_percent: median(rounds.iter().map(|round| round.core_percent).collect()),
        poll_gap_ms: median(rounds.iter().map(|round| round.poll_gap_ms).collect()),
    };
    println!(
        "{medians} medians; goals: 99% of readings caught, under 5% of a core, gap under 0.6 ms"
    );
    let is_met = caught_percent >= 99.0 && core_percent < 5.0 && gap_ms < 0.6;
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn poll_by_agent(bench: &Bench) -> Polling {
    let meter = Meter::start(bench, SENSOR_CONFIG); // Starts a power agent, and gives access to it.
    let pid = meter.agent.as_ref().unwrap().child.id();
    let started = Instant::now();
    let before = processor_time(pid);
    let readings = meter.readings("rail", ROUND_DURATION.div_duration_f64(CYCLE) as usize);
    let core_share = (processor_time(pid) - before).div_duration_f64(started.elapsed());
    let missed: u32 = readings.iter().map(|one| one.missed).sum();
    let cycles = readings.len() as f64 + f64::from(missed);
    // `probe` marks a spot reading. If a reading was already there at the first poll for it, its
    // poll gap is unknown, and counts as infinite.
    let gaps = readings
        .iter()
        .filter(|one| !one.probe)
        .map(|one| one.poll_gap_ns.map_or(f64::INFINITY, |ns| ns as f64 / 1e6));
    let caught_percent = 100.0 * readings.len() as f64 / cycles;
    Polling {
        caught_percent,
        core_percent: 100.0 * core_share,
        poll_gap_ms: median(gaps.collect()),
    }
}

fn bare_loop(bench: &Bench) -> Polling {
    const AVERAGE_OF_8: u16 = 0x39dd; // Measures continuously, and averages 8 current conversions.
    const CONVERSION_READY: u16 = 0b10;
    let [config, shunt_voltage, bus_voltage, power] = [0, 1, 2, 3]; // The registers' addresses.
    wattrig_sut::sim::make_sleep_precise();
    let mut chip = ChipModel::new(WireLoad::new(&bench.path("wire")), Ohms(0.1));
    chip.write(config, AVERAGE_OF_8).unwrap();
    let started = Instant::now();
    let pid = std::process::id();
    let before = processor_time(pid);
    let mut gaps = Vec::new();
    let mut last_poll = started;
    while started.elapsed() < ROUND_DURATION {
        let this_poll = Instant::now();
        if chip.read(bus_voltage).unwrap() & CONVERSION_READY != 0 {
            gaps.push(last_poll.elapsed().as_secs_f64() * 1e3);
            // Reading the register `power` clears CONVERSION_READY.
            chip.read(shunt_voltage).and(chip.read(power)).unwrap();
        }
        last_poll = this_poll;
        std::thread::sleep(Duration::from_micros(250));
    }
    let core_share = (processor_time(pid) - before).div_duration_f64(started.elapsed());
    let cycles = started.elapsed().div_duration_f64(CYCLE).floor();
    let caught_percent = 100.0 * gaps.len() as f64 / cycles;
    Polling { caught_percent, core_percent: 100.0 * core_share, poll_gap_ms: median(gaps) }
}

/// Returns the processor time of all the threads of a process.
fn processor_time(pid: u32) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let stats =
        threads.map(|thread| std::fs::read_to_string(thread.path().join("schedstat")).unwrap());
    Duration::from_nanos(
        stats.map(|stat| stat.split(' ').next().unwrap().parse::<u64>().unwrap()).sum(),
    )
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
