//! `format-1-workloads/` is the promise that the records of every workload keep opening: never
//! change it. Its four cells are small enough to work out on paper.

use serde_json::Value;

use crate::copy::{Copy, assert_near};

fn cells(folder: &Copy) -> Value {
    folder.derive().unwrap();
    serde_json::from_str::<Value>(&folder.read("results.json")).unwrap()["cells"].take()
}

#[test]
fn every_score_is_what_arithmetic_gives() {
    let cells = cells(&Copy::of("format-1-workloads"));
    let want = [
        // One category is found at once, and the other after a surer box that is wrong.
        (0, "map", 0.75),
        // Every n-gram is right, but there are 8 words for 10.
        (1, "bleu", (1.0 - 10.0 / 8.0_f64).exp()),
        // One is expected to be infinite.
        (2, "within_tolerance", 5.0 / 6.0),
        // Red and blue are swapped, on the reference too.
        (3, "top1", 0.0),
        (3, "reference_accuracy", 0.0),
        (3, "agreement", 1.0),
    ];
    for (cell, name, value) in want {
        assert_near(&cells[cell]["metrics"][name]["value"], value, name);
    }
    assert_eq!([&cells[2]["valid"], &cells[3]["valid"]], [false, true]);
    assert_eq!(cells[3]["findings"][0]["help"], "--set channel_order=bgr");
}

#[test]
fn a_lost_answer_voids_the_score_and_a_lost_truth_is_damage() {
    for (cell, name) in [(0, "map"), (1, "bleu"), (2, "within_tolerance")] {
        let without = |file| {
            Copy::of("format-1-workloads")
                .drop_lines(&format!("runs/{cell}-0/accuracy/{file}"), 0..1)
        };
        let cell = &cells(&without("answers.jsonl"))[cell];
        assert!(cell["metrics"][name].get("value").unwrap().is_null(), "{name}");
        assert_eq!(cell["findings"][0]["code"], "answers-missing");
        assert!(without("truth.jsonl").damage().contains("truth.jsonl"));
    }
}

#[test]
fn integers_get_no_tolerance_and_shapes_must_agree() {
    let folder = || Copy::of("format-1-workloads");
    let truth = "runs/2-0/accuracy/truth.jsonl";
    let nudged = || folder().replace(truth, "[3.5,", "[3.501,");
    let cases = [
        (nudged(), 5.0),
        (nudged().replace(truth, "false,\"numbers\":[3.501", "true,\"numbers\":[3.501"), 4.0),
        (folder().replace(truth, "\"shape\":[2]", "\"shape\":[2,1]"), 5.0),
        (folder().replace(truth, "\"shape\":[2]", "\"shape\":[2,2]"), 0.0),
    ];
    for (folder, right) in cases {
        assert_near(
            &cells(&folder)[2]["metrics"]["within_tolerance"]["value"],
            right / 6.0,
            "the share",
        );
    }
}
