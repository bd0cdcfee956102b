//! Tests object detection, and checks wattrig's mAP against pycocotools.

use serde_json::{Value, json};
use wattrig_analysis::accuracy::coco::{DetectedBox, Evaluation, Image};
use wattrig_records::AnnotatedObject;

use super::{SCORED, light_lab, manifest, oracle};
use crate::bad_input::assert_refused;
use crate::support::{Bench, metric, stable_codes};

/// Checks wattrig's mAP against pycocotools for each case, and returns the values of pycocotools.
fn check(cases: &Value) -> Vec<f64> {
    let check = |(seed, case): (usize, &Value)| {
        let list = |name: &str| case[name].as_array().unwrap().iter();
        let number = |one: &Value, name: &str| one[name].as_i64().unwrap();
        let bbox = |one: &Value| serde_json::from_value(one["bbox"].clone()).unwrap();
        let of_image = |name, id: i64| list(name).filter(move |one| one["image_id"] == id);
        let object = |one: &Value| AnnotatedObject {
            id: number(one, "id"),
            category_id: number(one, "category_id"),
            bbox: bbox(one),
            iscrowd: one["iscrowd"] == 1,
        };
        let detected = |one: &Value| DetectedBox {
            category_id: number(one, "category_id"),
            bbox: bbox(one),
            score: one["score"].as_f64().unwrap(),
        };
        let ids: Vec<i64> = list("images").map(|image| number(image, "id")).collect();
        let objects: Vec<Vec<_>> =
            ids.iter().map(|&id| of_image("annotations", id).map(object).collect()).collect();
        let images = ids.iter().zip(&objects).map(|(&id, objects)| Image {
            id,
            objects,
            detected: of_image("results", id).map(detected).collect(),
        });
        let ours =
            Evaluation::new(&Vec::from_iter(images)).mean_average_precision(&vec![1; ids.len()]);
        // pycocotools gives -1 if there is no object to find.
        let ours = ours.unwrap_or(-1.0);
        let theirs = case["map"].as_f64().unwrap();
        assert!((ours - theirs).abs() < 1e-12, "seed {seed}: {ours}, and pycocotools {theirs}");
        theirs
    };
    cases.as_array().unwrap().iter().enumerate().map(check).collect()
}

#[test]
fn random_cases_with_crowds_ties_and_empty_images_match_pycocotools() {
    let scores = check(&oracle(&Bench::untimed(), "random_cocos 300"));
    // Most cases must have an mAP that is not near 0 or 1, or the comparison would prove little.
    let nontrivial = scores.iter().filter(|map| (0.01..0.99).contains(*map)).count();
    assert!(nontrivial > 200 && scores.contains(&-1.0), "{nontrivial}");
}

