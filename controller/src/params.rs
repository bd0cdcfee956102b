//! A cell's study keys. `docs/configuration.md` describes each.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::{Serialize, Serializer};
use wattrig_loadgen::{Scenario, Settings};
use wattrig_results::records;
use wattrig_types::text::one_of;
use wattrig_types::{Fault, TimeSpan};

/// `None` is a key that was not given, and has no default that suits every cell.
#[derive(Clone, Debug, Serialize)]
pub struct Params {
    pub device: Vec<String>,
    pub(crate) scenario: ScenarioName,
    pub(crate) mode: Mode,
    pub(crate) duration: TimeSpan,
    pub(crate) repeats: usize,
    #[serde(serialize_with = "lossily")]
    pub(crate) data: Option<PathBuf>,
    pub(crate) samples: Option<usize>,
    pub(crate) performance_samples: usize,
    pub(crate) samples_per_query: Option<usize>,
    pub(crate) target_qps: Option<f64>,
    pub(crate) latency_bound: Option<TimeSpan>,
    pub(crate) label_offset: Option<i64>,
    #[serde(serialize_with = "as_text")]
    pub(crate) seed: u64,
    pub(crate) warmup: TimeSpan,
    pub(crate) idle: TimeSpan,
    pub(crate) timeout: TimeSpan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum ScenarioName {
    SingleStream,
    MultiStream,
    Server,
    Offline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    Performance,
    Accuracy,
    Both,
}

const SCENARIOS: [(&str, ScenarioName); 4] = [
    ("SingleStream", ScenarioName::SingleStream),
    ("MultiStream", ScenarioName::MultiStream),
    ("Server", ScenarioName::Server),
    ("Offline", ScenarioName::Offline),
];
const MODES: [(&str, Mode); 3] =
    [("performance", Mode::Performance), ("accuracy", Mode::Accuracy), ("both", Mode::Both)];

const MOST_SAMPLES: usize = 10_000_000;
pub(crate) const RATES: RangeInclusive<f64> = 0.001..=1e8;
const DEFAULT_RANDOM_SAMPLES: usize = 32;
/// MLPerf's.
const DEFAULT_SAMPLES_PER_QUERY: usize = 8;
/// LoadGen's.
const DEFAULT_LATENCY_BOUND: TimeSpan = TimeSpan(Duration::from_millis(100));

impl Default for Params {
    fn default() -> Self {
        let seconds = |count| TimeSpan(Duration::from_secs(count));
        Self {
            device: Vec::new(),
            scenario: ScenarioName::SingleStream,
            mode: Mode::Performance,
            duration: seconds(10),
            repeats: 1,
            data: None,
            samples: None,
            performance_samples: 1024,
            samples_per_query: None,
            target_qps: None,
            latency_bound: None,
            label_offset: None,
            seed: 0,
            warmup: seconds(1),
            idle: seconds(2),
            timeout: seconds(60),
        }
    }
}

impl Params {
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Fault> {
        let (key, value) = (key.trim(), value.trim());
        match self.assign(key, value) {
            Ok(true) => Ok(()),
            Ok(false) => {
                let help = one_of(key, self.record().keys().map(String::as_str));
                Err(Fault::new(format!("there is no key `{key}`"), help))
            }
            Err(help) => Err(Fault::new(format!("`{key}` cannot be `{value}`"), help)),
        }
    }

