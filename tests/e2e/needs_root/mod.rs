//! Tests that need root, because they create namespaces or mounts. They have no fallback for other
//! users. `.ci/run` runs them.

mod audit;
mod campaign;
mod damage;
mod disk;
mod fleets;
mod full_disk;
mod leaks;
mod manual;
mod network;
mod outages;

use crate::support::agents::Clocks;

#[test]
#[ignore = "needs root"]
fn pulses_align_across_real_time_namespaces() {
    crate::alignment::check_pulses(Clocks::Namespace(&[]));
}

#[test]
#[ignore = "needs root"]
fn the_demo_runs_with_no_network_but_loopback() {
    crate::demo::check_demo(&[
        "unshare",
        "--net",
        "sh",
        "-c",
        r#"ip link set lo up && exec "$@""#,
        "sh",
    ]);
}
