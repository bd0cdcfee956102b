//! What a process has used, by the kernel's account.

use std::fs::read_to_string;

/// Such as `VmRSS` in its status. `None` once it has ended.
#[allow(dead_code, reason = "for the benchmarks")]
pub fn bytes(process: u32, key: &str) -> Option<f64> {
    let status = read_to_string(format!("/proc/{process}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    Some(1024.0 * value.trim_end_matches("kB").trim().parse::<f64>().unwrap())
}

/// Of all its threads. A child's can be read until it is waited for.
pub fn processor_s(process: u32) -> f64 {
    let ticks: f64 =
        stat(process).unwrap()[11..13].iter().map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    ticks / rustix::param::clock_ticks_per_second() as f64
}

pub fn has_ended(process: u32) -> bool {
    stat(process).is_none_or(|fields| fields[0] == "Z")
}

/// The fields after its name.
pub fn stat(process: u32) -> Option<Vec<String>> {
    let stat = read_to_string(format!("/proc/{process}/stat")).ok()?;
    Some(stat.rsplit_once(')')?.1.split_whitespace().map(Into::into).collect())
}
