//! Repeats a recorded run of MLPerf's own LoadGen with this crate, in simulated time, and checks
//! that both issued the same queries. `oracle.py` makes such recordings.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use wattrig_loadgen::{
    Action, Config, Issuer, Library, Log, LogFiles, Mode, Query, Response, TestMode, Timing,
};

/// Makes a config from text of the form `name=value name=value`.
pub fn config(pairs: &str) -> Config {
    let mut config = Config::default();
    for (name, value) in pairs.split(' ').filter_map(|pair| pair.split_once('=')) {
        config.set(name, value).unwrap();
    }
    config
}

pub struct Replay<'a> {
    /// The recorded run: its settings, and LoadGen's queries and results.
    case: &'a Value,
    /// The logs of each test. A submission has two tests.
    pub logs: Vec<LogFiles>,
    queries: Vec<Query>,
    /// The sequence numbers of the samples in the accuracy log.
    logged_samples: Vec<u64>,
    queries_before_each_load: Vec<usize>,
    /// Whether this crate had more queries to issue than the recording has. That happens when
    /// LoadGen used up the queries that it had generated in advance.
    pub exceeded_recording: bool,
}

impl<'a> Replay<'a> {
    /// Replays `case`. Checks the loaded samples, the queries, their schedule, the accuracy
    /// sampling and the errors.
    pub fn checked(case: &'a Value) -> Self {
        let config = config_of(case);
        let mut replay = Self {
            case,
            logs: Vec::new(),
            queries: Vec::new(),
            logged_samples: Vec::new(),
            queries_before_each_load: Vec::new(),
            exceeded_recording: false,
        };
        if config.mode() != TestMode::PerformanceOnly {
            replay.run_test(&config, Mode::Accuracy);
        }
        if config.mode() != TestMode::AccuracyOnly {
            replay.run_test(&config, Mode::Performance);
        }
        let Self { queries, logged_samples, .. } = &replay;
        let samples: Vec<Vec<u32>> = queries.iter().map(|q| q.samples.clone().collect()).collect();
        assert_eq!(json!(samples), case["queries"]);
        assert!(queries.iter().map(|query| query.id).eq(0..queries.len() as u64));
        if let Some(want) = case.get("schedule_ns") {
            let got: Vec<u128> = queries.iter().map(|query| query.scheduled.as_nanos()).collect();
            assert_eq!(&json!(got), want);
        }
        assert_eq!(json!(logged_samples), case["accuracy_log_seq_ids"]);
        replay.check_loads();
        replay.check_errors();
        replay
    }

    /// Returns every value of `key` in the detail logs that this crate wrote.
    pub fn values(&self, key: &str) -> Vec<Value> {
        let entries = self.logs.iter().flat_map(|files| entries(&files.detail));
        entries.filter(|(name, _)| name == key).map(|(_, value)| value.parse().unwrap()).collect()
    }

    fn run_test(&mut self, config: &Config, mode: Mode) {
        let total = self.case["qsl"]["total"].as_u64().unwrap() as usize;
        let loaded = self.case["qsl"]["performance"].as_u64().unwrap() as usize;
        let library = Library { total, loaded };
        let plan = config.plan(mode, library, false).unwrap();
        let first = self.queries.len();
        let mut log = Log::default();
        for mut issuer in plan.clone() {
            self.queries_before_each_load.push(self.queries.len());
            self.issue(&mut issuer, plan.settings().min_duration);
            log.cut_short = issuer.cut_short();
            log.phases.push(UNIX_EPOCH..UNIX_EPOCH);
        }
        let mut sampling = plan.sampling();
        for query in &self.queries[first..] {
            let mut slowest = Duration::ZERO;
            for (sample, index) in (query.first_sample..).zip(query.samples.clone()) {
                let recorded = self.case["latencies_ns"][sample as usize].as_u64();
                let latency = Duration::from_nanos(recorded.unwrap_or(1000));
                slowest = slowest.max(latency);
                log.sample_latencies.push(latency);
                if sampling.next().unwrap() {
                    self.logged_samples.push(sample);
                    let answer = (index % 1000) as f32;
                    log.responses.push(Response::new(sample, index, answer.to_le_bytes().into()));
                }
            }
            log.queries.push(Timing::new(
                query.scheduled,
                query.scheduled + slowest,
                query.samples.len(),
            ));
        }
        self.logs.push(log.files(config, &plan));
    }

