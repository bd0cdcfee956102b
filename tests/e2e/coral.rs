//! Tests the real Coral backend with the real TFLite, and a stand-in (mock) for libedgetpu.
//!
//! `stand_ins/edgetpu.cc` describes the stand-in and its builds.

use rustix::process::Signal;
use wattrig_types::Sha256;

use crate::support::agents::{Agent, Clocks};
use crate::support::sticks::{BOOTED_CORAL, CORAL, Tflite};
use crate::support::tflite::{self, Layer};
use crate::support::{
    Bench, Running, codes, descendants, metric, signal, stable_codes, wait_for_exit,
};

const QUICK: &str = "-t 0s --set warmup=0s";

/// Returns a bench with one Coral. It has the model `tiny_edgetpu.tflite`, which runs entirely on
/// the Edge TPU, and the uncompiled twin `tiny.tflite`.
fn bench_with_coral(build: &str) -> Bench {
    let bench = Bench::timed();
    bench.install_coral(Tflite::Old, build);
    bench.plug("2-1", CORAL, 5000);
    bench.write("tiny.tflite", tflite::model(8, &[Layer::Dense(4)]));
    bench.write("tiny_edgetpu.tflite", tflite::model(8, &[Layer::EdgeTpu(4)]));
    bench
}

/// Returns the stand-in's log, and clears it.
fn take_log(bench: &Bench) -> String {
    let log = bench.read("host/edgetpu.log");
    bench.write("host/edgetpu.log", "");
    log
}

fn lines<'a>(log: &'a str, start: &str) -> Vec<&'a str> {
    log.lines().filter(|line| line.starts_with(start)).collect()
}

#[test]
#[ignore = "needs ../shared/data"]
fn timed_compiled_models_run_in_an_old_tflite_and_a_new_one() {
    let bench = Bench::timed().with_data();
    bench.plug("2-1", CORAL, 5000);
    // The stand-in answers with the first byte of the input, which is the image's red value, plus
    // the label offset of 1. So an image's label is its red value.
    let mut labels = String::new();
    for red in [0, 17, 200, 254] {
        bench.write(&format!("reds/{red}.png"), "");
        image::RgbImage::from_pixel(200, 200, [red, 1, 2].into())
            .save(bench.path(&format!("reds/{red}.png")))
            .unwrap();
        labels += &format!("{red}.png {red}\n");
    }
    bench.write("reds/val_map.txt", labels);

    for (age, version) in [(Tflite::Old, "2.9."), (Tflite::New, "2.23.")] {
        bench.install_coral(age, "DIRECT");
        for (model, multiply_adds) in [("0.25_128", 13_570_304.0), ("0.5_160", 76_525_312.0)] {
            let (model, out) = (
                format!("data/models/mobilenet_v1_{model}_quant_edgetpu.tflite"),
                format!("{age:?}{model}"),
            );
            bench.run(&format!("bench {model} --data reds --mode both {QUICK} -o {out}")).expect(0);
            let cell = bench.cell(&out);
            let run = bench.json(&format!("{out}/runs/0-0/run.json"));
            assert_eq!(
                (&cell["target"], stable_codes(&cell)),
                (&"coral".into(), vec!["no-sensor"])
            );
            assert_eq!(metric(&cell, "top1"), 1.0);
            let tops = 2.0 * multiply_adds / metric(&cell, "time_per_sample_ns") / 1e3;
            assert!((metric(&cell, "tops") / tops - 1.0).abs() < 1e-5);

            let runtime = &run["devices"][0]["runtime"];
            assert!(runtime["version"].as_str().unwrap().starts_with(version), "{runtime}");
            assert_eq!(runtime["edgetpu_version"], "BuildLabel(stand-in), RuntimeVersion(14)");
            for (fact, variable) in [
                ("edgetpu_sha256", "WATTRIG_EDGETPU_LIBRARY"),
                ("tflite_sha256", "WATTRIG_EDGETPU_TFLITE_LIBRARY"),
            ] {
                let library = std::fs::read(bench.variable(variable)).unwrap();
                assert_eq!(runtime[fact], Sha256::of(&library).to_string());
            }
        }
    }
}

