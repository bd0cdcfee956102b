//! Tests paired comparisons, which compare two accuracies sample by sample. The answers are made
//! up.

use std::fmt::Write;

use serde_json::{Value, json};
use strum::VariantArray;
use wattrig_report::compare::{Comparison, Mismatch};

use crate::copy::{FolderCopy, assert_near};
use crate::repeats::{CellSpec, study};
use crate::report::section;

/// Groups of equal answers, as (number of samples, predicted label). The correct label is always 0.
type Answers = &'static [(usize, u32)];

const FLOAT: Answers = &[(120, 0), (80, 1)];
/// Compared with [`FLOAT`], 10 answers become wrong, 1 becomes right, and 5 change to another wrong
/// label.
const QUANTIZED: Answers = &[(110, 0), (10, 1), (1, 0), (5, 2), (74, 1)];

/// Returns a folder with a cell for each (model, target, answers). All cells have the same data
/// set, but each has different input tensors.
fn scored(cells: &[(&str, &str, Answers)]) -> FolderCopy {
    let planned: Vec<CellSpec> =
        cells.iter().map(|&(model, target, _)| (model, target, 1, &[0][..])).collect();
    let mut folder = study(&planned);
    for (index, (.., answers)) in cells.iter().enumerate() {
        folder = with_answers(folder, index, answers, 1);
        folder = with_digest(folder, index, json!({"data": "a".repeat(64)}));
    }
    folder
}

fn with_answers(
    folder: FolderCopy,
    cell: usize,
    answers: Answers,
    label_offset: u32,
) -> FolderCopy {
    let mut samples = "sample_index,file,label,sha256,preprocess_ns\n".to_owned();
    let mut outputs =
        "sample,sample_index,class1,class2,class3,class4,class5,postprocess_ns\n".to_owned();
    let labels = answers.iter().flat_map(|&(count, label)| vec![label; count]);
    for (index, label) in labels.enumerate() {
        let tensor = 1000 * cell + 10 * answers.len() + index;
        writeln!(samples, "{index},{index}.jpg,0,{tensor:064},{label_offset}").unwrap();
        writeln!(outputs, "{index},{index},{},{label_offset},,,,1", label + label_offset).unwrap();
    }
    folder
        .edit(&format!("runs/{cell}-0/accuracy/samples.csv"), |_| samples)
        .edit(&format!("runs/{cell}-0/accuracy/outputs.csv"), |_| outputs)
        .edit_json(&format!("runs/{cell}-0/run.json"), |run| {
            run["data"]["samples"] = json!(200);
            run["data"]["scoring"]["label_offset"] = json!(label_offset);
        })
}

fn with_digest(folder: FolderCopy, cell: usize, inputs: Value) -> FolderCopy {
    folder.edit_json("study.json", |study| study["cells"][cell]["inputs"] = inputs)
}

/// Returns the paired comparisons (the field `paired`) of each cell.
fn paired(folder: &FolderCopy) -> Vec<Value> {
    let results = wattrig_analysis::study::analyse(&folder.open()).unwrap();
    results.cells.iter().map(|cell| json!(cell.paired)).collect()
}

fn compare(old: &FolderCopy, new: &FolderCopy, rule: &str) -> Comparison {
    let allowed = Mismatch::VARIANTS;
    Comparison::new(&old.open(), &new.open(), &[rule.parse().unwrap()], allowed).unwrap()
}

fn first_check(comparison: &Comparison) -> Value {
    json!(comparison.cells[0].checks[0])
}

#[test]
fn a_quantized_model_gets_its_paired_difference_and_its_changed_answers() {
    let both_models = || scored(&[("float", "cpu", FLOAT), ("quantized", "stick", QUANTIZED)]);
    // In the second folder, the quantized model has no background class. Its answers are the same,
    // but its class numbers are lower by 1.
    for folder in [both_models(), with_answers(both_models(), 1, QUANTIZED, 0)] {
        let cells = paired(&folder);
        assert_eq!(cells[0], json!([]));
        let comparison = &cells[1][0];
        assert_eq!(comparison["against"], json!({"cell": 0}));
        assert_eq!(
            comparison["answers"],
            json!({"samples": 200, "changed": 16, "right_to_wrong": 10, "wrong_to_right": 1, "wrong_to_other_wrong": 5})
        );
        // The interval's limits come from scipy, by a numerical search of the constrained
        // likelihood.
        let want =
            [("baseline", 0.6), ("value", -0.045), ("low", -0.085_317_75), ("high", -0.015_588_03)];
        for (field, want) in want {
            assert_near(&comparison["differences"]["top1"][field], want, field);
        }
        assert_eq!(comparison["differences"]["top5"]["right_to_wrong"], 0);
        let text = section(&folder, "paired");
        let row = "simulated cell 0 top-1 55.5% from 60.0% -4.50 (-8.54 to -1.55) 10 1 5 16 of 200";
        assert!(text.contains(row), "{text}");
    }
}

