//! Parses a trace: a CSV file of power readings. Commas, semicolons or tabs separate its fields.
//! It may have a title, comments and decimal commas, because spreadsheets and people write those.

use wattrig_types::Fault;
use wattrig_types::number::may_separate_thousands;
use wattrig_types::text::numbered_lines;

use crate::power::columns::{Columns, ParsedLine, SKIP, known_column_named};

pub(super) const FORMAT_HELP: &str = "docs/sensors.md describes the file format of a trace";
const DELIMITERS: [u8; 3] = *b",;\t";
/// The header must be among this many non-empty rows at the top. The rows above it are a title.
const MAX_TITLE_ROWS: usize = 100;
/// What a spreadsheet writes for a cell that it cannot compute. These are not comments.
const SPREADSHEET_ERRORS: [&str; 6] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"];

pub(super) struct Table {
    /// Each column's name, such as `time_ns`, or [`SKIP`] for a column that is ignored.
    names: Vec<String>,
    columns: Columns, // Turns a row's fields into a reading with a timestamp.
    /// The rows below the header, without the empty ones.
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    pub line_number: u64,
    /// The row's value in the column `sensor`, if the file has one, as a run's `power.csv` does.
    pub sensor: Option<String>,
    fields: Vec<String>,
}

impl Row {
    fn with_sensor(self, header: &Row) -> Self {
        let column = header.fields.iter().position(|name| name.eq_ignore_ascii_case("sensor"));
        Self { sensor: column.and_then(|column| self.fields.get(column)).cloned(), ..self }
    }
}

impl Table {
    /// Tries each delimiter until one gives a row that names the columns of a trace.
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let text = normalize_lines(text);
        let mut help = FORMAT_HELP.to_owned();
        for delimiter in DELIMITERS {
            let mut rows = split_rows(&text, delimiter);
            for header in rows.by_ref().take(MAX_TITLE_ROWS) {
                let names = Vec::from_iter(header.fields.iter().map(|field| column_name(field)));
                match Columns::try_from(names.clone()) {
                    Ok(columns) => {
                        let rows = rows.map(|row| row.with_sensor(&header)).collect();
                        let table = Self { names, columns, rows };
                        return table.check_decimal_mark().map(|()| table);
                    }
                    Err(advice) => help = advice,
                }
            }
        }
        Err(Fault::new("no line near the top of the file names the columns of a trace", help))
    }

    pub fn read(&self, row: &Row) -> Result<ParsedLine, Fault> {
        let width = self.names.len();
        let line = row.line_number;
        // A delimiter at the end of a row makes an empty field, which does no harm.
        if row.fields.iter().skip(width).any(|field| !field.is_empty()) {
            return Err(Fault::new(
                format!("line {line} has {} fields, but the header has {width}", row.fields.len()),
                "if its numbers have decimal commas, put semicolons between the fields",
            ));
        }
        let fields = row.fields.iter().take(width);
        let with_decimal_points = Vec::from_iter(fields.map(|field| field.replace(',', ".")));
        self.columns.read(with_decimal_points.iter().map(String::as_str)).ok_or_else(|| {
            Fault::new(format!("line {line} does not have a number in each column"), FORMAT_HELP)
        })
    }

    /// Refuses the table if a comma in a number could be a thousands separator.
    fn check_decimal_mark(&self) -> Result<(), Fault> {
        let with_commas = Vec::from_iter(self.numbers().filter(|(_, text)| text.contains(',')));
        let Some((line, number)) = with_commas.first() else { return Ok(()) };
        if let Some((other_line, other)) = self.numbers().find(|(_, number)| number.contains('.')) {
            let message = format!(
                "line {line} has a comma in `{number}`, and line {other_line} has a point in `{other}`"
            );
            let help = "save the numbers with one decimal mark, and no thousands separators";
            return Err(Fault::new(message, help));
        }
        if with_commas.iter().all(|(_, number)| may_separate_thousands(number, ',')) {
            let message =
                format!("line {line} has `{number}`, whose comma may mark decimals or thousands");
            return Err(Fault::new(message, "save the numbers with decimal points, and no commas"));
        }
        Ok(())
    }

    /// Returns the line number and the text of each field that is not skipped.
    fn numbers(&self) -> impl Iterator<Item = (u64, &str)> {
        self.rows.iter().flat_map(|row| {
            let used = self.names.iter().zip(&row.fields).filter(|(name, _)| *name != SKIP);
            used.map(|(_, field)| (row.line_number, field.as_str()))
        })
    }
}

/// Returns a name that [`Columns`] accepts. In `power.csv`, a reading's time is its window's end.
fn column_name(heading: &str) -> String {
    if heading.eq_ignore_ascii_case("end_ns") {
        "time_ns".into()
    } else if known_column_named(heading).is_some() {
        heading.into()
    } else {
        SKIP.into()
    }
}

/// Empties comment lines. Ends each line with `\n`, because `csv` numbers lines only by `\n`.
fn normalize_lines(text: &str) -> String {
    let lines = numbered_lines(text).map(|(_, line)| if is_comment(line) { "" } else { line });
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn is_comment(line: &str) -> bool {
    line.starts_with('#') && !SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error))
}

/// Returns the rows that are not empty. `text` comes from [`normalize_lines`].
fn split_rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    let rows = std::iter::from_fn(move || {
        if !reader.read_record(&mut record).expect("rows of any width may be read from text") {
            return None;
        }
        // `record.position()` is wrong after empty lines, so this counts back from the next line.
        let line_number = reader.position().line().saturating_sub(1);
        let fields = record.iter().map(|field| field.trim().into()).collect();
        Some(Row { line_number, sensor: None, fields })
    });
    rows.filter(|row| row.fields.iter().any(|field| !field.is_empty()))
}
