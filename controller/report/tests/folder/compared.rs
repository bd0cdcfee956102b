//! Tests the comparison of two results folders (`wattrig compare`). In each run, the p90 latency is
//! 4.9 ms plus a delay that the test chooses.

use serde_json::json;
use strum::VariantArray;
use wattrig_report::compare::{Comparison, Mismatch, Outcome, Rule};
use wattrig_types::Fault;

use crate::copy::FolderCopy;
use crate::repeats::study;

const P90_RULE: &str = "latency_p90_ns>+5%";
/// The delays of three runs with almost equal latencies, in microseconds.
const STEADY: &[i64] = &[0, 10, 20];

/// Returns a folder with one cell, which has a run for each delay in microseconds.
fn one_cell(delays: &[i64]) -> FolderCopy {
    study(&[("net", "stick", 1, delays)])
}

fn in_each_run(folder: FolderCopy, change: fn(&mut serde_json::Value)) -> FolderCopy {
    (0..3).fold(folder, |folder, repeat| {
        folder.edit_json(&format!("runs/0-{repeat}/run.json"), change)
    })
}

fn with_key(folder: FolderCopy, key: &str, value: serde_json::Value) -> FolderCopy {
    folder.with_key(0, key, value)
}

fn compare(
    old: &FolderCopy,
    new: &FolderCopy,
    rule: &str,
    allowed: &[Mismatch],
) -> Result<Comparison, Fault> {
    Comparison::new(&old.open(), &new.open(), &[rule.parse::<Rule>().unwrap()], allowed)
}

#[test]
fn a_regression_needs_the_whole_interval_beyond_the_limit_and_missing_data_never_passes() {
    let run_missing = one_cell(STEADY);
    std::fs::remove_dir_all(run_missing.0.path().join("runs/0-1")).unwrap();
    let clipped =
        |folder: FolderCopy| folder.replace("runs/0-1/power.csv", "0.6,false", "0.6,true");
    let cases = [
        ("the same", one_cell(STEADY), P90_RULE, Outcome::Pass),
        ("4% slower", one_cell(&[196, 206, 216]), P90_RULE, Outcome::Pass),
        ("10% slower", one_cell(&[490, 500, 510]), P90_RULE, Outcome::Regression),
        ("10% slower, in noise", one_cell(&[100, 500, 900]), P90_RULE, Outcome::Pass),
        ("10% faster", one_cell(&[-490, -500, -510]), P90_RULE, Outcome::Pass),
        ("a fall", one_cell(&[-490, -500, -510]), "latency_p90_ns<-5%", Outcome::Regression),
        ("a run is missing", run_missing, P90_RULE, Outcome::Missing),
        ("another cell", study(&[("net", "stick", 2, STEADY)]), P90_RULE, Outcome::Missing),
        (
            "a cell more",
            study(&[("net", "stick", 1, STEADY), ("other", "stick", 1, STEADY)]),
            P90_RULE,
            Outcome::Missing,
        ),
        ("invalid in another metric", clipped(one_cell(STEADY)), P90_RULE, Outcome::Invalid),
        ("invalid, and slower", clipped(one_cell(&[490, 500, 510])), P90_RULE, Outcome::Regression),
        ("never measured", one_cell(STEADY), "tops<-5%", Outcome::Invalid),
    ];
    for (case, new, rule, want) in cases {
        let comparison = compare(&one_cell(STEADY), &new, rule, &[]).unwrap();
        assert_eq!(comparison.outcome, want, "{case}");
        let junit = comparison.to_junit();
        let junit = roxmltree::Document::parse(&junit).unwrap();
        let count = |tag| junit.descendants().filter(|node| node.has_tag_name(tag)).count();
        let errors = count("error");
        assert_eq!(count("failure"), usize::from(want == Outcome::Regression), "{case}");
        assert_eq!(errors > 0, matches!(want, Outcome::Missing | Outcome::Invalid), "{case}");
        assert_eq!(junit.root_element().attribute("errors"), Some(&*errors.to_string()));
    }
}

#[test]
fn cells_are_matched_by_their_keys_and_not_their_numbers() {
    let old = study(&[("net", "stick", 1, STEADY), ("net", "stick", 2, &[990, 1000, 1010])]);
    let new = study(&[("net", "stick", 2, &[990, 1000, 1010]), ("net", "stick", 1, STEADY)]);
    let comparison = compare(&old, &new, P90_RULE, &[]).unwrap();
    assert_eq!((comparison.outcome, comparison.cells[0].candidate), (Outcome::Pass, Some(1)));
}

