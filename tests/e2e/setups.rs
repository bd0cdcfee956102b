//! Tests the settings with which a device is opened: `batch`, `in_flight`, `threads` and `clock`.

use std::collections::BTreeSet;

use crate::support::agents::{Agent, Clocks};
use crate::support::{Bench, codes, metric, onnx, stable_codes};

const QUICK: &str = "-t 0s --set warmup=0s";

/// Returns the start and end time of each inference call in the results folder `out`.
fn calls(bench: &Bench, out: &str) -> BTreeSet<(i64, i64)> {
    let [starts, ends] = ["invoke_start_ns", "invoke_end_ns"]
        .map(|column| bench.column::<i64>(&format!("{out}/runs/0-0/queries.csv"), column));
    starts.into_iter().zip(ends).collect()
}

#[test]
fn timed_each_sample_of_a_batch_gets_its_own_answer() {
    let bench = Bench::timed();
    let old_openvino = bench.install("myriad");
    let new_openvino = bench.install("openvino");
    bench.install("onnxruntime");
    bench.write("colours.onnx", onnx::colour_classifier());
    // With seven images, the last batch of 3 is padded. The colours have no regular order, so an
    // answer that goes to the wrong sample lowers the accuracy.
    let mut labels = String::new();
    for (number, colour) in [0, 1, 1, 2, 0, 2, 1].into_iter().enumerate() {
        let name = format!("{number}.png");
        let pixel = std::array::from_fn(|channel| if channel == colour { 255 } else { 0 });
        bench.write(&format!("images/{name}"), "");
        image::RgbImage::from_pixel(20, 20, pixel.into())
            .save(bench.path(&format!("images/{name}")))
            .unwrap();
        labels += &format!("{name} {colour}\n");
    }
    bench.write("images/val_map.txt", labels);

    let cases = [
        ("cpu", "", &new_openvino),
        ("cpu", "--set delivery=inline", &new_openvino),
        ("onnxruntime", "", &new_openvino),
        ("openvino", "--set in_flight=3", &new_openvino),
        ("openvino", "--set in_flight=3", &old_openvino),
    ];
    for (number, (device, keys, library)) in cases.into_iter().enumerate() {
        bench.set_env("WATTRIG_OPENVINO_LIBRARY", library);
        let run = format!(
            "bench colours.onnx -d {device} --data images --mode accuracy --scenario Offline --set batch=3"
        );
        bench.run(&format!("{run} {keys} {QUICK} -o {number}")).expect(0);
        assert_eq!(metric(&bench.cell(&number.to_string()), "top1"), 1.0, "{device} {keys}");
        let starts: Vec<i64> =
            bench.column(&format!("{number}/runs/0-0/accuracy/queries.csv"), "invoke_start_ns");
        assert_eq!(BTreeSet::from_iter(starts).len(), 3, "{device} {keys}");
    }
}

#[test]
fn timed_a_batchs_samples_share_one_call_and_padding_is_reported() {
    let bench = Bench::timed();
    let run = "bench builtin:null -d sim:100us --scenario MultiStream --set batch=4";
    for (samples, calls_each, padded) in [(8, 2, false), (5, 2, true)] {
        let out = samples.to_string();
        bench
            .run(&format!("{run} --set samples_per_query={samples} {QUICK} -o {out}"))
            .expect(0)
            .says(&["setup batch 4"]);
        let cell = bench.cell(&out);
        let calls = calls(&bench, &out);
        assert_eq!(
            calls.len() as u64,
            calls_each * cell["per_run"][0]["queries"].as_u64().unwrap()
        );
        assert!(calls.iter().all(|(start, end)| end - start >= 400_000));
        assert_eq!(codes(&cell).contains(&"batch-padded"), padded);
        // The overhead would be negative if a call's time were counted once for each of its
        // samples.
        assert!(metric(&cell, "overhead_p50_ns") > 0.0);
    }
}

#[test]
fn timed_offline_is_lengthened_to_whole_batches() {
    let bench = Bench::timed();
    // LoadGen would use 1,100 samples. The next multiple of 64 is 18 × 64 = 1,152.
    let offline = "--scenario Offline --set target_qps=1000 -t 1s --set warmup=0s";
    bench.run(&format!("bench builtin:null -d sim:1ms {offline} --set batch=64 -o out")).expect(0);
    assert_eq!(
        (&bench.cell("out")["per_run"][0]["samples"], calls(&bench, "out").len()),
        (&1152.into(), 18)
    );
    assert!(bench.read("out/runs/0-0/mlperf_log_summary.txt").contains("samples_per_query : 1152"));
}

