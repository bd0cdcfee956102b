//! Tests accuracy measurements from end to end, with a classifier whose answers are known.

use crate::support::agents::{Agent, Clocks};
use crate::support::{Bench, metric, onnx};

/// Writes a colour classifier, and 20 images that each have a single colour. The images alternate
/// between JPEG and PNG. Every fifth image has the wrong label, so the top-1 is 80%.
pub fn write_colours(bench: &Bench) {
    bench.write("colours.onnx", onnx::colour_classifier());
    let name = |number: usize| format!("{number}.{}", ["jpg", "png"][number % 2]);
    let label = |number: usize| (number + usize::from(number.is_multiple_of(5))) % 3;
    bench.write(
        "data/val_map.txt",
        (0..20).map(|n| format!("{} {}\n", name(n), label(n))).collect::<String>(),
    );
    for number in 0..20 {
        let mut colour = [40; 3];
        colour[number % 3] = 150 + number as u8;
        let image = image::RgbImage::from_pixel(30 + number as u32, 40, colour.into());
        image.save(bench.path("data").join(name(number))).unwrap();
    }
}

#[test]
fn timed_every_scenario_scores_each_image_once_if_only_some_are_loaded_at_a_time() {
    let bench = Bench::timed();
    write_colours(&bench);
    for scenario in ["SingleStream", "MultiStream", "Server", "Offline", "PeriodicMultiStream"] {
        let flags = format!(
            "--scenario {scenario} -o {scenario} --set performance_samples=9 --set warmup=0s"
        );
        let ended = bench.run(&format!("bench colours.onnx --data data --mode accuracy {flags}"));
        ended.expect(0).says(&["top-1 80.0% (58.4 to 91.9, n = 20)"]);
        assert_eq!(metric(&bench.cell(scenario), "top5"), 1.0);
        let top1: Vec<usize> =
            bench.column(&format!("{scenario}/runs/0-0/accuracy/predictions.csv"), "top1");
        assert!(top1.into_iter().eq((0..20).map(|number| number % 3)), "{scenario}");
    }
}

#[test]
fn timed_random_weights_and_simulated_sticks_get_no_accuracy() {
    let bench = Bench::timed();
    write_colours(&bench);
    for (output, args, reason) in [
        ("a", "builtin:mobilenet-v1", "random weights"),
        ("b", "colours.onnx -d sim:0ms", "gives no answers"),
    ] {
        let ended = bench
            .run(&format!("bench {args} --data data --mode accuracy --set warmup=0s -o {output}"));
        ended.expect(0).says(&["no-accuracy", reason]);
        assert!(bench.cell(output)["metrics"]["top1"].get("value").unwrap().is_null());
    }
}

#[test]
fn timed_inline_delivery_gives_the_same_answers_and_leaves_no_sample_on_the_agent() {
    let bench = Bench::timed();
    write_colours(&bench);
    let agent = Agent::start(&bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    bench.write("lab.toml", format!("hosts.pi = '{}'\ndevices.far.at = 'pi/cpu'", agent.address));
    let flags = "--data data --mode both --scenario Offline --set target_qps=1 -t 0s --set warmup=0s \
               --set performance_samples=9 --lab lab.toml";
    // The agent caches the model. With `preloaded`, it also caches the 20 samples.
    for (delivery, cached) in [("inline", 1), ("preloaded", 21)] {
        let command = format!("bench colours.onnx {flags} --set delivery={delivery} -o {delivery}");
        bench.run(&command).expect(0).says(&["top-1 80.0%"]);
        assert_eq!(bench.path("etc/cache").read_dir().unwrap().count(), cached);
        let summary = bench.read(&format!("{delivery}/runs/0-0/mlperf_log_summary.txt"));
        assert_eq!(summary.contains("Network SUT"), delivery == "inline");
    }
    let order =
        |folder| bench.column::<u32>(&format!("{folder}/runs/0-0/queries.csv"), "sample_index");
    assert_eq!(order("inline"), order("preloaded"));
}
