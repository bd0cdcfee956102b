//! Short phrases that describe a cell, for titles and table rows.

use itertools::Itertools;
use wattrig_analysis::findings::FindingCode;
use wattrig_analysis::notation::settings_text;
use wattrig_analysis::results::Cell;
use wattrig_records::is_polling;

pub trait DescribeCell {
    /// The scenario and its load, such as `Server at 50/s` or `MultiStream of 8` (samples).
    fn load_text(&self) -> String;
    /// The cell's model, its target, and its values of `keys`.
    fn title(&self, keys: &[String]) -> String;
    /// The cell's target, and its values of `keys`.
    fn target_label(&self, keys: &[String]) -> String;
    /// The timed samples and their time, summed over the runs, such as `2 runs, 4012 in 10.0 s`.
    fn samples_and_time_text(&self) -> Option<String>;
    /// The device's settings, such as `batch 8, 2 threads`, and the clock speed that it reported.
    fn setup_text(&self) -> Option<String>;
    /// What the cell's power metrics cover, such as `part of the host`. `-` means no power metrics.
    fn power_scope_text(&self) -> String;
}

impl DescribeCell for Cell {
    fn load_text(&self) -> String {
        let [rate, samples] =
            ["target_qps", "samples_per_query"].map(|key| self.params.get(key)?.as_f64());
        let peak = if self.text_param("mode") == "peak" { " (peak search)" } else { "" };
        match (self.text_param("scenario"), rate, samples) {
            ("Server", Some(rate), _) => format!("Server at {rate}/s{peak}"),
            (scenario, Some(rate), Some(samples)) => {
                format!("{scenario} of {samples} at {rate}/s{peak}")
            }
            (scenario, _, Some(samples)) => format!("{scenario} of {samples}{peak}"),
            (scenario, ..) => format!("{scenario}{peak}"),
        }
    }

    fn title(&self, keys: &[String]) -> String {
        format!("{} on {}", self.model, self.target_label(keys))
    }

    fn target_label(&self, keys: &[String]) -> String {
        let settings = settings_text(keys, &self.params);
        format!("{}{}{settings}", self.target, if settings.is_empty() { "" } else { ", " })
    }

    fn samples_and_time_text(&self) -> Option<String> {
        let samples: usize = self.per_run.iter().map(|run| run.samples).sum();
        let duration: i64 = self.per_run.iter().map(|run| run.duration_ns).sum();
        let count = self.per_run.len();
        let runs = if count > 1 { format!("{count} runs, ") } else { String::new() };
        (samples > 0).then(|| format!("{runs}{samples} in {:.1} s", duration as f64 / 1e9))
    }

    fn setup_text(&self) -> Option<String> {
        let [batch, in_flight, threads] = ["batch", "in_flight", "threads"]
            .map(|key| self.params.get(key)?.as_u64().filter(|&count| count > 1));
        let clocks = self.per_device.iter().filter_map(|device| device.clock.as_deref());
        let clocks = clocks.sorted().dedup().collect_vec();
        let parts = [
            batch.map(|count| format!("batch {count}")),
            in_flight.map(|count| format!("{count} in flight")),
            threads.map(|count| format!("{count} threads")),
            (!clocks.is_empty()).then(|| format!("{} clock", clocks.join(" and "))),
            is_polling(&self.params).then(|| "polling".into()),
        ];
        Some(parts.into_iter().flatten().join(", ")).filter(|text| !text.is_empty())
    }

    fn power_scope_text(&self) -> String {
        let Some(scope) = self.power_scope else { return "-".into() };
        // If a `PartMeasured` finding affects no metric, its sensor is not counted in the power.
        let mut findings = self.findings.iter().filter(|finding| !finding.affects.is_empty());
        let is_partial = findings.any(|finding| finding.code == FindingCode::PartMeasured);
        let part = if is_partial { "part of " } else { "" };
        let plural = if self.pool_devices().is_empty() { "" } else { "s" };
        format!("{part}the {scope}{plural}")
    }
}
