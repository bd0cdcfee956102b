//! Parses a list of images, such as MLPerf's `val_map.txt` or a CSV file. Each line has an image's
//! file name and its label. The list may start with a title, and a header that names the columns.

mod header;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use header::{Columns, count_title_lines, is_header};
use wattrig_types::Fault;
use wattrig_types::text::{self, advice_on_unusual_character};

use super::class_names::ClassNames;
use super::fields::{FileAndLabel, class_number, is_separator_or_space};
use super::image_list::{ClassCount, ImageList, Label, ListedImage};

pub(super) const FORMAT_HELP: &str =
    "each line is a file name and a class number, such as `cat.jpg 281` or `cat.jpg,281`";

/// `text` is the content of `path`. The images are in `folder`. `names` gives the class names.
pub(super) fn parse(
    folder: &Path,
    path: &Path,
    text: &str,
    names: Option<&ClassNames>,
) -> Result<ImageList, Fault> {
    let lines = text::numbered_lines(text).filter(|(_, line)| !is_ignored(line, folder));
    let title_lines = count_title_lines(lines.clone().map(|(_, line)| line));
    let mut lines = lines.skip(title_lines).peekable();
    let header = lines.next_if(|(_, line)| is_header(line, folder, names));
    // The columns stay `None` if each line is just a file and a label.
    let mut columns = None;
    if let Some(&(number, row)) = lines.peek() {
        // In the benchmark MLPerf Tiny, each line has a file, the number of classes, and the class.
        columns = Columns::from_mlperf_tiny(row, path).map_err(at_line(path, number))?;
    }
    if let (None, Some((number, header))) = (&columns, header) {
        columns = Columns::from_header(header).map_err(at_line(path, number))?;
    }

    let class_count = columns.as_ref().and_then(|columns| columns.class_count);
    let mut parser = LineParser {
        columns,
        names,
        class_count: class_count.map(|count| ClassCount::stated_in_data(path, count as usize)),
        line_of_image: HashMap::new(),
    };
    let images =
        lines.map(|(number, line)| parser.parse(number, line).map_err(at_line(path, number)));
    let images: Vec<ListedImage> = images.collect::<Result<_, _>>()?;
    if images.is_empty() {
        return Err(Fault::new(format!("{} lists no images", path.display()), FORMAT_HELP));
    }
    let class_count = parser.class_count;
    if names.is_some_and(ClassNames::are_from_user) && class_count.is_none() {
        let reason = format!("the labels in {} are numbers", path.display());
        let message = format!("`class_names` would have no effect: {reason}");
        return Err(Fault::new(message, "do not set that key"));
    }
    let labels_file = Some(path.into());
    let categories = None; // These are the kinds of object in labels for a detector.
    Ok(ImageList { folder: folder.into(), labels_file, images, class_count, categories })
}

/// Returns whether `line` is empty, a comment, or Excel's note of the separator, such as `sep=;`.
fn is_ignored(line: &str, folder: &Path) -> bool {
    let line = line.trim();
    if line.starts_with('#') {
        // The name of an image may start with `#` too.
        return !FileAndLabel::split(line).is_some_and(|fields| folder.join(fields.file).is_file());
    }
    line.chars().all(is_separator_or_space)
        || line.strip_prefix("sep=").is_some_and(|separator| separator.len() == 1)
}

/// Returns a function that adds the file and the line's number to a fault.
fn at_line(path: &Path, number: usize) -> impl FnOnce(Fault) -> Fault {
    move |fault| fault.prefixed(format!("{}:{number}", path.display()))
}

struct LineParser<'a> {
    columns: Option<Columns>,
    names: Option<&'a ClassNames>,
    /// `None` unless the columns give the count, or a label has been looked up in `names`.
    class_count: Option<ClassCount>,
    line_of_image: HashMap<PathBuf, usize>,
}

impl LineParser<'_> {
    fn parse(&mut self, number: usize, line: &str) -> Result<ListedImage, Fault> {
        let fields = match &self.columns {
            Some(columns) => columns.split(line),
            None => FileAndLabel::split(line),
        };
        let FileAndLabel { file, label } = fields
            .filter(|fields| !fields.file.is_empty() && !fields.label.is_empty())
            .ok_or_else(|| unreadable(line))?;
        let class = self.class_of(&label, line)?;
        // `./a.jpg` and `a.jpg` are the same file.
        let path = Path::new(&file).components().filter(|part| *part != Component::CurDir);
        if let Some(first) = self.line_of_image.insert(path.collect(), number) {
            let message = format!("{file} is on line {first} too");
            return Err(Fault::new(message, "list each image once, so none is counted twice"));
        }
        Ok(ListedImage { file, line: Some(number), label: Label::Class(class) })
    }

    /// A label that is a number is the class, unless the key `class_names` lists it as a name.
    fn class_of(&mut self, label: &str, line: &str) -> Result<i64, Fault> {
        let number = class_number(label);
        if let Some(names) = self.names
            && (number.is_none() || (names.are_from_user() && names.contains(label)))
        {
            self.class_count.get_or_insert_with(|| names.class_count());
            return names.class_of(label);
        }
        number.ok_or_else(|| {
            let mut fault = unreadable(line);
            fault.help += "; if the labels are names, add --set class_names=FILE; for Kaggle's \
                           ImageNet, put LOC_synset_mapping.txt in the labels' folder instead";
            fault
        })
    }
}

fn unreadable(line: &str) -> Fault {
    let help = advice_on_unusual_character(line).unwrap_or(FORMAT_HELP.into());
    Fault::new(format!("cannot read the line `{line}`"), help)
}
