//! Writes random labels in each format, and checks that the parsers read the same labels back.

use std::path::Path;

use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;
use wattrig_records::{AnnotatedImage, AnnotatedObject};
use wattrig_workload::labels::{
    DevkitClasses, Label, ListedImage, parse_coco, parse_devkit_labels, parse_list,
};

use super::CASES;
use crate::for_all;
use crate::targets::labels::FOLDER;
use crate::writers::matlab;

/// A regular expression for the path of an image.
const FILE_PATTERN: &str = "[a-zé0-9]{1,4}( [a-z]{1,3})?(/[a-z]{1,3})?\\.jpg";
/// Each format of a list has a header, and a template for each later line.
const LIST_FORMATS: [(&str, &str); 7] = [
    ("", "FILE LABEL"),
    ("", "FILE\tLABEL"),
    ("", "FILE, LABEL"),
    ("sep=;", "FILE;LABEL;"),
    ("\"file\",\"label\"", "\"FILE\",\"LABEL\""),
    ("ImageId,PredictionString", "FILE,LABEL 1 2 30 40 LABEL 5 6 70 80 "),
    (",class,note,path", "7,LABEL,\"x, y\",FILE"),
];
/// Functions that encode text: as UTF-8, and with a byte order mark as UTF-8 and as each UTF-16.
pub const ENCODINGS: [fn(&str) -> Vec<u8>; 4] = [
    |text| text.into(),
    |text| format!("\u{feff}{text}").into(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
];

#[test]
fn a_list_gives_each_file_its_class() {
    let classes = btree_set("n[a-z0-9]{1,6}", 1..9).prop_map(Vec::from_iter);
    let file_style = (select(&LIST_FORMATS), "\n|\r\n|\r", select(&ENCODINGS));
    let inputs =
        (btree_map(FILE_PATTERN, any::<Index>(), 1..6), classes, any::<bool>(), file_style);
    for_all(CASES, inputs, |(images, classes, by_name, ((header, template), line_end, encode))| {
        let mut text = format!("{header}{line_end}");
        let mut want = Vec::new();
        for (file, class) in images {
            let class = class.index(classes.len());
            let label = if by_name { classes[class].clone() } else { class.to_string() };
            text += &(template.replace("FILE", &file).replace("LABEL", &label) + &line_end);
            let line = Some(want.len() + 2);
            want.push(ListedImage { file, line, label: Label::Class(class as i64) });
        }
        let names = by_name.then(|| encode(&classes.join(&format!(" in full{line_end}"))));
        assert_eq!(parse_list(Path::new(FOLDER), &encode(&text), names.as_deref()), Ok(want));
    });
}

#[test]
fn class_names_may_be_numbered_from_0_or_1_in_any_order() {
    let names = btree_set("[a-z]{2,5}( [a-z]{2,5})?", 2..9).prop_map(Vec::from_iter);
    let numbered = names.prop_map(|names| Vec::from_iter((0_i64..).zip(names))).prop_shuffle();
    let templates = [
        "INDEX NAME",
        "INDEX,\"NAME\"",
        "INDEX;NAME;",
        " INDEX: 'NAME',",
        "INDEX.\tNAME",
        "NAME,INDEX",
        " \"NAME\": INDEX,",
    ];
    let file_style =
        (select(templates.to_vec()), "(index name\n)?", "\n|\r\n|\n\n", select(&ENCODINGS));
    for_all(
        CASES,
        (numbered, 0..2_i64, file_style),
        |(classes, first, (template, header, line_end, encode))| {
            let mut names = header;
            let mut list = String::new();
            for (class, name) in &classes {
                names += &(template
                    .replace("INDEX", &(first + class).to_string())
                    .replace("NAME", name)
                    + &line_end);
                list += &format!("{class}.jpg,{}\n", name.to_uppercase().replace(' ', "_"));
            }
            let images =
                parse_list(Path::new(FOLDER), list.as_bytes(), Some(&encode(&names))).unwrap();
            assert!(
                images
                    .iter()
                    .map(ListedImage::class)
                    .eq(classes.iter().map(|(class, _)| Some(*class)))
            );
        },
    );
}

#[test]
fn in_an_mlperf_tiny_list_the_class_is_the_third_column() {
    let inputs = (vec(0..12_i64, 1..9), ",|;|\t|, ", "\n|\r\n", select(&ENCODINGS));
    for_all(CASES, inputs, |(classes, separator, line_end, encode)| {
        let lines =
            classes.iter().enumerate().map(|(n, class)| format!("{n}.bin,12,{class}{line_end}"));
        let text = lines.collect::<String>().replace(',', &separator);
        let images = parse_list(Path::new(FOLDER), &encode(&text), None).unwrap();
        assert!(images.iter().map(ListedImage::class).eq(classes.into_iter().map(Some)));
    });
}

/// ImageNet's development kit (devkit) numbers the classes in its own order. A model numbers them
/// in the sorted order of their WordNet ids.
#[test]
fn the_devkits_numbers_become_the_models_classes() {
    let ids = btree_set("n[0-9]{8}", 1..300).prop_map(|ids| Vec::from_iter((0_i64..).zip(ids)));
    let inputs = (ids.prop_shuffle(), vec(any::<Index>(), 1..9), "\n|;\r\n", select(&ENCODINGS));
    for_all(CASES, inputs, |(classes, images, line_end, encode)| {
        let mut synsets = Vec::new();
        let mut text_map = String::new();
        for (number, (_, id)) in (1..).zip(&classes) {
            synsets.push((number, id.clone(), 0));
            text_map += &format!("{id} {number} kit_fox{line_end}");
        }
        // A synset with 2 children is a group of classes, and must be ignored.
        synsets.push((synsets.len() as u16 + 1, "n00001740".into(), 2));
        let indices = Vec::from_iter(images.iter().map(|image| image.index(classes.len())));
        let truth: String =
            indices.iter().map(|index| format!("{}{line_end}", index + 1)).collect();
        for (name, bytes) in
            [("map_clsloc.txt", encode(&text_map)), ("meta.mat", matlab::meta(&synsets))]
        {
            let map = DevkitClasses::parse(Path::new(name), &bytes).unwrap();
            let labels = parse_devkit_labels(Path::new("truth"), &truth, &map).unwrap();
            let want = (1..).zip(indices.iter().map(|&index| classes[index].0));
            assert!(labels.iter().map(|label| (label.line_number, label.class)).eq(want));
        }
    });
}

#[test]
fn coco_annotations_give_each_image_its_boxes() {
    let object = (0..3_i64, prop::array::uniform4(0.0..1e4), any::<bool>());
    let images = btree_map(any::<i64>(), ("\\PC{0,5}", any::<[u32; 2]>(), vec(object, 0..4)), 1..5);
    for_all(CASES, images, |given| {
        let mut images = Vec::new();
        let mut annotations = Vec::new();
        let mut want = Vec::new();
        for (image, (name, [width, height], boxes)) in given {
            let file = format!("{name}_{image}.jpg");
            let mut objects = Vec::new();
            images
                .push(json!({ "id": image, "file_name": file, "width": width, "height": height }));
            for (category_id, bbox, iscrowd) in boxes {
                let id = annotations.len() as i64;
                annotations.push(json!({
                    "id": id, "image_id": image, "category_id": category_id as f64,
                    "bbox": bbox, "iscrowd": u8::from(iscrowd),
                }));
                objects.push(AnnotatedObject { id, category_id, bbox, iscrowd });
            }
            let label = Label::Objects(AnnotatedImage { id: image, width, height, objects });
            want.push(ListedImage { file, line: None, label });
        }
        let categories = [0, 1, 2].map(|id| json!({ "id": id }));
        let text =
            json!({ "images": images, "annotations": annotations, "categories": categories });
        assert_eq!(parse_coco(Path::new(FOLDER), text.to_string().as_bytes()), Ok(want));
    });
}
