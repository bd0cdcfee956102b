//! Writes random LoadGen conf files, and checks which line decides each setting.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use wattrig_loadgen::{ScenarioName, Value};

use super::CASES;
use crate::for_all;
use crate::targets::conf::in_scenario;

/// Each row has a conf key, the setting that it sets in the Server scenario, and the factor from
/// the key's unit to the setting's unit.
const KEYS: [(&str, &str, u64); 3] = [
    ("min_duration", "min_duration_ms", 1),
    ("target_latency", "server_target_latency_ns", 1_000_000),
    ("max_query_count", "max_query_count", 1),
];
/// The scopes that apply to the model `llama3.1` in Server, with the lowest priority first.
const MATCHING_SCOPES: [&str; 4] = ["*.*", "llama3.1.*", "*.Server", "llama3.1.Server"];
/// Scopes that do not apply: another model, another scenario, and a comment.
const OTHER_SCOPES: [&str; 3] = ["bert.*", "*.Offline", "# *.*"];

#[test]
fn each_setting_takes_the_last_of_its_most_specific_lines() {
    let scope = select([&MATCHING_SCOPES[..], &OTHER_SCOPES].concat());
    let line = (scope, select(&KEYS), any::<u32>(), 0..3_usize, "[ \t]{1,3}", "\r?\n{1,2}");
    for_all(CASES, vec(line, 0..12), |lines| {
        let mut text = String::new();
        for (scope, (key, ..), value, radix, space, end) in &lines {
            let value = &[format!("{value}"), format!("{value:#x}"), format!("0{value:o}")][*radix];
            text += &format!("{scope}.{key}{space}={space}{value}{end}");
        }
        let mut config = in_scenario(ScenarioName::Server);
        config.apply_conf(&text, "llama3.1").unwrap();
        for key @ (_, setting, factor) in KEYS {
            let last = |scope: &&str| lines.iter().rfind(|line| (line.0, line.1) == (*scope, key));
            let want = MATCHING_SCOPES.iter().rev().find_map(last);
            let got = config.given().find(|(name, _)| *name == setting).map(|(_, value)| value);
            assert_eq!(got, want.map(|line| Value::Whole(u64::from(line.2) * factor)));
        }
    });
}
