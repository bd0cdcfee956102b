//! The sensor kind `rapl`: the energy counters inside an Intel or AMD processor. RAPL is short for
//! Running Average Power Limit. Linux has a folder for each counter, which it calls a zone.

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use wattrig_proto::Clock;
use wattrig_types::text::suggest;
use wattrig_types::{AgentClock, Fault, Joules, Scope, SensorSpec, Watts};

use crate::power::accuracy::Accuracy;
use crate::power::config::{OpenContext, keys_of};
use crate::power::feed::Feed;
use crate::power::polled::{EnergyCounter, time_the_call};
use crate::power::sensor::{OpenResult, Sensor, SensorKind};
use crate::sysfs;

pub(super) const KIND: SensorKind = SensorKind { name: "rapl", keys: &[keys_of::<Config>], open };

/// The time between polls. The counter wraps to 0 every few minutes, and each wrap must be seen.
const POLL_PERIOD: Duration = Duration::from_millis(50);
/// How old the counter's value can be. The processor updates it about every millisecond.
const MAX_COUNT_AGE: Duration = Duration::from_millis(2);
/// No zone draws this much power.
const MAX_POWER: Watts = Watts(2000.0);
const DEFAULT_ZONE: &str = "package-0"; // The whole processor in the first socket.
const WHOLE_PLATFORM_ZONE: &str = "psys";

#[derive(Deserialize)]
struct Config {
    /// The zone's name, such as `package-0`, `package-0/dram` or `psys`.
    zone: Option<String>,
    /// The largest error of the counter, as a percentage of the measured value.
    accuracy_percent: Option<f64>,
}

fn open(context: &mut OpenContext) -> OpenResult {
    let config: Config = context.config()?;
    Ok(Box::new(Rapl {
        // `system_root` is `/`, except in tests and containers.
        powercap_folder: context.system_root.join("sys/class/powercap"),
        zone: config.zone.unwrap_or(DEFAULT_ZONE.into()),
        accuracy: Accuracy::from_percent(config.accuracy_percent)?,
    }))
}

struct Rapl {
    powercap_folder: PathBuf, // It contains the folders of all zones.
    zone: String,
    accuracy: Accuracy,
}

impl Sensor for Rapl {
    fn spec(&self) -> SensorSpec {
        let is_part_of_host = self.zone != WHOLE_PLATFORM_ZONE;
        let description = format!("RAPL, {} alone", self.zone); // Not a sum of zones.
        SensorSpec {
            counter: true, // The sensor is an energy counter, not a power gauge.
            part: is_part_of_host.then(|| format!("the RAPL zone {}", self.zone)),
            ..self.accuracy.spec(description, POLL_PERIOD, /* accuracy assumes */ None)
        }
    }

    fn run(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
        let folder = self.zone_folder()?;
        // The suffix `_uj` means microjoules. The counter wraps to 0 when it reaches `range_uj`.
        let range_uj = sysfs::number(&folder.join("max_energy_range_uj"))?;
        let min_window = POLL_PERIOD / 2; // A shorter window is joined with the next one.
        let mut counter = EnergyCounter::new(POLL_PERIOD, min_window, Some(MAX_COUNT_AGE));
        let mut previous_uj = 0.0;
        let mut previous_poll = clock.now();
        let mut wrapped_uj = 0.0;
        loop {
            let (span, count_uj) =
                time_the_call(clock, || sysfs::number(&folder.join("energy_uj")))?;
            // A lower count is a wrap only if the zone could have used that much energy since the
            // last poll. Otherwise the counter was cleared, as happens when the host is suspended.
            let max_energy = MAX_POWER * span.end.since(previous_poll);
            if count_uj < previous_uj && (count_uj + range_uj - previous_uj) / 1e6 <= max_energy.0 {
                wrapped_uj += range_uj;
            }
            previous_uj = count_uj;
            previous_poll = span.start;
            if let Some(reading) = counter.record(span, Joules((wrapped_uj + count_uj) / 1e6))? {
                feed.push(reading);
            }
            std::thread::sleep(POLL_PERIOD);
        }
    }

    fn hardware_id(&self) -> Option<String> {
        Some(format!("RAPL zone {}", self.zone))
    }

    fn default_scope(&self) -> Scope {
        Scope::Host
    }
}

impl Rapl {
    fn zone_folder(&self) -> Result<PathBuf, Fault> {
        let mut other_zones = Vec::new();
        for folder in sysfs::entries(&self.powercap_folder, "intel-rapl:") {
            match self.zone_name(&folder.file_name().unwrap_or_default().to_string_lossy()) {
                Some(zone) if zone == self.zone => return Ok(folder),
                other => other_zones.extend(other),
            }
        }
        if other_zones.is_empty() {
            let message = format!("{} has no RAPL zone", self.powercap_folder.display());
            let help = "load the kernel module intel_rapl_msr; Arm and virtual hosts have no RAPL";
            return Err(Fault::new(message, help));
        }
        let help = suggest(&self.zone, other_zones.iter().map(String::as_str));
        Err(Fault::new(format!("this processor has no RAPL zone `{}`", self.zone), help))
    }

    /// Returns the name of the zone in a folder. The folder `intel-rapl:0:1` is a zone inside
    /// `intel-rapl:0`, and gets a name such as `package-0/dram`.
    fn zone_name(&self, folder_name: &str) -> Option<String> {
        let own_name = sysfs::read_text(self.powercap_folder.join(folder_name).join("name"))?;
        match folder_name.rsplit_once(':')? {
            ("intel-rapl", _) => Some(own_name),
            (parent, _) => Some(format!("{}/{own_name}", self.zone_name(parent)?)),
        }
    }
}
