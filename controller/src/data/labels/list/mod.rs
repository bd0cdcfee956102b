//! A `val_map.txt` or a CSV: a line for each image, with its file's name and its label.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use wattrig_types::Fault;
use wattrig_types::text::{self, unseen_character};

use super::{ClassNames, Entry, Label, Listing};
use crate::data::layout::{has_extension, name};

pub(super) const FORM: &str =
    "each line is a file name and a class number, such as `cat.jpg 281` or `cat.jpg,281`";
pub(super) const SEPARATORS: [char; 3] = ['\t', ';', ','];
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
struct Columns {
    separator: char,
    count: usize,
    file: usize,
    label: usize,
    /// The label is the first word of its column.
    has_boxes: bool,
    /// MLPerf Tiny's number of classes, which each line repeats.
    classes: Option<i64>,
}

pub(super) fn parse(
    folder: &Path,
    path: &Path,
    text: &str,
    names: Option<&ClassNames>,
) -> Result<Listing, Fault> {
    let mut listing =
        Listing { folder: folder.into(), file: Some(path.into()), ..Listing::default() };
    let place = |number| format!("{}:{number}", path.display());
    let is_remark = |line: &str| {
        let line = line.trim();
        line.chars().all(|c| SEPARATORS.contains(&c) || c.is_whitespace())
            || (line.len() == 5 && line.starts_with("sep="))
            || (line.starts_with('#')
                && !pair(line).is_some_and(|(file, _)| folder.join(file).is_file()))
    };
    let lines = text::numbered_lines(text).filter(|(_, line)| !is_remark(line));
    let titles = title_lines(lines.clone().map(|(_, line)| line));
    let mut lines = lines.skip(titles).peekable();
    let mut columns = match lines.next_if(|(_, line)| is_header(line, folder, names)) {
        Some((number, header)) => Columns::of(header).map_err(|fault| fault.within(place(number))),
        None => Ok(None),
    };
    if let Some((number, first)) = lines.peek() {
        let tiny = Columns::of_tiny(first, path).map_err(|fault| fault.within(place(*number)))?;
        columns = tiny.map_or(columns, |tiny| Ok(Some(tiny)));
    }
    let columns = columns?;
    let classes = columns.as_ref().and_then(|columns| columns.classes);
    listing.classes = classes.map(|count| (count as usize, path.display().to_string()));
    let mut seen = HashMap::new();
    for (number, line) in lines {
        let unreadable = || {
            let help = unseen_character(line).unwrap_or(FORM.into());
            Fault::new(format!("{}: cannot read the line `{line}`", place(number)), help)
        };
        let fields = columns.as_ref().map_or_else(|| pair(line), |columns| columns.pair(line));
        let (file, label) = fields
            .filter(|(file, label)| !file.is_empty() && !label.is_empty())
            .ok_or_else(unreadable)?;
        let label = match (names, class_number(&label)) {
            (Some(names), known)
                if known.is_none() || (names.is_asked_for && names.has(&label)) =>
            {
                listing.classes.get_or_insert_with(|| names.classes());
                names.number(&label).map_err(|fault| fault.within(place(number)))?
            }
            (_, Some(label)) => label,
            (_, None) => {
                let help = format!(
                    "{}; labels that are names need --set class_names=FILE",
                    unreadable().help
                );
                return Err(Fault { help, ..unreadable() });
            }
        };
        let plain: PathBuf =
            Path::new(&file).components().filter(|part| *part != Component::CurDir).collect();
        if let Some(first) = seen.insert(plain, number) {
            let message = format!("{}: {file} is on line {first} too", place(number));
            return Err(Fault::new(message, "list each image once, or it counts twice"));
        }
        listing.entries.push(Entry { file, line: Some(number), label: Label::Class(label) });
    }
    if listing.entries.is_empty() {
        return Err(Fault::new(format!("{} lists no images", path.display()), FORM));
    }
    if names.is_some_and(|names| names.is_asked_for) && listing.classes.is_none() {
        let message = format!(
            "`class_names` would have no effect: the labels in {} are numbers",
            path.display()
        );
        return Err(Fault::new(message, "leave it out"));
    }
    Ok(listing)
}

/// How many lines come before a header that names its columns. They are a title.
fn title_lines<'a>(lines: impl Iterator<Item = &'a str>) -> usize {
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
    super::is_sample(path) || has_extension(path, "bin")
}

fn has_titles(line: &str) -> bool {
    title(&FILE_TITLES, words(line)).and(title(&LABEL_TITLES, words(line))).is_some()
        && !words(line).any(is_datum)
}

fn is_datum(word: &str) -> bool {
    word.contains(['.', '/']) || word.parse::<f64>().is_ok()
}

/// A first line with a bad label must not pass for a header, or its image would be dropped.
fn is_header(line: &str, folder: &Path, names: Option<&ClassNames>) -> bool {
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
    fn of(header: &str) -> Result<Option<Self>, Fault> {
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
    fn of_tiny(line: &str, list: &Path) -> Result<Option<Self>, Fault> {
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

    fn pair(&self, line: &str) -> Option<(String, String)> {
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

/// A file's name may hold spaces and commas, so a number after the last space comes first.
fn pair(line: &str) -> Option<(String, String)> {
    let line = line.trim();
    let by_space =
        line.rsplit_once(char::is_whitespace).map(|(file, label)| (file.trim_end(), label));
    let is_plain = |(file, label): &(&str, &str)| {
        class_number(label).is_some() && !file.ends_with(SEPARATORS) && !file.contains('\t')
    };
    let owned =
        |(file, label): (&str, &str)| (unquoted(file).to_owned(), unquoted(label).to_owned());
    let separated = || {
        let mut present = SEPARATORS.into_iter().filter(|&c| line.contains(c));
        present.find_map(|c| <[String; 2]>::try_from(fields(line, c)).ok()).map(Into::into)
    };
    let spaced = by_space.filter(|_| !line.contains(SEPARATORS));
    by_space.filter(is_plain).map(owned).or_else(separated).or(spaced.map(owned))
}

/// Without the empty ones that a spreadsheet leaves at the end.
fn fields(line: &str, separator: char) -> Vec<String> {
    if separator == ' ' {
        return line.split_whitespace().map(|word| unquoted(word).into()).collect();
    }
    let mut table = csv::ReaderBuilder::new();
    table.has_headers(false).delimiter(separator as u8).buffer_capacity(line.len() + 1);
    let row =
        table.from_reader(line.as_bytes()).into_records().flatten().next().unwrap_or_default();
    let mut fields: Vec<String> = row.iter().map(|field| unquoted(field.trim()).into()).collect();
    while fields.pop_if(|last| last.is_empty()).is_some() {}
    fields
}

fn unquoted(word: &str) -> &str {
    word.strip_prefix('"').and_then(|word| word.strip_suffix('"')).unwrap_or(word)
}

/// pandas writes 281 as `281.0` once its column has had a gap.
pub(super) fn class_number(word: &str) -> Option<i64> {
    let word = unquoted(word);
    word.strip_suffix(".0").unwrap_or(word).parse::<u32>().ok().map(Into::into)
}

#[cfg(test)]
mod tests;
