//! Tests settings given by name and in conf files: which are refused, and which get a warning.

use serde_json::json;
use wattrig_loadgen::{Config, ConfigError, Library, Mode, Plan, Scenario, Settings};

use crate::replay::config;

const LIBRARY: Library = Library { total: 50, loaded: 18 };

#[test]
fn meaningless_settings_and_settings_that_crash_loadgen_are_refused_by_name() {
    let cases = [
        ("scenario=Server server_target_qps=0", "server_target_qps"),
        ("scenario=Server server_target_latency_ns=0", "server_target_latency_ns"),
        (
            "scenario=Server server_target_latency_percentile=100",
            "server_target_latency_percentile",
        ),
        ("scenario=Offline offline_expected_qps=-1", "offline_expected_qps"),
        ("scenario=MultiStream multi_stream_samples_per_query=0", "multi_stream_samples_per_query"),
        ("scenario=PeriodicMultiStream multi_stream_target_qps=0", "multi_stream_target_qps"),
        ("single_stream_target_latency_percentile=1", "single_stream_target_latency_percentile"),
        ("single_stream_expected_latency_ns=0", "single_stream_expected_latency_ns"),
        ("accuracy_log_probability=10", "accuracy_log_probability"),
        ("min_duration_ms=18446744073709551615", "min_duration_ms"),
        (
            "min_query_count=18446744073709551615 sample_concatenate_permutation=1",
            "min_query_count",
        ),
        ("performance_sample_count_override=1e12", "performance_sample_count_override"),
        ("min_query_count=0 min_duration_ms=0", "min_query_count"),
        ("scenario=Offline min_query_count=0 min_duration_ms=100", "min_query_count"),
        ("scenario=Server min_query_count=0 sample_concatenate_permutation=1", "min_query_count"),
        (
            "performance_issue_same=1 performance_issue_same_index=18",
            "performance_issue_same_index",
        ),
        ("performance_issue_same=1 performance_issue_unique=1", "performance_issue_unique"),
        (
            "scenario=MultiStream performance_issue_unique=1 sample_concatenate_permutation=1",
            "performance_issue_unique",
        ),
        (
            "scenario=Offline performance_issue_unique=1 performance_sample_count_override=51",
            "performance_issue_unique",
        ),
    ];
    for (pairs, name) in cases {
        let error = config(pairs).plan(Mode::Performance, LIBRARY, false).unwrap_err();
        assert_eq!(error.name, name, "{pairs}");
    }
    // The accuracy test loads 18, 18 and 14 samples, so its last set has no index 14.
    let same = config("performance_issue_same=1 performance_issue_same_index=14");
    assert!(same.plan(Mode::Performance, LIBRARY, false).is_ok());
    assert!(same.plan(Mode::Accuracy, LIBRARY, false).is_err());
    assert!(config("min_query_count=0").plan(Mode::Performance, LIBRARY, false).is_ok());

    let no_rate = Settings::new(Scenario::offline(f64::NAN));
    assert_eq!(Plan::new(&no_rate, Mode::Performance, LIBRARY).unwrap_err().name, "expected_qps");
}

#[test]
fn values_are_parsed_in_several_notations_and_survive_a_json_round_trip() {
    let config = config(
        "scenario=multi-stream mode=1 performance_issue_same=True server_target_latency_ns=15e6 \
         server_target_qps=0.1 qsl_rng_seed=18446744073709551615",
    );
    let want = json!({
        "scenario": "MultiStream", "mode": "AccuracyOnly", "performance_issue_same": true,
        "server_target_latency_ns": 15_000_000, "server_target_qps": 0.1,
        "qsl_rng_seed": "18446744073709551615",
    });
    assert_eq!(json!(config), want);
    assert_eq!(serde_json::from_value::<Config>(want).unwrap(), config);

    let set = |name, value| Config::default().set(name, value);
    assert_eq!(set("seed", "1"), Err(ConfigError::UnknownName));
    let bad = [
        ("min_query_count", "1.5"),
        ("qsl_rng_seed", "1e19"),
        ("mode", "4"),
        ("server_target_qps", "inf"),
    ];
    for (name, value) in bad {
        assert!(matches!(set(name, value), Err(ConfigError::BadValue(_))), "{name}");
    }
}

