//! Splits a line of a file of labels into fields. Separators and quotes vary from file to file.

/// The characters, besides spaces, that may separate fields, in the order in which they are tried.
pub(super) const SEPARATORS: [char; 3] = ['\t', ';', ','];

pub(super) struct FileAndLabel {
    pub file: String,
    pub label: String,
}

impl FileAndLabel {
    /// Splits a line into a file's name and a label. Returns `None` if it cannot find two fields.
    pub fn split(line: &str) -> Option<Self> {
        let line = line.trim();
        let mut by_last_space = None;
        if let Some((file, label)) = line.rsplit_once(char::is_whitespace) {
            let file = file.trim_end();
            by_last_space = Some(Self { file: unquote(file).into(), label: unquote(label).into() });
            let has_non_space_separator = file.ends_with(SEPARATORS) || file.contains('\t');
            // A file's name may hold commas, so a number after the last space is tried first.
            if class_number(label).is_some() && !has_non_space_separator {
                return by_last_space;
            }
        }
        if !line.contains(SEPARATORS) {
            return by_last_space;
        }
        SEPARATORS.into_iter().filter(|&separator| line.contains(separator)).find_map(|separator| {
            let [file, label] = split_fields(line, separator).try_into().ok()?;
            Some(Self { file, label })
        })
    }
}

pub(super) fn is_separator_or_space(character: char) -> bool {
    character.is_whitespace() || SEPARATORS.contains(&character)
}

/// Returns the first of [`SEPARATORS`] that `line` has, or a space if it has none.
pub(super) fn guess_separator(line: &str) -> char {
    SEPARATORS.into_iter().find(|&separator| line.contains(separator)).unwrap_or(' ')
}

/// Returns the fields of `line`, without the empty ones that a spreadsheet leaves at the end.
pub(super) fn split_fields(line: &str, separator: char) -> Vec<String> {
    if separator == ' ' {
        return line.split_whitespace().map(|word| unquote(word).into()).collect();
    }
    let mut csv = csv::ReaderBuilder::new();
    csv.has_headers(false).delimiter(separator as u8).buffer_capacity(line.len() + 1);
    let row = csv.from_reader(line.as_bytes()).into_records().flatten().next().unwrap_or_default();
    let mut fields: Vec<String> = row.iter().map(|field| unquote(field.trim()).into()).collect();
    while fields.pop_if(|last| last.is_empty()).is_some() {}
    fields
}

pub(super) fn unquote(word: &str) -> &str {
    strip_quotes(word, '"').unwrap_or(word)
}

pub(super) fn strip_quotes(word: &str, quote: char) -> Option<&str> {
    word.strip_prefix(quote)?.strip_suffix(quote)
}

/// Parses a class's number. Python's pandas writes 281 as `281.0` if any row has no label.
pub(super) fn class_number(word: &str) -> Option<i64> {
    let word = unquote(word);
    word.strip_suffix(".0").unwrap_or(word).parse::<u32>().ok().map(Into::into)
}
