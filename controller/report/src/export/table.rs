//! A table for export. Some export formats describe a table's columns in a separate JSON file.
//! Each column's type comes from its values, so that file cannot disagree with the table.

use serde_json::Value;
use wattrig_analysis::notation::param_text;
use wattrig_types::escape::for_csv; // Escapes control characters and spreadsheet formulas.

const WRITE_CANNOT_FAIL: &str = "a write to memory cannot fail";

#[derive(Default)]
pub(super) struct Table {
    pub columns: Vec<Column>,
}

#[derive(Clone)]
pub(super) struct Column {
    pub name: String,
    pub role: Role,
    pub values: Vec<Value>, // The value in each row. A missing value is null.
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Description,    // Any other fact about a row, such as its model or whether it is valid.
    Hyperparameter, // A setting, such as a study key. The JSON files call these `hyperparams`.
    Metric,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ColumnType {
    Integer,
    Float,
    Text,
}

impl Table {
    /// Adds a column, unless all its values are null.
    pub fn add<T: Into<Value>>(
        &mut self,
        name: impl ToString,
        role: Role,
        values: impl IntoIterator<Item = T>,
    ) {
        let values: Vec<Value> = values.into_iter().map(Into::into).collect();
        if values.iter().any(|value| !value.is_null()) {
            self.columns.push(Column { name: name.to_string(), role, values });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.row_count() == 0
    }

    pub fn row_count(&self) -> usize {
        self.columns.first().map_or(0, |column| column.values.len())
    }

    pub fn columns_with_role(&self, role: Role) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(move |column| column.role == role)
    }

    pub fn to_csv(&self) -> String {
        let mut table = csv::Writer::from_writer(Vec::new());
        let titles = self.columns.iter().map(|column| for_csv(&column.name).into());
        table.write_record(titles.collect::<Vec<String>>()).expect(WRITE_CANNOT_FAIL);
        for row in 0..self.row_count() {
            let fields = self.columns.iter().map(|column| csv_field(&column.values[row]));
            table.write_record(fields).expect(WRITE_CANNOT_FAIL);
        }
        let bytes = table.into_inner().expect(WRITE_CANNOT_FAIL);
        String::from_utf8(bytes).expect("every field is text")
    }
}

impl Column {
    pub fn column_type(&self) -> ColumnType {
        if self.values.iter().any(|value| !value.is_null() && !value.is_number()) {
            ColumnType::Text
        } else if self.values.iter().any(Value::is_f64) {
            ColumnType::Float
        } else {
            ColumnType::Integer
        }
    }

    /// Returns the least and the greatest value, or `None` for a column of text.
    pub fn range(&self) -> Option<(&Value, &Value)> {
        if self.column_type() == ColumnType::Text {
            return None;
        }
        let numbers = self.values.iter().filter(|value| value.is_number());
        numbers.clone().min_by(compare_numbers).zip(numbers.max_by(compare_numbers))
    }
}

fn compare_numbers(a: &&Value, b: &&Value) -> std::cmp::Ordering {
    a.as_f64().partial_cmp(&b.as_f64()).expect("JSON has no NaN")
}

fn csv_field(value: &Value) -> String {
    match value {
        Value::Number(number) => number.to_string(),
        other => for_csv(&param_text(other).unwrap_or_default()).into(),
    }
}