#[test]
fn timed_a_stick_is_selected_by_its_port_even_if_the_library_reorders_the_sticks() {
    let bench = bench_with_coral("DIRECT");
    bench.plug("2-2", CORAL, 5000);
    bench.run("bench tiny_edgetpu.tflite").expect(2).says(&["`coral:2-1`, `coral:2-2`"]);
    bench.run("bench tiny_edgetpu.tflite -d coral:0").expect(2).says(&["never an index"]);

    bench
        .run(&format!("bench tiny_edgetpu.tflite -d coral:2-1 --repeats 2 {QUICK} -o out"))
        .expect(0);
    let log = take_log(&bench);
    assert_eq!(
        lines(&log, "first"),
        ["first /sys/bus/usb/devices/2-1", "first /sys/bus/usb/devices/2-2"]
    );
    // The selected stick ran every timed sample, and two samples in the warm-up.
    let samples =
        |repeat: usize| bench.cell("out")["per_run"][repeat]["samples"].as_u64().unwrap() + 2;
    assert_eq!(
        lines(&log, "closed"),
        [0, 1].map(|repeat| format!("closed /sys/bus/usb/devices/2-1 after {}", samples(repeat)))
    );
    let ids = |repeat| {
        let device = &bench.json(&format!("out/runs/0-{repeat}/run.json"))["devices"][0];
        ["link_before", "link"].map(|when| device[when]["id"].as_str().unwrap().to_owned())
    };
    assert_eq!([ids(0), ids(1)], [[CORAL, BOOTED_CORAL], [BOOTED_CORAL; 2]]);
}

#[test]
fn timed_a_pool_boots_one_stick_at_a_time_and_reports_slow_links_and_shared_hubs() {
    let bench = bench_with_coral("DIRECT");
    bench.plug("1-4.1", CORAL, 480);
    bench.plug("1-4.2", CORAL, 480);
    let card = "host/sys/bus/pci/devices/0000:03:00.0";
    bench.write(&format!("{card}/vendor"), "0x1ac1\n");
    bench.write(&format!("{card}/device"), "0x089a\n");
    bench.write(&format!("{card}/apex/apex_0/dev"), "120:0\n");
    bench.write("host/dev/apex_0", "");

    let pool = "coral:2-1,coral:1-4.1,coral:1-4.2,coral:0000:03:00.0";
    let ended = bench
        .run(&format!("bench tiny_edgetpu.tflite -d {pool} --scenario MultiStream {QUICK} -o out"))
        .expect(0);
    ended.says(&[
        "`coral:1-4.1` is connected at 480 Mb/s",
        "Likewise `coral:1-4.2`: 2 devices in all",
        "`coral:1-4.1` and `coral:1-4.2` share the hub at 1-4",
    ]);
    let log = take_log(&bench);
    let cell = bench.cell("out");
    assert_eq!(lines(&log, "boot"), ["booting", "booted"].repeat(3));
    assert_eq!((lines(&log, "closed").len(), lines(&log, "closed /dev/apex_0").len()), (4, 1));
    assert_eq!(codes(&cell).iter().filter(|code| **code == "usb2-link").count(), 1);

    bench
        .run("bench tiny_edgetpu.tflite -d coral:2-1,coral:2-1")
        .expect(2)
        .says(&["are the same device"]);
}

