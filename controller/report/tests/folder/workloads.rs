//! Tests the score of each workload, on the results folder `format-1-workloads/`. Its four cells
//! are small enough to calculate by hand. Never change that folder: it proves that the records of
//! every workload can still be read.

use serde_json::Value;

use crate::copy::{FolderCopy, assert_near};

fn cells(folder: &FolderCopy) -> Value {
    folder.derive().unwrap();
    serde_json::from_str::<Value>(&folder.read("results.json")).unwrap()["cells"].take()
}

#[test]
fn every_score_has_the_calculated_value() {
    let cells = cells(&FolderCopy::of("format-1-workloads"));
    let want = [
        // One category has only a correct box, so its average precision is 1. The other has a wrong
        // box with a higher score than its correct box, which gives 0.5.
        (0, "map", 0.75),
        // Every n-gram is correct, but the answers have 8 words and the references have 10. So the
        // score is BLEU's penalty for short answers.
        (1, "bleu", (1.0 - 10.0 / 8.0_f64).exp()),
        // One of the six samples fails, because it has an expected value that is infinite.
        (2, "within_tolerance", 5.0 / 6.0),
        // The red and blue channels are swapped, also for the reference device.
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
fn a_missing_answer_voids_the_score_and_missing_ground_truth_damages_the_run() {
    for (cell, name) in [(0, "map"), (1, "bleu"), (2, "within_tolerance")] {
        let without = |file| {
            FolderCopy::of("format-1-workloads")
                .drop_lines(&format!("runs/{cell}-0/accuracy/{file}"), 0..1)
        };
        let cell = &cells(&without("answers.jsonl"))[cell];
        assert!(cell["metrics"][name].get("value").unwrap().is_null(), "{name}");
        assert_eq!(cell["findings"][0]["code"], "answers-missing");
        assert!(without("truth.jsonl").damage_message().contains("truth.jsonl"));
    }
}

#[test]
fn integers_get_no_tolerance_and_shapes_must_agree() {
    let folder = || FolderCopy::of("format-1-workloads");
    let truth = "runs/2-0/accuracy/truth.jsonl";
    let slightly_off = || folder().replace(truth, "[3.5,", "[3.501,");
    let cases = [
        (slightly_off(), 5.0),
        (slightly_off().replace(truth, "false,\"numbers\":[3.501", "true,\"numbers\":[3.501"), 4.0),
        (folder().replace(truth, "\"shape\":[2]", "\"shape\":[2,1]"), 5.0),
        (folder().replace(truth, "\"shape\":[2]", "\"shape\":[2,2]"), 0.0),
    ];
    for (folder, right_count) in cases {
        assert_near(
            &cells(&folder)[2]["metrics"]["within_tolerance"]["value"],
            right_count / 6.0,
            "the share",
        );
    }
}
