//! A processor's own energy counters, through the kernel's powercap files.

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use wattrig_proto::Clock;
use wattrig_types::text::one_of;
use wattrig_types::{AgentClock, Fault, Joules, SensorSpec, Watts, nanos};

use super::polled::{Counter, accuracy, timed};
use super::{Feed, Sensor};
use crate::sysfs;

/// Far less than the minutes between wraps: two between polls would look like one.
const PERIOD: Duration = Duration::from_millis(50);
/// The processor updates its counters about every millisecond.
const AGE: Duration = Duration::from_millis(2);
/// More than any zone draws.
const MAX_POWER: Watts = Watts(2000.0);
const WHOLE_PLATFORM: &str = "psys";

pub(super) struct Rapl {
    pub system_root: PathBuf,
    /// Such as `package-0`, `package-0/dram` or `psys`.
    pub zone: String,
    pub accuracy: Option<f64>,
}

impl Sensor for Rapl {
    fn spec(&self) -> SensorSpec {
        let (gain_error, assumed) = accuracy(self.accuracy);
        SensorSpec {
            description: format!("RAPL, {} alone", self.zone),
            period_ns: nanos(PERIOD),
            gain_error,
            counter: true,
            assumed,
            part: (self.zone != WHOLE_PLATFORM).then(|| format!("the RAPL zone {}", self.zone)),
            ..SensorSpec::default()
        }
    }

    fn sample(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
        let folder = self.folder()?;
        let range = sysfs::number(&folder.join("max_energy_range_uj"))?;
        let mut counter = Counter::new(PERIOD, PERIOD / 2, Some(AGE));
        let (mut last, mut asked, mut wrapped) = (0.0, clock.now(), 0.0);
        loop {
            let (poll, micro) = timed(clock, || sysfs::number(&folder.join("energy_uj")))?;
            // A fall is a wrap only if there was time to count that far. A suspend clears the counter.
            let most = MAX_POWER * poll.end.since(asked);
            if micro < last && (micro + range - last) / 1e6 <= most.0 {
                wrapped += range;
            }
            (last, asked) = (micro, poll.start);
            if let Some(reading) = counter.take(poll, Joules((wrapped + micro) / 1e6))? {
                feed.push(reading);
            }
            std::thread::sleep(PERIOD);
        }
    }
}

impl Rapl {
    fn folder(&self) -> Result<PathBuf, Fault> {
        let class = self.system_root.join("sys/class/powercap");
        let name = |id: &str| sysfs::text(class.join(format!("intel-rapl:{id}/name")));
        let zone = |folder: PathBuf| {
            let id = folder.file_name()?.to_str()?.strip_prefix("intel-rapl:")?;
            let named = match id.split_once(':') {
                Some((parent, _)) => format!("{}/{}", name(parent)?, name(id)?),
                None => name(id)?,
            };
            Some((named, folder))
        };
        let zones: Vec<_> = sysfs::entries(&class, "").into_iter().filter_map(zone).collect();
        if zones.is_empty() {
            let help = "load the intel_rapl_msr module; a virtual machine or an Arm host has none";
            return Err(Fault::new(format!("{} has no RAPL zone", class.display()), help));
        }
        let found = zones.iter().find(|(name, _)| *name == self.zone);
        found.map(|(_, folder)| folder.clone()).ok_or_else(|| {
            let help = one_of(&self.zone, zones.iter().map(|(name, _)| name.as_str()));
            Fault::new(format!("this processor has no RAPL zone `{}`", self.zone), help)
        })
    }
}
