//! Tests that data sets are read in the layouts in which they are published.

use super::{
    FLOAT, FLOAT_TOP1_OF_100, ON_ORT, assert_top1, bench_with, data_record, file_variants, score,
};
use crate::bad_input::assert_refused;
use crate::support::{Bench, metric};

const LABELS: &str = "out/runs/0-0/accuracy/predictions.csv";

/// Returns each file's label from the last accuracy pass, sorted by file name.
fn labels(bench: &Bench) -> Vec<i64> {
    let files = bench.column::<String>(LABELS, "file");
    let mut labelled: Vec<_> = files.into_iter().zip(bench.column(LABELS, "label")).collect();
    labelled.sort();
    labelled.into_iter().map(|(_, label)| label).collect()
}

/// Checks that the labels stay the same if `file` is saved with other encodings and line endings,
/// or is replaced by each text in `others`. Restores `file` afterwards.
fn check_variants(bench: &Bench, model: &str, data: &str, file: &str, others: &[String]) {
    let text = bench.read(file);
    let want = labels(bench);
    for content in
        file_variants(&text).into_iter().chain(others.iter().map(|one| one.clone().into()))
    {
        bench.write(file, content);
        score(bench, model, data);
        assert_eq!(labels(bench), want, "{file}");
    }
    bench.write(file, text);
}

