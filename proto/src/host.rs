//! What a host says of itself.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use rustix::thread::{CpuSet, sched_getaffinity};
use rustix::time::{ClockId, clock_gettime};

use crate::v1;

/// Empty if it cannot be read.
static BOOT_ID: LazyLock<String> = LazyLock::new(|| {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
});

impl v1::HostInfo {
    /// Each call draws a new `instance`.
    pub fn of_this_host() -> Self {
        let uname = rustix::system::uname();
        let system = [uname.sysname(), uname.release(), uname.machine()];
        Self {
            version: wattrig_types::VERSION.into(),
            hostname: uname.nodename().to_string_lossy().into(),
            system: system.map(std::ffi::CStr::to_string_lossy).join(" "),
            instance: RandomState::new().hash_one(()),
            memory_available_bytes: Self::memory_available_here(),
            processor: v1::ProcessorTime::here(),
            revision: crate::REVISION,
            least_revision: 0,
            certificate_expires_unix_s: None,
            cpu_policies: Vec::new(),
        }
    }

    /// In a container, no more than its limit.
    pub fn memory_available_here() -> u64 {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        let limit = (system.total_memory() > 0).then(|| system.cgroup_limits()).flatten();
        system.available_memory().min(limit.map_or(u64::MAX, |limit| limit.total_memory))
    }
}

impl v1::HealthRequest {
    /// With this process as the controller.
    pub fn from_here(names: Vec<String>) -> Self {
        let used = std::time::Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
        let controller_ns = used.unwrap_or_default().as_nanos() as u64;
        Self { names, boot_id: BOOT_ID.clone(), controller_ns }
    }

    pub fn is_from_this_host(&self) -> bool {
        !self.boot_id.is_empty() && self.boot_id == *BOOT_ID
    }
}

impl v1::ProcessorTime {
    /// Call it on the thread that carries queries.
    pub fn here() -> Option<Self> {
        let (allowed, stat) =
            (sched_getaffinity(None).ok()?, std::fs::read_to_string("/proc/stat").ok()?);
        let is_allowed = |core| core < CpuSet::MAX_CPU && allowed.is_set(core);
        let thread = std::time::Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).ok()?;
        Some(Self { thread_ns: thread.as_nanos() as u64, ..Self::of_cores(&stat, is_allowed)? })
    }

    /// The unit of the times in `/proc`.
    pub fn tick_ns() -> u64 {
        1_000_000_000 / rustix::param::clock_ticks_per_second()
    }

    /// proc_stat(5): a core's columns are user, nice, system, idle, iowait, irq, softirq and steal;
    /// those after them are counted in the first two.
    pub fn of_cores(stat: &str, is_allowed: impl Fn(usize) -> bool) -> Option<Self> {
        let (mut sum, tick_ns) = (Self::default(), Self::tick_ns());
        for line in stat.lines() {
            let mut words = line.split_whitespace();
            let core = words.next().and_then(|name| name.strip_prefix("cpu")?.parse().ok());
            if core.is_some_and(&is_allowed) {
                let ticks: Vec<u64> =
                    words.take(8).map(|word| word.parse().ok()).collect::<Option<_>>()?;
                let (all, idle) = (ticks.iter().sum::<u64>(), ticks.get(3..5)?.iter().sum::<u64>());
                sum.cores += 1;
                sum.busy_ns += (all - idle) * tick_ns;
                sum.total_ns += all * tick_ns;
            }
        }
        (sum.cores > 0).then_some(sum)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_allowed_cores_count_and_waiting_for_the_disk_is_idle() {
        let stat = "cpu  9 9 9 9 9 9 9 9 9 9\n\
                    cpu0 1 2 3 100 50 4 5 6 1 1\n\
                    cpu1 7 7 7 7 7 7 7 7 0 0\n\
                    cpu2 10 0 0 20 0 0 0 0 0 0\n\
                    intr 1 2 3\n";
        let time = v1::ProcessorTime::of_cores(stat, |core| core != 1).unwrap();
        assert_eq!((time.cores, time.busy_ns, time.total_ns), (2, 310_000_000, 2_010_000_000));
    }
}
