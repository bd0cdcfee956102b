//! What the top of a list says of its columns.

use std::path::Path;

use wattrig_types::Fault;

use super::{SEPARATORS, class_number, fields, pair, unquoted};
use crate::files::{has_extension, name};
use crate::labels::{ClassNames, is_sample};

/// A header's words for the two columns, in lower case and letters alone. The surest come first.
const FILE_TITLES: [&str; 11] = [
    "file",
    "filename",
    "filepath",
    "path",
    "image",
    "imagename",
    "imagepath",
    "imageid",
    "img",
    "name",
    "id",
];
const LABEL_TITLES: [&str; 10] = [
    "label",
    "labelid",
    "classid",
    "classindex",
    "class",
    "truelabel",
    "target",
    "category",
    "classname",
    BOXES_TITLE,
];
/// In Kaggle's ImageNet this column has a class and a box for each object. All have the same class.
const BOXES_TITLE: &str = "predictionstring";
/// MLPerf Tiny's lists have these columns: a file, the number of classes, and the model's class.
const TINY_COLUMNS: usize = 3;
/// A header may have so many lines of a title above it.
const MAX_TITLE_LINES: usize = 3;

/// What a header says of the lines below it.
pub(super) struct Columns {
    separator: char,
    count: usize,
    file: usize,
    label: usize,
    /// The label is the first word of its column.
    has_boxes: bool,
    /// MLPerf Tiny's number of classes, which each line repeats.
    pub classes: Option<i64>,
}

/// How many lines come before a header that names its columns. They are a title.
pub(super) fn title_lines<'a>(lines: impl Iterator<Item = &'a str>) -> usize {
    for (before, line) in lines.take(MAX_TITLE_LINES + 1).enumerate() {
        if has_titles(line) {
            return before;
        }
        if words(line).any(names_a_file) {
            break;
        }
    }
    0
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| SEPARATORS.contains(&c) || c.is_whitespace()).map(unquoted)
}

fn names_a_file(word: &str) -> bool {
    let path = Path::new(word);
    is_sample(path) || has_extension(path, "bin")
}

fn has_titles(line: &str) -> bool {
    title(&FILE_TITLES, words(line)).and(title(&LABEL_TITLES, words(line))).is_some()
        && !words(line).any(is_datum)
}

fn is_datum(word: &str) -> bool {
    word.contains(['.', '/']) || word.parse::<f64>().is_ok()
}

/// A first line with a bad label must not pass for a header, or its image would be dropped.
pub(super) fn is_header(line: &str, folder: &Path, names: Option<&ClassNames>) -> bool {
    let is_entry = |(file, label): (String, String)| {
        folder.join(file).is_file() || names.is_some_and(|names| names.has(&label))
    };
    has_titles(line)
        || (!words(line).any(is_datum)
            && words(line).count() > 1
            && !pair(line).is_some_and(is_entry))
}

impl Columns {
    /// `None` if the lines are to be read as if there were no header.
    pub fn of(header: &str) -> Result<Option<Self>, Fault> {
        let separator = SEPARATORS.into_iter().find(|&c| header.contains(c)).unwrap_or(' ');
        let titles = fields(header, separator);
        let find = |known| title(known, titles.iter().map(String::as_str));
        match (find(&FILE_TITLES), find(&LABEL_TITLES), titles.len()) {
            (Some(file), Some(label), count) => {
                let has_boxes = find(&[BOXES_TITLE]) == Some(label);
                Ok(Some(Self { separator, count, file, label, has_boxes, classes: None }))
            }
            (_, _, count) if count <= 2 || separator == ' ' => Ok(None),
            _ => Err(Fault::new(
                format!("cannot tell the file and the label among the columns `{header}`"),
                "call those two `file` and `label`",
            )),
        }
    }

    /// `None` unless `line` is the first of one of MLPerf Tiny's lists.
    pub fn of_tiny(line: &str, list: &Path) -> Result<Option<Self>, Fault> {
        let separator = SEPARATORS.into_iter().find(|&c| line.contains(c)).unwrap_or(' ');
        let fields = fields(line, separator);
        let [file, numbers @ ..] = fields.as_slice() else { return Ok(None) };
        let is_tiny = has_extension(Path::new(file), "bin")
            || name(list).to_lowercase().starts_with("y_labels");
        let numbers: Option<Vec<i64>> = numbers.iter().map(|field| class_number(field)).collect();
        match numbers.filter(|_| is_tiny).as_deref() {
            Some(&[classes, _]) => Ok(Some(Self {
                separator,
                count: TINY_COLUMNS,
                file: 0,
                label: 2,
                has_boxes: false,
                classes: Some(classes),
            })),
            Some([_, _, _, _]) => Err(Fault::new(
                "these are MLPerf Tiny's labels for anomaly detection, which slides a window over each file",
                "wattrig does not score that; leave --data out to time the model on random inputs",
            )),
            _ => Ok(None),
        }
    }

    pub fn pair(&self, line: &str) -> Option<(String, String)> {
        let fields = fields(line, self.separator);
        // A name, or a title, may hold spaces too.
        if self.separator == ' ' && fields.len() != self.count && self.classes.is_none() {
            return pair(line);
        }
        let mut label = fields.get(self.label)?.as_str();
        if self.has_boxes {
            label = label.split_whitespace().next()?;
        }
        let has_its_classes =
            self.classes.is_none_or(|classes| class_number(&fields[1]) == Some(classes));
        let pair = (fields.get(self.file)?.clone(), label.into());
        (fields.len() <= self.count && has_its_classes).then_some(pair)
    }
}

fn title<'a>(known: &[&str], titles: impl Iterator<Item = &'a str>) -> Option<usize> {
    let bare = |title: &str| title.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
    let titles: Vec<String> = titles.map(bare).collect();
    known.iter().find_map(|known| titles.iter().position(|title| title == known))
}
