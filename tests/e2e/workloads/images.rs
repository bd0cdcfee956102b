//! Tests image preprocessing against OpenCV and Pillow. Also tests the ways to give labels, tensor
//! files as samples, and the image cache.

use std::fs;

use prost::Message;
use wattrig_proto::v1;

use super::{SCORED, light_lab, manifest, oracle};
use crate::accuracy::write_colours;
use crate::bad_input::assert_refused;
use crate::support::{Bench, metric};

#[test]
fn every_preset_matches_opencv_or_pillow_for_every_kind_of_image() {
    let bench = Bench::untimed();
    let _agent = light_lab(&bench, &["Constant"]);
    bench.write("m.toml", manifest(&["x float32 [1, 49, 49, 3]"], &["y float32 [1, 2]"]));
    let names = oracle(&bench, "odd_images");
    // Each row has the preset's name in `oracles.py`, wattrig's keys for it, and the number of
    // pixel levels (0 to 255) in one unit of the tensor. That number is about the preset's `std`.
    let presets = [
        ("mobilenet", "preprocess=inception", 127.5),
        ("resnet50", "preprocess=resnet50", 1.0),
        ("torchvision", "preprocess=torchvision", 57.0),
        ("bicubic", "preprocess=torchvision --set interpolation=bicubic", 57.0),
        ("ssd", "preprocess=ssd", 127.5),
        ("ssd-resnet34", "preprocess=ssd-resnet34", 57.0),
    ];
    for (preset, keys, levels_per_unit) in presets {
        bench.run(&format!("bench m.toml --lab lab.toml --data odd -t 0s --set warmup=0s --set {keys} -o {preset}")).expect(0);
        let theirs: Vec<Vec<f64>> =
            serde_json::from_value(oracle(&bench, &format!("preprocessed {preset} 49"))).unwrap();
        let table = format!("{preset}/runs/0-0/samples.csv");
        let indices: Vec<usize> = bench.column(&table, "sample_index");
        assert_eq!(indices.len(), 20);
        for (index, hash) in indices.into_iter().zip(bench.column::<String>(&table, "sha256")) {
            let sample =
                v1::Sample::decode(&*fs::read(bench.path(&format!("etc/cache/{hash}"))).unwrap());
            let ours = sample.unwrap().into_tensors().unwrap()[0].numbers();
            let errors = Vec::from_iter(
                ours.iter().zip(&theirs[index]).map(|(a, b)| (a - b).abs() * levels_per_unit),
            );
            let mean = errors.iter().sum::<f64>() / errors.len() as f64;
            let worst = errors.into_iter().fold(0.0, f64::max);
            println!(
                "{preset} {}: {mean:.2} levels out on average, {worst:.1} at most",
                names[index]
            );
            assert!(mean < 0.5 && worst < 4.5, "{preset} {}: {mean}, {worst}", names[index]);
        }
    }
}