#[test]
#[ignore = "needs ../shared/data"]
fn cocos_own_example_matches_pycocotools() {
    let scores = check(&oracle(&Bench::untimed().with_data(), "coco_oracle data/coco-oracle"));
    // `../shared/data/README.md` gives this value, from pycocotools.
    assert!((scores[0] - 0.5045807).abs() < 1e-7, "{scores:?}");
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_real_ssd_has_its_known_map_and_mlperfs_log_gives_the_same() {
    let bench = Bench::untimed().with_data();
    bench.install("tflite");
    let run =
        format!("bench data/models/ssd_mobilenet_v1_quant.tflite --data data/detection {SCORED}");
    bench.run(&format!("{run} -o out")).expect(0).says(&["mAP 2", "n = 23"]);
    let ours = metric(&bench.cell("out"), "map");
    let log =
        "map_of_log data/detection/instances.json out/runs/0-0/accuracy/mlperf_log_accuracy.json";
    let theirs = oracle(&bench, log).as_f64().unwrap();
    println!("mAP {ours}; pycocotools, on the log, {theirs}");
    // `../shared/data/README.md` gives 0.2417. It comes from OpenCV's preprocessing, which differs
    // slightly from wattrig's.
    assert!((ours - 0.2417).abs() < 0.02 && (ours - theirs).abs() < 1e-12);

    let ended = bench.run(&format!("{run} --set label_offset=0 --set box_order=xyxy -o wrong"));
    ended.expect(0).says(&[
        "a box's corners and a label offset",
        "--set box_order=yxyx --set label_offset=-1",
    ]);

    // With COCO's own categories, `class_numbering` need not be set, even for a model whose class
    // numbers are positions in the list of categories.
    let outputs = ["bboxes float32 [1, 1, 4]", "labels int64 [1, 1]", "scores float32 [1, 1]"];
    let _agent = light_lab(&bench, &["Constant"]);
    bench.write("ssd.toml", manifest(&["image float32 [1, 3, 8, 8]"], &outputs));
    let ended = bench.run(&format!("bench ssd.toml --lab lab.toml --data data/detection {SCORED}"));
    ended.expect(0).says(&["category's place +0", "(pixel - 123.675,116.28,103.53)"]);
}

/// Writes three images of 40 by 20 pixels in COCO's folder layout, and returns their annotations.
/// The last image has no object.
fn write_coco(bench: &Bench) -> Value {
    let image = |id: u8| {
        bench.write(&format!("coco/val2017/{id}.png"), "");
        let pixels = image::RgbImage::from_pixel(40, 20, [id; 3].into());
        pixels.save(bench.path(&format!("coco/val2017/{id}.png"))).unwrap();
        json!({"id": id, "file_name": format!("{id}.png"), "width": 40.0, "height": 20})
    };
    let instances = json!({
        "images": ([9, 4, 6].map(image)),
        "categories": [{"id": 1}, {"id": 18}, {"id": 90}],
        "annotations": [
            {"id": 1, "image_id": 9, "category_id": 18, "bbox": [10, 0, 20, 5], "iscrowd": 0},
            {"id": 2, "image_id": 4, "category_id": 90, "bbox": [0, 10, 10, 10]},
        ],
    });
    bench.write("coco/annotations/instances_val2017.json", instances.to_string());
    bench.write("coco/annotations/instances_train2017.json", "");
    instances
}

#[test]
fn the_output_layout_of_ssd_resnet34_is_read() {
    let bench = Bench::untimed();
    let _agent = light_lab(&bench, &["Replay"]);
    let mut instances = write_coco(&bench);
    let outputs = ["bboxes float32 [1, -1, 4]", "labels int64 [1, -1]", "scores float32 [1, -1]"];
    bench.write(
        "ssd.toml",
        "file = 'boxes.json'\n".to_owned() + &manifest(&["image uint8 [1, -1, -1, 3]"], &outputs),
    );
    // The only box of category 18 is right, so its average precision is 1. The right box of
    // category 90 ranks below a wrong box in the empty image, so its average precision is 0.5. The
    // mAP is 0.75. A threshold of 0.65 removes the right box of category 90, which gives an mAP of
    // 0.5.
    let boxes = json!({
        "9": [[[[0.25, 0, 0.75, 0.25]]], [[2]], [[0.9]]],
        "4": [[[[0, 0.5, 0.25, 1]]], [[3]], [[0.6]]],
        "6": [[[[0, 0, 1, 1]]], [[3]], [[0.7]]],
    });
    bench.write("boxes.json", boxes.to_string());
    let run = format!("bench ssd.toml --lab lab.toml --data coco {SCORED}");
    bench.run(&run).expect(2).says(&["no fixed size", "image_size"]);
    let run = format!("{run} --set image_size=8");
    bench
        .run(&run)
        .expect(2)
        .says(&["these 3 are not COCO's 80 in order", "class_numbering=place"]);
    for (key, want) in [("seed=0", 0.75), ("score_threshold=0.65", 0.5), ("score_threshold=1", 0.0)]
    {
        bench
            .run(&format!("{run} --set class_numbering=place --set {key} -o {key}"))
            .expect(0)
            .says(&["stretched to 8x8"]);
        assert!((metric(&bench.cell(key), "map") - want).abs() < 1e-12, "{key}");
    }
    let findings = ["preprocess-chosen", "accuracy-near-chance"];
    assert_eq!(stable_codes(&bench.cell("score_threshold=1")), findings);
    let log = bench.json("seed=0/runs/0-0/accuracy/mlperf_log_accuracy.json");
    let second = log.as_array().unwrap().iter().find(|entry| entry["qsl_idx"] == 1).unwrap();
    // MLPerf's log has the sample's index, the corners in the order yxyx, the score and the
    // category.
    let want = [1.0_f32, 0.5, 0.0, 1.0, 0.25, 0.6, 90.0]
        .map(|x| format!("{:08X}", x.to_bits().swap_bytes()));
    assert_eq!(second["data"], want.concat());

    instances["categories"].as_array_mut().unwrap().reverse();
    bench.write("coco/annotations/instances_val2017.json", instances.to_string());
    bench.run(&format!("{run} --set class_numbering=place -o reversed")).expect(0);
    bench.run("compare seed=0 reversed").expect(2).says(&["--allow data"]);
}

#[test]
fn annotations_that_could_be_misread_are_refused() {
    let bench = Bench::untimed();
    let valid = write_coco(&bench);
    bench.write("colours.onnx", crate::support::onnx::colour_classifier());
    let cases = [
        ("/annotations/1/image_id", json!(5), ["annotation 2 refers to the image 5", "remove it"]),
        (
            "/annotations/1/category_id",
            json!(2),
            ["the category 2, which is not listed", "remove it"],
        ),
        (
            "/annotations/1/id",
            json!(1),
            ["two of its `annotations` have the `id` 1", "a different value"],
        ),
        ("/annotations/0/bbox/2", json!(-1), ["width or height is negative", "correct it"]),
        ("/annotations/0/bbox", json!([1, 2]), ["invalid length 2", "line 1"]),
        (
            "/images/2/file_name",
            json!("gone.png"),
            ["changed.json: cannot read the image", "gone.png"],
        ),
        ("/images/2/height", json!(40), ["40x20 upright, and its boxes are for 40x40", "EXIF"]),
    ];
    for (place, value, phrases) in cases {
        let mut changed = valid.clone();
        *changed.pointer_mut(place).unwrap() = value;
        bench.write("changed.json", format!("\u{feff}{changed}"));
        assert_refused(
            &bench,
            &[("bench colours.onnx --data coco/val2017 --set labels=changed.json", phrases)],
        );
    }
    let scored = "bench colours.onnx --data coco --mode both";
    assert_refused(
        &bench,
        &[
            (scored, ["not a detector", "--mode performance"]),
            (
                &format!("{scored} --set preprocess=mobilenet"),
                ["crops the image", "resize=stretch"],
            ),
        ],
    );
}