#[test]
fn a_line_that_loadgen_drops_or_misreads_gets_a_warning() {
    let cases = [
        ("*.*.min_query_count=5", "`=` needs a space"),
        ("*.*.min_query_count", "no `=`"),
        ("*.*.min_query_count =", "no value"),
        ("min_query_count = 5", "not `model.scenario.key`"),
        ("*.*.min_querycount = 5", "no key `min_querycount`"),
        ("*.server.min_query_count = 5", "no scenario `server`"),
        ("*.Server.samples_per_query = 5", "Server has no `samples_per_query`"),
        ("*.*.qsl_rng_seed = 5", "only from its API"),
        ("bert.*.min_query_count = 5", "this run's model is `resnet50`"),
        ("*.*.min_query_count = 5\n*.*.min_query_count = 6", "line 3 overrides it"),
        ("resnet50.*.min_query_count = 5\n*.Server.min_query_count = 6", "line 3 overrides it"),
        ("*.Server.target_latency = 20.9", "read as 20,"),
        ("*.*.min_query_count = 1e3", "read as 1,"),
        ("*.*.min_query_count = 010", "read as 8,"),
        ("*.*.sample_concatenate_permutation = 2", "read as 0,"),
        ("*.*.min_query_count = 1 000", "only the last counts"),
    ];
    for (text, want) in cases {
        let lines =
            config("scenario=Server").apply_conf(&format!("# x\n{text}"), "resnet50").unwrap();
        let warned: Vec<_> =
            lines.iter().filter_map(|line| Some((line.number, line.warning.as_ref()?))).collect();
        assert!(
            matches!(warned[..], [(2, warning)] if warning.contains(want)),
            "{text}: {warned:?}"
        );
    }
    let audit = Config::default().apply_conf("resnet50.*.mode = 2", "*").unwrap();
    assert!(audit[0].warning.as_ref().unwrap().contains("the model `*`"));
}

#[test]
fn a_file_for_several_models_and_scenarios_gets_no_warning() {
    let text = "####\n#*.*.mode = 1\n*.*.target_qps = 1\n*.*.samples_per_query = 2\n\
                *.Offline.target_qps = 2\nbert.Server.target_qps = 3\nv1.5.Server.target_qps = 0x10\n";
    let mut config = config("scenario=Server");
    let lines = config.apply_conf(text, "v1.5").unwrap();
    assert!(
        matches!(&lines[..], [line] if (line.number, &line.warning) == (7, &None)),
        "{lines:?}"
    );
    assert_eq!(json!(config.get("server_target_qps")), 16.0);
}

#[test]
fn a_file_that_loadgen_rejects_is_refused_at_its_line_and_changes_nothing() {
    let cases = [
        ("*.*.min_query_count = 70 # note", "comment may not follow"),
        ("#two words", "only if a space follows it"),
        ("*.*.min_query_count= 70", "second word"),
        ("*.*.min_duration = 60s", "`60s` is not a number"),
        ("other.Offline.min_duration = true", "`true` is not a number"),
        // LoadGen accepts the lines below, and then runs with meaningless settings.
        ("*.*.min_duration = -1", "cannot be -1"),
        ("*.*.mode = 7", "cannot be 7"),
        ("*.*.target_latency = nan", "cannot be NaN"),
        ("*.*.use_token_latencies = 1", "no token metrics"),
    ];
    for (text, want) in cases {
        let mut config = Config::default();
        let error = config.apply_conf(&format!("*.*.max_duration = 1\n{text}"), "m").unwrap_err();
        assert!(error.number == 2 && error.problem.contains(want), "{text}: {error}");
        assert_eq!(config, Config::default());
    }
}
