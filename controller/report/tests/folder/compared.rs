//! The gate, on folders whose latencies are known: a p90 of 4.9 ms, and each run's delay.

use serde_json::json;
use strum::VariantArray;
use wattrig_report::compare::{Comparison, Mismatch, Outcome, Rule};
use wattrig_types::Fault;

use crate::copy::Copy;
use crate::repeats::study;

const SLOWER: &str = "latency_p90_ns>+5%";
const STEADY: &[i64] = &[0, 10, 20];

fn one(delays: &[i64]) -> Copy {
    study(&[("net", "stick", 1, delays)])
}

fn in_each_run(folder: Copy, change: fn(&mut serde_json::Value)) -> Copy {
    (0..3).fold(folder, |folder, repeat| {
        folder.edit_json(&format!("runs/0-{repeat}/run.json"), change)
    })
}

fn planned(folder: Copy, key: &str, value: serde_json::Value) -> Copy {
    folder.with_key(0, key, value)
}

fn compare(old: &Copy, new: &Copy, rule: &str, allowed: &[Mismatch]) -> Result<Comparison, Fault> {
    Comparison::new(&old.open(), &new.open(), &[rule.parse::<Rule>().unwrap()], allowed)
}

#[test]
fn only_a_whole_interval_beyond_the_limit_fails_and_nothing_absent_passes() {
    let lost_a_run = one(STEADY);
    std::fs::remove_dir_all(lost_a_run.0.path().join("runs/0-1")).unwrap();
    let clipped = |folder: Copy| folder.replace("runs/0-1/power.csv", "0.6,false", "0.6,true");
    let cases = [
        ("the same", one(STEADY), SLOWER, Outcome::Pass),
        ("4% slower", one(&[196, 206, 216]), SLOWER, Outcome::Pass),
        ("10% slower", one(&[490, 500, 510]), SLOWER, Outcome::Regression),
        ("10% slower, in noise", one(&[100, 500, 900]), SLOWER, Outcome::Pass),
        ("10% faster", one(&[-490, -500, -510]), SLOWER, Outcome::Pass),
        ("a fall", one(&[-490, -500, -510]), "latency_p90_ns<-5%", Outcome::Regression),
        ("a run is missing", lost_a_run, SLOWER, Outcome::Missing),
        ("another cell", study(&[("net", "stick", 2, STEADY)]), SLOWER, Outcome::Missing),
        (
            "a cell more",
            study(&[("net", "stick", 1, STEADY), ("other", "stick", 1, STEADY)]),
            SLOWER,
            Outcome::Missing,
        ),
        ("invalid in another metric", clipped(one(STEADY)), SLOWER, Outcome::Invalid),
        ("invalid, and slower", clipped(one(&[490, 500, 510])), SLOWER, Outcome::Regression),
        ("never measured", one(STEADY), "tops<-5%", Outcome::Invalid),
    ];
    for (case, new, rule, want) in cases {
        let comparison = compare(&one(STEADY), &new, rule, &[]).unwrap();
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
    let comparison = compare(&old, &new, SLOWER, &[]).unwrap();
    assert_eq!((comparison.outcome, comparison.cells[0].candidate), (Outcome::Pass, Some(1)));
}

#[test]
fn swept_images_are_matched_by_their_contents_and_failing_that_by_their_paths() {
    let of_data = |data: [(&str, &str); 2]| {
        study(&[("net", "stick", 1, STEADY); 2]).edit_json("study.json", |study| {
            study["varied"] = json!(["data"]);
            for (index, (path, digit)) in data.into_iter().enumerate() {
                study["cells"][index]["params"]["data"] = json!(path);
                study["cells"][index]["inputs"] = json!({"data": digit.repeat(64)});
            }
        })
    };
    let old = of_data([("day", "a"), ("night", "b")]);
    let partners = |new, allowed| {
        let cells = compare(&old, &of_data(new), SLOWER, allowed).unwrap().cells;
        cells.iter().map(|pair| pair.candidate).collect::<Vec<_>>()
    };
    assert_eq!(partners([("ci/night", "b"), ("ci/day", "a")], &[]), [Some(1), Some(0)]);
    assert_eq!(partners([("night", "c"), ("ci/day", "a")], &[Mismatch::Data]), [Some(1), Some(0)]);
}

#[test]
fn another_device_under_the_same_name_is_noted_and_nothing_else() {
    let new = in_each_run(one(STEADY), |run| run["devices"][0]["kind"] = json!("ncs2"));
    let notes = compare(&one(STEADY), &new, SLOWER, &[]).unwrap().cells.remove(0).differences;
    assert!(matches!(&notes[..], [note] if note.ends_with(", and is ncs2")), "{notes:?}");
}

#[test]
fn a_sensors_error_counts_only_where_the_sensors_differ() {
    let hungrier = || {
        (0..3).fold(one(STEADY), |folder, repeat| {
            folder.replace(&format!("runs/0-{repeat}/power.csv"), ",5.0,", ",5.35,")
        })
    };
    let other_sensor =
        in_each_run(hungrier(), |run| run["sensors"][0]["description"] = json!("another"));
    let other_lab =
        in_each_run(hungrier(), |run| run["hosts"]["meter"]["hostname"] = json!("other"));
    // 7% more. An edge of the phase leaves each side a standard uncertainty of 0.29%: a step of 1 W
    // within half a window of 20 ms, in 2 J. A sensor that may be 2% off has one of 0.71%.
    let low = |percent: f64| 100.0 * (1.07 / (1.96 * 2_f64.sqrt() * percent / 100.0).exp() - 1.0);
    for (new, outcome, low) in [
        (hungrier(), Outcome::Regression, low(0.29)),
        (other_lab, Outcome::Pass, low(0.29_f64.hypot(0.71))),
        (other_sensor, Outcome::Pass, low(0.29_f64.hypot(0.71))),
    ] {
        let comparison = compare(&one(STEADY), &new, "power_avg_w>+5%", &[]).unwrap();
        let change = comparison.cells[0].checks[0].change_percent.unwrap();
        assert_eq!(comparison.outcome, outcome);
        assert!((change.low - low).abs() < 0.2, "{change:?}");
        assert!(
            !compare(&one(STEADY), &new, SLOWER, &[]).unwrap().cells[0].checks[0].with_sensor_error
        );
    }
}

#[test]
fn what_is_unlike_is_refused_until_it_is_allowed() {
    let real = in_each_run(one(STEADY), |run| run["simulated"] = json!(false))
        .edit_json("study.json", |study| study["cells"][0]["simulated"] = json!(false));
    let usb3 = in_each_run(one(STEADY), |run| {
        run["devices"][0]["link"] = json!({"port": "2-1", "hubs": [], "speed_mbps": 5000})
    });
    let usb2 = in_each_run(one(STEADY), |run| {
        run["devices"][0]["link"] = json!({"port": "1-1", "hubs": [], "speed_mbps": 480})
    });
    let hashed = |digit: &str| {
        one(STEADY).edit_json("study.json", |study| {
            study["cells"][0]["inputs"] = json!({"data": digit.repeat(64)})
        })
    };
    let changed = |change| in_each_run(one(STEADY), change);
    let cases = [
        (Mismatch::Simulated, one(STEADY), real),
        (Mismatch::Links, usb3, usb2),
        (
            Mismatch::Links,
            one(STEADY),
            changed(|run| run["hosts"]["pi"]["hostname"] = json!("desk")),
        ),
        (Mismatch::Data, hashed("a"), hashed("b")),
        (Mismatch::Data, one(STEADY), changed(|run| run["data"]["folder"] = json!(null))),
        (Mismatch::Scope, one(STEADY), changed(|run| run["sensors"][0]["scope"] = json!("host"))),
        (Mismatch::Load, one(STEADY), planned(one(STEADY), "scenario", json!("MultiStream"))),
    ];
    for (unlike, old, new) in cases {
        let others: Vec<_> =
            Mismatch::VARIANTS.iter().copied().filter(|other| *other != unlike).collect();
        let fault = compare(&old, &new, "power_avg_w>+5%", &others).unwrap_err();
        assert!(fault.help.ends_with(&format!("--allow {unlike}")), "{fault:?}");
        let allowed = compare(&old, &new, "power_avg_w>+5%", &[unlike]).unwrap();
        assert_eq!(allowed.outcome, Outcome::Pass);
        assert!(fault.message.ends_with(&allowed.cells[0].differences[0]), "{allowed:?}");
    }
}

#[test]
fn one_repeat_is_refused_but_for_an_accuracy() {
    for (old, new) in [(one(&[0]), one(STEADY)), (one(STEADY), one(&[0]))] {
        assert!(compare(&old, &new, SLOWER, &[]).unwrap_err().message.contains("one repeat"));
        assert_eq!(compare(&old, &new, "top1<-5%", &[]).unwrap().outcome, Outcome::Pass);
    }
}

#[test]
fn a_load_that_was_fitted_to_its_target_is_refused_where_it_would_hide_a_change() {
    let offline = |folder| planned(folder, "scenario", json!("Offline"));
    let shorter = || {
        let lose_last = |folder: Copy, run| {
            folder
                .replace(&format!("runs/{run}/events.jsonl"), "10994990000", "10984980000")
                .drop_lines(&format!("runs/{run}/queries.csv"), 100..101)
        };
        offline(["0-0", "0-1"].into_iter().fold(one(&[0, 0]), lose_last))
    };
    let old = offline(one(STEADY));
    let new = shorter();
    let fault = compare(&old, &new, SLOWER, &[]).unwrap_err();
    assert!(
        fault.message.ends_with("is Offline of 100, and the candidate Offline of 99"),
        "{fault:?}"
    );
    assert!(fault.help.contains("`throughput_per_s`"));
    assert!(compare(&new, &shorter(), SLOWER, &[]).is_ok());
    assert!(compare(&old, &new, "throughput_per_s<-5%", &[]).is_ok());
    let unruled = Comparison::new(&old.open(), &new.open(), &[], &[]).unwrap();
    assert!(unruled.cells[0].checks.iter().all(|check| !check.name().starts_with("latency")));

    // The study names no rate, so each is one that wattrig chose.
    let server = |rate: f64| {
        (0..3).fold(planned(one(STEADY), "scenario", json!("Server")), |folder, repeat| {
            folder.edit_json(&format!("runs/0-{repeat}/run.json"), |run| {
                run["performance"]["scenario"] = json!({"name": "Server", "target_qps": rate, "latency_bound_ns": 10_000_000, "percentile": 0.99});
            })
        })
    };
    let judge = |new| compare(&server(180.0), &new, "power_avg_w>+5%", &[]).err();
    assert!(judge(server(110.0)).unwrap().message.ends_with("the candidate Server at 110/s"));
    assert!(judge(planned(server(180.0), "target_qps", json!(180))).is_none());
    let searched = judge(planned(server(180.0), "mode", json!("peak"))).unwrap();
    assert!(searched.message.ends_with("the candidate Server (peak search)"), "{searched:?}");
    assert!(searched.help.contains("`mode`"));
}

#[test]
fn a_wide_interval_is_put_down_to_repeats_or_to_images() {
    for (rule, lack) in [(SLOWER, "more repeats"), ("top1<-1%", "more images")] {
        let comparison = compare(&one(STEADY), &one(&[100, 500, 900]), rule, &[]).unwrap();
        assert!(comparison.cells[0].checks[0].to_string().contains(lack), "{comparison:?}");
    }
}

/// These folders are from before there was such a key.
#[test]
fn polling_is_a_difference_even_from_a_release_that_lacks_it() {
    let with = |polling: bool| planned(one(STEADY), "polling", polling.into());
    let differences =
        |old, new| compare(&old, &new, SLOWER, &[]).unwrap().cells.remove(0).differences;
    assert!(differences(one(STEADY), with(false)).is_empty());
    for old in [one(STEADY), with(false)] {
        assert_eq!(differences(old, with(true)), ["`polling` was false, and is true"]);
    }
}
