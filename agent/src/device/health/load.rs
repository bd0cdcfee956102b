//! Measures how much processor time went to programs other than wattrig.

use std::path::Path;

use wattrig_proto::v1::ProcessorTime;

use crate::sysfs::{entries, read_text};

/// The shortest time over which the load is measured, because the kernel counts in ticks of 10 ms.
const MIN_INTERVAL_NS: u64 = 200_000_000;

/// The fields of `/proc/PID/stat` between the process's name and its times: see proc_pid_stat(5).
const FIELDS_BEFORE_TIMES: usize = 11;
/// The first two times are the process's own: `utime` and `stime`.
const OWN_TIME_FIELDS: usize = 2;
/// The next two are the same times for the children that have ended.
const OWN_AND_CHILDREN_TIME_FIELDS: usize = 4;

/// The processor time since the host started, summed over all cores. `total_ns` includes idle time.
#[derive(Clone, Copy)]
pub(super) struct LoadCounters {
    pub cores: u32,
    busy_ns: u64,
    total_ns: u64,
    /// The part of `busy_ns` that went to the agent, its workers and the controller.
    own_ns: u64,
}

impl LoadCounters {
    /// `controller_ns` is the controller's processor time so far, or 0 if it runs on another host.
    /// `root` holds the host's `proc/stat`, and is normally `/`. Process times come from `/proc`.
    pub fn read(root: &Path, worker_pids: &[u32], controller_ns: u64) -> Option<Self> {
        let ProcessorTime { cores, busy_ns, total_ns, .. } = ProcessorTime::of_cores(
            &read_text(root.join("proc/stat"))?,
            /* every core */ |_| true,
        )?;
        let worker_ticks: u64 =
            worker_pids.iter().filter_map(|pid| ticks_with_descendants(&pid.to_string())).sum();
        let own_ticks = worker_ticks + ticks("self", OWN_TIME_FIELDS)?; // Omits ended workers.
        let own_ns = (own_ticks * ProcessorTime::tick_ns()).saturating_add(controller_ns);
        Some(Self { cores, busy_ns, total_ns, own_ns })
    }

    /// Returns the mean number of cores that other programs kept busy. It is `None` if too little
    /// time has passed, or if `own_ns` has fallen because a worker ended and its time is lost.
    pub fn other_load_since(self, earlier: Self) -> Option<f64> {
        let interval_ns = self.total_ns.checked_sub(earlier.total_ns)? / u64::from(self.cores);
        if interval_ns < MIN_INTERVAL_NS || self.cores != earlier.cores {
            return None;
        }
        let busy_ns = self.busy_ns.checked_sub(earlier.busy_ns)?;
        let own_ns = self.own_ns.checked_sub(earlier.own_ns)?;
        Some(busy_ns.saturating_sub(own_ns) as f64 / interval_ns as f64)
    }
}

/// Returns the sum of a process's first `field_count` times, in ticks.
fn ticks(pid: &str, field_count: usize) -> Option<u64> {
    let stat = read_text(format!("/proc/{pid}/stat"))?;
    let (_, after_name) = stat.rsplit_once(')')?;
    let times = after_name.split_whitespace().skip(FIELDS_BEFORE_TIMES).take(field_count);
    times.map(|time| time.parse::<u64>().ok()).sum()
}

fn ticks_with_descendants(pid: &str) -> Option<u64> {
    let threads = entries(format!("/proc/{pid}/task"), /* name prefix */ "");
    let lists = Vec::from_iter(threads.iter().filter_map(|task| read_text(task.join("children"))));
    let children = lists.iter().flat_map(|list| list.split_whitespace());
    let own_ticks = ticks(pid, OWN_AND_CHILDREN_TIME_FIELDS)?;
    Some(own_ticks + children.filter_map(ticks_with_descendants).sum::<u64>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn own_ns(worker_pids: &[u32], controller_ns: u64) -> u64 {
        LoadCounters::read("/".as_ref(), worker_pids, controller_ns).unwrap().own_ns
    }

    fn four_cores(times_ms: [u64; 3]) -> LoadCounters {
        let [busy_ns, total_ns, own_ns] = times_ms.map(|ms| ms * 1_000_000);
        LoadCounters { cores: 4, busy_ns, total_ns, own_ns }
    }

    #[test]
    fn own_time_includes_the_controller_and_the_children_of_a_worker() {
        // The shell `$$` acts as the worker. Its descendant loops until that shell is killed.
        let busy_child =
            ["-c", "timeout 120 sh -c 'while kill -0 $0; do :; done' $$ 2>/dev/null & wait"];
        let mut worker = std::process::Command::new("sh").args(busy_child).spawn().unwrap();
        let is_counted = (0..6000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            own_ns(&[worker.id()], 0) > own_ns(&[], 0) + 100_000_000
        });
        worker.kill().and_then(|()| worker.wait()).unwrap();
        assert!(is_counted && own_ns(&[], 1 << 60) >= 1 << 60);
    }

    #[test]
    fn other_load_is_what_is_left_of_the_busy_time() {
        // ([busy, total, own] in ms, the other load in cores since [1000, 5000, 100])
        let cases = [
            ([3500, 9000, 1100], Some(1.5)),
            ([1990, 9000, 1100], Some(0.0)),
            ([3500, 9000, 0], None),   // A worker has ended.
            ([1100, 5400, 100], None), // Too little time has passed.
        ];
        for (now, want) in cases {
            assert_eq!(four_cores(now).other_load_since(four_cores([1000, 5000, 100])), want);
        }
    }
}
