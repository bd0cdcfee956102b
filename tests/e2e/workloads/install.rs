//! Tests installing a published model and running it by its name. The files come from an HTTP
//! server on this machine.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::SCORED;
use crate::support::agents::Agent;
use crate::support::sticks::{CORAL, Tflite};
use crate::support::{Bench, metric};

/// Starts an HTTP server for `folder`. The `address` of the result is the URL of the server.
fn serve(bench: &Bench, folder: &str) -> Agent {
    let mut python = Command::new("python3");
    python
        .args(["-u", "-m", "http.server", "0", "--bind", "127.0.0.1"])
        .current_dir(bench.path(folder));
    let mut child = python.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    Agent { child, address: line.split(['(', ')']).nth(1).unwrap().into() }
}

/// The test data has an exact copy of the uncompiled MobileNet v2, but not of the compiled one.
#[test]
#[ignore = "needs ../shared/data"]
fn a_published_file_passes_its_checksum_and_then_runs_by_name() {
    let bench = Bench::untimed().with_data();
    bench.set_env("WATTRIG_TFLITE_LIBRARY", bench.install("tflite"));
    bench.install_coral(Tflite::New, "DIRECT");
    bench.set_env("XDG_CACHE_HOME", bench.path("cache"));
    let server = serve(&bench, "data/models");
    bench.set_env("WATTRIG_MODEL_MIRROR", &server.address);
    bench
        .run("bench mobilenet-v2")
        .expect(2)
        .says(&["is not installed", "wattrig install mobilenet-v2"]);
    bench.run("install mobilenet-2").expect(2).says(&["did you mean `mobilenet-v2`"]);
    // The test data's MobileNet v1 is not byte-identical to Google's file, so its checksum fails.
    let ended = bench.run("install mobilenet-v1 mobilenet-v2").expect(2);
    ended.says(&[
        "ed3753826e390f0ddec8c36a8125d0dc97fd43ef is published",
        "quant_edgetpu.tflite: http status: 404",
    ]);

    // The number is MobileNet v2's count of multiply-adds.
    bench.run("inspect mobilenet-v2").expect(0).says(&["300,775,552"]);
    bench.write(
        "studies/s.toml",
        "model = 'mobilenet-v2'\ndata = '../data/classification'\nmode = 'accuracy'\nwarmup = '0s'",
    );
    bench.run("run studies/s.toml -o study").expect(0);
    let cell = bench.cell("study");
    assert_eq!(
        [&cell["model"], &cell["target"], &cell["params"]["preprocess"]],
        ["mobilenet-v2", "tflite", "mobilenet"]
    );
    assert!(metric(&cell, "top1") > 0.8);

    // The server has no compiled MobileNet v2, so put another compiled model in the cache.
    bench.plug("2-1", CORAL, 5000);
    bench.run("bench mobilenet-v2").expect(2).says(&["not installed", "_edgetpu.tflite"]);
    let compiled =
        std::fs::read(bench.path("data/models/mobilenet_v1_0.25_128_quant_edgetpu.tflite"))
            .unwrap();
    bench.write(
        "cache/wattrig/models/mobilenet-v2/mobilenet_v2_1.0_224_quant_edgetpu.tflite",
        compiled,
    );
    bench.run(&format!("bench mobilenet-v2 -d coral --samples 2 {SCORED} -o coral")).expect(0);
    assert_eq!(
        bench.json("coral/runs/0-0/run.json")["model"]["name"],
        "mobilenet_v2_1.0_224_quant_edgetpu"
    );
}
