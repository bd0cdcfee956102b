//! Tests the example workers of `command` devices with the real PyTorch and TensorFlow. These tests
//! install about 7 GB and download models, so only `cargo xtask frameworks` runs them.

mod preparing;
mod published;

use std::process::Command;

use super::{SCORED, manifest, oracle};
use crate::support::agents::Agent;
use crate::support::python::{PIP_INSTALL, in_repository, install_once, run_checked};
use crate::support::{Bench, metric};

const PYTORCH: &str = "torch==2.16.0 transformers==5.27.1 sentencepiece==0.2.3";
const TENSORFLOW: &str = "tensorflow-cpu==2.22.1";

/// Installs the Python `packages`, starts the agent of `examples/command-lab`, and writes
/// `lab.toml` for it. The example's folder is linked into the bench's folder as `example`.
fn start_example_lab(bench: &Bench, packages: &str) -> Agent {
    bench.set_env("PYTHONPATH", install_once(packages, &PIP_INSTALL.replace(" --no-compile", "")));
    bench.set_env("WATTRIG_CACHE_DIR", bench.path("cache"));
    let example = in_repository("examples/command-lab");
    std::os::unix::fs::symlink(example, bench.path("example")).unwrap();
    let agent = Agent::spawn(
        &mut bench.command(&[], "agent --listen 127.0.0.1:0 --config example/agent.toml"),
    );
    bench.write(
        "lab.toml",
        bench.read("example/lab.toml").replace("127.0.0.1:7447", &agent.address),
    );
    agent
}

/// Downloads the example's models, with the commands that the manual gives.
fn download_pretrained(bench: &Bench) {
    let page = crate::manual::read("docs/command-devices.md");
    let lines =
        page.lines().filter(|line| line.starts_with("export HF_") || line.starts_with("hf "));
    let script = Vec::from_iter(lines).join("\n");
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("PATH=$PYTHONPATH/bin:$PATH\n{script}")]);
    run_checked(shell.env("PYTHONPATH", bench.variable("PYTHONPATH")));
}

/// Checks that `device` gives the same results for a model as the framework itself does.
///
/// The Python `script` must save the model as `file`, and set `results` to its outputs for `rows`.
/// `rows` holds all 6 combinations of 2 values of the input `a` and 3 values of the input `b`.
fn check_matches_framework(bench: &Bench, device: &str, file: &str, script: &str) {
    let data = "import itertools, os, numpy as np
a, b = (np.random.default_rng(n).normal(size=(n, 4)).astype('float32') for n in (2, 3))
os.makedirs('own/inputs', exist_ok=True); os.makedirs('own/expected', exist_ok=True)
np.save('own/inputs/0.npy', a); np.save('own/inputs/1.npy', b)
rows = [np.stack(side) for side in zip(*itertools.product(a, b))]";
    let script = format!("{data}\n{script}\nnp.save('own/expected/0.npy', results)");
    let mut python = Command::new("python3");
    run_checked(
        python
            .args(["-c", &script])
            .current_dir(bench.path(""))
            .env("PYTHONPATH", bench.variable("PYTHONPATH")),
    );
    let tensors =
        manifest(&["a:0 float32 [-1, 4]", "b:0 float32 [-1, 4]"], &["Identity:0 float32 [-1, 3]"]);
    bench.write("own.toml", format!("file = '{file}'\n{tensors}"));
    let flags =
        format!("--lab lab.toml -d {device} --data own {SCORED} --scenario Offline --set batch=6");
    let ended = bench.run(&format!("bench own.toml {flags} -o {file}.out")).expect(0);
    ended.says(&["within tolerance 100% (61 to 100, n = 6)"]);
    println!("{device} gives its own results for {file}");
}

#[test]
#[ignore = "heavy"]
fn timed_pytorch_runs_resnet_50_and_t5_and_an_exported_program() {
    let bench = Bench::timed().with_data();
    let _agent = start_example_lab(&bench, PYTORCH);
    download_pretrained(&bench);
    let flags = format!("--lab lab.toml -d torch {SCORED} --set timeout=4m");
    bench
        .run(&format!("bench example/resnet-50.toml --data data/classification {flags} -o resnet"))
        .expect(0);
    let top1 = metric(&bench.cell("resnet"), "top1");
    println!("microsoft/resnet-50: top-1 {top1}");
    assert!(top1 > 0.9);

    for (out, batch) in [("t5", 1), ("t5-batches", 4)] {
        let batches = format!("--scenario Offline --set batch={batch}");
        bench
            .run(&format!(
                "bench example/t5-small.toml --data example/sentences {flags} {batches} -o {out}"
            ))
            .expect(0);
        let ours = metric(&bench.cell(out), "bleu");
        let theirs = oracle(
            &bench,
            &format!("bleu example/sentences/reference.txt {out}/runs/0-0/accuracy"),
        );
        println!("google-t5/t5-small at batch {batch}: BLEU {ours}; sacreBLEU {}", theirs[0]);
        assert!(ours > 0.2 && (ours - theirs[0].as_f64().unwrap()).abs() < 1e-12);
    }

    let export = "import torch
network, rows = torch.nn.Bilinear(4, 4, 3), tuple(map(torch.from_numpy, rows))
torch.export.save(torch.export.export(network, rows), 'small.pt2')
results = network(*rows).detach().numpy()";
    check_matches_framework(&bench, "torch", "small.pt2", export);
}

#[test]
#[ignore = "heavy"]
fn timed_tensorflow_runs_a_keras_model_and_a_frozen_graph() {
    let bench = Bench::timed();
    let _agent = start_example_lab(&bench, TENSORFLOW);
    let network = "import tensorflow as tf
layers, inputs = tf.keras.layers, [tf.keras.Input((4,)) for _ in 'ab']
network = tf.keras.Model(inputs, layers.Dense(3)(layers.Dense(8, 'tanh')(layers.Concatenate()(inputs))))
results = network(rows).numpy()";
    check_matches_framework(
        &bench,
        "tensorflow",
        "small.keras",
        &format!("{network}\nnetwork.save('small.keras')"),
    );
    let freeze = "from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2 as freeze
function = tf.function(lambda a, b: network([a, b])).get_concrete_function(*[tf.TensorSpec((None, 4))] * 2)
open('small.pb', 'wb').write(freeze(function).graph.as_graph_def().SerializeToString())";
    check_matches_framework(&bench, "tensorflow", "small.pb", &format!("{network}\n{freeze}"));
}