#[test]
#[ignore = "needs ../shared/data"]
fn imagenet_is_read_in_the_kaggle_layout() {
    let (bench, _) = bench_with("imagenet_layouts");
    let model = format!("{FLOAT} {ON_ORT}");
    let images = "kaggle/ILSVRC/Data/CLS-LOC/val";
    let keys =
        "--set labels=kaggle/LOC_val_solution.csv --set class_names=kaggle/LOC_synset_mapping.txt";
    for data in ["kaggle", images, &format!("{images} {keys}")] {
        assert_top1(&score(&bench, &model, data), FLOAT_TOP1_OF_100);
    }
    let text = bench.read("kaggle/LOC_val_solution.csv");
    let others = [format!("Validation, 2012;\n;\n{}", text.replace(',', ";")), text.to_uppercase()];
    check_variants(&bench, &model, "kaggle", "kaggle/LOC_val_solution.csv", &others);
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_imagenet_devkit_labels_are_read_only_with_their_class_map() {
    let (bench, _) = bench_with("imagenet_layouts");
    let model = format!("{FLOAT} {ON_ORT}");
    let truth = "ILSVRC2012_validation_ground_truth.txt";
    // The folder `2012` has its class map in a `meta.mat`, which SciPy wrote.
    for data in
        [&format!("devkit/val --set labels=devkit/data/{truth}"), "2012", "2012/ILSVRC2012_img_val"]
    {
        assert_top1(&score(&bench, &model, data), FLOAT_TOP1_OF_100);
    }
    let file = format!("devkit/data/{truth}");
    check_variants(&bench, &model, "devkit", &file, &[format!("class\n{}", bench.read(&file))]);

    let all = labels(&bench);
    std::fs::remove_file(bench.path("devkit/val/ILSVRC2012_val_00000001.JPEG")).unwrap();
    score(&bench, &model, "devkit");
    assert_eq!(labels(&bench), all[1..]);
    let run =
        format!("bench {FLOAT} --mode accuracy --data devkit/val --set labels=no-map/{truth}");
    assert_refused(
        &bench,
        &[(&run, ["order the classes differently", "map_clsloc.txt or meta.mat"])],
    );
}

#[test]
#[ignore = "needs ../shared/data"]
fn mlperf_tiny_bin_files_may_hold_pixels_or_the_input_tensor() {
    let (bench, _) = bench_with("tiny_labels");
    bench.install("tflite");
    let quantized = "data/models/mobilenet_v1_0.5_160_quant.tflite";
    assert_eq!(metric(&score(&bench, quantized, "tiny"), "top1"), 0.63);
    let text = bench.read("tiny/y_labels.csv");
    let others = [text.replace(',', ";"), format!("file,classes,class\n{text}")];
    check_variants(&bench, quantized, "tiny", "tiny/y_labels.csv", &others);

    // The float model takes the same pixels. `int8.onnx` takes the pixels minus 128.
    let top1 = metric(&score(&bench, &format!("{FLOAT} {ON_ORT}"), "tiny"), "top1");
    assert!((top1 - 0.63).abs() < 0.035, "{top1}");
    for (data, key) in [("tiny", "bin_content=pixels"), ("signed", "bin_content=tensor")] {
        assert_top1(&score(&bench, &format!("int8.onnx {ON_ORT}"), data), top1);
        assert!(data_record(&bench)["evidence"]["keys"].as_array().unwrap().contains(&key.into()));
    }
    let run = "bench data/models/mobilenet_v1_0.25_128_quant.tflite --mode accuracy --data tiny";
    bench.run(run).expect(2).says(&["has 76800 bytes", "[1, 128, 128, 3]"]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn each_class_name_may_have_an_index_before_it() {
    let (bench, _) = bench_with("photos");
    let model = format!("{FLOAT} {ON_ORT} --set class_names=indexed-names/names.txt");
    assert_top1(&score(&bench, &model, "indexed-names"), FLOAT_TOP1_OF_100);
    let text = bench.read("indexed-names/names.txt");
    let names = text.lines().map(|line| line.split_once(' ').unwrap().1);
    let table: String =
        (1..).zip(names).map(|(index, name)| format!("{index};\"{name}\"\n")).collect();
    let others = [format!("index;name\n{table}")];
    check_variants(&bench, &model, "indexed-names", "indexed-names/names.txt", &others);
}

#[test]
#[ignore = "needs ../shared/data"]
fn images_may_be_bmp_or_webp_and_need_no_labels_to_be_timed() {
    let (bench, _) = bench_with("photos");
    for data in ["bmp", "webp"] {
        assert_top1(&score(&bench, &format!("{FLOAT} {ON_ORT}"), data), FLOAT_TOP1_OF_100);
    }
    bench.write("unlabelled/credits.csv", "photo,author,licence\n");
    bench.write("unlabelled/notes.txt", "taken in May");
    let run = format!("bench {FLOAT} {ON_ORT} --data unlabelled -t 0s");
    bench.run(&format!("{run} -o timed")).expect(0).says(&["100 samples"]);
    let mut timed: Vec<String> = bench.column("timed/runs/0-0/samples.csv", "file");
    timed.retain(|file| file.ends_with(".jpg"));
    assert_eq!(timed.len(), 100);
    std::fs::remove_file(bench.path("unlabelled/credits.csv")).unwrap();
    bench.run(&format!("{run} --mode both")).expect(2).says(&["nor any other labels"]);

    // YOLO's layout has the folders `images` and `labels`. They must not be read as classes.
    bench.write("yolo/labels/a.txt", "0 0.5 0.5 0.2 0.2");
    std::fs::rename(bench.path("unlabelled"), bench.path("yolo/images")).unwrap();
    bench
        .run(&format!("{} -o yolo-out", run.replace("unlabelled", "yolo")))
        .expect(0)
        .says(&["100 samples"]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_parent_category_of_a_roboflow_export_is_not_a_class() {
    let (bench, _) = bench_with("roboflow");
    let file = "roboflow/valid/_annotations.coco.json";
    let text = bench.read(file).replace(", ", ",\n");
    for content in file_variants(&text) {
        bench.write(file, content);
        assert!(metric(&score(&bench, "one-box.onnx", "roboflow/valid"), "map") > 1.0 - 1e-9);
    }
    let run = "bench one-box.onnx --mode accuracy --data roboflow";
    assert_refused(
        &bench,
        &[(run, ["nor any other labels", "did you mean --data roboflow/valid?"])],
    );
}
