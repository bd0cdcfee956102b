//! Tests how wattrig finds the cause of a low accuracy: the preprocessing search, the checks of the
//! labels, and the comparison with a reference device.

use super::{SCORED, light_lab, manifest};
use crate::accuracy::write_colours;
use crate::bad_input::assert_refused;
use crate::support::{Bench, codes, metric, onnx};

/// Writes 40 images of one colour each, and their labels. `image` gives each colour and label.
fn write_images(bench: &Bench, folder: &str, image: impl Fn(usize) -> ([u8; 3], usize)) {
    let line = |number| {
        let (colour, label) = image(number);
        let pixels = image::RgbImage::from_pixel(8, 8, colour.into());
        pixels.save(bench.path(&format!("{folder}/{number}.png"))).unwrap();
        format!("{number}.png {label}\n")
    };
    std::fs::create_dir(bench.path(folder)).unwrap();
    bench.write(&format!("{folder}/val_map.txt"), (0..40).map(line).collect::<String>());
}

const RED: [u8; 3] = [200, 0, 0];
const GREEN: [u8; 3] = [0, 200, 0];
const BLUE: [u8; 3] = [0, 0, 200];

#[test]
fn the_search_finds_the_right_preprocessing_and_suggests_it_if_the_keys_are_wrong() {
    let bench = Bench::untimed();
    let _agent = light_lab(&bench, &["Brightness", "Constant"]);
    write_colours(&bench);
    bench.write("grey.toml", manifest(&["x float32 [1, 3, 4, 4]"], &["y float32 [1, 10]"]));
    write_images(&bench, "from-one", |n| [(RED, 1), (GREEN, 2)][n % 2]);
    write_images(&bench, "swapped", |n| [(RED, 2), (BLUE, 0)][n % 2]);
    write_images(&bench, "greys", |n| ([(255 * (1 + n % 6) / 9) as u8; 3], 1 + n % 6));
    let cases = [
        ("colours.onnx -d cpu --data from-one", "a label offset", "--set label_offset=-1"),
        (
            "colours.onnx -d cpu,cpu --data swapped --set batch=3",
            "swapped channels",
            "--set channel_order=bgr",
        ),
        (
            "grey.toml -d Brightness --data greys",
            "a wrong normalisation",
            "--set mean=0 --set std=255",
        ),
    ];
    for (number, (what, cause, keys)) in cases.into_iter().enumerate() {
        let run = format!("bench {what} --lab lab.toml {SCORED}");
        bench.run(&format!("{run} -o found{number}")).expect(0).says(&[keys]);
        let cell = bench.cell(&format!("found{number}"));
        assert_eq!((metric(&cell, "top1"), codes(&cell)), (1.0, vec!["preprocess-chosen"]));

        let run = format!("{run} --set preprocess=mobilenet --set label_offset=0");
        bench
            .run(&format!("{run} -o bad{number}"))
            .expect(0)
            .says(&[&format!("likely cause: {cause}")]);
        let cell = bench.cell(&format!("bad{number}"));
        assert_eq!(codes(&cell), ["preprocess-disputed", "accuracy-near-chance"]);
        assert_eq!(cell["findings"][1]["help"], keys);

        bench.run(&format!("{run} {keys} -o good{number}")).expect(0);
        let cell = bench.cell(&format!("good{number}"));
        assert_eq!((metric(&cell, "top1"), codes(&cell)), (1.0, vec![]));
    }
    // `Constant` always answers class 0. With a label offset of -1, that is right for a sixth of
    // these images, which is no evidence for that offset.
    let run =
        format!("bench grey.toml -d Constant --data greys --lab lab.toml {SCORED} -o constant");
    let ended = bench.run(&run).expect(0).says(&["could not tell", "no other label offset"]);
    assert!(!ended.stdout.contains("likely cause"));
    assert_eq!(metric(&bench.cell("constant"), "top1"), 0.0);
}

