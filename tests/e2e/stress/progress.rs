//! Tests the estimate of the remaining time in the progress lines.

use crate::support::Bench;

#[test]
fn the_time_left_counts_the_accuracy_passes() {
    let bench = Bench::untimed();
    // Each accuracy pass has 6,000 samples of at least 20 ms, so the two take 4 minutes or more.
    let keys = "model = 'builtin:null'\ndevice = 'sim:20ms'\nmode = 'both'\nsamples = 6000";
    let brief = "performance_samples = 16\nwarmup = '0s'\nduration = ['0s', '1s']";
    bench.write("study.toml", format!("{keys}\n{brief}"));
    let unknown = |line: &str| line.contains("warm-up") && line.ends_with("2 accuracy passes left");
    let study = bench.start("run study.toml").reach_line(unknown);
    study.reach_line(|line| {
        let (_, left) = line.split_once("%  ").unwrap();
        let left = humantime::parse_duration(left.strip_suffix(" left").unwrap()).unwrap();
        assert!(left.as_secs() >= 240, "{line}");
        line.contains("timed")
    });
}
