//! Short phrases that describe a cell, for titles and table rows.

use wattrig_analysis::findings::{Finding, FindingCode};
use wattrig_analysis::notation::settings;
use wattrig_analysis::results::Cell;
use wattrig_records::is_polling;

pub trait DescribeCell {
    /// The scenario and what sets its load, such as `Server at 50/s`.
    fn load(&self) -> String;
    /// Its model, its target, and its values of these keys.
    fn title(&self, keys: &[String]) -> String;
    /// Its target, and its values of these keys.
    fn contender(&self, keys: &[String]) -> String;
    /// How much was timed, such as `2 runs, 4012 samples in 10.0 s`.
    fn extent(&self) -> Option<String>;
    /// Such as `batch 8, 2 threads`. Its clocks are those that were confirmed, not asked for.
    fn setup(&self) -> Option<String>;
    /// What its power metrics are of.
    fn enclosure(&self) -> String;
}

impl DescribeCell for Cell {
    fn load(&self) -> String {
        let number = |key| self.params.get(key).and_then(|value| value.as_f64());
        let peak = if self.text_param("mode") == "peak" { " (peak search)" } else { "" };
        match (self.text_param("scenario"), number("target_qps"), number("samples_per_query")) {
            ("Server", Some(rate), _) => format!("Server at {rate}/s{peak}"),
            (scenario, Some(rate), Some(samples)) => {
                format!("{scenario} of {samples} at {rate}/s{peak}")
            }
            (scenario, _, Some(samples)) => format!("{scenario} of {samples}{peak}"),
            (scenario, ..) => format!("{scenario}{peak}"),
        }
    }

    fn title(&self, keys: &[String]) -> String {
        format!("{} on {}", self.model, self.contender(keys))
    }

    fn contender(&self, keys: &[String]) -> String {
        let settings = settings(keys, &self.params);
        format!("{}{}{settings}", self.target, if settings.is_empty() { "" } else { ", " })
    }

    fn extent(&self) -> Option<String> {
        let samples: usize = self.per_run.iter().map(|run| run.samples).sum();
        let duration: i64 = self.per_run.iter().map(|run| run.duration_ns).sum();
        let runs = if self.per_run.len() > 1 {
            format!("{} runs, ", self.per_run.len())
        } else {
            String::new()
        };
        (samples > 0).then(|| format!("{runs}{samples} in {:.1} s", duration as f64 / 1e9))
    }

    fn setup(&self) -> Option<String> {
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

    fn enclosure(&self) -> String {
        let Some(scope) = self.power_scope else { return "-".into() };
        // The findings of a sensor that is not counted affect nothing.
        let is_part =
            |one: &Finding| one.code == FindingCode::PartMeasured && !one.affects.is_empty();
        let part = if self.findings.iter().any(is_part) { "part of " } else { "" };
        format!("{part}the {scope}{}", if self.pool_devices().is_empty() { "" } else { "s" })
    }
}
