//! Tests recovery from cut links and killed agents, with each host in its own network namespace.

use std::time::Duration;

use super::audit::Run;
use super::network::{Host, Network};
use crate::support::{Bench, wait_until};

#[test]
#[ignore = "needs root"]
fn a_cut_of_five_seconds_to_the_power_agent_loses_no_reading() {
    let bench = Bench::timed();
    let network = Network::start(&bench);
    network.controller("doctor").end().expect(0).says(&["meter 10.77.0.4:7448 power", "until 20"]);
    // The first cut ends during the run. The second ends after the run, just after TCP's
    // retransmission at 6.4 s. TCP's next retransmission would come too late to save the readings.
    for (duration, cut, out) in [("8s", 5, "within"), ("2s", 7, "across")] {
        let running = network
            .controller(&format!(
                "bench builtin:null -d a -t {duration} --set idle=500ms --set warmup=0s -o {out}"
            ))
            .reach("timed");
        network.cut(Host::Meter);
        std::thread::sleep(Duration::from_secs(cut));
        network.restore(Host::Meter);
        running.end().expect(0);
        let sequence: Vec<u64> = bench.column(&format!("{out}/runs/0-0/power.csv"), "sequence");
        assert!(sequence.windows(2).all(|pair| pair[1] == pair[0] + 1));
        let [run] = &Run::all(&bench, out)[..] else { panic!() };
        assert!(run.has("energy_per_sample_j") && run.setbacks(&bench) == 0);
        run.assert_correct(&bench);
    }
}

#[test]
#[ignore = "needs root"]
fn only_the_current_run_is_retried_when_an_agent_is_cut_off_or_killed() {
    let bench = Bench::timed();
    let mut network = Network::start(&bench);
    let keys = "duration = '1500ms'\nidle = '1s'\nwarmup = '0s'\ntimeout = '1s'\nrepeats = 3";
    bench.write("study.toml", format!("model = 'builtin:null'\ndevice = ['a', 'b']\n{keys}"));
    let mut running = network.controller("run study.toml -o out");
    let mut interrupted = Vec::new();
    for (host, stick) in [(Host::A, "a"), (Host::B, "b"), (Host::Meter, "a")] {
        running = running
            .reach_line(|line| line.ends_with(&format!(" on {stick} (simulated)")))
            .reach("timed");
        interrupted.push(stick);
        if host == Host::B {
            network.cut(host);
            std::thread::sleep(Duration::from_secs(3));
            network.restore(host);
        } else {
            network.kill_agent(host);
            wait_until("its worker's end", || network.others_on(host).is_empty());
            std::thread::sleep(Duration::from_secs(2));
            network.start_agent(host);
        }
    }
    // The output must not contain the TLS library's own message, which only points to that
    // library's manual.
    assert!(!running.end().expect(0).stdout.contains("close_notify"));
    let runs = Run::all(&bench, "out");
    assert!(
        runs.len() == 6
            && runs.iter().all(|run| run.has("latency_p50_ns") && run.has("energy_per_sample_j"))
    );
    runs.iter().for_each(|run| run.assert_correct(&bench));
    let retried = runs.iter().flat_map(|run| vec![run.sticks[0].as_str(); run.setbacks(&bench)]);
    interrupted.sort_unstable();
    assert_eq!(Vec::from_iter(retried), interrupted);
}