#[test]
fn cells_with_different_data_are_matched_by_its_hash_or_else_by_its_path() {
    let with_data = |data: [(&str, &str); 2]| {
        study(&[("net", "stick", 1, STEADY); 2]).edit_json("study.json", |study| {
            study["varied"] = json!(["data"]);
            for (index, (path, digit)) in data.into_iter().enumerate() {
                study["cells"][index]["params"]["data"] = json!(path);
                study["cells"][index]["inputs"] = json!({"data": digit.repeat(64)});
            }
        })
    };
    let old = with_data([("day", "a"), ("night", "b")]);
    let matched = |new, allowed| {
        let cells = compare(&old, &with_data(new), P90_RULE, allowed).unwrap().cells;
        cells.iter().map(|pair| pair.candidate).collect::<Vec<_>>()
    };
    assert_eq!(matched([("ci/night", "b"), ("ci/day", "a")], &[]), [Some(1), Some(0)]);
    assert_eq!(matched([("night", "c"), ("ci/day", "a")], &[Mismatch::Data]), [Some(1), Some(0)]);
}

#[test]
fn another_kind_of_device_with_the_same_name_is_the_only_difference_reported() {
    let new = in_each_run(one_cell(STEADY), |run| run["devices"][0]["kind"] = json!("ncs2"));
    let notes =
        compare(&one_cell(STEADY), &new, P90_RULE, &[]).unwrap().cells.remove(0).differences;
    assert!(matches!(&notes[..], [note] if note.ends_with(", and is ncs2")), "{notes:?}");
}

#[test]
fn a_sensors_error_counts_only_where_the_sensors_differ() {
    let more_power = || {
        (0..3).fold(one_cell(STEADY), |folder, repeat| {
            folder.replace(&format!("runs/0-{repeat}/power.csv"), ",5.0,", ",5.35,")
        })
    };
    let other_sensor =
        in_each_run(more_power(), |run| run["sensors"][0]["description"] = json!("another"));
    let other_lab =
        in_each_run(more_power(), |run| run["hosts"]["meter"]["hostname"] = json!("other"));
    // The candidate draws 7% more power. Each side has a standard uncertainty of 0.29% from the
    // edge of the timed phase: there the power steps by 1 W within half of a 20 ms window, and the
    // phase uses 2 J. A sensor that may be wrong by 2% has a standard uncertainty of 0.71%. `low`
    // gives the low end of the change's 95% interval, from the uncertainty of each side.
    let low = |percent: f64| 100.0 * (1.07 / (1.96 * 2_f64.sqrt() * percent / 100.0).exp() - 1.0);
    for (new, outcome, low) in [
        (more_power(), Outcome::Regression, low(0.29)),
        (other_lab, Outcome::Pass, low(0.29_f64.hypot(0.71))),
        (other_sensor, Outcome::Pass, low(0.29_f64.hypot(0.71))),
    ] {
        let comparison = compare(&one_cell(STEADY), &new, "power_avg_w>+5%", &[]).unwrap();
        let change = comparison.cells[0].checks[0].change_percent.unwrap();
        assert_eq!(comparison.outcome, outcome);
        assert!((change.low - low).abs() < 0.2, "{change:?}");
        assert!(
            !compare(&one_cell(STEADY), &new, P90_RULE, &[]).unwrap().cells[0].checks[0]
                .with_sensor_error
        );
    }
}

#[test]
fn each_kind_of_mismatch_is_refused_unless_it_is_allowed() {
    let real = in_each_run(one_cell(STEADY), |run| run["simulated"] = json!(false))
        .edit_json("study.json", |study| study["cells"][0]["simulated"] = json!(false));
    let usb3 = in_each_run(one_cell(STEADY), |run| {
        run["devices"][0]["link"] = json!({"port": "2-1", "hubs": [], "speed_mbps": 5000})
    });
    let usb2 = in_each_run(one_cell(STEADY), |run| {
        run["devices"][0]["link"] = json!({"port": "1-1", "hubs": [], "speed_mbps": 480})
    });
    let with_data_hash = |digit: &str| {
        one_cell(STEADY).edit_json("study.json", |study| {
            study["cells"][0]["inputs"] = json!({"data": digit.repeat(64)})
        })
    };
    let changed = |change| in_each_run(one_cell(STEADY), change);
    let cases = [
        (Mismatch::Simulated, one_cell(STEADY), real),
        (Mismatch::Links, usb3, usb2),
        (
            Mismatch::Links,
            one_cell(STEADY),
            changed(|run| run["hosts"]["pi"]["hostname"] = json!("desk")),
        ),
        (Mismatch::Data, with_data_hash("a"), with_data_hash("b")),
        (Mismatch::Data, one_cell(STEADY), changed(|run| run["data"]["folder"] = json!(null))),
        (
            Mismatch::Scope,
            one_cell(STEADY),
            changed(|run| run["sensors"][0]["scope"] = json!("host")),
        ),
        (
            Mismatch::Load,
            one_cell(STEADY),
            with_key(one_cell(STEADY), "scenario", json!("MultiStream")),
        ),
    ];
    for (mismatch, old, new) in cases {
        let others: Vec<_> =
            Mismatch::VARIANTS.iter().copied().filter(|other| *other != mismatch).collect();
        let fault = compare(&old, &new, "power_avg_w>+5%", &others).unwrap_err();
        assert!(fault.help.ends_with(&format!("--allow {mismatch}")), "{fault:?}");
        let allowed = compare(&old, &new, "power_avg_w>+5%", &[mismatch]).unwrap();
        assert_eq!(allowed.outcome, Outcome::Pass);
        assert!(fault.message.ends_with(&allowed.cells[0].differences[0]), "{allowed:?}");
    }
}