#[test]
fn a_broken_device_does_not_choose_the_preprocessing_for_another_device() {
    let bench = Bench::untimed();
    let _agent = light_lab(&bench, &["Constant"]);
    write_colours(&bench);
    write_images(&bench, "swapped", |n| [(RED, 2), (BLUE, 0)][n % 2]);
    let study = "model = 'colours.onnx'\ndata = 'swapped'\nmode = 'accuracy'\nwarmup = '0s'
                 device = ['Constant', 'cpu']\nshuffle = false";
    bench.write("study.toml", study);
    bench.run("run study.toml --lab lab.toml -o out").expect(0);
    let scores = bench.cells("out").into_iter().map(|cell| metric(&cell, "top1"));
    assert_eq!(Vec::from_iter(scores), [0.5, 1.0]);
}

#[test]
fn one_label_too_high_is_a_mistake_and_not_an_offset() {
    let bench = Bench::untimed();
    write_colours(&bench);
    write_images(
        &bench,
        "typo",
        |n| if n == 7 { (BLUE, 3) } else { [(GREEN, 1), (BLUE, 2)][n % 2] },
    );
    let run = format!("bench colours.onnx --data typo {SCORED}");
    assert_refused(&bench, &[(&run, ["val_map.txt:8: 7.png has the label 3", "label_offset"])]);
}

/// Only the top row and the left column of pixels have the right colour, and a crop would remove
/// them.
#[test]
fn an_image_of_the_inputs_size_is_not_cropped() {
    let bench = Bench::untimed();
    write_colours(&bench);
    write_images(&bench, "framed", |n| (RED, n % 3));
    for number in 0..40 {
        let framed = image::RgbImage::from_fn(16, 16, |x, y| match x.min(y) {
            0 => [RED, GREEN, BLUE][number % 3].into(),
            _ => [[0, 9, 0], [0, 0, 9], [9, 0, 0]][number % 3].into(),
        });
        framed.save(bench.path(&format!("framed/{number}.png"))).unwrap();
    }
    let run = format!("bench colours.onnx --data framed {SCORED}");
    for (keys, out, top1) in [("", "whole", 1.0), ("--set preprocess=mobilenet", "cropped", 0.0)] {
        bench.run(&format!("{run} {keys} -o {out}")).expect(0);
        assert_eq!(metric(&bench.cell(out), "top1"), top1);
    }
}

#[test]
fn the_models_class_names_label_the_folders_even_if_the_search_disagrees() {
    let bench = Bench::untimed();
    write_colours(&bench);
    let write_set = |set: &str, folders: &[(&str, [u8; 3])]| {
        for (folder, colour) in folders {
            std::fs::create_dir_all(bench.path(&format!("{set}/{folder}"))).unwrap();
            let image = image::RgbImage::from_pixel(8, 8, (*colour).into());
            for number in 0..15 {
                image.save(bench.path(&format!("{set}/{folder}/{number}.png"))).unwrap();
            }
        }
        format!("bench colours.onnx --data {set} {SCORED} --set preprocess=mobilenet -o {set}-out")
    };
    let name_classes = |[red, green, blue]: [&str; 3]| {
        let names = serde_json::json!({"id2label": {"0": red, "1": green, "2": blue}});
        bench.write("config.json", names.to_string());
    };
    name_classes(["red hot", "green", "blue"]);
    bench.run(&write_set("named", &[("Red-Hot", RED), ("green", GREEN), ("blue", BLUE)])).expect(0);
    assert_eq!(metric(&bench.cell("named-out"), "top1"), 1.0);
    let misspelt = write_set("misspelt", &[("redd", RED), ("green", GREEN), ("blue", BLUE)]);
    bench.run(&misspelt).expect(2).says(&["`redd` is not a class of the model's config.json"]);
    // Every answer is the class after the right one.
    bench.run(&write_set("wrong", &[("red hot", GREEN), ("green", BLUE)])).expect(0);
    let cell = bench.cell("wrong-out");
    assert_eq!((metric(&cell, "top1"), codes(&cell)[0]), (0.0, "preprocess-disputed"));

    name_classes(["1", "10", "2"]);
    bench.run(&write_set("numbered", &[("1", RED), ("10", GREEN), ("2", BLUE)])).expect(0);
    assert_eq!(metric(&bench.cell("numbered-out"), "top1"), 1.0);
}

