//! Tests paired accuracy: a float model and its quantized version are compared on the same images.

use serde_json::{Value, json};

use crate::support::Bench;

const FLOAT: &str = "data/models/mobilenet_v1_0.5_160_float.onnx";
const QUANTIZED: &str = "data/models/mobilenet_v1_0.5_160_quant.tflite";

/// Counts the changed answers from the `predictions.csv` of two passes.
fn changes(bench: &Bench, baseline: &str, candidate: &str) -> Value {
    let labels: Vec<i64> = bench.column(&format!("{baseline}/predictions.csv"), "label");
    let old: Vec<i64> = bench.column(&format!("{baseline}/predictions.csv"), "top1");
    let new: Vec<i64> = bench.column(&format!("{candidate}/predictions.csv"), "top1");
    let changed = Vec::from_iter((0..labels.len()).filter(|&image| old[image] != new[image]));
    let lost = changed.iter().filter(|&&image| old[image] == labels[image]).count();
    let gained = changed.iter().filter(|&&image| new[image] == labels[image]).count();
    assert!(lost > 0 && gained > 0);
    json!({
        "samples": 500,
        "changed": changed.len(),
        "right_to_wrong": lost,
        "wrong_to_right": gained,
        "wrong_to_other_wrong": changed.len() - lost - gained,
    })
}

/// Returns the phrase that wattrig must print for `changes`.
fn expected_phrase(changes: &Value) -> String {
    format!(
        "{} of 500 answers changed: {} right to wrong, {} wrong to right",
        changes["changed"], changes["right_to_wrong"], changes["wrong_to_right"]
    )
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_study_a_reference_device_and_compare_all_report_paired_accuracy() {
    let bench = Bench::untimed().with_data();
    bench.install("tflite");
    let study = format!(
        "data = 'data/classification'\nmode = 'accuracy'\n\
         models.float.file = '{FLOAT}'\nmodels.quantized.file = '{QUANTIZED}'\n\
         sweep = [{{ model = 'float', device = 'cpu' }}, {{ model = 'quantized', device = 'tflite' }}]"
    );
    bench.write("twins.toml", study);
    let ended = bench.run("run twins.toml -o study").expect(0);
    let want = changes(&bench, "study/runs/0-0/accuracy", "study/runs/1-0/accuracy");
    ended.says(&["against float on cpu", &expected_phrase(&want)]);
    let in_study = bench.cells("study")[1]["paired"][0].take();
    assert_eq!(in_study["answers"], want);
    assert!(bench.read("study/report.html").contains("Accuracy on the same samples"));

    let scored = "--data data/classification --mode accuracy";
    let reference = format!("--set reference=cpu --set files.cpu={FLOAT}");
    bench.run(&format!("bench {QUANTIZED} -d tflite {scored} {reference} -o new")).expect(0);
    let with_reference = bench.cell("new")["paired"][0].take();
    assert_eq!(with_reference["against"], json!({"reference": "cpu"}));
    assert_eq!(
        with_reference["answers"],
        changes(&bench, "new/runs/0-0/reference", "new/runs/0-0/accuracy")
    );
    assert_eq!(with_reference["differences"], in_study["differences"]);

    bench.run(&format!("bench {FLOAT} -d cpu {scored} -o old")).expect(0);
    bench.run("compare old new").expect(0).says(&["paired)", &expected_phrase(&want)]);
    let printed = bench.run("compare old new --fail-if top1<-5% --json").expect(0).stdout;
    let pair = serde_json::from_str::<Value>(&printed).unwrap()["cells"][0].take();
    assert_eq!(pair["answers"], want);
    // The unpaired interval for these two models is 18% wide. Pairing must at least halve it.
    let change = &pair["checks"][0]["change_percent"];
    assert!(change["high"].as_f64().unwrap() - change["low"].as_f64().unwrap() < 9.0, "{change}");

    let manual = crate::manual::read("docs/results.md") + &crate::manual::read("docs/studies.md");
    for object in [
        &with_reference,
        &with_reference["answers"],
        &with_reference["differences"]["top1"],
        &pair,
        &pair["checks"][0],
    ] {
        for field in object.as_object().unwrap().keys() {
            assert!(manual.contains(&format!("`{field}`")), "`{field}` is not described");
        }
    }
}
