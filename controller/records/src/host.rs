//! A host, as it described itself at the start of a run.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostRecord {
    pub version: String, // The version of wattrig.
    pub hostname: String,
    /// The kernel's name, release and architecture.
    pub system: String,
    /// Empty if the policies are not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cpu_policies: Vec<CpuPolicy>,
}

/// The settings of cpufreq, Linux's control of the clock frequency, for a group of cores.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CpuPolicy {
    pub cores: u32,       // The number of cores in the group.
    pub governor: String, // The algorithm that chooses the frequency.
    pub min_khz: u64,     // This and `max_khz` are the limits that the governor must obey.
    pub max_khz: u64,
}

impl HostRecord {
    /// Returns a name such as `ondemand`, if the governor is known.
    pub fn cpu_governor(&self) -> Option<String> {
        self.describe_cpu(|policy| policy.governor.clone())
    }

    /// Returns a text such as `600 to 1800 MHz`, if the range is known.
    pub fn cpu_frequency_range(&self) -> Option<String> {
        self.describe_cpu(|policy| {
            format!("{} to {} MHz", policy.min_khz / 1000, policy.max_khz / 1000)
        })
    }

    fn describe_cpu(&self, describe: fn(&CpuPolicy) -> String) -> Option<String> {
        let text = self.cpu_policies.iter().map(describe).unique().join(" and ");
        (!text.is_empty()).then_some(text)
    }
}
