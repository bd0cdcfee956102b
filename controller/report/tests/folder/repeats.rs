//! Tests the results of cells with several runs, and provides folders with several cells and runs.
//! Each run is a copy of the run in `format-1/`, with a delay added to its latencies.

use std::fs;

use serde_json::{Value, json};
use wattrig_report::export::Exporter;

use crate::copy::{FolderCopy, copy};
use crate::exported::column;

/// A cell's model, target and `batch`, and a delay for each of its runs. The delay is in
/// microseconds, and is added to every latency.
pub type CellSpec<'a> = (&'a str, &'a str, u64, &'a [i64]);

/// Returns a results folder that has the given cells.
pub fn study(cells: &[CellSpec]) -> FolderCopy {
    let mut folder = FolderCopy::new();
    let original = FolderCopy::new();
    fs::remove_dir_all(folder.0.path().join("runs")).unwrap();
    for (index, (.., delays)) in cells.iter().enumerate() {
        for (repeat, delay) in delays.iter().enumerate() {
            let run = format!("runs/{index}-{repeat}");
            copy(&original.0.path().join("runs/0-0"), &folder.0.path().join(&run));
            let end = |delay: i64| format!(r#""end_ns":{}"#, 10_994_990_000 + delay * 1000);
            folder = folder.edit_json(&format!("{run}/run.json"), |record| {
                (record["cell"], record["repeat"]) = (index.into(), repeat.into());
            });
            if *delay != 0 {
                folder = folder.replace(&format!("{run}/events.jsonl"), &end(0), &end(*delay));
                folder = folder.edit(&format!("{run}/queries.csv"), |text| {
                    add_to_column(text, 7, |_| delay * 1000)
                });
            }
        }
    }
    let cell = |(index, (model, target, batch, delays)): (usize, &CellSpec)| {
        let params = json!({"scenario": "SingleStream", "mode": "both", "batch": batch});
        json!({"index": index, "model": model, "target": target, "simulated": true, "repeats": delays.len(), "params": params})
    };
    folder.edit_json("study.json", |study| {
        (study["name"], study["varied"]) = (json!("made-up"), json!(["batch"]));
        study["cells"] = cells.iter().enumerate().map(cell).collect();
    })
}

/// Adds `by(row number)` to each value in one column of a CSV table. In `queries.csv`, column 7 is
/// `completed_ns` and column 9 is `invoke_start_ns`.
pub fn add_to_column(table: &str, column: usize, by: impl Fn(usize) -> i64) -> String {
    let (header, rows) = table.split_once('\n').unwrap();
    let row = |(number, row): (usize, &str)| {
        let mut fields: Vec<String> = row.split(',').map(Into::into).collect();
        fields[column] = (fields[column].parse::<i64>().unwrap() + by(number)).to_string();
        fields.join(",") + "\n"
    };
    format!("{header}\n{}", rows.lines().enumerate().map(row).collect::<String>())
}

fn finding(folder: &FolderCopy, code: &str) -> Option<Value> {
    let cell = folder.derive().unwrap();
    cell["findings"].as_array().unwrap().iter().find(|finding| finding["code"] == code).cloned()
}

#[test]
fn each_reason_to_doubt_a_mean_over_runs_gets_a_warning() {
    let runs = |delays| study(&[("net", "stick", 1, delays)]);
    // In the first fifth of repeat 1, the calls start 1 ms earlier, so they take 4 ms instead of 3.
    let speeding_up = runs(&[0, 10]).edit("runs/0-1/queries.csv", |text| {
        add_to_column(text, 9, |row| if row < 20 { -1_000_000 } else { 0 })
    });
    let upgraded = runs(&[0, 10]).replace(
        "runs/0-1/run.json",
        r#""runtime":"simulated""#,
        r#""runtime":"newer""#,
    );
    let cases = [
        (
            "drift",
            speeding_up,
            "in 1 of 2 runs: `stick` sped up during the run: a call took 4.00 ms in the first fifth, and 3.00 ms",
        ),
        // Repeat 2 takes 5.495 ms per sample, and the median is 4.51 ms.
        (
            "outlying-repeat",
            runs(&[0, 10, 1000, 20]),
            "repeat 2 is an outlier: its `time_per_sample_ns` is +22%",
        ),
        ("too-few-samples", runs(&[0, 10]), "200 queries are too few to show the p99"),
        (
            "runs-differ",
            upgraded,
            "the runtime of `stick` was simulated in repeat 0, and newer in repeat 1",
        ),
    ];
    for (code, folder, message) in cases {
        let found = finding(&folder, code).expect(code);
        assert!(found["message"].as_str().unwrap().starts_with(message), "{found}");
        assert_eq!(found["severity"], "warning");
    }
    assert_eq!(runs(&[0, 10, 30, 20]).derive().unwrap()["findings"], json!([]));
}

#[test]
fn there_is_no_mean_over_two_devices_or_two_sensors() {
    let cases = [
        ("devices", "kind", "another", false),
        ("sensors", "description", "another", true),
        ("sensors", "scope", "host", true),
    ];
    for (part, key, value, keeps_times) in cases {
        let folder = study(&[("net", "stick", 1, &[0, 10])])
            .edit_json("runs/0-1/run.json", |run| run[part][0][key] = json!(value));
        let cell = folder.derive().unwrap();
        let found = finding(&folder, "runs-differ").unwrap();
        assert!(
            found["message"].as_str().unwrap().ends_with(&format!("{value} in repeat 1")),
            "{found}"
        );
        assert_eq!(column(&folder.read("dataset/net_stick.csv"), "valid"), ["0", "0"]);
        let has = |of: &Value, name: &str| of["metrics"][name]["value"].is_number();
        assert_eq!((&cell["valid"], has(&cell, "latency_p90_ns")), (&json!(false), keeps_times));
        assert!(!has(&cell, "power_avg_w") && !has(&cell["per_sensor"][0], "power_avg_w"));
        assert!(has(&cell["per_run"][1], "power_avg_w"));
    }
}

#[test]
fn a_change_to_a_sensor_that_is_not_counted_voids_only_its_own_metrics() {
    let with_wall_meter = |folder: FolderCopy, (repeat, description): (usize, &str)| {
        let path = |file| format!("runs/0-{repeat}/{file}");
        let mut rail = String::new();
        let folder = folder.edit_json(&path("run.json"), |run| {
            let mut wall = run["sensors"][0].clone();
            rail = wall["name"].as_str().unwrap().into();
            (wall["name"], wall["scope"]) = (json!("wall"), json!("host"));
            wall["description"] = json!(description);
            run["sensors"].as_array_mut().unwrap().push(wall);
            run["devices"][0]["sensors"] = json!([rail, "wall"]);
        });
        folder.edit(&path("power.csv"), |text| {
            text.to_owned() + &text.split_once('\n').unwrap().1.replace(&rail, "wall")
        })
    };
    let folder = study(&[("net", "stick", 1, &[0, 10])]);
    let folder = ["one", "another"].into_iter().enumerate().fold(folder, with_wall_meter);
    assert_eq!(finding(&folder, "runs-differ").unwrap()["severity"], "warning");
    let cell = folder.derive().unwrap();
    let all = [&cell, &cell["per_sensor"][0], &cell["per_sensor"][1]];
    let has_power = all.map(|one| one["metrics"]["power_avg_w"]["value"].is_number());
    assert_eq!(has_power, [true, true, false]);
}

#[test]
fn a_table_gives_a_peak_only_for_a_cell_that_searched_for_one() {
    let folder =
        study(&[("net", "a", 1, &[0]), ("net", "b", 1, &[0])]).with_key(0, "mode", json!("peak"));
    let table = Exporter::read(&folder.open()).unwrap().markdown();
    assert!(table.contains("| peak |") && table.contains("| b SIMULATED | 1 | - |"), "{table}");
}

#[test]
fn different_peaks_in_two_runs_get_a_finding_and_a_table_gives_their_mean() {
    let with_second_peak = |streams: u64| {
        let folder = FolderCopy::of("format-1-peak");
        copy(&folder.0.path().join("runs/0-0"), &folder.0.path().join("runs/0-1"));
        folder.edit_json("study.json", |study| study["cells"][0]["repeats"] = json!(2)).edit_json(
            "runs/0-1/run.json",
            |run| {
                run["repeat"] = json!(1);
                run["performance"]["scenario"]["samples_per_query"] = json!(streams);
            },
        )
    };
    assert_eq!(finding(&with_second_peak(2), "peak-unsteady"), None);
    let found = finding(&with_second_peak(3), "peak-unsteady").unwrap();
    assert!(found["message"].as_str().unwrap().contains("peaks from 2 to 3"), "{found}");
    let table = Exporter::read(&with_second_peak(3).open()).unwrap().markdown();
    assert!(table.contains("| peak |") && table.contains("| 2.50 streams ± 6.36 |"), "{table}");
}

#[test]
fn the_seed_splits_the_images_into_subsets_that_each_have_an_interval() {
    let with_seed = |seed: &str| {
        FolderCopy::new().edit_json("runs/0-0/run.json", |run| {
            (run["params"]["subsets"], run["params"]["seed"]) = (json!(2), json!(seed));
        })
    };
    // The seed 5489 shuffles the images to b, d, a, c (see the test of `Shuffler`). They go to the
    // two subsets in turn. So subset 0 has a and b, the two images with correct answers.
    let folder = with_seed("5489");
    let cell = folder.derive().unwrap();
    let want = "file,label,top1,subset\na.jpg,0,0,0\nb.jpg,1,1,0\nc.jpg,2,8,1\nd.jpg,3,-1,1\n";
    assert_eq!(folder.read("runs/0-0/accuracy/predictions.csv"), want);
    let [right, wrong] = [0, 1].map(|subset| &cell["per_subset"][subset]["metrics"]["top1"]);
    assert_eq!((&right["value"], &right["n"], &wrong["value"]), (&json!(1), &json!(2), &json!(0)));
    // The expected value is from `scipy.stats.binomtest(2, 2).proportion_ci(method="wilson")`.
    crate::copy::assert_near(&right["low"], 0.3423802, "low");
    assert_eq!(cell["metrics"]["top1"]["n"], 4);
    let differs = |seed: u8| {
        with_seed(&seed.to_string()).derive().unwrap()["per_subset"] != cell["per_subset"]
    };
    assert!((0..4).any(differs));
}
