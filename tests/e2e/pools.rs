//! Tests pools: several devices that are measured as one target.

use std::time::Duration;

use crate::support::agents::{Agent, Clocks, mixed_speed_pool};
use crate::support::relay::Relay;
use crate::support::sticks::{CORAL, Tflite};
use crate::support::{Bench, codes, metric};

#[test]
fn timed_unequal_sticks_on_two_agents_answer_every_sample_once() {
    let bench = Bench::timed();
    let _agents = mixed_speed_pool(&bench);
    let pool = "bench builtin:mobilenet-v1 --samples 4 --lab lab.toml -d fast,middle,slow --scenario Offline";
    let ended = bench.run(&format!("{pool} --set target_qps=2000 -t 1s -o out")).expect(0);
    ended.says(&["device host share throughput busy device time", "slow SIMULATED b"]);

    // LoadGen's Offline scenario issues 10% more samples than the rate needs: 2,200 for 2,000.
    let mut samples: Vec<u64> = bench.column("out/runs/0-0/queries.csv", "sample");
    samples.sort_unstable();
    assert!(samples.into_iter().eq(0..2200));
    let cell = bench.cell("out");
    let answered_by = bench.column::<String>("out/runs/0-0/queries.csv", "device");
    let mut total_rate = 0.0;
    for (device, host) in cell["per_device"].as_array().unwrap().iter().zip(["a", "b", "b"]) {
        let count = answered_by.iter().filter(|name| device["name"] == **name).count();
        assert!(count > 0);
        assert_eq!(
            (&device["samples"], &device["share"], &device["host"]),
            (&count.into(), &(count as f64 / 2200.0).into(), &host.into())
        );
        total_rate += device["throughput_per_s"].as_f64().unwrap();
    }
    assert!((total_rate / metric(&cell, "throughput_per_s") - 1.0).abs() < 1e-9);
    // MobileNet v1 has 568,741,376 multiply-adds, and each counts as two operations.
    assert!((metric(&cell, "tops") / (total_rate * 2.0 * 568_741_376e-12) - 1.0).abs() < 1e-6);
}

