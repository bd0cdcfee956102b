//! What the summary says of each sensor.

use super::{Unit, written};
use crate::metrics::Name;
use crate::results::{Cell, Finding, SensorShare};

pub const SENSOR_COLUMNS: [&str; 5] = ["sensor", "encloses", "idle", "average", "per inference"];

impl Cell {
    /// What its power metrics are of.
    pub(crate) fn enclosure(&self) -> String {
        let Some(scope) = self.power_scope else { return "-".into() };
        // The findings of a sensor that is not counted affect nothing.
        let is_part = |one: &Finding| one.code == Finding::PART_MEASURED && !one.affects.is_empty();
        let part = if self.findings.iter().any(is_part) { "part of " } else { "" };
        format!("{part}the {scope}{}", if self.pool().is_empty() { "" } else { "s" })
    }

    /// Its sensors, unless the cell's own figures are just those of one.
    pub fn several_sensors(&self) -> &[SensorShare] {
        if matches!(&self.per_sensor[..], [only] if only.counted) { &[] } else { &self.per_sensor }
    }
}

impl SensorShare {
    /// Under [`SENSOR_COLUMNS`].
    pub fn row(&self) -> [String; 5] {
        let shown = |name, unit| {
            let metric = self.metrics.get(&name).copied().unwrap_or_default();
            metric.value.map_or("-".into(), |value| written(value, metric, unit).to_string())
        };
        [
            self.name.clone(),
            format!("{}{}", self.scope, if self.counted { "" } else { ", not counted" }),
            shown(Name::PowerIdleW, Unit::Watts),
            shown(Name::PowerAvgW, Unit::Watts),
            shown(Name::EnergyPerSampleJ, Unit::Joules),
        ]
    }
}
