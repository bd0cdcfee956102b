//! Tests how study keys are set, refused and recorded.

use super::*;

/// Sets the keys in `pairs`, which has the form `KEY=VALUE KEY=VALUE`, and resolves them.
fn params(pairs: &str) -> Result<Params, Fault> {
    let mut params = Params::default();
    for (key, value) in pairs.split(' ').filter_map(|pair| pair.split_once('=')) {
        params.set(key, value)?;
    }
    params.resolve("m").map(|(params, _)| params)
}

#[test]
fn the_record_has_the_given_keys_and_the_defaults() {
    let record = params("scenario=multi-stream seed=16159082839903944936").unwrap().to_record();
    assert_eq!(record["scenario"], "MultiStream");
    assert_eq!(record["samples_per_query"], 8);
    assert_eq!(record["seed"], "16159082839903944936");
}

#[test]
fn the_error_for_a_wrong_key_or_value_names_the_key() {
    let cases = [
        ("durration=1s", "no key `durration`", "mean `duration`"),
        ("duration=10", "`duration` cannot be `10`", "unit"),
        ("scenario=Sever", "`scenario` cannot be", "mean `Server`"),
        ("scenario=Server target_qps=0", "`target_qps` cannot be `0`", "from 0.001"),
        ("scenario=Server target_qps=NaN", "`target_qps` cannot be", "from 0.001"),
        ("idle=0s", "`idle` cannot be `0s`", "more than 0"),
        ("duration=300y", "`duration` cannot be", "longer than a year"),
        ("polling=on", "`polling` cannot be `on`", "`true`"),
        ("repeats=0", "`repeats` cannot be `0`", "from 1"),
        ("samples_per_query=4", "`samples_per_query` would have no effect", "MultiStream"),
        ("data=x samples=4", "`samples` would have no effect", "without --data"),
        ("mode=both", "needs labelled data", "--data"),
        ("mode=peak", "no peak to find in SingleStream", "--scenario Server"),
        ("preset=mlperf", "`preset` cannot be", "`mlperf-v6.1`"),
        ("mlperf_model=bert", "`mlperf_model` would have no effect", "--user-conf"),
        ("min_query_count=5", "no key `min_query_count`", "`loadgen.min_query_count`"),
        ("loadgen.qsl_seed=5", "no key `loadgen.qsl_seed`", "mean `qsl_rng_seed`"),
        ("loadgen.min_query_count=-5", "`loadgen.min_query_count` cannot be `-5`", "whole"),
    ];
    for (pairs, message, help) in cases {
        let fault = params(pairs).unwrap_err();
        assert!(fault.message.contains(message) && fault.help.contains(help), "{fault:?}");
    }
}

#[test]
fn every_recorded_key_has_one_spec_and_every_named_key_exists() {
    let unprefixed = KeySpec::all().iter().filter(|spec| spec.prefix().is_none());
    let mut names = Vec::from_iter(unprefixed.map(|spec| spec.name));
    names.sort_unstable();
    assert_eq!(names, Vec::from_iter(Params::default().to_record().keys().map(String::as_str)));
    for spec in KeySpec::all() {
        if let ModelDefault::IgnoredIfUserSets(other_key) = spec.model_default {
            assert!(Params::is_key(other_key), "{}", spec.name);
        }
    }
}

#[test]
fn a_cell_uses_the_defaults_that_the_manual_states() {
    let cases = [
        ("", "samples"),
        ("scenario=MultiStream", "samples_per_query"),
        ("scenario=Server", "latency_bound"),
    ];
    for (pairs, key) in cases {
        let value = params(pairs).unwrap().to_record()[key].to_string();
        assert_eq!(value.trim_matches('"'), KeySpec::of(key).unwrap().if_unset);
    }
}

#[test]
fn the_manual_lists_every_setting_of_loadgen() {
    let manual = include_str!("../../../../docs/mlperf.md");
    for name in Config::names() {
        assert!(manual.contains(&format!("`{name}`")), "`{name}` is not in the manual");
    }
}
