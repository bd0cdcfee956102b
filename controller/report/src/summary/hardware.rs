//! The tables that show each device of a pool, and what each sensor measured.

use wattrig_analysis::metrics::{MetricName, Unit};
use wattrig_analysis::notation::{Scale, decimals_needed, format_metric, time};
use wattrig_analysis::results::{DeviceResults, SensorResults};

pub const DEVICE_COLUMNS: [&str; 6] =
    ["device", "host", "share", "throughput", "busy", "device time"];

/// Returns a text for each of [`DEVICE_COLUMNS`]. "share" is the device's share of the samples,
/// "busy" is the share of the time that it spent in calls, and "device time" is a mean.
pub fn device_row(device: &DeviceResults) -> [String; 6] {
    [
        device.name.clone(),
        device.host.clone(),
        format_value(Some(device.share), Unit::Share),
        format_value(device.throughput_per_s, MetricName::ThroughputPerS.spec().unit),
        format_value(device.device_busy_percent, MetricName::DeviceBusyPercent.spec().unit),
        device.device_mean_ns.map_or("-".into(), |nanos| time(nanos as f64)),
    ]
}

/// Shows three significant digits, but a value below 10 gets one decimal, as 10 does.
fn format_value(value: Option<f64>, unit: Unit) -> String {
    let Some(value) = value else { return "-".into() };
    let scale = Scale::new(unit, value); // A multiple of the unit, such as milliseconds.
    let shown = value / scale.size;
    format!("{shown:.*}{}", decimals_needed(shown.max(10.0), 3), scale.symbol)
}

pub const SENSOR_COLUMNS: [&str; 5] = ["sensor", "measures", "idle", "average", "per inference"];

/// Returns a text for each of [`SENSOR_COLUMNS`]. "not counted" means not in the target's total.
pub fn sensor_row(sensor: &SensorResults) -> [String; 5] {
    let names = [MetricName::PowerIdleW, MetricName::PowerAvgW, MetricName::EnergyPerSampleJ];
    let [idle, average, energy] = names.map(|name| {
        let metric = sensor.metrics.get(&name).copied().unwrap_or_default();
        let Some(value) = metric.value else { return "-".into() };
        format_metric(value, metric, name.spec().unit).to_string()
    });
    let scope = format!("{}{}", sensor.scope, if sensor.counted { "" } else { ", not counted" });
    [sensor.name.clone(), scope, idle, average, energy]
}
