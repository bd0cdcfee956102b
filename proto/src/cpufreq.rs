//! How a host's kernel sets its processor's clock.

use std::path::Path;

use crate::v1;

impl v1::CpuPolicy {
    /// As sysfs under `system_root` has them now. Cores with the same settings count as one policy.
    pub fn read_all(system_root: &Path) -> Vec<Self> {
        let folders = system_root.join("sys/devices/system/cpu/cpufreq").read_dir();
        let read =
            folders.into_iter().flatten().flatten().filter_map(|one| Self::read(&one.path()));
        let mut policies = Vec::<Self>::new();
        for policy in read {
            match policies.iter_mut().find(|known| known.settings() == policy.settings()) {
                Some(known) => known.cores += policy.cores,
                None => policies.push(policy),
            }
        }
        policies.sort_by(|a, b| a.settings().cmp(&b.settings()));
        policies
    }

    /// `None` for a folder that is no policy, or whose cores are all offline.
    fn read(folder: &Path) -> Option<Self> {
        Some(Self {
            cores: text(folder, "affected_cpus")?.split_whitespace().count() as u32,
            governor: text(folder, "scaling_governor")?,
            min_khz: text(folder, "scaling_min_freq")?.parse().ok()?,
            max_khz: text(folder, "scaling_max_freq")?.parse().ok()?,
        })
    }

    fn settings(&self) -> (u64, u64, &str) {
        (self.max_khz, self.min_khz, &self.governor)
    }
}

fn text(folder: &Path, file: &str) -> Option<String> {
    std::fs::read_to_string(folder.join(file)).ok().map(|text| text.trim().into())
}
