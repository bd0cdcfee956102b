//! The rows on large labs and long runs.

use crate::rig::Rig;
use crate::row::{Row, at_least, at_most};
use crate::support::agents::{Agent, Clocks};
use crate::support::usage;

pub fn fleet(rig: &Rig) -> Row<'_> {
    const NAMES: [&str; 2] = ["64 sticks, a second", "64 times one, a second"];
    let rate = |sticks: usize| {
        let _agents = start_fleet(rig, sticks.div_ceil(STICKS_EACH));
        let names = Vec::from_iter((0..sticks).map(|stick| format!("d{stick}"))).join(",");
        let ran = rig
            .wattrig(&format!("builtin:null --lab lab.toml -d {names} --scenario Offline -t 10s"));
        ran.metric("throughput_per_s")
    };
    Row::new("samples in Offline, on SIMULATED sticks of 2.4 ms, four to each of 16 agents", 3)
        .contender(NAMES[0], move || rate(64))
        .contender(NAMES[1], move || 64.0 * rate(1))
        .ratio_goal(NAMES[0], NAMES[1], at_least(0.97))
}

const STICKS_EACH: usize = 4;

/// Writes `lab.toml`, with the devices `d0` and on.
fn start_fleet(rig: &Rig, hosts: usize) -> Vec<Agent> {
    let mut lab = String::new();
    let start = |host| {
        let mut config = format!("cache_dir = 'cache-{host}'\n");
        for stick in host * STICKS_EACH..(host + 1) * STICKS_EACH {
            config += &format!("devices.s{stick}.kind = 'sim:2.4ms'\n");
            lab += &format!("devices.d{stick}.at = 'h{host}/s{stick}'\n");
        }
        let agent = Agent::start(&rig.bench, "agent", &config, Clocks::Injected, 0);
        lab += &format!("hosts.h{host} = '{}'\n", agent.address);
        agent
    };
    let agents = (0..hosts).map(start).collect();
    rig.bench.write("lab.toml", lab);
    agents
}

pub fn memory(rig: &Rig) -> Row<'_> {
    const SHORT: [&str; 3] =
        ["1 million, MB", "1 million, µs each", "1 million, median latency in µs"];
    const LONG: [&str; 3] =
        ["10 million, MB", "10 million, µs each", "10 million, median latency in µs"];
    const AGENT: &str = "an idle agent, MB";
    const RATE: u32 = 200_000;
    let ours = |queries: u32, names: [&'static str; 3]| {
        move || {
            let keys = format!(
                "--set target_qps={RATE} --set latency_bound=1s --set warmup=0s -t {}s",
                queries / RATE
            );
            let ran = rig.wattrig(&format!("builtin:null -d sim:0ms --scenario Server {keys}"));
            assert!((ran.samples() / f64::from(queries) - 1.0).abs() < 0.01, "{}", ran.samples());
            let each = 1e6 * ran.processor_s / ran.samples();
            names
                .into_iter()
                .zip([ran.peak_bytes / 1e6, each, ran.metric("latency_p50_ns") / 1e3])
                .collect()
        }
    };
    let loadgen = || {
        let [short, long] =
            [1, 10].map(|seconds| rig.peer(&format!("loadgen local Server {seconds} 50000 0 0")));
        (long("peak_bytes") - short("peak_bytes")) / (long("queries") - short("queries"))
    };
    // After it has served a run, and with the pages of its executable.
    let idle_agent = || {
        let agent = rig.agent();
        rig.wattrig_at(&agent.address, "sim:0ms", "builtin:mobilenet-v1 --scenario Offline -t 1s");
        usage::bytes(agent.child.id(), "VmRSS").unwrap() / 1e6
    };
    Row::new("the controller's peak memory and processor time, analysis included, for Server's queries to a SIMULATED stick", 3)
        .contender_with_several(ours(1_000_000, SHORT))
        .contender_with_several(ours(10_000_000, LONG))
        .contender("LoadGen, bytes for each query", loadgen)
        .contender(AGENT, idle_agent)
        .ratio(LONG[2], SHORT[2])
    .goal(LONG[0], at_most(200.0))
        .ratio_goal(LONG[1], SHORT[1], at_most(1.1))
        .goal(AGENT, at_most(25.0))
}