    /// Simulated time advances only when the issuer waits. If a recorded stream scenario reached
    /// its minimum duration, the time jumps to that duration for the last recorded query.
    fn issue(&mut self, issuer: &mut Issuer, min_duration: Duration) {
        let recorded = self.case["queries"].as_array().unwrap().len();
        let met_duration = self.case["result"]["result_min_duration_met"] == true;
        let is_stream = self.case["settings"]["scenario"].as_str().unwrap().ends_with("Stream");
        let mut now = Duration::ZERO;
        loop {
            if is_stream && met_duration && self.queries.len() + 1 == recorded {
                now = min_duration;
            }
            match issuer.poll(now) {
                Action::Issue(_) if self.queries.len() == recorded => {
                    return self.exceeded_recording = true;
                }
                Action::Issue(query) => {
                    self.queries.push(query);
                    issuer.complete();
                }
                Action::WakeAt(time) => now = time,
                Action::AwaitCompletion => panic!("nothing is outstanding"),
                Action::Done => return,
            }
        }
    }

    fn check_loads(&self) {
        let events = self.case["events"].as_array().unwrap();
        let recorded: Vec<&Value> = events.iter().filter(|event| event[0] == "load").collect();
        let sets = self.values("loaded_qsl_set");
        assert_eq!(recorded.len(), sets.len());
        for ((event, set), issued) in
            recorded.into_iter().zip(sets).zip(&self.queries_before_each_load)
        {
            // The recordings keep only the start of their longest lists.
            let set = set.as_array().unwrap();
            let want = event[2].as_array().unwrap();
            assert_eq!(if set.len() > 65_000 { &set[..want.len()] } else { set }, want);
            assert_eq!(event[1], *issued);
        }
    }

    fn check_errors(&self) {
        let errors = self.values("error_runtime");
        let got = if self.exceeded_recording { vec!["Ran out of"] } else { early_endings(&errors) };
        assert_eq!(got, early_endings(self.case["errors"].as_array().unwrap()));
    }
}

/// The phrases among `errors` that say why a run ended early.
fn early_endings(errors: &[Value]) -> Vec<&'static str> {
    let mut phrases = vec!["Ran out of", "Max query count"];
    phrases.retain(|phrase| errors.iter().any(|error| error.as_str().unwrap().contains(phrase)));
    phrases
}

/// The key of each line of a detail log, and the text of its value.
pub fn entries(detail: &str) -> Vec<(String, String)> {
    detail.lines().map(entry).collect()
}

fn entry(line: &str) -> (String, String) {
    let parsed: Value = line.strip_prefix(":::MLLOG ").unwrap().parse().unwrap();
    let value = line.split_once("\"value\": ").unwrap().1.split_once(", \"time_ms\"").unwrap().0;
    (parsed["key"].as_str().unwrap().into(), value.into())
}

/// Applies a case in the same order as `oracle.py`: `user.conf`, the settings, `audit.config`.
fn config_of(case: &Value) -> Config {
    let mut config =
        config(&format!("scenario={}", case["settings"]["scenario"].as_str().unwrap()));
    if let Some(text) = case["user_conf"].as_str() {
        let model = case["model"].as_str().unwrap();
        config.apply_official(model);
        assert_eq!(config.apply_conf(text, model).is_ok(), case["from_config_rc"] == 0);
    }
    for (name, value) in case["settings"].as_object().unwrap() {
        config.set(name, value.to_string().trim_matches('"')).unwrap();
    }
    if let Some(text) = case["audit_config"].as_str() {
        config.apply_conf(text, "*").unwrap();
    }
    config
}
