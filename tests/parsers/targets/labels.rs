//! Fuzz checks and seed inputs for lists of images, class names, COCO's annotations, and the files
//! of ImageNet's development kit (devkit). A check returns whether its input was accepted.

use std::collections::HashSet;
use std::path::Path;

use wattrig_workload::labels::{
    DevkitClasses, Label, ListedImage, parse_coco, parse_devkit_labels, parse_list,
};

use super::{Parser, Target, accepted, files, joined};
use crate::writers::matlab;

pub const TARGET: Target = Target {
    name: "labels",
    parsers: &[
        Parser { check: check_list, seeds: list_seeds },
        Parser { check: check_coco, seeds: coco_seeds },
        Parser { check: |bytes| check_devkit("map_clsloc.txt", bytes), seeds: text_devkit_seeds },
        Parser { check: |bytes| check_devkit("meta.mat", bytes), seeds: matlab_devkit_seeds },
    ],
};

/// The folder of images that the parsers are given. No file can exist inside it.
pub const FOLDER: &str = "/dev/null";

/// `bytes` contains a list of images, optionally followed by a file of class names.
fn check_list(bytes: &[u8]) -> bool {
    let [list, names] = files(bytes);
    let outcome = parse_list(Path::new(FOLDER), list, (!names.is_empty()).then_some(names));
    let Some(images) = accepted(outcome) else { return false };
    assert_each_file_is_listed_once(&images);
    assert!(images.is_sorted_by(|a, b| a.line < b.line));
    for listed in &images {
        assert!(!listed.file.is_empty() && listed.line >= Some(1), "{listed:?}");
        assert!(listed.class() >= Some(0), "{listed:?}");
    }
    true
}

fn check_coco(bytes: &[u8]) -> bool {
    let Some(images) = accepted(parse_coco(Path::new(FOLDER), bytes)) else { return false };
    assert_each_file_is_listed_once(&images);
    let mut image_ids = HashSet::new();
    let mut object_ids = HashSet::new();
    for listed in &images {
        let Label::Objects(image) = &listed.label else { panic!("{listed:?} has no boxes") };
        assert!(image_ids.insert(image.id));
        for object in &image.objects {
            assert!(
                object_ids.insert(object.id) && object.bbox.iter().all(|side| side.is_finite())
            );
            assert!(object.bbox[2] >= 0.0 && object.bbox[3] >= 0.0);
        }
    }
    true
}

/// `bytes` contains two files: the class map, and the labels. `map_name` selects the map's format.
fn check_devkit(map_name: &str, bytes: &[u8]) -> bool {
    let [map, truth] = files(bytes);
    let Some(map) = accepted(DevkitClasses::parse(Path::new(map_name), map)) else { return false };
    let classes: HashSet<i64> = map.0.values().copied().collect();
    assert_eq!(classes, (0..map.0.len() as i64).collect());
    let labels = parse_devkit_labels(Path::new("truth"), &String::from_utf8_lossy(truth), &map);
    let Some(labels) = accepted(labels) else { return false };
    assert!(labels.iter().all(|label| classes.contains(&label.class)));
    true
}

fn text_devkit_seeds() -> Vec<Vec<u8>> {
    vec![joined(&[&"n02119789 1 kit_fox\nn02100735 2 English_setter\n", &"class\n2\n1\r\n2.0;\n"])]
}

fn matlab_devkit_seeds() -> Vec<Vec<u8>> {
    let synsets = [(1, "n02119789", 0), (2, "n02100735", 0), (300, "n00001740", 2)];
    let meta = matlab::meta(&synsets.map(|(number, id, children)| (number, id.into(), children)));
    vec![joined(&[&meta, &"2\n1\n"])]
}

fn assert_each_file_is_listed_once(images: &[ListedImage]) {
    let files: HashSet<&str> = images.iter().map(|listed| listed.file.as_str()).collect();
    assert!(!images.is_empty() && files.len() == images.len());
}

fn list_seeds() -> Vec<Vec<u8>> {
    let utf16 = "\u{feff}a.jpg\t3\r\né.jpg\t4\r\n".encode_utf16();
    vec![
        "a.jpg 3\nmy cat.png 281\n# a remark\n".into(),
        "\u{feff}sep=;\r\nBild;Klasse\r\n./a.jpg;3;\r\nb/c.png;281.0;".into(),
        ",filename,note,label\n0,a.jpg,batch 7,3\n1,\"my cat.png\",\"x, y\",281\n".into(),
        utf16.clone().flat_map(u16::to_le_bytes).collect(),
        utf16.flat_map(u16::to_be_bytes).collect(),
        joined(&[&"file,class\na.jpg,n01\nb.jpg,tabby cat\n", &"n01 tench, Tinca\ntabby cat\n7\n"]),
        joined(&[
            &"Val\nImageId,PredictionString\na,n02 1 2 3 4 n02 5 6 7 8",
            &"n01 tench\nn02 cat",
        ]),
        joined(&[&"a.jpg tabby_cat\nb.jpg,tench", &"{0: 'tench, Tinca',\n 1: \"Tabby cat\"}"]),
        "a.bin,10,3\nb.bin,10,0\n".into(),
    ]
}

fn coco_seeds() -> Vec<Vec<u8>> {
    let text = r#"{"info": {"year": 2017}, "categories": [{"id": 1, "name": "cat"}, {"id": 3}],
"images": [{"id": 7, "file_name": "a.jpg", "width": 640.0, "height": 480},
{"id": 8, "file_name": "b.jpg", "width": 1, "height": 2}],
"annotations": [{"id": 1, "image_id": 7, "category_id": 3, "bbox": [1.5, 2, 30, 4e1], "iscrowd": 1},
{"id": 2, "image_id": 7, "category_id": 1, "bbox": [0, 0, 0, 0], "iscrowd": false, "area": [[]]}]}"#;
    vec![text.into(), format!("\u{feff}{text}").into()]
}
