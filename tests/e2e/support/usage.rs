//! Reads a process's state, memory use and processor time from `/proc`.

use std::fs::read_to_string;

/// Returns a memory size, such as `VmRSS`, from `/proc/PID/status`. Returns `None` if the process
/// has ended.
#[allow(dead_code, reason = "for the benchmarks")]
pub fn bytes(process: u32, key: &str) -> Option<f64> {
    let status = read_to_string(format!("/proc/{process}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    Some(1024.0 * value.trim_end_matches("kB").trim().parse::<f64>().unwrap())
}

/// Returns the user and system time of all threads of a process, in seconds. After a child process
/// ends, its time can still be read until the parent waits for it.
pub fn processor_s(process: u32) -> f64 {
    let ticks: f64 =
        stat(process).unwrap()[11..13].iter().map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    ticks / rustix::param::clock_ticks_per_second() as f64
}

pub fn has_ended(process: u32) -> bool {
    stat(process).is_none_or(|fields| fields[0] == "Z")
}

/// Returns the fields of `/proc/PID/stat` after the process's name. The first is its state.
pub fn stat(process: u32) -> Option<Vec<String>> {
    let stat = read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(stat.rsplit_once(')')?.1.split_whitespace().map(Into::into).collect())
}
