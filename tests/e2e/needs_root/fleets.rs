//! Tests fleets: several agents that share one DNS name. The tests use the system's real resolver.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::agents::Agent;
use crate::support::{Bench, Ended, Running, metric};

/// The agents' hostnames. Two are equal, so wattrig must name those hosts by their addresses.
const HOSTNAMES: [&str; 3] = ["north", "raspberrypi", "raspberrypi"];
const QUICK_STUDY: &str = "scenario = 'Offline'\nmodel = 'builtin:null'\nrepeats = 2\nduration = '1s'\nwarmup = '100ms'\nidle = '1s'";

/// Starts one agent for each of `HOSTNAMES`, on 127.0.0.2 and the following addresses. All use the
/// same port. `config` returns the file of an agent, given its number.
fn start(bench: &Bench, kind: &str, pem: &str, config: impl Fn(usize) -> String) -> Vec<Agent> {
    let mut port = "0".to_owned();
    let start = |(number, hostname)| {
        bench.write(&format!("{kind}-{number}.toml"), config(number));
        let named = ["unshare", "--uts", "sh", "-c", r#"hostname "$0" && exec "$@""#, hostname];
        let arguments = format!(
            "{kind} --listen 127.0.0.{}:{port} --tls tls/hosts/{pem}.pem --config {kind}-{number}.toml",
            number + 2
        );
        let agent = Agent::spawn(&mut bench.command(&named, &arguments));
        port = port_of(&agent).into();
        agent
    };
    HOSTNAMES.into_iter().enumerate().map(start).collect()
}

fn port_of(agent: &Agent) -> &str {
    agent.address.rsplit_once(':').unwrap().1
}

/// Runs wattrig with its own `/etc/hosts`. In it, `pis.test`, `meters.test` and `other.test`
/// resolve to 127.0.0.N, for each N in `addresses`.
fn run(bench: &Bench, addresses: &[u8], arguments: &str) -> Ended {
    let line = |last| format!("127.0.0.{last} pis.test meters.test other.test\n");
    bench.write("etc/hosts", String::from_iter(addresses.iter().map(line)));
    bench.write("etc/host.conf", "multi on\n");
    // Names are looked up only in files, so no DNS query leaves this machine.
    bench.write("etc/nsswitch.conf", "passwd: files\nhosts: files\n");
    let mount = r#"for file in etc/*; do mount --bind $file /$file; done && exec "$@""#;
    let wrapper = ["unshare", "--mount", "sh", "-c", mount, "sh"];
    Running::new(&mut bench.command(&wrapper, arguments)).end()
}

fn names(list: &Value) -> BTreeSet<&str> {
    list.as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs root"]
fn three_agents_with_one_dns_name_form_a_pool() {
    let bench = Bench::timed();
    bench.run("init pis.test --power meters.test").expect(0);
    // The sticks idle at 1, 2 and 4 W. Three of these powers sum to 7 W only if each is counted
    // once.
    let mut agents = start(&bench, "agent", "pis", |number| {
        let watts = 1 << number;
        format!(
            "cache_dir = 'cache-{number}'
             devices.stick = {{ kind = 'sim:5ms', wire = 'wire-{number}', idle_power = '{watts} W', busy_power = '5 W' }}"
        )
    });
    let meters = start(&bench, "power-agent", "meters", |number| {
        format!(
            "[sensors.rail]
             kind = 'sim:ina219'
             wire = 'wire-{number}'
             gain_error_percent = 0
             shunt = '0.1 ohm'"
        )
    });
    let port = port_of(&agents[0]).to_owned();
    let power_port = port_of(&meters[0]);
    let lab = format!(
        "tls = 'tls/controller.pem'
         fleets = {{ pis = 'pis.test:{port}', meters = 'meters.test:{power_port}' }}
         devices.sticks = {{ at = 'pis/*', sensor = 'meters/rail' }}"
    );
    bench.write("lab.toml", &lab);
    bench.write("study.toml", QUICK_STUDY);
    let all = [2, 3, 4];
    let study = "run study.toml --lab lab.toml -o out --resume";

    run(&bench, &all, study).expect(0).says(&["sticks (3 devices) SIMULATED"]);
    let cell = bench.cell("out");
    let sticks = ["sticks@127.0.0.3/stick", "sticks@127.0.0.4/stick", "sticks@north/stick"];
    assert_eq!(names(&cell["per_device"]), sticks.into());
    assert!(cell["per_device"].as_array().unwrap().iter().all(|one| one["samples"] != 0));
    assert!((metric(&cell, "power_idle_w") - 7.0).abs() < 0.02);

    let one = "bench builtin:null --lab lab.toml -d sticks@127.0.0.3/stick -t 1s --set idle=1s --set warmup=0s -o one";
    run(&bench, &all, one).expect(0);
    assert!((metric(&bench.cell("one"), "power_idle_w") - 2.0).abs() < 0.02);

    // A pool of a different size is a different experiment, so `--resume` and `compare` refuse it.
    run(&bench, &[2, 3], study).expect(2).says(&["the study has changed", "`sticks` has lost"]);
    run(&bench, &[2, 3], "run study.toml --lab lab.toml -o two").expect(0);
    let sizes = ["the baseline is of 3 devices, and the candidate of 2 devices"];
    bench.run("compare out two").expect(2).says(&sizes).says(&["--allow devices"]);
    bench.run("compare out two --allow devices").expect(0).says(&sizes).says(&["the pool was"]);
    run(&bench, &[], study).expect(2).says(&["cannot look up the fleet `pis`"]);

    // The certificate is checked against the fleet's DNS name, although wattrig connects to an
    // address.
    bench.write("other.toml", lab.replace("pis.test", "other.test"));
    let refused = run(&bench, &all, "bench builtin:null --lab other.toml").expect(2);
    refused.says(&["its certificate is for another address"]);

    let host = format!(
        "tls = 'tls/controller.pem'\nhosts.pi = 'pis.test:{port}'\ndevices.a.at = 'pi/stick'"
    );
    bench.write("host.toml", host);
    let words = ["the host `pi` has 3 different agents", "from [hosts] to [fleets]"];
    run(&bench, &all, "bench builtin:null --lab host.toml").expect(2).says(&words);
    run(&bench, &all, "doctor --lab host.toml").expect(4).says(&words);

    agents[1].kill();
    let down = ["cannot reach the host `pis@127.0.0.3`"];
    run(&bench, &all, "bench builtin:null --lab lab.toml").expect(2).says(&down);
    let checkup = run(&bench, &all, "doctor --lab lab.toml --model builtin:null --json").expect(4);
    let checkup: Value = serde_json::from_str(&checkup.says(&down).stdout).unwrap();
    assert_eq!(checkup["faults"].as_array().unwrap().len(), 1, "{checkup}");
    // There are three device agents and three power agents.
    assert_eq!(names(&checkup["hosts"]).len(), 6);

    // A device whose host cannot be found may still draw power through the shared sensor.
    let shared = "devices.a = { at = 'pis@127.0.0.2/stick', sensor = 'meters@north/rail' }
                  devices.b = { at = 'pis@south/stick', sensor = 'meters@north/rail' }";
    bench.write("lab.toml", format!("{lab}\n{shared}"));
    let ended =
        run(&bench, &all, &one.replace("sticks@127.0.0.3/stick", "a").replace("-o one", ""));
    ended.expect(3).says(&["sensor-shared"]);
}

#[test]
#[ignore = "needs root"]
fn an_agent_with_two_addresses_is_one_host() {
    let bench = Bench::untimed();
    bench.run("init pis.test").expect(0);
    bench.set_env("WATTRIG_CACHE_DIR", bench.path("cache"));
    let agent = "agent --listen 0.0.0.0:0 --tls tls/hosts/pis.pem";
    let agent = Agent::spawn(&mut bench.command(&[], agent));
    bench.write("study.toml", QUICK_STUDY);
    for (table, target) in [("fleets", "a (1 device) SIMULATED"), ("hosts", "a SIMULATED")] {
        let port = port_of(&agent);
        let lab = format!("{table}.pi = 'pis.test:{port}'\ndevices.a.at = 'pi/sim:1ms'");
        bench.write("lab.toml", format!("tls = 'tls/controller.pem'\n{lab}"));
        run(&bench, &[2, 3], "run study.toml --lab lab.toml --dry-run").expect(0).says(&[target]);
    }
}
