//! Checks a run's results against its raw records and the wires, without using wattrig's code. A
//! wire is the file to which a simulated stick writes its true power.

use std::ops::Range;

use serde_json::Value;

use crate::support::Bench;

/// A time span, in nanoseconds since 1970. The wires use the same clock.
pub type Span = Range<i64>;

pub struct Run {
    pub folder: String,
    /// The run's entry in `results.json`.
    pub entry: Value,
    pub sticks: Vec<String>,
    pub timed: Span,
}

impl Run {
    /// Returns the runs that `results.json` in the folder `results` lists.
    pub fn all(bench: &Bench, results: &str) -> Vec<Self> {
        let of_cell = |cell: &Value| {
            let run = |entry: &Value| {
                let folder = format!("{results}/runs/{}-{}", cell["index"], entry["repeat"]);
                let sticks = cell["target"].as_str().unwrap().split(',').map(Into::into).collect();
                Self {
                    timed: timed_phase(&bench.read(&format!("{folder}/events.jsonl"))),
                    folder,
                    entry: entry.clone(),
                    sticks,
                }
            };
            Vec::from_iter(cell["per_run"].as_array().unwrap().iter().map(run))
        };
        bench.cells(results).iter().flat_map(of_cell).collect()
    }

    pub fn has(&self, metric: &str) -> bool {
        self.entry["metrics"][metric]["value"].is_number()
    }

    /// Returns the number of faults that spoiled an earlier attempt at this run.
    pub fn setbacks(&self, bench: &Bench) -> usize {
        bench.json(&format!("{}/run.json", self.folder))["setbacks"].as_array().map_or(0, Vec::len)
    }

    /// Checks that each sample was recorded exactly once. If the run reports an energy, also checks
    /// that the true energy is within its bounds.
    pub fn assert_correct(&self, bench: &Bench) {
        let folder = &self.folder;
        let count = self.entry["samples"].as_u64().unwrap();
        let mut samples: Vec<u64> = bench.column(&format!("{folder}/queries.csv"), "sample");
        samples.sort_unstable();
        assert!(count > 0 && samples.into_iter().eq(0..count), "{folder}");
        if self.has("energy_per_sample_j") {
            let joules = self
                .sticks
                .iter()
                .map(|stick| joules(&bench.read(&format!("{stick}.wire")), &self.timed));
            let truth = joules.sum::<f64>() / count as f64;
            let energy = &self.entry["metrics"]["energy_per_sample_j"];
            let [low, high] = ["bound_low", "bound_high"].map(|key| energy[key].as_f64().unwrap());
            assert!(low <= truth && truth <= high, "{folder}: {truth} J is outside {energy}");
        }
    }
}

fn timed_phase(events: &str) -> Span {
    let events: Vec<Value> = events.lines().map(|line| line.parse().unwrap()).collect();
    let number = |key: &str, value: &str, field: &str| {
        events.iter().find(|event| event[key] == value).unwrap()[field].as_i64().unwrap()
    };
    let offset = number("event", "wall-clock", "unix_ns") - number("event", "wall-clock", "at_ns");
    number("phase", "timed", "start_ns") + offset..number("phase", "timed", "end_ns") + offset
}

/// Returns the energy that a stick used in `span`. `wire` is the text of its wire. Each line has a
/// time, and the power in watts from that time on.
fn joules(wire: &str, span: &Span) -> f64 {
    let mut until = span.end;
    let mut joules = 0.0;
    for (at, watts) in wire.lines().rev().filter_map(|line| line.split_once(',')) {
        let at = at.parse::<i64>().unwrap().clamp(span.start, span.end);
        joules += watts.parse::<f64>().unwrap() * (until - at) as f64 / 1e9;
        until = at;
        if at == span.start {
            break;
        }
    }
    joules
}
