//! What the summary says of a cell's setup, and of each device of a pool.

use wattrig_analysis::metrics::Unit;
use wattrig_analysis::notation::{Scale, decimals, time};
use wattrig_analysis::results::DeviceResults;

pub const DEVICE_COLUMNS: [&str; 6] =
    ["device", "host", "share", "throughput", "busy", "device time"];

/// Under [`DEVICE_COLUMNS`].
pub fn device_row(device: &DeviceResults) -> [String; 6] {
    let shown = |value: Option<f64>, unit| {
        value.map_or("-".into(), |value| {
            let Scale { size, symbol } = Scale::new(unit, value);
            format!("{:.*}{symbol}", decimals((value / size).max(10.0), 3), value / size)
        })
    };
    [
        device.name.clone(),
        device.host.clone(),
        shown(Some(device.share), Unit::Share),
        shown(device.throughput_per_s, Unit::PerSecond),
        shown(device.device_busy_percent, Unit::Percent),
        device.device_mean_ns.map_or("-".into(), |nanos| time(nanos as f64)),
    ]
}
