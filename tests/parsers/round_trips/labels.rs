use std::path::Path;

use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;
use wattrig_controller::data::labels::{Entry, Label, parse_coco, parse_list};
use wattrig_results::records::{AnnotatedImage, Object};

use super::CASES;
use crate::for_all;
use crate::targets::labels::FOLDER;

const FILE: &str = "[a-zé0-9]{1,4}( [a-z]{1,3})?(/[a-z]{1,3})?\\.jpg";
/// A header, and the form of a line.
const FORMS: [(&str, &str); 6] = [
    ("", "FILE LABEL"),
    ("", "FILE\tLABEL"),
    ("", "FILE, LABEL"),
    ("sep=;", "FILE;LABEL;"),
    ("\"file\",\"label\"", "\"FILE\",\"LABEL\""),
    (",class,note,path", "7,LABEL,\"x, y\",FILE"),
];
const ENCODINGS: [fn(&str) -> Vec<u8>; 4] = [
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
