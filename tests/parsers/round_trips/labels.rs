use std::path::Path;

use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;
use wattrig_records::{AnnotatedImage, Object};
use wattrig_workload::labels::{Entry, Label, Synsets, parse_coco, parse_ground_truth, parse_list};

use super::CASES;
use crate::for_all;
use crate::targets::labels::FOLDER;
use crate::writers::matlab;

const FILE: &str = "[a-zé0-9]{1,4}( [a-z]{1,3})?(/[a-z]{1,3})?\\.jpg";
/// A header, and the form of a line.
const FORMS: [(&str, &str); 7] = [
    ("", "FILE LABEL"),
    ("", "FILE\tLABEL"),
    ("", "FILE, LABEL"),
    ("sep=;", "FILE;LABEL;"),
    ("\"file\",\"label\"", "\"FILE\",\"LABEL\""),
    ("ImageId,PredictionString", "FILE,LABEL 1 2 30 40 LABEL 5 6 70 80 "),
    (",class,note,path", "7,LABEL,\"x, y\",FILE"),
];
pub const ENCODINGS: [fn(&str) -> Vec<u8>; 4] = [
    |text| text.into(),
    |text| format!("\u{feff}{text}").into(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
];

#[test]
fn a_list_gives_each_file_its_class() {
    let classes = btree_set("n[a-z0-9]{1,6}", 1..9).prop_map(Vec::from_iter);
    let saved = (select(&FORMS), "\n|\r\n|\r", select(&ENCODINGS));
    let inputs = (btree_map(FILE, any::<Index>(), 1..6), classes, any::<bool>(), saved);
    for_all(CASES, inputs, |(images, classes, by_name, ((header, form), end, encode))| {
        let (mut text, mut want) = (format!("{header}{end}"), Vec::new());
        for (file, class) in images {
            let class = class.index(classes.len());
            let label = if by_name { classes[class].clone() } else { class.to_string() };
            text += &(form.replace("FILE", &file).replace("LABEL", &label) + &end);
            let line = Some(want.len() + 2);
            want.push(Entry { file, line, label: Label::Class(class as i64) });
        }
        let names = by_name.then(|| encode(&classes.join(&format!(" in full{end}"))));
        assert_eq!(parse_list(Path::new(FOLDER), &encode(&text), names.as_deref()), Ok(want));
    });
}

#[test]
fn an_index_beside_a_name_is_its_class_in_any_order_and_from_either_start() {
    let names = btree_set("[a-z]{2,5}( [a-z]{2,5})?", 2..9).prop_map(Vec::from_iter);
    let numbered = names.prop_map(|names| Vec::from_iter((0_i64..).zip(names))).prop_shuffle();
    let forms = [
        "INDEX NAME",
        "INDEX,\"NAME\"",
        "INDEX;NAME;",
        " INDEX: 'NAME',",
        "INDEX.\tNAME",
        "NAME,INDEX",
        " \"NAME\": INDEX,",
    ];
    let saved = (select(forms.to_vec()), "(index name\n)?", "\n|\r\n|\n\n", select(&ENCODINGS));
    for_all(CASES, (numbered, 0..2_i64, saved), |(classes, first, (form, header, end, encode))| {
        let (mut names, mut list) = (header, String::new());
        for (class, name) in &classes {
            names +=
                &(form.replace("INDEX", &(first + class).to_string()).replace("NAME", name) + &end);
            list += &format!("{class}.jpg,{}\n", name.to_uppercase().replace(' ', "_"));
        }
        let entries =
            parse_list(Path::new(FOLDER), list.as_bytes(), Some(&encode(&names))).unwrap();
        assert!(entries.iter().map(Entry::class).eq(classes.iter().map(|(class, _)| Some(*class))));
    });
}

#[test]
fn mlperf_tinys_list_gives_its_third_column() {
    let inputs = (vec(0..12_i64, 1..9), ",|;|\t|, ", "\n|\r\n", select(&ENCODINGS));
    for_all(CASES, inputs, |(classes, between, end, encode)| {
        let lines = classes.iter().enumerate().map(|(n, class)| format!("{n}.bin,12,{class}{end}"));
        let text = lines.collect::<String>().replace(',', &between);
        let entries = parse_list(Path::new(FOLDER), &encode(&text), None).unwrap();
        assert!(entries.iter().map(Entry::class).eq(classes.into_iter().map(Some)));
    });
}

#[test]
fn the_devkits_numbers_become_the_places_of_their_sorted_ids() {
    let ids = btree_set("n[0-9]{8}", 1..300).prop_map(|ids| Vec::from_iter((0_i64..).zip(ids)));
    let inputs = (ids.prop_shuffle(), vec(any::<Index>(), 1..9), "\n|;\r\n", select(&ENCODINGS));
    for_all(CASES, inputs, |(classes, images, end, encode)| {
        let mut synsets =
            Vec::from_iter((1..).zip(&classes).map(|(n, (_, id))| (n, id.clone(), 0)));
        let map: String =
            synsets.iter().map(|(n, id, _)| format!("{id} {n} kit_fox{end}")).collect();
        synsets.push((synsets.len() as u16 + 1, "n00001740".into(), 2));
        let picked = Vec::from_iter(images.iter().map(|image| image.index(classes.len())));
        let truth: String = picked.iter().map(|at| format!("{}{end}", at + 1)).collect();
        for (name, bytes) in
            [("map_clsloc.txt", encode(&map)), ("meta.mat", matlab::meta(&synsets))]
        {
            let synsets = Synsets::parse(Path::new(name), &bytes).unwrap();
            let labels = parse_ground_truth(Path::new("truth"), &truth, &synsets).unwrap();
            assert!(labels.into_iter().eq((1..).zip(picked.iter().map(|&at| classes[at].0))));
        }
    });
}

#[test]
fn annotations_give_each_image_its_boxes() {
    let object = (0..3_i64, prop::array::uniform4(0.0..1e4), any::<bool>());
    let images = btree_map(any::<i64>(), ("\\PC{0,5}", any::<[u32; 2]>(), vec(object, 0..4)), 1..5);
    for_all(CASES, images, |given| {
        let (mut images, mut annotations, mut want) = (Vec::new(), Vec::new(), Vec::new());
        for (image, (name, [width, height], boxes)) in given {
            let (file, mut objects) = (format!("{name}_{image}.jpg"), Vec::new());
            images
                .push(json!({ "id": image, "file_name": file, "width": width, "height": height }));
            for (category_id, bbox, iscrowd) in boxes {
                let id = annotations.len() as i64;
                annotations.push(json!({
                    "id": id, "image_id": image, "category_id": category_id as f64,
                    "bbox": bbox, "iscrowd": u8::from(iscrowd),
                }));
                objects.push(Object { id, category_id, bbox, iscrowd });
            }
            let label = Label::Objects(AnnotatedImage { id: image, width, height, objects });
            want.push(Entry { file, line: None, label });
        }
        let categories = [0, 1, 2].map(|id| json!({ "id": id }));
        let text =
            json!({ "images": images, "annotations": annotations, "categories": categories });
        assert_eq!(parse_coco(Path::new(FOLDER), text.to_string().as_bytes()), Ok(want));
    });
}