#[test]
fn labels_may_be_a_table_or_folders_and_samples_may_be_arrays() {
    let bench = Bench::untimed();
    write_colours(&bench);
    let names = ["red", "green", "blue"];
    let mut table = "label;file name\r\n".to_owned();
    for line in bench.read("data/val_map.txt").lines() {
        let (file, label) = line.split_once(' ').unwrap();
        let name = names[label.parse::<usize>().unwrap()];
        let image = fs::read(bench.path("data").join(file)).unwrap();
        for folder in [
            format!("named/{name}/deeper"),
            format!("numbered/{label}"),
            format!("sorted/n0{label}"),
            "table".into(),
        ] {
            bench.write(&format!("{folder}/my {file}"), &image);
        }
        table += &format!("{name};my {file}\r\n");
    }
    let utf16 =
        format!("\u{feff}{table}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    bench.write("table/export.csv", utf16);
    bench.write("names.txt", names.join("\n"));
    bench.write("sorted/n01/.DS_Store", "");
    let named = "--set class_names=names.txt";
    // `write_colours` gives 4 of its 20 images a wrong label, so the top-1 accuracy is 80%.
    for (data, keys) in [("named", named), ("numbered", ""), ("sorted", ""), ("table", named)] {
        let ended =
            bench.run(&format!("bench colours.onnx --data {data} {keys} {SCORED} -o out-{data}"));
        ended.expect(0).says(&["top-1 80.0% (58.4 to 91.9, n = 20)"]);
    }

    // The labels list three tensor files. The files `last.npy` and `more/x.png` have no label.
    oracle(&bench, "ready_made");
    bench.write("ready/more/x.png", "");
    std::os::unix::fs::symlink("..", bench.path("ready/more/loop")).unwrap();
    let ready = format!("bench colours.onnx --data ready {SCORED}");
    bench
        .run(&format!("{ready} -o out"))
        .expect(0)
        .says(&["ready-made", "leaves out 2 files of the folder, such as ready/last.npy"]);
    assert_eq!(metric(&bench.cell("out"), "top1"), 1.0);
    assert!(bench.read("out/report.html").contains("leaves out 2 files"));

    // A file of raw pixels does not count as a ready-made tensor, whatever the other files are.
    bench.write("mixed/red.bin", [255, 0, 0].repeat(16 * 16));
    fs::copy(bench.path("ready/1.npy"), bench.path("mixed/green.npy")).unwrap();
    bench.write("mixed/val_map.txt", "red.bin 0\ngreen.npy 1\n");
    let mixed = format!("bench colours.onnx --data mixed {SCORED}");
    let ended = bench.run(&format!("{mixed} -o out-mixed")).expect(0);
    ended.says(&["1 ready-made tensors, and the rest raw pixels"]);
    let image = bench.read("data/val_map.txt").lines().next().unwrap().to_owned();
    let file = image.split_once(' ').unwrap().0;
    fs::copy(bench.path("data").join(file), bench.path("mixed").join(file)).unwrap();
    bench.write("mixed/val_map.txt", format!("red.bin 0\ngreen.npy 1\n{image}\n"));
    bench.run(&format!("{mixed} -o out-mixed-2")).expect(0).says(&["1 ready-made tensors, and"]);

    bench.write("last.txt", "\n\nlast.npy 2");
    bench.write("sorted/n01/notes.txt", "no image");
    bench.write("named/stray.png", "");
    fs::remove_dir_all(bench.path("numbered/0")).unwrap();
    fs::rename(bench.path("numbered/1"), bench.path("numbered/one")).unwrap();
    let run = "bench colours.onnx --mode both --data";
    assert_refused(
        &bench,
        &[
            (
                &format!("{ready} --set labels=last.txt"),
                ["last.txt:3: ready/last.npy has samples of float32 [16, 16, 3]", "input's shape"],
            ),
            (&format!("{ready} --set mean=0"), ["`mean` would have no effect", "ready-made"]),
            (
                &format!("{run} sorted"),
                ["notes.txt: it is not a JPEG, PNG, BMP or WebP image", "remove it from the data"],
            ),
            (&format!("{run} named"), ["stray.png has no label", "its class's folder"]),
            (&format!("{run} numbered"), ["has 2 classes, and the model has 3", "class_names"]),
            (&format!("{run} table"), ["export.csv:2: cannot read the line", "class_names"]),
            (
                &format!("{run} data {named}"),
                ["`class_names` would have no effect", "do not set that key"],
            ),
            (&format!("{run} data --set std=0.229"), ["`std` cannot be", "multiply"]),
            (
                &format!("{run} data --set image_size=32"),
                ["`image_size` is 32x32", "do not set that key"],
            ),
            (
                // The largest image has 49 × 40 = 1960 pixels.
                &format!("{run} data --set pixel_limit=1959"),
                ["val_map.txt:20: data/19.png is 49x40", "`pixel_limit`"],
            ),
        ],
    );
}

#[test]
fn a_cached_image_is_reused_until_its_content_or_its_resizing_changes() {
    let bench = Bench::untimed();
    write_colours(&bench);
    let study = "model = 'colours.onnx'\ndata = 'data'\nmode = 'accuracy'\nwarmup = '0s'
                 mean = [[0, 0, 0], [0, 0, 255]]\nstd = [1, 1, 1]";
    bench.write("means.toml", study);
    // Returns the top-1 accuracy of the first cell, and the number of images in the cache.
    let run = |arguments: &str, out: &str| {
        bench.run(&format!("{arguments} -o {out}")).expect(0);
        (metric(&bench.cell(out), "top1"), bench.path("image-cache").read_dir().unwrap().count())
    };
    assert_eq!(run("run means.toml", "a"), (0.8, 20));
    // The second cell subtracts 255 from blue, so the 6 blue images are classified as red. One of
    // them has the label red, so 16 - 5 + 1 = 12 of the 20 answers are correct.
    assert_eq!(bench.cells("a").len(), 2);
    assert_eq!(metric(&bench.cells("a")[1], "top1"), 0.6);
    let scored = format!("bench colours.onnx --data data {SCORED}");
    // Image 0 has the label green. As a copy of the green image 1, it is classified correctly, and
    // it is already in the cache.
    fs::copy(bench.path("data/1.png"), bench.path("data/0.jpg")).unwrap();
    assert_eq!(run(&scored, "b"), (0.85, 20));
    // Another interpolation adds the 19 different images to the cache.
    assert_eq!(run(&format!("{scored} --set interpolation=area"), "c"), (0.85, 39));
    assert_refused(
        &bench,
        &[(&format!("{scored} --set pixel_limit=9"), ["over the limit", "19 more"])],
    );
}
