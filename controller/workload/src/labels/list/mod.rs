//! A `val_map.txt` or a CSV: a line for each image, with its file's name and its label.

mod header;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use header::{Columns, is_header, title_lines};
use wattrig_types::Fault;
use wattrig_types::text::{self, unseen_character};

use super::{ClassNames, Classes, Entry, Label, Listing};

pub(super) const FORM: &str =
    "each line is a file name and a class number, such as `cat.jpg 281` or `cat.jpg,281`";
pub(super) const SEPARATORS: [char; 3] = ['\t', ';', ','];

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
    listing.classes = classes.map(|count| Classes::listed_in(path, count as usize));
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
                if known.is_none() || (names.is_asked_for() && names.has(&label)) =>
            {
                listing.classes.get_or_insert_with(|| names.classes());
                names.number(&label).map_err(|fault| fault.within(place(number)))?
            }
            (_, Some(label)) => label,
            (_, None) => {
                let help = format!(
                    "{}; labels that are names need --set class_names=FILE, or for Kaggle's ImageNet its LOC_synset_mapping.txt beside them",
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
    if names.is_some_and(|names| names.is_asked_for()) && listing.classes.is_none() {
        let message = format!(
            "`class_names` would have no effect: the labels in {} are numbers",
            path.display()
        );
        return Err(Fault::new(message, "leave it out"));
    }
    Ok(listing)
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