#[test]
fn the_paired_interval_finds_a_winner_that_the_unpaired_one_cannot() {
    let two_targets = || scored(&[("net", "cpu", FLOAT), ("net", "stick", QUANTIZED)]);
    let text = section(&two_targets(), "answer");
    assert!(text.contains("most accurate cpu"), "{text}");
    assert!(text.contains("ahead of stick at its best, 55.5%: +4.50 points"), "{text}");

    let without_hashes = with_digest(with_digest(two_targets(), 0, json!({})), 1, json!({}));
    assert!(section(&without_hashes, "answer").contains("most accurate: no clear winner"));
}

#[test]
fn a_rule_is_judged_by_the_paired_interval() {
    let old = scored(&[("net", "stick", FLOAT)]);
    let comparison = compare(&old, &scored(&[("net", "stick", QUANTIZED)]), "top1<-1%");
    let check = first_check(&comparison);
    assert_eq!([&check["outcome"], &check["interval"]], ["regression", "paired"]);
    assert_eq!([&check["right_to_wrong"], &check["wrong_to_right"]], [10, 1]);
    assert_near(&check["change_percent"]["value"], -7.5, "the change");
    assert_near(&check["change_percent"]["high"], -2.656_423, "its limit");
    assert_near(&check["change_points"]["value"], -4.5, "the points");
    let junit = comparison.to_junit();
    assert!(junit.contains("paired); -4.50 points (-8.54 to -1.55); 10 right to wrong"), "{junit}");
    assert!(junit.contains("16 of 200 answers changed"), "{junit}");
}

#[test]
fn samples_that_may_differ_are_not_paired() {
    const SAMPLES: &str = "runs/0-0/accuracy/samples.csv";
    let old = scored(&[("net", "stick", FLOAT)]);
    let new = || scored(&[("net", "stick", QUANTIZED)]);
    let cases = [
        ("other files", with_digest(new(), 0, json!({"data": "b".repeat(64)}))),
        ("no hash of the files, and other tensors", with_digest(new(), 0, json!({}))),
        ("another label", new().replace(SAMPLES, "199.jpg,0,", "199.jpg,7,")),
        (
            "another part of the data",
            new().replace(SAMPLES, "\n199,", "\n200,").replace(
                "runs/0-0/accuracy/outputs.csv",
                "\n199,199,",
                "\n199,200,",
            ),
        ),
    ];
    for (case, new) in cases {
        let comparison = compare(&old, &new, "top1<-1%");
        let check = first_check(&comparison);
        assert_eq!([&check["outcome"], &check["interval"]], ["pass", "unpaired"], "{case}");
        assert!(check["change_points"].is_null(), "{case}");
        assert!(comparison.cells[0].answers.is_none(), "{case}");
        assert!(comparison.to_junit().contains(", unpaired)"), "{case}");
    }
}

#[test]
fn records_with_no_hash_of_their_data_are_paired_by_their_tensors() {
    assert_eq!(
        first_check(&compare(&FolderCopy::new(), &FolderCopy::new(), "top1<-1%"))["interval"],
        "paired"
    );
}

#[test]
fn a_void_accuracy_is_not_paired() {
    let folder = scored(&[("net", "a", FLOAT), ("net", "b", FLOAT), ("net", "c", QUANTIZED)]);
    let cells = paired(&folder.drop_lines("runs/0-0/accuracy/outputs.csv", 9..10));
    assert_eq!(cells[..2], [json!([]), json!([])]);
    assert_eq!(cells[2][0]["against"], json!({"cell": 1}));
}

