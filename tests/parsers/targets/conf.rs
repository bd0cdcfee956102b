//! Fuzzes the parser of LoadGen's conf files.

use wattrig_loadgen::{Config, Library, Mode, ScenarioName};

use super::{Parser, Target};

pub const TARGET: Target = Target { name: "conf", parsers: &[Parser { check, seeds }] };

const LIBRARY: Library = Library { total: 20, loaded: 8 };

/// Returns a LoadGen configuration in which only the scenario is set.
pub fn in_scenario(scenario: ScenarioName) -> Config {
    let mut config = Config::default();
    config.set("scenario", &scenario.to_string()).unwrap();
    config
}

/// Applies a conf file, and asserts the invariants. Returns whether the file was accepted.
///
/// The first byte chooses the scenario and the model. The other bytes are the file.
fn check(bytes: &[u8]) -> bool {
    let Some((&choice, text)) = bytes.split_first() else { return false };
    let scenario =
        ScenarioName::all().nth(usize::from(choice & 7) % ScenarioName::all().count()).unwrap();
    let model = if choice & 8 == 0 { "resnet50" } else { "*" };
    let text = String::from_utf8_lossy(text);
    let mut config = in_scenario(scenario);
    let line_numbers = 1..=text.split('\n').count();
    let lines = match config.apply_conf(&text, model) {
        Ok(lines) => lines,
        Err(error) => {
            assert!(line_numbers.contains(&error.number));
            assert!(!error.problem.is_empty() && !error.remedy.is_empty());
            assert_eq!(config, in_scenario(scenario), "a refused file must change nothing");
            return false;
        }
    };
    assert!(lines.is_sorted_by_key(|line| line.number));
    for line in &lines {
        assert!(
            line_numbers.contains(&line.number) && (line.sets.is_some() || line.warning.is_some())
        );
    }
    for (name, _) in config.given().filter(|(name, _)| *name != "scenario") {
        assert!(lines.iter().any(|line| line.sets == Some(name)), "no line owns up to {name}");
    }
    assert_eq!(config.scenario(), scenario);

    let stored = serde_json::to_string(&config).unwrap();
    assert_eq!(serde_json::from_str::<Config>(&stored).expect(&stored), config);
    for mode in [Mode::Performance, Mode::Accuracy] {
        if let Ok(plan) = config.plan(mode, LIBRARY, false) {
            assert!((1..=LIBRARY.total).contains(&plan.samples_loaded()));
        }
    }
    true
}

fn seeds() -> Vec<Vec<u8>> {
    let texts = [
        "# A comment\n*.*.min_duration = 600000\r\nresnet50.*.min_query_count = 0x400\n\
         *.Server.target_qps = 1.5e3\n*.*.target_latency = 15\n*.*.target_latency_percentile = 99.9\n",
        "*.*.mode = 0\n*.*.samples_per_query = 010\nllama3.1-8b.Offline.target_qps = 1 2\n\
         *.*.sample_concatenate_permutation = 1\n*.*.performance_sample_count_override = 5\n",
        "*.*.accuracy_log_sampling_target = 4096\n*.*.accuracy_log_rng_seed = 720381539243781796\n\
         *.*.performance_issue_unique = 0\n*.*.performance_issue_same = 1\n*.*.qsl_rng_seed = 7\n\
         *.*.performance_issue_same_index = 3\n*.*.use_token_latencies = 0\nmax_duration=1\n",
    ];
    texts
        .iter()
        .flat_map(|text| [0, 1, 2, 3, 4, 8].map(|c| [&[c], text.as_bytes()].concat()))
        .collect()
}