#[test]
fn timed_the_reported_clock_is_the_one_that_the_library_confirms() {
    // Each case has the stand-in's build, the key `clock`, the option that the library gets, and
    // the reported clock. If the reported clock is `None`, the command is refused.
    let cases = [
        ("DIRECT", "std", Some("High"), Some("std")),
        ("DIRECT", "max", Some("Max"), Some("max")),
        ("DIRECT", "", None, Some("max")),
        ("THROTTLED", "std", Some("High"), Some("std")),
        ("THROTTLED", "max", Some("Max"), None),
        ("THROTTLED", "", None, Some("std")),
        ("MUTE", "max", Some("Max"), Some("unconfirmed")),
    ];
    for (build, asked, option, reported) in cases {
        let bench = bench_with_coral(build);
        let key = if asked.is_empty() { String::new() } else { format!("--set clock={asked}") };
        let ended = bench.run(&format!("bench tiny_edgetpu.tflite {key} {QUICK} -o out"));
        let log = take_log(&bench);
        assert_eq!(
            lines(&log, "option"),
            Vec::from_iter(option.map(|value| format!("option Performance={value}")))
        );
        assert!(!log.contains("logging during"));
        let Some(reported) = reported else {
            ended.expect(2).says(&["the standard build", "max build"]);
            continue;
        };
        ended.expect(0).says(&[&format!("setup {reported} clock")]);
        assert_eq!(codes(&bench.cell("out")).contains(&"clock-unconfirmed"), build == "MUTE");
    }
}

#[test]
fn timed_an_uncompiled_model_is_refused_and_a_partly_compiled_one_gets_a_warning() {
    let bench = bench_with_coral("DIRECT");
    bench
        .run("bench tiny.tflite -d coral")
        .expect(2)
        .says(&["not compiled for the Edge TPU", "use tiny_edgetpu.tflite"]);
    bench
        .run("bench builtin:mobilenet-v1 -d coral")
        .expect(2)
        .says(&["not compiled", "edgetpu_compiler"]);
    bench.run("bench tiny_edgetpu.tflite --set batch=2").expect(2).says(&["cannot change `batch`"]);
    assert!(!bench.path("host/edgetpu.log").exists());

    bench.write(
        "part.tflite",
        tflite::model(30, &[Layer::Dense(10), Layer::Relu, Layer::Dense(10), Layer::Relu]),
    );
    bench.write("part_edgetpu.tflite", tflite::model(30, &[Layer::EdgeTpu(10), Layer::Dense(10)]));
    let ended = bench.run(&format!("bench part_edgetpu.tflite {QUICK}")).expect(0);
    ended.says(&["warning[operators-on-cpu]", "host's processor: 1 FULLY_CONNECTED"]);
    // The Edge TPU runs 300 of the 400 multiply-adds, and 3 of the 4 operators.
    bench
        .run("inspect part_edgetpu.tflite")
        .expect(0)
        .says(&["75% of the operators, 75% of the multiply-adds", "400 for each sample"]);
}

#[test]
fn timed_a_model_from_a_newer_compiler_is_refused_before_any_run_with_both_versions() {
    let bench = bench_with_coral("DIRECT");
    bench.write("host/too-new", "");
    bench.write("study.toml", "model = 'tiny_edgetpu.tflite'\ndevice = ['sim:1ms', 'coral']");
    bench.run("run study.toml -o out").expect(2).says(&[
        "RuntimeVersion(14)",
        "the model needs runtime version 15",
        "edgetpu_compiler -m",
    ]);
    assert!(!bench.path("out/runs").exists());
}

