//! Lists of labels, class names, COCO's annotations, and the ILSVRC devkit's files.

use std::collections::HashSet;
use std::path::Path;

use wattrig_workload::labels::{Entry, Label, Synsets, parse_coco, parse_ground_truth, parse_list};

use super::{Parser, Target, accepted, files, joined};
use crate::writers::matlab;

pub const TARGET: Target = Target {
    name: "labels",
    parsers: &[
        Parser { check: list, seeds: lists },
        Parser { check: coco, seeds: annotations },
        Parser { check: |bytes| devkit("map_clsloc.txt", bytes), seeds: text_devkits },
        Parser { check: |bytes| devkit("meta.mat", bytes), seeds: matlab_devkits },
    ],
};

/// The images' folder. Nothing can be inside it.
pub const FOLDER: &str = "/dev/null";

/// The list, and then any class names.
fn list(bytes: &[u8]) -> bool {
    let [list, names] = files(bytes);
    let outcome = parse_list(Path::new(FOLDER), list, (!names.is_empty()).then_some(names));
    let Some(entries) = accepted(outcome) else { return false };
    assert_each_once(&entries);
    assert!(entries.is_sorted_by(|a, b| a.line < b.line));
    for entry in &entries {
        assert!(!entry.file.is_empty() && entry.line >= Some(1), "{entry:?}");
        assert!(entry.class() >= Some(0), "{entry:?}");
    }
    true
}

fn coco(bytes: &[u8]) -> bool {
    let Some(entries) = accepted(parse_coco(Path::new(FOLDER), bytes)) else { return false };
    assert_each_once(&entries);
    let (mut images, mut objects) = (HashSet::new(), HashSet::new());
    for entry in &entries {
        let Label::Objects(image) = &entry.label else { panic!("{entry:?} has no boxes") };
        assert!(images.insert(image.id));
        for object in &image.objects {
            assert!(objects.insert(object.id) && object.bbox.iter().all(|side| side.is_finite()));
            assert!(object.bbox[2] >= 0.0 && object.bbox[3] >= 0.0);
        }
    }
    true
}

/// The map of the classes, in a file of that name, and then the ground truth.
fn devkit(name: &str, bytes: &[u8]) -> bool {
    let [map, truth] = files(bytes);
    let Some(synsets) = accepted(Synsets::parse(Path::new(name), map)) else { return false };
    let classes: HashSet<i64> = synsets.0.values().copied().collect();
    assert_eq!(classes, (0..synsets.0.len() as i64).collect());
    let labels = parse_ground_truth(Path::new("truth"), &String::from_utf8_lossy(truth), &synsets);
    let Some(labels) = accepted(labels) else { return false };
    assert!(labels.iter().all(|(_, class)| classes.contains(class)));
    true
}

fn text_devkits() -> Vec<Vec<u8>> {
    vec![joined(&[&"n02119789 1 kit_fox\nn02100735 2 English_setter\n", &"class\n2\n1\r\n2.0;\n"])]
}

fn matlab_devkits() -> Vec<Vec<u8>> {
    let synsets = [(1, "n02119789", 0), (2, "n02100735", 0), (300, "n00001740", 2)];
    let meta = matlab::meta(&synsets.map(|(number, id, children)| (number, id.into(), children)));
    vec![joined(&[&meta, &"2\n1\n"])]
}

fn assert_each_once(entries: &[Entry]) {
    let files: HashSet<&str> = entries.iter().map(|entry| entry.file.as_str()).collect();
    assert!(!entries.is_empty() && files.len() == entries.len());
}

fn lists() -> Vec<Vec<u8>> {
    let wide = "\u{feff}a.jpg\t3\r\né.jpg\t4\r\n".encode_utf16();
    vec![
        "a.jpg 3\nmy cat.png 281\n# a remark\n".into(),
        "\u{feff}sep=;\r\nBild;Klasse\r\n./a.jpg;3;\r\nb/c.png;281.0;".into(),
        ",filename,note,label\n0,a.jpg,batch 7,3\n1,\"my cat.png\",\"x, y\",281\n".into(),
        wide.clone().flat_map(u16::to_le_bytes).collect(),
        wide.flat_map(u16::to_be_bytes).collect(),
        joined(&[&"file,class\na.jpg,n01\nb.jpg,tabby cat\n", &"n01 tench, Tinca\ntabby cat\n7\n"]),
        joined(&[
            &"Val\nImageId,PredictionString\na,n02 1 2 3 4 n02 5 6 7 8",
            &"n01 tench\nn02 cat",
        ]),
        joined(&[&"a.jpg tabby_cat\nb.jpg,tench", &"{0: 'tench, Tinca',\n 1: \"Tabby cat\"}"]),
        "a.bin,10,3\nb.bin,10,0\n".into(),
    ]
}

fn annotations() -> Vec<Vec<u8>> {
    let text = r#"{"info": {"year": 2017}, "categories": [{"id": 1, "name": "cat"}, {"id": 3}],
"images": [{"id": 7, "file_name": "a.jpg", "width": 640.0, "height": 480},
{"id": 8, "file_name": "b.jpg", "width": 1, "height": 2}],
"annotations": [{"id": 1, "image_id": 7, "category_id": 3, "bbox": [1.5, 2, 30, 4e1], "iscrowd": 1},
{"id": 2, "image_id": 7, "category_id": 1, "bbox": [0, 0, 0, 0], "iscrowd": false, "area": [[]]}]}"#;
    vec![text.into(), format!("\u{feff}{text}").into()]
}
