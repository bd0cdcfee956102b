//! A trace's CSV, as programs, spreadsheets and people save it.

use wattrig_types::Fault;
use wattrig_types::number::may_be_grouped;
use wattrig_types::text::numbered_lines;

use super::HELP;
use crate::power::columns::{Columns, Line, SKIP};

const DELIMITERS: [u8; 3] = *b",;\t";
/// The header is looked for among this many rows. Those above it are a title.
const MAX_TITLE_ROWS: usize = 100;
/// What a spreadsheet writes for a cell that it cannot work out.
const SPREADSHEET_ERRORS: [&str; 6] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"];

pub(super) struct Table {
    /// Each column's name as [`Columns`] knows it, or [`SKIP`].
    names: Vec<String>,
    columns: Columns,
    /// The place of the column `sensor`, which a run's `power.csv` has.
    pub sensor_column: Option<usize>,
    /// The rows below the header, without the empty ones.
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    pub line: u64,
    pub fields: Vec<String>,
}

impl Table {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let text = plain_lines(text);
        let mut help = HELP.to_owned();
        for delimiter in DELIMITERS {
            let mut rows = rows(&text, delimiter);
            for header in rows.by_ref().take(MAX_TITLE_ROWS) {
                let names: Vec<String> = header.fields.iter().map(|field| name(field)).collect();
                match Columns::try_from(names.clone()) {
                    Ok(columns) => return Self::new(&header, names, columns, rows.collect()),
                    Err(advice) => help = advice,
                }
            }
        }
        Err(Fault::new("no line at its top names the columns of a trace", help))
    }

    fn new(
        header: &Row,
        names: Vec<String>,
        columns: Columns,
        rows: Vec<Row>,
    ) -> Result<Self, Fault> {
        let sensor_column =
            header.fields.iter().position(|name| name.eq_ignore_ascii_case("sensor"));
        let mut table = Self { names, columns, sensor_column, rows };
        table.check_decimal_mark()?;
        table.replace_decimal_commas();
        Ok(table)
    }

    pub fn read(&self, row: &Row) -> Result<Line, Fault> {
        let width = self.names.len();
        let line = row.line;
        // A delimiter at the end of a row makes an empty field, which does no harm.
        if row.fields.iter().skip(width).any(|field| !field.is_empty()) {
            return Err(Fault::new(
                format!("line {line} has {} fields, but the header has {width}", row.fields.len()),
                "if its numbers have decimal commas, put semicolons between the fields",
            ));
        }
        self.columns.read(row.fields.iter().take(width).map(String::as_str)).ok_or_else(|| {
            Fault::new(format!("line {line} does not have a number in each column"), HELP)
        })
    }

    /// A comma in a number is a decimal comma, unless it may be a thousands separator.
    fn check_decimal_mark(&self) -> Result<(), Fault> {
        const PLAIN: &str = "save the numbers with one decimal mark, and no thousands separators";
        let with_commas = || self.numbers().filter(|(_, number)| number.contains(','));
        let Some((line, number)) = with_commas().next() else { return Ok(()) };
        if let Some((other_line, other)) = self.numbers().find(|(_, number)| number.contains('.')) {
            let message = format!(
                "line {line} has a comma in `{number}`, and line {other_line} a point in `{other}`"
            );
            return Err(Fault::new(message, PLAIN));
        }
        if with_commas().all(|(_, number)| may_be_grouped(number, ',')) {
            let message =
                format!("line {line} has `{number}`, whose comma may mark decimals or thousands");
            return Err(Fault::new(message, "save the numbers with decimal points, and no commas"));
        }
        Ok(())
    }

    fn replace_decimal_commas(&mut self) {
        for row in &mut self.rows {
            for (name, field) in self.names.iter().zip(&mut row.fields) {
                if name != SKIP {
                    *field = field.replace(',', ".");
                }
            }
        }
    }

    /// The fields of the columns that are read, each with its line.
    fn numbers(&self) -> impl Iterator<Item = (u64, &str)> {
        self.rows.iter().flat_map(|row| {
            let read = self.names.iter().zip(&row.fields).filter(|(name, _)| *name != SKIP);
            read.map(|(_, field)| (row.line, field.as_str()))
        })
    }
}

/// The name by which [`Columns`] knows the column that has this heading.
fn name(heading: &str) -> String {
    if heading.eq_ignore_ascii_case("end_ns") {
        "time_ns".into()
    } else if Columns::knows(heading) {
        heading.into()
    } else {
        SKIP.into()
    }
}

/// With the comments blanked, and a bare line feed after each line, which the CSV reader needs to
/// count lines.
fn plain_lines(text: &str) -> String {
    let lines = numbered_lines(text).map(|(_, line)| if is_comment(line) { "" } else { line });
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn is_comment(line: &str) -> bool {
    line.starts_with('#') && !SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error))
}

/// The rows that are not empty. `text` comes from [`plain_lines`].
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    let rows = std::iter::from_fn(move || {
        let is_read =
            reader.read_record(&mut record).expect("rows of any width may be read from text");
        // A record's own position is that of the empty lines before it.
        let line = reader.position().line().saturating_sub(1);
        is_read
            .then(|| Row { line, fields: record.iter().map(|field| field.trim().into()).collect() })
    });
    rows.filter(|row| row.fields.iter().any(|field| !field.is_empty()))
}
