//! Tests that published classifiers get the same top-1 accuracy in wattrig as in their own
//! frameworks. No preprocessing key is set, so wattrig must use each model's configuration file.

use std::process::Command;

use super::{PYTORCH, SCORED};
use crate::support::python::{PIP_INSTALL, in_repository, install_once, run_checked};
use crate::support::{Bench, codes, metric};

const EXPORTERS: &str = "onnxscript==0.7.2 timm==1.0.32 torchvision==0.29.2";
const CLASSIFIERS: [&str; 3] =
    ["timm/mobilenetv3_small_100.lamb_in1k", "timm/efficientnet_b0.ra_in1k", "microsoft/resnet-18"];

#[test]
#[ignore = "heavy"]
fn a_classifier_scores_as_in_its_own_framework() {
    let bench = Bench::untimed().with_data();
    let packages = install_once(&format!("{PYTORCH} {EXPORTERS}"), PIP_INSTALL);
    for (number, name) in CLASSIFIERS.into_iter().enumerate() {
        let mut python = Command::new("python3");
        python.arg(in_repository("tests/e2e/workloads/frameworks/published.py"));
        python.args([name, &number.to_string()]).current_dir(bench.path(""));
        let printed =
            run_checked(python.env("PYTHONPATH", &packages).env("HF_HUB_DISABLE_TELEMETRY", "1"));
        let theirs: f64 = printed.lines().last().unwrap().parse().unwrap();

        let run = format!("bench {number}/model.onnx --data data/classification {SCORED}");
        bench.run(&format!("{run} -o out{number}")).expect(0);
        let cell = bench.cell(&format!("out{number}"));
        let ours = metric(&cell, "top1");
        println!("{name}: top-1 {ours}; its framework's {theirs}");
        assert!((ours - theirs).abs() <= 0.01 && codes(&cell).is_empty(), "{cell}");
    }
}
