//! The issuer and the verdict against runs of mlcommons-loadgen 6.0.17, in simulated time.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use wattrig_loadgen::{
    Action, Library, Mode, Plan, Query, Scenario, Settings, Shortfall, Timing, judge,
};

fn read(path: &Path) -> Value {
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

fn here(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

fn settings_of(case: &Value) -> Settings {
    let (given, effective) = (&case["settings"], &case["effective"]);
    let whole = |key: &str| effective[key].as_u64().unwrap();
    let rate = effective["target_qps"].as_f64().unwrap();
    let mut settings = Settings::new(match given["scenario"].as_str().unwrap() {
        "SingleStream" => Scenario::single_stream(),
        "MultiStream" => Scenario::multi_stream(whole("samples_per_query") as usize),
        "Server" => Scenario::server(rate, Duration::from_nanos(whole("target_latency_ns"))),
        _ => Scenario::offline(rate),
    });
    settings.min_duration = Duration::from_millis(whole("min_duration_ms"));
    settings.min_query_count = given["min_query_count"].as_u64().unwrap_or(100);
    settings.seeds.qsl = whole("qsl_rng_seed");
    settings.seeds.sample_index = whole("sample_index_rng_seed");
    settings.seeds.schedule = whole("schedule_rng_seed");
    settings
}

/// Every query of a plan, against a target that answers in a microsecond.
fn issue_all(plan: Plan) -> Vec<Query> {
    let mut queries = Vec::new();
    for mut issuer in plan {
        let mut now = Duration::ZERO;
        loop {
            match issuer.poll(now) {
                Action::Issue(query) => {
                    queries.push(query);
                    now += Duration::from_micros(1);
                    issuer.complete();
                }
                Action::WakeAt(time) => now = time,
                Action::AwaitCompletion => panic!("nothing is outstanding"),
                Action::Done => break,
            }
        }
    }
    queries
}

#[test]
fn queries_schedules_and_verdicts_match_the_recordings() {
    let files: Vec<_> = here("recorded").read_dir().unwrap().map(|f| f.unwrap().path()).collect();
    assert_eq!(files.len(), 18);
    for file in files {
        let (case, name) = (read(&file), file.display());
        let settings = settings_of(&case);
        let accuracy = case["settings"]["mode"] == "AccuracyOnly";
        let mode = if accuracy { Mode::Accuracy } else { Mode::Performance };
        let size = |key: &str| case["qsl"][key].as_u64().unwrap() as usize;
        let library = Library { total: size("total"), loaded: size("performance") };
        let plan = Plan::new(&settings, mode, library).unwrap();

        // The original pads MultiStream's list, and the recordings cut the longest ones short.
        let loads = case["events"].as_array().unwrap().iter().filter(|event| event[0] == "load");
        assert_eq!(loads.clone().count(), plan.clone().count(), "{name}");
        for (load, issuer) in loads.zip(plan.clone()) {
            let pairs = load[2].as_array().unwrap().iter().zip(issuer.load_set());
            assert!(pairs.into_iter().all(|(want, got)| want == got), "{name}");
        }

        let queries = issue_all(plan);
        let samples: Vec<Vec<u32>> = queries.iter().map(|q| q.samples.clone().collect()).collect();
        assert_eq!(json!(samples), case["queries"], "{name}");
        if let Some(want) = case.get("schedule_ns") {
            let got: Vec<u128> = queries.iter().map(|query| query.scheduled.as_nanos()).collect();
            assert_eq!(&json!(got), want, "{name}");
        }

        if accuracy {
            let ids = |query: &Query| (query.first_sample..).take(query.samples.len());
            let got: Vec<u64> = queries.iter().flat_map(ids).collect();
            assert_eq!(json!(got), case["accuracy_log_seq_ids"], "{name}");
        } else {
            let quick = Duration::from_micros(1);
            let timing = |q: &Query| Timing::new(q.scheduled, q.scheduled + quick, q.samples.len());
            let verdict = judge(&settings, &queries.iter().map(timing).collect::<Vec<_>>());
            let valid = case["result"]["result_validity"] == "VALID";
            assert_eq!(verdict.shortfalls.is_empty(), valid, "{name}: {verdict:?}");
        }
    }
}

fn at_percentile(mut scenario: Scenario, row: &Value) -> Settings {
    if let Scenario::SingleStream { percentile, .. } | Scenario::Server { percentile, .. } =
        &mut scenario
    {
        *percentile = row["percentile"].as_f64().unwrap();
    }
    let mut settings = Settings::new(scenario);
    (settings.min_duration, settings.min_query_count) = (Duration::ZERO, 1);
    settings
}

/// Queries that take 1 ns, 2 ns and so on.
fn ramp(count: u64) -> Vec<Timing> {
    (1..=count).map(|nanos| Timing::new(Duration::ZERO, Duration::from_nanos(nanos), 1)).collect()
}

#[test]
fn early_stopping_matches_the_recorded_table() {
    let table = read(&here("early_stopping.json"));
    for row in table["stream"].as_array().unwrap() {
        let seen = row["queries"].as_u64().unwrap();
        let verdict = judge(&at_percentile(Scenario::single_stream(), row), &ramp(seen));
        let want = row["discarded"].as_u64().map(|discarded| (seen - discarded) as f64);
        assert_eq!(verdict.score, want, "{row}");
        if want.is_none() {
            let needed = row["min_queries"].as_u64().unwrap();
            assert_eq!(verdict.shortfalls, [Shortfall::EarlyStopping { seen, needed }], "{row}");
        }
    }
    for row in table["server"].as_array().unwrap() {
        // All but the first of these are late: exactly on the bound is in time.
        let seen = row["overlatency"].as_u64().unwrap() + 1;
        let settings = at_percentile(Scenario::server(1.0, Duration::from_nanos(1)), row);
        let want = Shortfall::EarlyStopping { seen, needed: row["min_queries"].as_u64().unwrap() };
        assert_eq!(judge(&settings, &ramp(seen)).shortfalls.last(), Some(&want), "{row}");
    }
}

const LIBRARY: Library = Library { total: 64, loaded: 64 };

#[test]
fn lengthening_reaches_early_stopping_and_keeps_the_order() {
    let samples = |settings: &Settings| -> Vec<Vec<u32>> {
        let queries = issue_all(Plan::new(settings, Mode::Performance, LIBRARY).unwrap());
        queries.into_iter().map(|query| query.samples.collect()).collect()
    };
    let server = Scenario::server(1e3, Duration::from_secs(1));
    for (scenario, want) in [(Scenario::multi_stream(2), 662), (server, 459)] {
        let mut settings = Settings::new(scenario);
        settings.min_duration = Duration::ZERO;
        let plain = samples(&settings);
        settings.lengthen = true;
        let long = samples(&settings);
        assert_eq!((plain.len(), long.len()), (100, want));
        assert_eq!(long[..100], plain);
    }
}

#[test]
fn a_stream_waits_for_its_query_and_a_late_server_keeps_its_schedule() {
    let issuer = |scenario| {
        Plan::new(&Settings::new(scenario), Mode::Performance, LIBRARY).unwrap().next().unwrap()
    };
    let mut stream = issuer(Scenario::single_stream());
    assert!(matches!(stream.poll(Duration::ZERO), Action::Issue(_)));
    assert!(matches!(stream.poll(Duration::from_secs(1)), Action::AwaitCompletion));

    // The original's offsets for seed 0 at 1,000 a second.
    let mut server = issuer(Scenario::server(1e3, Duration::from_secs(1)));
    let late = Duration::from_millis(3);
    for want in [0, 898_560, 2_758_164] {
        assert!(matches!(server.poll(late), Action::Issue(q) if q.scheduled.as_nanos() == want));
    }
    assert!(matches!(server.poll(late), Action::WakeAt(time) if time.as_nanos() == 4_709_709));
}

#[test]
fn rates_are_scored_as_the_original_scores_them() {
    let ms = Duration::from_millis;
    let offline = Settings::new(Scenario::offline(100.0));
    let verdict = judge(&offline, &[Timing::new(ms(0), ms(8000), 1100)]);
    assert_eq!(verdict.score, Some(137.5));
    assert_eq!(verdict.shortfalls, [Shortfall::TooShort { seen: ms(8000), needed: ms(10_000) }]);

    let server = Settings::new(Scenario::server(1.0, ms(100)));
    let timings = [(0, 900), (100, 200), (400, 500)].map(|(a, b)| Timing::new(ms(a), ms(b), 1));
    let verdict = judge(&server, &timings);
    assert_eq!(verdict.score, Some(4.0));
    assert!(verdict.shortfalls.contains(&Shortfall::TooSlow { seen: ms(900), needed: ms(100) }));
}

#[test]
fn nonsense_settings_are_refused_by_name() {
    let cases = [
        (Scenario::server(0.0, Duration::ZERO), "target_qps"),
        (Scenario::offline(f64::NAN), "expected_qps"),
        (Scenario::multi_stream(0), "samples_per_query"),
    ];
    for (scenario, name) in cases {
        let error = Plan::new(&Settings::new(scenario), Mode::Performance, LIBRARY).unwrap_err();
        assert_eq!(error.name, name);
    }
}
