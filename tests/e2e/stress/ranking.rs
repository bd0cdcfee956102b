//! Tests which cell of a study is reported as the winner: the valid cell with the least energy
//! per inference.

use crate::support::{Bench, metric};

/// The simulated Coral takes about 2.4 ms, so it cannot complete 800 queries per second. That cell
/// has the least energy per inference, because it never pauses. It is invalid, so it must not win.
#[test]
fn timed_of_several_server_rates_the_valid_one_with_the_least_energy_wins() {
    let bench = Bench::timed();
    let study = "model = 'builtin:mobilenet-v1'
        device = 'sim:coral'
        scenario = 'Server'
        target_qps = [100, 800, 220]
        latency_bound = '400ms'
        duration = '2s'
        idle = '1s'
        warmup = '0s'
        samples = 2";
    bench.write("study.toml", study);
    let ended = bench.run("run study.toml -o out").expect(3);
    let cells = bench.cells("out");
    assert_eq!(
        cells.iter().map(|cell| cell["valid"] == true).collect::<Vec<_>>(),
        [true, false, true]
    );
    let [slow, overloaded, fast] =
        [0, 1, 2].map(|cell| metric(&cells[cell], "energy_per_sample_j"));
    assert!(overloaded < fast && fast < slow);

    let winner = "least energy sim:coral, target_qps = 220 (cell 2):";
    ended.says(&[winner, "per inference", "left out as invalid or overloaded: cell 1"]);
    let report = bench.read("out/report.html");
    let card = report.split_once(">least energy</div>").unwrap().1;
    assert!(card.starts_with(r##"<a class="winner" href="#cell-2">"##), "{card:.200}");
}
