//! Reads how Linux sets the processor's clock frequency (cpufreq). A "policy" is the kernel's name
//! for the frequency settings of a group of cores.

use std::path::Path;

use crate::v1;

impl v1::CpuPolicy {
    /// Reads `/sys` under `system_root`. Policies with equal settings are merged into one.
    pub fn read_all(system_root: &Path) -> Vec<Self> {
        let cpufreq = system_root.join("sys/devices/system/cpu/cpufreq");
        let Ok(folders) = cpufreq.read_dir() else { return Vec::new() };
        let mut policies = Vec::<Self>::new();
        for policy in folders.flatten().filter_map(|folder| Self::read(&folder.path())) {
            match policies.iter_mut().find(|known| known.settings() == policy.settings()) {
                Some(known) => known.cores += policy.cores,
                None => policies.push(policy),
            }
        }
        policies.sort_by(|a, b| a.settings().cmp(&b.settings()));
        policies
    }

    /// Returns `None` if the folder is not a policy, or if all the policy's cores are offline.
    fn read(folder: &Path) -> Option<Self> {
        Some(Self {
            cores: read_value(folder, "affected_cpus")?.split_whitespace().count() as u32,
            governor: read_value(folder, "scaling_governor")?,
            min_khz: read_value(folder, "scaling_min_freq")?.parse().ok()?,
            max_khz: read_value(folder, "scaling_max_freq")?.parse().ok()?,
        })
    }

    fn settings(&self) -> (u64, u64, &str) {
        (self.max_khz, self.min_khz, &self.governor)
    }
}

fn read_value(folder: &Path, file: &str) -> Option<String> {
    std::fs::read_to_string(folder.join(file)).ok().map(|text| text.trim().into())
}