#[test]
fn a_single_repeat_is_refused_except_for_a_rule_on_accuracy() {
    for (old, new) in [(one_cell(&[0]), one_cell(STEADY)), (one_cell(STEADY), one_cell(&[0]))] {
        assert!(compare(&old, &new, P90_RULE, &[]).unwrap_err().message.contains("one repeat"));
        assert_eq!(compare(&old, &new, "top1<-5%", &[]).unwrap().outcome, Outcome::Pass);
    }
}

#[test]
fn different_loads_that_wattrig_chose_are_refused_if_they_could_hide_a_change() {
    let offline = |folder| with_key(folder, "scenario", json!("Offline"));
    let shorter = || {
        let drop_last_query = |folder: FolderCopy, run| {
            folder
                .replace(&format!("runs/{run}/events.jsonl"), "10994990000", "10984980000")
                .drop_lines(&format!("runs/{run}/queries.csv"), 100..101)
        };
        offline(["0-0", "0-1"].into_iter().fold(one_cell(&[0, 0]), drop_last_query))
    };
    let old = offline(one_cell(STEADY));
    let new = shorter();
    let fault = compare(&old, &new, P90_RULE, &[]).unwrap_err();
    let want = "is Offline with 100 samples, and the candidate Offline with 99 samples";
    assert!(fault.message.ends_with(want), "{fault:?}");
    assert!(fault.help.contains("`throughput_per_s`"));
    assert!(compare(&new, &shorter(), P90_RULE, &[]).is_ok());
    assert!(compare(&old, &new, "throughput_per_s<-5%", &[]).is_ok());
    let without_rules = Comparison::new(&old.open(), &new.open(), &[], &[]).unwrap();
    assert!(without_rules.cells[0].checks.iter().all(|check| !check.name().starts_with("latency")));

    // The study does not set `target_qps`, so each rate counts as chosen by wattrig.
    let server = |rate: f64| {
        (0..3).fold(with_key(one_cell(STEADY), "scenario", json!("Server")), |folder, repeat| {
            folder.edit_json(&format!("runs/0-{repeat}/run.json"), |run| {
                run["performance"]["scenario"] = json!({"name": "Server", "target_qps": rate, "latency_bound_ns": 10_000_000, "percentile": 0.99});
            })
        })
    };
    let fault_for = |new| compare(&server(180.0), &new, "power_avg_w>+5%", &[]).err();
    assert!(fault_for(server(110.0)).unwrap().message.ends_with("the candidate Server at 110/s"));
    assert!(fault_for(with_key(server(180.0), "target_qps", json!(180))).is_none());
    let peak_fault = fault_for(with_key(server(180.0), "mode", json!("peak"))).unwrap();
    assert!(peak_fault.message.ends_with("the candidate Server (peak search)"), "{peak_fault:?}");
    assert!(peak_fault.help.contains("`mode`"));
}

#[test]
fn a_wide_interval_gets_advice_to_use_more_repeats_or_more_images() {
    for (rule, advice) in [(P90_RULE, "more repeats"), ("top1<-1%", "more images")] {
        let comparison =
            compare(&one_cell(STEADY), &one_cell(&[100, 500, 900]), rule, &[]).unwrap();
        assert!(comparison.cells[0].checks[0].to_string().contains(advice), "{comparison:?}");
    }
}

/// The stored folder has no key `polling`, which must count as `false`.
#[test]
fn polling_is_a_difference_even_if_the_baseline_lacks_the_key() {
    let with_polling = |polling: bool| with_key(one_cell(STEADY), "polling", polling.into());
    let differences =
        |old, new| compare(&old, &new, P90_RULE, &[]).unwrap().cells.remove(0).differences;
    assert!(differences(one_cell(STEADY), with_polling(false)).is_empty());
    for old in [one_cell(STEADY), with_polling(false)] {
        assert_eq!(differences(old, with_polling(true)), ["`polling` was false, and is true"]);
    }
}