#[test]
fn timed_an_abort_in_the_library_fails_the_run_but_the_agent_survives() {
    let bench = bench_with_coral("DIRECT");
    let agent = Agent::start(&bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    bench.write(
        "lab.toml",
        format!("hosts.pi = '{}'\ndevices.a.at = 'pi/coral:2-1'", agent.address),
    );
    let running = bench
        .start("bench tiny_edgetpu.tflite --lab lab.toml -t 1h --set warmup=0s --set retries=0")
        .reach("timed");
    bench.write("host/unplug", "");
    running.end().expect(4).says(&[
        "run-missing",
        "SIGABRT",
        "| F stand-in] a USB transfer failed",
        "another cable",
    ]);

    std::fs::remove_file(bench.path("host/unplug")).unwrap();
    bench.run(&format!("bench tiny_edgetpu.tflite --lab lab.toml {QUICK}")).expect(0);
}

#[test]
fn timed_libedgetpu_and_its_tflite_must_be_installed_or_given_as_a_pair() {
    let bench = bench_with_coral("DIRECT");
    let edgetpu = bench.unset("WATTRIG_EDGETPU_LIBRARY");
    let tflite = bench.variable("WATTRIG_EDGETPU_TFLITE_LIBRARY");
    bench.run("agent").expect(2).says(&["give both or neither"]);
    bench.unset("WATTRIG_EDGETPU_TFLITE_LIBRARY");

    // Put TFLite where `wattrig install tflite` puts it. Put libedgetpu where `wattrig install
    // coral` says to put it, but without its own TFLite.
    bench.set_env("XDG_CACHE_HOME", bench.path("cache"));
    let link = |library, place: &str| {
        let place = bench.path("cache/wattrig/runtimes").join(place);
        std::fs::create_dir_all(place.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(library, place).unwrap();
    };
    link(&tflite, "tflite-0.18.1/liblitert-lm.so");
    link(&edgetpu, "coral/libedgetpu.so.1");
    bench.run(&format!("bench tiny.tflite -d tflite {QUICK}")).expect(0);
    bench
        .run("bench tiny_edgetpu.tflite")
        .expect(2)
        .says(&["libedgetpu's TFLite is not installed", "wattrig install coral"]);
    bench.run("install coral").expect(2).says(&["git clone", "runtimes/coral"]);

    link(&tflite, "coral/libtensorflowlite_c.so");
    bench.run("install coral").expect(0).says(&["coral is installed"]);
    bench.run(&format!("bench tiny_edgetpu.tflite {QUICK}")).expect(0);
}

#[test]
fn timed_the_manuals_smoke_test_passes_with_a_stick_and_fails_without() {
    let manual = include_str!("../../docs/devices.md");
    let command = manual.lines().find_map(|line| {
        line.strip_prefix("wattrig ").filter(|_| line.contains("-d coral --repeats"))
    });
    let command = command.expect("the manual has it").replace("MODEL_edgetpu", "tiny_edgetpu");
    let bench = bench_with_coral("THROTTLED");
    bench.run(&command).expect(0).says(&["setup std clock", "2 runs"]);
    std::fs::remove_dir_all(bench.path("host/sys")).unwrap();
    bench.run(&command).expect(2).says(&["no Coral is plugged in"]);
}

#[test]
fn timed_the_error_for_a_stick_without_permission_says_how_to_get_access() {
    let bench = bench_with_coral("DIRECT");
    let locked = std::os::unix::fs::PermissionsExt::from_mode(0o444);
    std::fs::set_permissions(bench.path("host/dev/bus/usb/002/007"), locked).unwrap();
    let as_user: &[&str] = match rustix::process::getuid().is_root() {
        true => &["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"],
        false => &[],
    };
    let ended = Running::new(&mut bench.command(as_user, "bench tiny_edgetpu.tflite")).end();
    ended.expect(2).says(&["002/007: Permission denied", "99-wattrig.rules", "plugdev"]);
}

#[test]
fn timed_a_run_is_retried_when_an_unplugged_stick_is_plugged_in_again() {
    let bench = bench_with_coral("DIRECT");
    // The controller is paused while the stick is unplugged, so that the run cannot end first.
    let running =
        bench.start("bench tiny_edgetpu.tflite -t 3s --set warmup=0s -o out").reach("timed");
    signal(running.child.id(), Signal::STOP);
    let worker = descendants(running.child.id())[1];
    std::fs::remove_dir_all(bench.path("host/sys/bus/usb/devices/2-1")).unwrap();
    wait_for_exit(&[worker]);
    signal(running.child.id(), Signal::CONT);
    let running = running.reach("waiting for up to 1m: device `coral`: no Coral is plugged in");
    bench.plug("2-1", CORAL, 5000);
    running.end().expect(0).says(&[
        "run-retried",
        "the stick disconnected from port 2-1",
        "another cable",
    ]);
}