    /// False if there is no such key.
    fn assign(&mut self, key: &str, value: &str) -> Result<bool, String> {
        let count = |most| number(value, 1..=most);
        let span = || value.parse::<TimeSpan>();
        let some_time = || match span()? {
            TimeSpan(Duration::ZERO) => Err("give a time of more than 0".to_owned()),
            span => Ok(span),
        };
        match key {
            "device" => self.device = value.split(',').map(|name| name.trim().into()).collect(),
            "scenario" => self.scenario = choice(value, &SCENARIOS)?,
            "mode" => self.mode = choice(value, &MODES)?,
            "duration" => self.duration = span()?,
            "repeats" => self.repeats = count(10_000)?,
            "data" => self.data = Some(value.into()),
            "samples" => self.samples = Some(count(MOST_SAMPLES)?),
            "performance_samples" => self.performance_samples = count(MOST_SAMPLES)?,
            "samples_per_query" => self.samples_per_query = Some(count(MOST_SAMPLES)?),
            "target_qps" => self.target_qps = Some(number(value, RATES)?),
            "latency_bound" => self.latency_bound = Some(some_time()?),
            "label_offset" => self.label_offset = Some(number(value, -1000..=1000)?),
            "seed" => self.seed = number(value, 0..=u64::MAX)?,
            "warmup" => self.warmup = span()?,
            "idle" => self.idle = some_time()?,
            "timeout" => self.timeout = some_time()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Refuses keys that contradict each other or would do nothing, and fills in defaults.
    pub fn resolve(mut self) -> Result<Self, Fault> {
        let (server, scenario) = (self.scenario == ScenarioName::Server, self.scenario);
        let multi_stream = scenario == ScenarioName::MultiStream;
        let has_rate = server || scenario == ScenarioName::Offline;
        let scored = self.data.is_some() && self.mode != Mode::Performance;
        let idle_keys = [
            ("samples_per_query", self.samples_per_query.is_some() && !multi_stream, "MultiStream"),
            ("target_qps", self.target_qps.is_some() && !has_rate, "Server and Offline"),
            ("latency_bound", self.latency_bound.is_some() && !server, "Server"),
            ("label_offset", self.label_offset.is_some() && !scored, "the accuracy of --data"),
            ("samples", self.samples.is_some() && self.data.is_some(), "runs without --data"),
            ("repeats", self.repeats > 1 && self.mode == Mode::Accuracy, "performance"),
        ];
        if let Some((key, _, purpose)) = idle_keys.into_iter().find(|(_, idle, _)| *idle) {
            let message = format!("`{key}` would have no effect on this run");
            return Err(Fault::new(message, format!("it is only for {purpose}: leave it out")));
        }
        if self.mode != Mode::Performance && self.data.is_none() && self.samples.is_none() {
            let help = "add --data DIR, a folder of images with a val_map.txt";
            return Err(Fault::new("accuracy needs labelled data", help));
        }
        if self.data.is_none() {
            self.samples.get_or_insert(DEFAULT_RANDOM_SAMPLES);
        }
        if multi_stream {
            self.samples_per_query.get_or_insert(DEFAULT_SAMPLES_PER_QUERY);
        }
        if server {
            self.latency_bound.get_or_insert(DEFAULT_LATENCY_BOUND);
        }
        Ok(self)
    }

    /// `rate` is Server's target, or what Offline is sized for.
    pub(crate) fn loadgen(&self, rate: f64) -> Settings {
        let mut settings = Settings::new(match self.scenario {
            ScenarioName::SingleStream => Scenario::single_stream(),
            ScenarioName::MultiStream => {
                Scenario::multi_stream(self.samples_per_query.unwrap_or(1))
            }
            ScenarioName::Server => {
                Scenario::server(rate, self.latency_bound.unwrap_or_default().0)
            }
            ScenarioName::Offline => Scenario::offline(rate),
        });
        settings.min_duration = self.duration.0;
        settings.lengthen = true;
        settings.seeds.qsl = self.seed;
        settings.seeds.sample_index = self.seed;
        settings.seeds.schedule = self.seed;
        settings
    }

    pub(crate) fn record(&self) -> records::Params {
        match serde_json::to_value(self) {
            Ok(serde_json::Value::Object(keys)) => keys,
            _ => unreachable!("a struct of plain values becomes an object"),
        }
    }
}

fn number<T: FromStr + PartialOrd + Display>(
    text: &str,
    range: RangeInclusive<T>,
) -> Result<T, String> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("give a number from {} to {}", range.start(), range.end()))
}

/// `single-stream` and `single_stream` are `SingleStream` too.
fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let bare = text.replace(['-', '_', ' '], "");
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&bare));
    found
        .map(|(_, value)| *value)
        .ok_or_else(|| one_of(text, choices.iter().map(|(name, _)| *name)))
}

fn as_text<S: Serializer>(seed: &u64, output: S) -> Result<S::Ok, S::Error> {
    output.collect_str(seed)
}

fn lossily<S: Serializer>(path: &Option<PathBuf>, output: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn params(pairs: &str) -> Result<Params, Fault> {
        let mut params = Params::default();
        for (key, value) in pairs.split(' ').filter_map(|pair| pair.split_once('=')) {
            params.set(key, value)?;
        }
        params.resolve()
    }

    #[test]
    fn keys_reach_the_record_with_their_defaults() {
        let record = params("scenario=multi-stream seed=16159082839903944936").unwrap().record();
        assert_eq!(record["scenario"], "MultiStream");
        assert_eq!(record["samples_per_query"], 8);
        assert_eq!(record["seed"], "16159082839903944936");
    }

    #[test]
    fn a_wrong_key_or_value_is_refused_by_name() {
        let cases = [
            ("durration=1s", "no key `durration`", "mean `duration`"),
            ("duration=10", "`duration` cannot be `10`", "unit"),
            ("scenario=Sever", "`scenario` cannot be", "mean `Server`"),
            ("scenario=Server target_qps=0", "`target_qps` cannot be `0`", "from 0.001"),
            ("scenario=Server target_qps=NaN", "`target_qps` cannot be", "from 0.001"),
            ("idle=0s", "`idle` cannot be `0s`", "more than 0"),
            ("duration=300y", "`duration` cannot be", "longer than a year"),
            ("repeats=0", "`repeats` cannot be `0`", "from 1"),
            ("samples_per_query=4", "`samples_per_query` would have no effect", "MultiStream"),
            ("data=x samples=4", "`samples` would have no effect", "without --data"),
            ("mode=both", "needs labelled data", "--data"),
        ];
        for (pairs, message, help) in cases {
            let fault = params(pairs).unwrap_err();
            assert!(fault.message.contains(message) && fault.help.contains(help), "{fault:?}");
        }
    }

    #[test]
    fn the_manual_gives_every_key_and_its_default() {
        let manual = include_str!("../../docs/configuration.md");
        for (key, default) in Params::default().record() {
            let row = manual.lines().find(|line| line.starts_with(&format!("| `{key}` |")));
            let row = row.unwrap_or_else(|| panic!("`{key}` is not in the manual"));
            if default.is_string() || default.is_number() {
                assert!(
                    row.contains(&format!("| `{}` |", default.to_string().trim_matches('"'))),
                    "{row}"
                );
            }
        }
    }
}
