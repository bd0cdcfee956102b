//! What the summary says of each sensor.

use wattrig_analysis::metrics::{MetricName, Unit};
use wattrig_analysis::notation::format_metric;
use wattrig_analysis::results::SensorResults;

pub const SENSOR_COLUMNS: [&str; 5] = ["sensor", "encloses", "idle", "average", "per inference"];

/// Under [`SENSOR_COLUMNS`].
pub fn sensor_row(sensor: &SensorResults) -> [String; 5] {
    let shown = |name, unit| {
        let metric = sensor.metrics.get(&name).copied().unwrap_or_default();
        metric.value.map_or("-".into(), |value| format_metric(value, metric, unit).to_string())
    };
    [
        sensor.name.clone(),
        format!("{}{}", sensor.scope, if sensor.counted { "" } else { ", not counted" }),
        shown(MetricName::PowerIdleW, Unit::Watts),
        shown(MetricName::PowerAvgW, Unit::Watts),
        shown(MetricName::EnergyPerSampleJ, Unit::Joules),
    ]
}