#[test]
fn timed_no_more_requests_are_in_flight_than_were_asked_for() {
    let bench = Bench::timed();
    for asked in [1, 3] {
        let run = "bench builtin:mobilenet-v1 -d sim:ncs2 --samples 2 --scenario Offline --set target_qps=150 -t 1s --set idle=1s --set warmup=0s";
        bench.run(&format!("{run} --set in_flight={asked} -o {asked}")).expect(0);
        let calls = calls(&bench, &asked.to_string());
        let in_flight_at =
            |at| calls.iter().filter(|&&(start, end)| (start..end).contains(&at)).count();
        assert_eq!(calls.iter().map(|&(start, _)| in_flight_at(start)).max(), Some(asked));
    }
}

#[test]
fn timed_a_batch_that_the_stick_refuses_ends_its_cell_with_a_finding() {
    let bench = Bench::timed();
    let ended =
        bench.run("bench builtin:null -d sim:ncs2 --set batch=129 --repeats 3 -o out").expect(4);
    ended.says(&["invalid[batch-refused]", "refuses a `batch` of 129"]);
    assert_eq!(codes(&bench.cell("out")), ["batch-refused"]);
    assert_eq!(bench.path("out/runs").read_dir().unwrap().count(), 1);
}

#[test]
fn timed_an_unusable_setting_is_refused_with_the_reason() {
    let bench = Bench::timed();
    for runtime in ["tflite", "openvino", "onnxruntime"] {
        bench.install(runtime);
    }
    // This model reduces the whole batch to one value, so its output has no row for each sample.
    bench.write(
        "fold.onnx",
        onnx::model(&[("x", &[0, 4])], &[("ReduceMax", &["x"], "y")], &[("y", &[1, 1])]),
    );
    let cases = [
        (
            "builtin:null -d cpu --set batch=2",
            "`batch` cannot be 2 for this model: `input` (float32 [1, 1]) has a fixed batch size",
        ),
        ("builtin:null -d onnxruntime --set batch=2", "ONNX Runtime cannot reshape"),
        (
            "builtin:mobilenet-v1 -d tflite --set batch=2",
            "`batch` cannot be 2 for this model: in TFLite",
        ),
        ("fold.onnx -d openvino --set batch=2", "an output has the shape [1, 1]"),
        // A batch must be under 256 MiB, and one sample is 224 × 224 × 3 floats.
        ("builtin:mobilenet-v1 -d openvino --set batch=500", "lower it to 445 or fewer"),
        ("builtin:null -d sim:ncs2,sim:coral --set batch=2", "`sim:coral` cannot change `batch`"),
        ("builtin:null -d cpu --set in_flight=2", "`cpu` cannot change `in_flight`"),
        ("builtin:null -d sim:ncs2 --set clock=max", "it is for `coral`, `sim:coral`"),
        ("builtin:null -d sim:coral --set clock=fast", "`std`, `max`"),
        (
            "builtin:null -d onnxruntime --set threads=1000",
            "`threads` is 1000, and the device can use only",
        ),
        ("builtin:null -d openvino:AUTO", "does not list `AUTO`; it lists CPU"),
        ("builtin:null --set files.coral=m.tflite", "`files.coral` would have no effect"),
    ];
    for (arguments, message) in cases {
        bench.run(&format!("bench {arguments} -o out")).expect(2).says(&[message]);
        assert!(!bench.path("out").exists());
    }
}

#[test]
fn timed_a_study_continues_after_a_refused_batch() {
    let bench = Bench::timed();
    let agent = Agent::start(&bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    bench
        .write("lab.toml", format!("hosts.pi = '{}'\ndevices.a.at = 'pi/sim:ncs2'", agent.address));
    let keys = "model = 'builtin:null'\nduration = '0s'\nwarmup = '0s'\nshuffle = false";
    bench.write("study.toml", format!("{keys}\nbatch = [256, 1]"));
    bench.run("run study.toml --lab lab.toml -o out").expect(4);
    assert_eq!(
        bench.cells("out").iter().map(stable_codes).collect::<Vec<_>>(),
        [["batch-refused"], ["no-sensor"]]
    );
    bench
        .run("run study.toml --lab lab.toml -o out --resume")
        .expect(4)
        .says(&["0 of 2 runs are left"]);
}
