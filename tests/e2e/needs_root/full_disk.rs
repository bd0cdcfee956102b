//! Tests what wattrig does when the disk for the results is full.

use super::disk::Disk;
use crate::support::{Bench, files};

#[test]
#[ignore = "needs root"]
fn a_full_disk_stops_the_study_at_once_and_keeps_the_earlier_runs() {
    let bench = Bench::untimed();
    let disk = Disk::mount(&bench, "disk", "300k");
    // With this seed, the short run comes first. The run of 1 hour continues until the disk is
    // full.
    let study = "model = 'builtin:null'\ndevice = 'sim:0ms'\nwarmup = '0s'\nseed = 3\nduration = ['0s', '1h']";
    bench.write("study.toml", study);
    let ended = bench.run("run study.toml -o disk/out").expect(4);
    let ended = ended.says(&[
        "cannot write disk/out/runs/1-0/attempts/1/",
        "No space left",
        "free some space",
        "--resume",
    ]);
    assert!(!ended.stderr.contains("attempt 1 failed"));
    bench.run("report disk/out").expect(4).says(&["No space left"]);
    assert!(files(&bench.path("disk")).keys().all(|file| file.extension().unwrap() != "partial"));

    disk.resize("100m");
    bench.run("report disk/out").expect(4);
    let cells = bench.cells("disk/out");
    assert!(cells[0]["valid"] == true && cells[0]["per_run"][0]["samples"].as_u64() > Some(0));
    bench
        .start("run study.toml -o disk/out --resume")
        .reach("resuming disk/out: 1 of 2")
        .reach("timed");
}

#[test]
#[ignore = "needs root"]
fn a_disk_with_room_for_only_the_raw_records_gives_exit_code_4_and_a_later_report_works() {
    let bench = Bench::untimed();
    let disk = Disk::mount(&bench, "disk", "64k");
    let ended = bench.run("bench builtin:null -d sim:0ms -t 0s --set warmup=0s -o disk/out");
    ended.expect(4).says(&["No space left", "Then `wattrig report disk/out` gives the results"]);
    disk.resize("100m");
    bench.run("report disk/out").expect(0);
}
