//! Tests LoadGen's own setting names and conf files, from the command line to `queries.csv`.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::Bench;

const NULL: &str = "bench builtin:null -d sim:0ms --set warmup=0s";

/// Returns the arguments that repeat a recorded run of LoadGen, and writes the run's conf files.
fn arguments_for(case: &Value, bench: &Bench) -> String {
    let total = &case["qsl"]["total"];
    let loaded = &case["qsl"]["performance"];
    let mut arguments =
        format!("{NULL} -o out --samples {total} --set performance_samples={loaded}");
    for (name, value) in case["settings"].as_object().unwrap() {
        arguments += &format!(" --set loadgen.{name}={}", value.to_string().trim_matches('"'));
    }
    if let Some(text) = case["user_conf"].as_str() {
        bench.write("user.conf", text);
        arguments += &format!(
            " --user-conf user.conf --set mlperf_model={}",
            case["model"].as_str().unwrap()
        );
    }
    case["audit_config"].as_str().iter().for_each(|text| bench.write("audit.config", text));
    arguments
}

#[test]
fn timed_the_recorded_runs_of_loadgen_are_reproduced() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("controller/loadgen/tests/recorded");
    for file in folder.read_dir().unwrap().map(|file| file.unwrap().path()) {
        let bench = Bench::timed();
        let name = file.display();
        let case: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        let ended = bench.run(&arguments_for(&case, &bench));
        // LoadGen's `FromConfig` returned -22 (`-EINVAL`) if it refused the conf file.
        if case["from_config_rc"] == -22 {
            ended.expect(2).says(&["user.conf:1:"]);
            continue;
        }
        assert!(matches!(ended.code, Some(0 | 3)), "{name}: {}", ended.stderr);

        let mut queries = Vec::<Vec<usize>>::new();
        let mut logged = Vec::new();
        for pass in ["out/runs/0-0/accuracy", "out/runs/0-0"] {
            let table = format!("{pass}/queries.csv");
            if !bench.path(&table).exists() {
                continue;
            }
            let [numbers, indices] =
                ["query", "sample_index"].map(|name| bench.column::<usize>(&table, name));
            for (query, index) in numbers.into_iter().zip(indices) {
                queries.resize(query + 1, Vec::new());
                queries[query].push(index);
            }
            let log = bench.json(&format!("{pass}/mlperf_log_accuracy.json"));
            logged.extend(log.as_array().unwrap().iter().map(|entry| entry["seq_id"].clone()));
            if let (Some(want), "out/runs/0-0") = (case.get("schedule_ns"), pass) {
                assert_eq!(&json!(bench.column::<u64>(&table, "scheduled_ns")), want, "{name}");
            }
        }
        assert_eq!(json!(queries), case["queries"], "{name}");
        assert_eq!(json!(logged), case["accuracy_log_seq_ids"], "{name}");
    }
}

#[test]
fn timed_each_source_of_settings_overrides_the_one_before_and_mistakes_are_reported() {
    let bench = Bench::timed();
    let user = "\u{feff}*.*.min_duration = 0\r\n*.*.min_query_count = 11\r\n*.*.max_query_count = 12\r\n\
                *.*.max_duration=5\r\n*.*.target_qps = 5000\r\n";
    bench.write("user.conf", user);
    bench.write("audit.config", "*.*.min_query_count = 500\nresnet50.*.mode = 1");
    let keys = "--set mlperf_model=resnet50 --set loadgen.max_query_count=0 --set seed=7 \
                --set loadgen.schedule_rng_seed=8 --set loadgen.min_query_count=13 --set latency_bound=1m";
    bench
        .run(&format!("{NULL} --scenario Server --user-conf user.conf {keys} -o out"))
        .expect(0)
        .says(&[
            "warning[audit-config]",
            "warning[setting-ignored] user.conf:4: `*.*.max_duration=5` is dropped",
            "user.conf:1: LoadGen would misread this line",
            "audit.config:2: `resnet50.*.mode = 1` is dropped",
            "`loadgen.min_query_count` is overridden by audit.config:1",
        ]);
    let run = bench.json("out/runs/0-0/run.json");
    let want = json!({
        "scenario": "Server", "min_duration_ms": 0, "min_query_count": 500, "max_query_count": 0,
        "server_target_qps": 5000.0, "server_target_latency_ns": 60_000_000_000_u64,
        "qsl_rng_seed": "7", "sample_index_rng_seed": "7", "schedule_rng_seed": "8",
        "performance_sample_count_override": 1024,
    });
    assert_eq!(
        (&run["loadgen"]["config"], &run["loadgen"]["user_conf"]["text"]),
        (&want, &json!(user))
    );
    assert!(!bench.read("out/runs/0-0/events.jsonl").contains("pilot"));
    assert_eq!(bench.cell("out")["params"]["loadgen.schedule_rng_seed"], "8");
}

#[test]
fn timed_the_preset_gives_the_official_values_and_keeps_the_pilot() {
    let bench = Bench::timed();
    let preset =
        "--set preset=mlperf-v6.1 --set mlperf_model=retinanet --scenario Offline --samples 99";
    bench.run(&format!("{NULL} {preset} -t 0s -o out")).expect(0);
    let settings = &bench.json("out/runs/0-0/run.json")["performance"];
    assert_eq!(settings["seeds"]["qsl"], "2085463073848966840");
    assert_eq!(bench.cell("out")["params"]["loadgen.qsl_rng_seed"], settings["seeds"]["qsl"]);
    // The official values for RetinaNet are 24,576 samples in Offline, and 64 loaded samples.
    assert_eq!(bench.cell("out")["per_run"][0]["samples"], 24_576);
    assert_eq!(bench.column::<u32>("out/runs/0-0/samples.csv", "sample_index").len(), 64);
    assert!(bench.read("out/runs/0-0/events.jsonl").contains("pilot"));

    // Without `-t`, the preset's duration of ten minutes applies. The test does not wait for it.
    let _running = bench.start(&format!("{NULL} {preset} -o long")).reach("warm-up");
    assert_eq!(bench.json("long/study.json")["cells"][0]["params"]["duration"], "10m");
}
