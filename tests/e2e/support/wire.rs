//! Reads a simulated stick's true power from its wire, the file to which the stick writes it. This
//! module uses none of wattrig's code, so that it is an independent check.

use serde_json::Value;

use super::Bench;

/// The steps of a stick's power. Each has a start time, in nanoseconds since 1970, and the watts.
pub struct Wire(Vec<(i64, f64)>);

impl Wire {
    pub fn read(bench: &Bench, file: &str) -> Self {
        let text = bench.read(file);
        let lines = text.lines().map(|line| line.split_once(',').unwrap());
        let steps =
            Vec::from_iter(lines.map(|(at, watts)| (at.parse().unwrap(), watts.parse().unwrap())));
        assert!(steps.is_sorted_by_key(|step| step.0));
        Self(steps)
    }

    pub fn steps(&self) -> &[(i64, f64)] {
        &self.0
    }

    /// Returns the energy between two times, which are in nanoseconds since 1970.
    pub fn joules(&self, from: i64, to: i64) -> f64 {
        let ends = self.0.iter().skip(1).map(|step| step.0).chain([i64::MAX]);
        let parts = self.0.iter().zip(ends).map(|(&(start, watts), end)| {
            watts * (end.min(to) - start.max(from)).max(0) as f64 / 1e9
        });
        parts.sum()
    }

    /// Returns the mean power in the timed phase of the first run in the results folder `out`.
    pub fn timed_watts(&self, bench: &Bench, out: &str) -> f64 {
        let log = bench.read(&format!("{out}/runs/0-0/events.jsonl"));
        let events =
            Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
        let date = events.iter().find(|event| event["event"] == "wall-clock").unwrap();
        let timed = events.iter().find(|event| event["phase"] == "timed").unwrap();
        let ahead = date["unix_ns"].as_i64().unwrap() - date["at_ns"].as_i64().unwrap();
        let [from, to] = ["start_ns", "end_ns"].map(|edge| timed[edge].as_i64().unwrap() + ahead);
        self.joules(from, to) * 1e9 / (to - from) as f64
    }
}

/// Checks that a metric is within three standard uncertainties of `truth`, which is 1.5 times its
/// 95% uncertainty. The driver's schedule is random, so the 95% interval would sometimes miss the
/// truth. `tests/simulated_time` counts how often.
#[track_caller]
pub fn assert_accurate(of: &Value, name: &str, truth: f64) {
    let metric = &of["metrics"][name];
    let error = super::metric(of, name) - truth;
    assert!(
        error.abs() <= 1.5 * metric["uncertainty"].as_f64().unwrap(),
        "{name}: {truth} is outside {metric}"
    );
}
