//! What the summary says of a cell's setup, and of each device of a pool.

use super::{Scale, Unit, decimals, time};
use crate::records::is_polling;
use crate::results::{Cell, DeviceShare};

pub const DEVICE_COLUMNS: [&str; 6] =
    ["device", "host", "share", "throughput", "busy", "device time"];

impl Cell {
    /// Such as `batch 8, 2 threads`. Its clocks are those that were confirmed, not asked for.
    pub fn setup(&self) -> Option<String> {
        let count = |key| self.params.get(key)?.as_u64().filter(|&count| count > 1);
        let mut clocks: Vec<&str> =
            self.per_device.iter().filter_map(|device| device.clock.as_deref()).collect();
        clocks.sort_unstable();
        clocks.dedup();
        let parts = [
            count("batch").map(|count| format!("batch {count}")),
            count("in_flight").map(|count| format!("{count} in flight")),
            count("threads").map(|count| format!("{count} threads")),
            (!clocks.is_empty()).then(|| format!("{} clock", clocks.join(" and "))),
            is_polling(&self.params).then(|| "polling".into()),
        ];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
            .filter(|text| !text.is_empty())
    }

    /// The devices of a pool; none for a device alone.
    pub fn pool(&self) -> &[DeviceShare] {
        if self.per_device.len() > 1 { &self.per_device } else { &[] }
    }
}

impl DeviceShare {
    /// Under [`DEVICE_COLUMNS`].
    pub fn row(&self) -> [String; 6] {
        let shown = |value: Option<f64>, unit| {
            value.map_or("-".into(), |value| {
                let Scale { size, symbol } = Scale::new(unit, value);
                format!("{:.*}{symbol}", decimals((value / size).max(10.0), 3), value / size)
            })
        };
        [
            self.name.clone(),
            self.host.clone(),
            shown(Some(self.share), Unit::Share),
            shown(self.throughput_per_s, Unit::PerSecond),
            shown(self.device_busy_percent, Unit::Percent),
            self.device_mean_ns.map_or("-".into(), |nanos| time(nanos as f64)),
        ]
    }
}
