//! The table that shows what each sensor measured.

use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::notation::format_metric;
use wattrig_analysis::results::SensorResults;

pub const SENSOR_COLUMNS: [&str; 5] = ["sensor", "encloses", "idle", "average", "per inference"];

/// Returns a text for each of [`SENSOR_COLUMNS`].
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
