//! Collects what an agent reports about its host: its name, free memory and processor time.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use rustix::thread::{CpuSet, sched_getaffinity};
use rustix::time::{ClockId, clock_gettime};

use crate::v1;

/// A random id that the kernel generates when it starts. Two processes with the same id are on the
/// same host. The id is empty if it cannot be read.
static BOOT_ID: LazyLock<String> = LazyLock::new(|| {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
});

/// A core's columns in `/proc/stat` are user, nice, system, idle, iowait, irq, softirq and steal.
/// Later columns are already counted in the first two. See the manual page proc_stat(5).
const STAT_COLUMNS: usize = 8;
/// The columns idle and iowait.
const IDLE_COLUMNS: std::ops::Range<usize> = 3..5;

impl v1::HostInfo {
    /// Describes the host of this process. Each call generates a new random `instance`, the number
    /// by which a controller notices that an agent has restarted.
    pub fn of_this_host() -> Self {
        let uname = rustix::system::uname();
        let system = [uname.sysname(), uname.release(), uname.machine()];
        Self {
            version: wattrig_types::VERSION.into(),
            hostname: uname.nodename().to_string_lossy().into(),
            system: system.map(std::ffi::CStr::to_string_lossy).join(" "),
            instance: RandomState::new().hash_one(()),
            memory_available_bytes: Self::memory_available_here(),
            processor: v1::ProcessorTime::of_this_host(),
            revision: crate::REVISION, // The revision of the protocol.
            least_revision: 0,         // Controllers with any revision of the protocol may connect.
            certificate_expires_unix_s: None, // An agent that uses TLS sets it later.
            cpu_policies: Vec::new(),  // The agent adds these frequency settings later.
        }
    }

    /// The bytes of memory that this process could use, within its container's limit if it has one.
    pub fn memory_available_here() -> u64 {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        // sysinfo panics if it is asked for the limits of a host whose memory it could not read.
        let limit = if system.total_memory() > 0 { system.cgroup_limits() } else { None };
        system.available_memory().min(limit.map_or(u64::MAX, |limit| limit.total_memory))
    }
}

impl v1::HealthRequest {
    /// A request about the devices in `names`. It includes the controller's processor time so far,
    /// so that an agent on the same host does not count that time as the load of other programs.
    pub fn with_controller_cpu_time(names: Vec<String>) -> Self {
        let used = std::time::Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
        let controller_ns = used.unwrap_or_default().as_nanos() as u64;
        Self { names, boot_id: BOOT_ID.clone(), controller_ns }
    }

    pub fn is_from_this_host(&self) -> bool {
        !self.boot_id.is_empty() && self.boot_id == *BOOT_ID
    }
}

impl v1::ProcessorTime {
    /// Reads this host's processor times, or returns `None` if it cannot. Call it on the agent's
    /// thread that handles queries, because `thread_ns` is the calling thread's time.
    pub fn of_this_host() -> Option<Self> {
        let allowed = sched_getaffinity(None).ok()?;
        let stat = std::fs::read_to_string("/proc/stat").ok()?;
        let thread = std::time::Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).ok()?;
        let cores = Self::of_cores(&stat, |core| core < CpuSet::MAX_CPU && allowed.is_set(core))?;
        Some(Self { thread_ns: thread.as_nanos() as u64, ..cores })
    }

    /// The length of a kernel tick, which is the unit of the times in `/proc`.
    pub fn tick_ns() -> u64 {
        1_000_000_000 / rustix::param::clock_ticks_per_second()
    }

    /// Sums the times of the cores whose number passes `is_allowed`. `stat` is `/proc/stat`'s text.
    pub fn of_cores(stat: &str, is_allowed: impl Fn(usize) -> bool) -> Option<Self> {
        let mut sum = Self::default();
        let tick_ns = Self::tick_ns();
        for line in stat.lines() {
            let mut words = line.split_whitespace();
            let core = words.next().and_then(|name| name.strip_prefix("cpu")?.parse().ok());
            if core.is_some_and(&is_allowed) {
                let columns = words.take(STAT_COLUMNS).map(|word| word.parse().ok());
                let ticks: Vec<u64> = columns.collect::<Option<_>>()?;
                let all: u64 = ticks.iter().sum();
                let idle: u64 = ticks.get(IDLE_COLUMNS)?.iter().sum();
                sum.cores += 1;
                sum.busy_ns += (all - idle) * tick_ns;
                sum.total_ns += all * tick_ns;
            }
        }
        (sum.cores > 0).then_some(sum)
    }
}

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
