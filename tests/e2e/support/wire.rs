//! What a simulated stick truly drew. It is read from the wire alone, with none of wattrig's code.

use serde_json::Value;

use super::Bench;

/// From each time on, in nanoseconds since 1970, the stick draws that many watts.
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

    pub fn joules(&self, from: i64, to: i64) -> f64 {
        let ends = self.0.iter().skip(1).map(|step| step.0).chain([i64::MAX]);
        let parts = self.0.iter().zip(ends).map(|(&(start, watts), end)| {
            watts * (end.min(to) - start.max(from)).max(0) as f64 / 1e9
        });
        parts.sum()
    }

    /// The mean over the timed phase of the first run in the results folder `out`.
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

/// Checks that a figure is within three standard uncertainties of the truth. The driver's schedule is
/// random, so a 95% interval would miss now and then; `tests/simulated_time` counts how often.
#[track_caller]
pub fn assert_holds(of: &Value, name: &str, truth: f64) {
    let figure = &of["metrics"][name];
    let off = super::metric(of, name) - truth;
    assert!(
        off.abs() <= 1.5 * figure["uncertainty"].as_f64().unwrap(),
        "{name}: {truth} is outside {figure}"
    );
}
