//! Finds the header of a list of images, and which columns have the file's name and the label.

use std::path::Path;

use wattrig_types::Fault;

use crate::files::{file_name, has_extension, is_image_or_npy};
use crate::labels::class_names::ClassNames;
use crate::labels::fields::{
    FileAndLabel, class_number, guess_separator, is_separator_or_space, split_fields, unquote,
};

/// The known names of each column, in lower case and with letters only, the preferred first.
const FILE_COLUMN_NAMES: &str =
    "file filename filepath path image imagename imagepath imageid img name id";
const LABEL_COLUMN_NAMES: &str =
    "label labelid classid classindex class truelabel target category classname predictionstring";
/// In Kaggle's ImageNet, this column has each object's class and box. A row's classes are equal.
const KAGGLE_BOXES_COLUMN: &str = "predictionstring";
/// How many lines of free text may come before the header.
const MAX_TITLE_LINES: usize = 3;

/// How to find the file's name and the label in a line.
pub(super) struct Columns {
    separator: char,
    count: usize, // The number of columns.
    file_index: usize,
    label_index: usize,
    has_boxes: bool, // The label's column is `KAGGLE_BOXES_COLUMN`.
    /// The number of classes, which a list of the MLPerf Tiny benchmark repeats on each line.
    pub class_count: Option<i64>,
}

/// Returns how many lines come before a header with known column names. With no such header, 0.
pub(super) fn count_title_lines<'a>(lines: impl Iterator<Item = &'a str>) -> usize {
    for (index, line) in lines.take(MAX_TITLE_LINES + 1).enumerate() {
        if has_known_column_names(line) {
            return index;
        }
        let mut paths = words(line).map(Path::new);
        if paths.any(|path| is_image_or_npy(path) || has_extension(path, "bin")) {
            break; // The line names a sample. A `.bin` file has raw pixels, or a raw tensor.
        }
    }
    0
}

/// Returns whether the list's first line is a header. A line with a bad label must not count as a
/// header, because its image would be silently dropped. The images are in `folder`.
pub(super) fn is_header(line: &str, folder: &Path, names: Option<&ClassNames>) -> bool {
    if has_known_column_names(line) {
        return true;
    }
    if words(line).any(is_path_or_number) || words(line).count() <= 1 {
        return false;
    }
    let lists_an_image = FileAndLabel::split(line).is_some_and(|FileAndLabel { file, label }| {
        folder.join(file).is_file() || names.is_some_and(|names| names.contains(&label))
    });
    !lists_an_image
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(is_separator_or_space).map(unquote)
}

fn has_known_column_names(line: &str) -> bool {
    find_column(FILE_COLUMN_NAMES, words(line)).is_some()
        && find_column(LABEL_COLUMN_NAMES, words(line)).is_some()
        && !words(line).any(is_path_or_number)
}

fn is_path_or_number(word: &str) -> bool {
    word.contains(['.', '/']) || word.parse::<f64>().is_ok()
}

impl Columns {
    /// Returns `None` for unknown column names. Each line is then read as a file and a label.
    pub fn from_header(header: &str) -> Result<Option<Self>, Fault> {
        let separator = guess_separator(header);
        let names = split_fields(header, separator);
        let count = names.len();
        match (find_column(FILE_COLUMN_NAMES, &names), find_column(LABEL_COLUMN_NAMES, &names)) {
            (Some(file_index), Some(label_index)) => {
                let has_boxes = find_column(KAGGLE_BOXES_COLUMN, &names) == Some(label_index);
                let class_count = None;
                Ok(Some(Self { separator, count, file_index, label_index, has_boxes, class_count }))
            }
            _ if count <= 2 || separator == ' ' => Ok(None),
            _ => Err(Fault::new(
                format!("cannot tell the file and the label among the columns `{header}`"),
                "name the column of file names `file`, and the column of labels `label`",
            )),
        }
    }

    /// Recognises a list of the MLPerf Tiny benchmark by its first line. Its three columns are a
    /// file, the number of classes, and the class. Returns `None` for any other list.
    pub fn from_mlperf_tiny(first_line: &str, list_file: &Path) -> Result<Option<Self>, Fault> {
        let separator = guess_separator(first_line);
        let fields = split_fields(first_line, separator);
        let [file, others @ ..] = fields.as_slice() else { return Ok(None) };
        let is_mlperf_tiny = has_extension(Path::new(file), "bin")
            || file_name(list_file).to_lowercase().starts_with("y_labels");
        if !is_mlperf_tiny {
            return Ok(None);
        }
        let numbers: Option<Vec<i64>> = others.iter().map(|field| class_number(field)).collect();
        match numbers.as_deref() {
            Some(&[class_count, _class]) => Ok(Some(Self {
                separator,
                count: fields.len(),
                file_index: 0,
                label_index: 2,
                has_boxes: false,
                class_count: Some(class_count),
            })),
            Some([_, _, _, _]) => Err(Fault::new(
                "these are MLPerf Tiny's labels for anomaly detection, a benchmark that runs the model on many overlapping parts of each file",
                "wattrig does not score that benchmark; omit --data to time the model on random inputs",
            )),
            _ => Ok(None),
        }
    }

    /// Returns `None` if `line` does not fit the columns.
    pub fn split(&self, line: &str) -> Option<FileAndLabel> {
        let fields = split_fields(line, self.separator);
        // Spaces may also be inside a file's name or a column's name, so the counts may differ.
        if self.separator == ' ' && fields.len() != self.count && self.class_count.is_none() {
            return FileAndLabel::split(line);
        }
        let mut label = fields.get(self.label_index)?.as_str();
        if self.has_boxes {
            label = label.split_whitespace().next()?;
        }
        let has_other_class_count =
            self.class_count.is_some() && class_number(&fields[1]) != self.class_count;
        if fields.len() > self.count || has_other_class_count {
            return None;
        }
        Some(FileAndLabel { file: fields.get(self.file_index)?.clone(), label: label.into() })
    }
}

/// Returns the index in `header` of the first of `known_names` that the header has.
fn find_column(known_names: &str, header: impl IntoIterator<Item: AsRef<str>>) -> Option<usize> {
    let names = header.into_iter().map(|name| name.as_ref().to_lowercase());
    let letters_only =
        Vec::from_iter(names.map(|name| name.replace(|c: char| !c.is_alphabetic(), "")));
    known_names.split(' ').find_map(|known| letters_only.iter().position(|name| name == known))
}