#[test]
fn a_cell_is_compared_with_its_models_first_cell_and_equal_results_share_a_row() {
    let folder = scored(&[
        ("small", "cpu", FLOAT),
        ("large", "cpu", FLOAT),
        ("large", "a", QUANTIZED),
        ("large", "b", QUANTIZED),
        ("large", "c", QUANTIZED),
        ("large-int8", "a", QUANTIZED),
    ]);
    let baselines = paired(&folder).into_iter().map(|all| {
        Value::from_iter(all.as_array().unwrap().iter().map(|one| one["against"]["cell"].clone()))
    });
    assert_eq!(Value::from_iter(baselines), json!([[], [0], [1], [1], [1], [0, 1]]));
    let text = section(&folder, "paired");
    assert!(text.contains("large simulated cells 2 to 4 large on cpu"), "{text}");
    assert_eq!(text.matches("of 200").count(), 4, "{text}");
}

#[test]
fn a_cell_is_paired_with_its_stored_reference_device() {
    // After this edit, only the reference device answers the first of the six images correctly.
    let folder = FolderCopy::of("format-1-workloads").replace(
        "runs/3-0/reference/outputs.csv",
        "0,0,2,0,1,",
        "0,0,0,2,1,",
    );
    let comparison = &paired(&folder)[3][0];
    assert!(comparison["against"]["reference"].is_string(), "{comparison}");
    assert_eq!(
        [&comparison["answers"]["changed"], &comparison["answers"]["right_to_wrong"]],
        [1, 1]
    );
    assert_near(&comparison["differences"]["top1"]["value"], -1.0 / 6.0, "the difference");
    assert!(section(&folder, "paired").contains("top-1 0.0% from 16.7% -16.67"));
}

#[test]
fn every_workload_is_paired() {
    let stored = || FolderCopy::of("format-1-workloads");
    let answers = |cell| format!("runs/{cell}-0/accuracy/answers.jsonl");
    let changed = stored()
        // Removing the wrong box raises the mAP from 0.75 to 1.
        .replace(&answers(0), r#"{"class":3,"score":0.7,"corners":[0.0,0.0,1.0,1.0]}"#, "")
        // The two missing words raise the BLEU score from exp(-0.25) to 1.
        .replace(&answers(1), "E F G H", "E F G H I J")
        // One of the six samples is now outside the tolerance.
        .replace(&answers(2), "[3.5,", "[4.5,");
    let want = [(0, 25.0), (1, 100.0 * (1.0 - (-0.25_f64).exp())), (2, -100.0 / 6.0)];
    for ((cell, points), name) in want.into_iter().zip(["map", "bleu", "within_tolerance"]) {
        let pair = json!(compare(&stored(), &changed, &format!("{name}<-1%")).cells[cell]);
        assert_eq!(pair["checks"][0]["interval"], "paired", "{name}");
        assert_near(&pair["checks"][0]["change_points"]["value"], points, name);
        assert_eq!(pair["answers"]["changed"], 1, "{name}");
    }
}

#[test]
fn detectors_that_differ_only_in_their_label_offset_have_no_changed_answer() {
    const ANSWERS: &str = "runs/0-0/accuracy/answers.jsonl";
    let shifted = FolderCopy::of("format-1-workloads")
        .edit_json("runs/0-0/run.json", |run| run["data"]["scoring"]["label_offset"] = json!(-1))
        .replace(ANSWERS, r#""class":2"#, r#""class":1"#)
        .replace(ANSWERS, r#""class":3"#, r#""class":2"#);
    let pair = json!(compare(&FolderCopy::of("format-1-workloads"), &shifted, "map<-1%").cells[0]);
    assert_eq!(pair["answers"]["changed"], 0);
    // Each resample has the same images on both sides, so it shows no difference. The interval is
    // then Wilson's limit for no event in n trials: z² / (n + z²), with z = 1.96.
    let images = pair["answers"]["samples"].as_f64().unwrap();
    let limit = 100.0 * 3.841_459 / (images + 3.841_459);
    let change = &pair["checks"][0]["change_points"];
    assert_eq!(change["value"], 0.0);
    assert!((change["high"].as_f64().unwrap() - limit).abs() < 1e-4, "{change}");
    assert!((change["low"].as_f64().unwrap() + limit).abs() < 1e-4, "{change}");
}