#[test]
fn the_model_variant_of_a_reference_or_a_pool_gets_its_own_finding() {
    let bench = Bench::untimed();
    let _agent = light_lab(&bench, &["Constant"]);
    write_colours(&bench);
    // `described.onnx` is the same network as `colours.onnx`, but its metadata (field 14) gives the
    // preprocessing.
    let entry = [onnx::nested(1, "model_info scale_values"), onnx::nested(2, "255")].concat();
    let order = [onnx::nested(1, "Image.BitmapPixelFormat"), onnx::nested(2, "Rgb8")].concat();
    let parts = [onnx::colour_classifier(), onnx::nested(14, entry), onnx::nested(14, order)];
    bench.write("described.onnx", parts.concat());
    let run = format!("bench described.onnx --data data --lab lab.toml {SCORED}");
    let run = format!("{run} --set files.cpu=colours.onnx");
    for (devices, out) in [("Constant --set reference=cpu", "held"), ("Constant,cpu", "pooled")] {
        let ended = bench.run(&format!("{run} -d {devices} -o {out}")).expect(0);
        ended.says(&[
            "[preprocess-chosen] for colours (ONNX), nothing specifies the model's scaling",
        ]);
    }
}

#[test]
fn answers_are_compared_with_those_of_a_reference_device() {
    let bench = Bench::untimed();
    let _agent = light_lab(&bench, &["Constant", "Faulty"]);
    write_colours(&bench);
    let run = format!(
        "bench colours.onnx --data data --lab lab.toml {SCORED} --set preprocess=mobilenet"
    );
    // `Constant` always answers red. Of the 20 images, 7 are red (an agreement of 0.35), and 6 are
    // labelled red (a top-1 of 0.3).
    for (device, want, findings) in [("cpu", [0.8, 0.8, 1.0], 0), ("Constant", [0.3, 0.8, 0.35], 2)]
    {
        bench.run(&format!("{run} -d {device} --set reference=cpu -o {device}")).expect(0);
        let cell = bench.cell(device);
        assert_eq!(
            ["top1", "reference_accuracy", "agreement"].map(|name| metric(&cell, name)),
            want
        );
        assert_eq!(codes(&cell), ["accuracy-near-chance", "answers-disagree"][..findings]);
    }
    let ended = bench.run(&format!("{run} -d cpu --set reference=Faulty -o failed")).expect(4);
    ended.says(&["the reference pass failed", "top-1 80.0%"]);
    assert!(bench.cell("failed")["metrics"]["agreement"]["value"].is_null());
    assert_refused(
        &bench,
        &[
            (
                &format!("{run} -d cpu --set reference=cpu --set files.cpu=other.onnx"),
                ["compared with itself", "another kind"],
            ),
            (&format!("{run} -d sim:0ms --set reference=cpu"), ["gives no answers", "real device"]),
            (
                &format!("{run} -d cpu --set reference=sim:0ms"),
                ["cannot be `sim:0ms`", "on a processor"],
            ),
        ],
    );
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_coral_is_compared_with_a_processor_that_runs_the_uncompiled_twin() {
    use crate::support::sticks::{CORAL, Tflite};
    let bench = Bench::untimed().with_data();
    bench.install("tflite");
    bench.install_coral(Tflite::New, "DIRECT");
    bench.plug("2-1", CORAL, 5000);
    let model = "data/models/mobilenet_v1_0.25_128_quant_edgetpu.tflite";
    let ended = bench.run(&format!(
        "bench {model} --data data/classification {SCORED} --set reference=tflite -o out"
    ));
    // The stand-in for libedgetpu does not run the network, so its answers disagree.
    ended
        .expect(0)
        .says(&["answers-disagree", "running mobilenet_v1_0.25_128_quant, agrees on only"]);
    // `../shared/data/README.md` gives a top-1 of 47.0% for the twin.
    assert!((metric(&bench.cell("out"), "reference_accuracy") - 0.47).abs() <= 0.015);
}