#[test]
fn timed_a_slow_link_does_not_make_offline_too_short() {
    let bench = Bench::timed();
    let agent = Agent::start(&bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    let far = Relay::to(&agent.address, Duration::from_millis(100)).address;
    bench.write("lab.toml", format!("hosts.far = '{far}'\ndevices.a.at = 'far/sim:2ms'"));
    let keys = "--scenario Offline -t 0s --set warmup=3s";
    bench.run(&format!("bench builtin:null --lab lab.toml {keys} -o out")).expect(0);
    // Over the slow link, the pilot completes at most 4 samples in more than 200 ms. The stick can
    // do 500 per second, so the run must be sized for much more than the rate of the pilot.
    let sized_for =
        bench.json("out/runs/0-0/run.json")["performance"]["scenario"]["expected_qps"].take();
    assert!(sized_for.as_f64().unwrap() > 120.0, "{sized_for}");
}

#[test]
fn timed_sticks_that_overload_one_usb_bus_give_a_warning() {
    // Four sticks of either kind need at least twice the capacity of the bus. `bytes` is the size
    // of a sample: 224 × 224 × 3 elements, of 1 byte for a Coral and 2 bytes for an NCS2.
    for (kind, keys, bytes) in [("coral", "", 150_528.0), ("ncs2", "--set in_flight=4", 301_056.0)]
    {
        let bench = Bench::timed();
        let stick = |port| {
            format!("[devices.s{port}]\nkind = 'sim:{kind}'\nlink = 'usb2'\nport = '1-{port}'\n")
        };
        let config = format!("cache_dir = 'cache'\n{}", [1, 2, 3, 4].map(stick).concat());
        let agent = Agent::start(&bench, "agent", &config, Clocks::Injected, 0);
        let devices =
            [1, 2, 3, 4].map(|port| format!("devices.s{port}.at = 'pi/s{port}'\n")).concat();
        bench.write("lab.toml", format!("hosts.pi = '{}'\n{devices}", agent.address));

        let pool = "--lab lab.toml -d s1,s2,s3,s4 --scenario Offline --set target_qps=220 -t 1s";
        let ended =
            bench.run(&format!("bench builtin:mobilenet-v1 --samples 2 {pool} {keys} -o out"));
        ended.expect(0).says(&[
            "warning[bus-limited]",
            "share the bus usb1 of `pi`",
            "warning[usb2-link]",
        ]);
        // The simulated USB 2 bus transfers 33 MB/s.
        assert!(metric(&bench.cell("out"), "throughput_per_s") <= 33e6 / bytes);
    }
}

#[test]
fn timed_a_host_whose_processor_is_the_limit_is_said_to_be() {
    let bench = Bench::timed();
    bench
        .write("agent.toml", "cache_dir = 'cache'\ndevices.a.kind = 'cpu'\ndevices.b.kind = 'cpu'");
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let core = (0..).find(|&core| allowed.is_set(core)).unwrap().to_string();
    let agent = Agent::spawn(
        &mut bench
            .command(&["taskset", "-c", &core], "agent --listen 127.0.0.1:0 --config agent.toml"),
    );
    bench.write(
        "lab.toml",
        format!("hosts.pi = '{}'\ndevices.a.at = 'pi/a'\ndevices.b.at = 'pi/b'", agent.address),
    );
    let ended = bench.run(
        "bench builtin:mobilenet-v1 --samples 2 --lab lab.toml -d a,b --scenario Offline -t 2s",
    );
    ended.expect(0).says(&["warning[host-limited] the processor of the host `pi` was"]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn timed_devices_that_share_no_format_each_get_their_own_file() {
    let bench = Bench::timed().with_data();
    bench.install_coral(Tflite::Old, "DIRECT");
    bench.plug("2-1", CORAL, 5000);
    bench.install("onnxruntime");
    let pool = "bench data/models/mobilenet_v1_0.5_160_quant_edgetpu.tflite -d coral,onnxruntime";
    bench
        .run(pool)
        .expect(2)
        .says(&["`onnxruntime` cannot run TFLite", "--set files.onnxruntime=FILE"]);

    let keys = "--set files.onnxruntime=data/models/mobilenet_v1_0.5_160_float.onnx --set clock=std --data data/classification";
    for delivery in ["preloaded", "inline"] {
        bench.run(&format!("{pool} {keys} --set delivery={delivery} --scenario Offline --mode accuracy -o {delivery}")).expect(0);
        assert!(codes(&bench.cell(delivery)).contains(&"accuracy-blended"));

        let devices = &bench.json(&format!("{delivery}/runs/0-0/run.json"))["devices"];
        assert!(devices[0]["setup"]["clock"] == "std" && devices[1]["setup"]["clock"].is_null());

        // The mock Coral's answers are meaningless. ONNX Runtime's answers must mostly match the
        // expected answers of its own model, for the same images.
        let folder = format!("{delivery}/runs/0-0/accuracy");
        let answered_by = bench.column::<String>(&format!("{folder}/queries.csv"), "device");
        let indices = bench.column::<usize>(&format!("{folder}/queries.csv"), "sample_index");
        let [actual, expected] =
            [&format!("{folder}/predictions.csv"), "data/expected/mobilenet_v1_0.5_160_float.csv"]
                .map(|file| bench.column::<i64>(file, "top1"));
        let onnx_indices: Vec<usize> = indices
            .into_iter()
            .zip(answered_by)
            .filter(|(_, device)| device == "onnxruntime")
            .map(|(index, _)| index)
            .collect();
        let agreed = onnx_indices.iter().filter(|&&index| actual[index] == expected[index]).count();
        assert!(
            (1..500).contains(&onnx_indices.len()) && agreed * 10 >= onnx_indices.len() * 8,
            "{agreed} of {}",
            onnx_indices.len()
        );
    }
}
