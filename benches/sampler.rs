//! A power agent on a modelled INA219 at its default averaging, with a controller
//! watching. Its peer in each round is a bare loop that polls the same model every 250 µs and sends
//! nothing. It fails if a median misses its goal.

#[allow(dead_code, reason = "shared with the end-to-end tests")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use support::Bench;
use support::meter::Meter;
use wattrig_agent::power::ina219::Registers;
use wattrig_agent::power::ina219::model::{ChipModel, LiveWire};
use wattrig_types::Ohms;

const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_secs(10);
/// Eight samples of 532 µs.
const CYCLE: Duration = Duration::from_micros(4256);
const SENSOR: &str = "[sensors.rail]
    kind = 'sim:ina219'
    wire = '../wire'
    shunt = '0.1 ohm'";

/// The percentages of the conversions that were caught and of a core, and the median poll gap in ms.
type Figures = [f64; 3];

fn main() -> ExitCode {
    let bench = Bench::new();
    bench.write("wire", "0,1\n");
    println!("a SIMULATED INA219 at 8x/1x, whose bus takes no time");
    println!("{:>24} |{:>24}", "wattrig", "a bare polling loop");
    println!("{0} |{0}   ratio of core", "  caught    core  gap ms");
    let show = |[caught, core, gap]: Figures| format!("{caught:>7.2}%{core:>7.2}%{gap:>8.3}");
    let round = |_| {
        let (ours, peer) = (agent(&bench), bare_loop(&bench));
        println!("{} |{}{:>16.2}", show(ours), show(peer), ours[1] / peer[1]);
        ours
    };
    let rounds: Vec<Figures> = (0..ROUNDS).map(round).collect();
    let medians @ [caught, core, gap] =
        [0, 1, 2].map(|at| median(rounds.iter().map(|round| round[at]).collect()));
    println!("{} medians; the goals are 99%, under 5% and under 0.6 ms", show(medians));
    if caught >= 99.0 && core < 5.0 && gap < 0.6 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn agent(bench: &Bench) -> Figures {
    let meter = Meter::start(bench, SENSOR);
    let pid = meter.agent.as_ref().unwrap().child.id();
    let (started, before) = (Instant::now(), processor_time(pid));
    let readings = meter.readings("rail", ROUND.div_duration_f64(CYCLE) as usize);
    let core = (processor_time(pid) - before).div_duration_f64(started.elapsed());
    let missed: u32 = readings.iter().map(|one| one.missed).sum();
    let cycles = readings.len() as f64 + f64::from(missed);
    // A flag that was up at the first poll has no gap, and counts as the worst.
    let gaps = readings
        .iter()
        .filter(|one| !one.probe)
        .map(|one| one.poll_gap_ns.map_or(f64::INFINITY, |ns| ns as f64 / 1e6));
    [100.0 * readings.len() as f64 / cycles, 100.0 * core, median(gaps.collect())]
}

fn bare_loop(bench: &Bench) -> Figures {
    const CONFIG: (u8, u16) = (0, 0x39dd);
    let [shunt, bus, power] = [1, 2, 3];
    wattrig_sut::sim::sharpen_sleep();
    let mut chip = ChipModel::new(LiveWire::new(&bench.path("wire")), Ohms(0.1));
    chip.write(CONFIG.0, CONFIG.1).unwrap();
    let (started, before) = (Instant::now(), processor_time(std::process::id()));
    let (mut gaps, mut last) = (Vec::new(), started);
    while started.elapsed() < ROUND {
        let asked = Instant::now();
        if chip.read(bus).unwrap() & 0b10 != 0 {
            gaps.push(last.elapsed().as_secs_f64() * 1e3);
            chip.read(shunt).and(chip.read(power)).unwrap();
        }
        last = asked;
        std::thread::sleep(Duration::from_micros(250));
    }
    let core = (processor_time(std::process::id()) - before).div_duration_f64(started.elapsed());
    let cycles = started.elapsed().div_duration_f64(CYCLE).floor();
    [100.0 * gaps.len() as f64 / cycles, 100.0 * core, median(gaps)]
}

/// Of all its threads.
fn processor_time(pid: u32) -> Duration {
    let of_thread = |thread: std::fs::DirEntry| {
        let stat = std::fs::read_to_string(thread.path().join("schedstat")).unwrap();
        Duration::from_nanos(stat.split(' ').next().unwrap().parse().unwrap())
    };
    std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().map(of_thread).sum()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
