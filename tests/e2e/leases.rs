//! One controller at a time has a device.

use rustix::process::Signal;

use crate::support::agents::{Agent, Clocks};
use crate::support::{Bench, Running, await_end_of, descendants, signal};

const BRIEF: &str = "bench builtin:null --lab lab.toml -t 0s --set warmup=0s";

fn one_host(bench: &Bench) -> Agent {
    let agent = Agent::start(bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    let devices = "devices.a.at = 'pi/sim:1ms'\ndevices.b.at = 'pi/sim:2ms'";
    bench.write("lab.toml", format!("hosts.pi = '{}'\n{devices}", agent.address));
    agent
}

fn as_ada(bench: &Bench, keys: &str) -> Running {
    let mut command = bench.command(&[], &format!("{BRIEF} -d a {keys} -o first"));
    Running::new(command.env("USER", "ada"))
}

#[test]
fn between_its_runs_too_another_is_told_who_has_it_or_waits() {
    let bench = Bench::untimed();
    let _agent = one_host(&bench);
    let mut first = as_ada(&bench, "--repeats 2 --set cooldown=1h").reach("cooling down");
    let who = format!("(process {}) at 127.0.0.1, for", first.child.id());
    bench.run(&format!("{BRIEF} -d b,a")).expect(2).says(&[
        "`sim:1ms` is in use by ada on",
        &who,
        "--wait",
    ]);
    assert!(!bench.path("wattrig-results").exists());
    bench.run("doctor --lab lab.toml").expect(0).says(&[
        "sim:1ms in use",
        "no inference was tried",
        &who,
    ]);

    // One that waits keeps nothing meanwhile.
    let second =
        bench.start(&format!("{BRIEF} -d b,a --wait -o second")).reach("waiting: host `pi`");
    bench.run(&format!("{BRIEF} -d b")).expect(0);
    first.child.kill().unwrap();
    second.end().expect(0);
}

#[test]
fn the_lease_of_a_controller_that_falls_silent_ends_by_itself_with_its_worker() {
    let bench = Bench::untimed();
    let agent = one_host(&bench);
    let first = as_ada(&bench, "--set duration=1h").reach("timed");
    let workers = descendants(agent.child.id());
    signal(first.child.id(), Signal::STOP);
    bench.run(&format!("{BRIEF} -d a --wait")).expect(0).says(&["waiting: ", "in use by ada"]);
    await_end_of(&workers);
}
