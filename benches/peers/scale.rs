//! The benchmarks of large labs and long runs. `Row::new` takes a title, and how many times to
//! repeat each measurement. The model `builtin:null` does almost no work. `sim:2.4ms` takes 2.4 ms
//! per sample. A ratio is its first measurement divided by its second.

use crate::rig::Rig;
use crate::row::{Row, at_least, at_most};
use crate::support::agents::{Agent, Clocks};
use crate::support::usage;

pub fn fleet(rig: &Rig) -> Row<'_> {
    const LABELS: [&str; 2] = ["64 sticks, per second", "64 × one stick's rate, per second"];
    Row::new("samples in Offline, on SIMULATED sticks of 2.4 ms, four on each of 16 agents", 3)
        .measurement(LABELS[0], move || pool_throughput(rig, 64))
        .measurement(LABELS[1], move || 64.0 * pool_throughput(rig, 1))
        .ratio_goal(LABELS[0], LABELS[1], at_least(0.97))
}

fn pool_throughput(rig: &Rig, sticks: usize) -> f64 {
    let _agents = start_fleet(rig, sticks.div_ceil(STICKS_PER_HOST));
    let names = Vec::from_iter((0..sticks).map(|stick| format!("d{stick}"))).join(",");
    let arguments = format!("builtin:null --lab lab.toml -d {names} --scenario Offline -t 10s");
    rig.wattrig(&arguments).metric("throughput_per_s")
}

const STICKS_PER_HOST: usize = 4;

/// Starts the agents, and writes `lab.toml` with the devices `d0`, `d1` and so on.
fn start_fleet(rig: &Rig, hosts: usize) -> Vec<Agent> {
    let mut lab = String::new();
    let mut agents = Vec::new();
    for host in 0..hosts {
        let mut config = format!("cache_dir = 'cache-{host}'\n");
        for stick in host * STICKS_PER_HOST..(host + 1) * STICKS_PER_HOST {
            config += &format!("devices.s{stick}.kind = 'sim:2.4ms'\n");
            lab += &format!("devices.d{stick}.at = 'h{host}/s{stick}'\n");
        }
        // Runs `wattrig agent`, with an offset of 0 s injected into its clock.
        let agent = Agent::start(&rig.bench, "agent", &config, Clocks::Injected, 0);
        lab += &format!("hosts.h{host} = '{}'\n", agent.address);
        agents.push(agent);
    }
    rig.bench.write("lab.toml", lab);
    agents
}

pub fn memory(rig: &Rig) -> Row<'_> {
    const SHORT: [&str; 3] =
        ["1 million queries, MB", "1 million, CPU µs per query", "1 million, p50 latency in µs"];
    const LONG: [&str; 3] =
        ["10 million queries, MB", "10 million, CPU µs per query", "10 million, p50 latency in µs"];
    const AGENT: &str = "an idle agent's memory, MB";
    Row::new("the controller's peak memory and processor time, analysis included, for Server's queries to a SIMULATED stick", 3)
        .measurements(|| SHORT.into_iter().zip(server_cost(rig, 1_000_000)).collect())
        .measurements(|| LONG.into_iter().zip(server_cost(rig, 10_000_000)).collect())
        .measurement("LoadGen's memory, bytes per query", || loadgen_bytes_per_query(rig))
        .measurement(AGENT, || idle_agent_mb(rig))
        .ratio(LONG[2], SHORT[2])
        .goal(LONG[0], at_most(200.0))
        .ratio_goal(LONG[1], SHORT[1], at_most(1.1))
        .goal(AGENT, at_most(25.0))
}

/// Returns the peak memory in MB, the processor time per query in µs, and the median latency in µs.
fn server_cost(rig: &Rig, queries: u32) -> [f64; 3] {
    const RATE: u32 = 200_000;
    let seconds = queries / RATE;
    let keys =
        format!("--set target_qps={RATE} --set latency_bound=1s --set warmup=0s -t {seconds}s");
    let run = rig.wattrig(&format!("builtin:null -d sim:0ms --scenario Server {keys}"));
    assert!((run.samples() / f64::from(queries) - 1.0).abs() < 0.01, "{}", run.samples());
    [
        run.peak_bytes / 1e6,
        1e6 * run.processor_s / run.samples(),
        run.metric("latency_p50_ns") / 1e3,
    ]
}

/// Runs LoadGen at 50,000 queries per second. Its device is in the same process, and takes no time.
fn loadgen_bytes_per_query(rig: &Rig) -> f64 {
    let run = |seconds| rig.run_peer(&format!("loadgen local Server {seconds} 50000 0 0"));
    let [short_run, long_run] = [1, 10].map(run); // `0 0`: 0 ns per call, and 0 bytes per sample.
    let growth = |name: &str| long_run(name) - short_run(name);
    growth("peak_bytes") / growth("queries")
}

/// Measures an agent after it has served a run. The pages of its executable are included.
fn idle_agent_mb(rig: &Rig) -> f64 {
    let agent = rig.agent();
    rig.wattrig_at(&agent.address, "sim:0ms", "builtin:mobilenet-v1 --scenario Offline -t 1s");
    usage::bytes(agent.child.id(), "VmRSS").unwrap() / 1e6 // Linux's name for resident memory.
}
