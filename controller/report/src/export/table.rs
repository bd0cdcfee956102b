//! A table whose columns know their types, so that a descriptor cannot disagree with it.

use serde_json::Value;
use wattrig_analysis::notation::param_text;
use wattrig_types::escape::in_table;

#[derive(Default)]
pub(super) struct Table {
    pub columns: Vec<Column>,
}

#[derive(Clone)]
pub(super) struct Column {
    pub name: String,
    pub role: Role,
    /// Null where there is none.
    pub values: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It says what a row is of.
    Label,
    Hyperparameter,
    Metric,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Integer,
    Float,
    Text,
}

impl Table {
    /// Adds a column, unless it would be empty.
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
        self.rows() == 0
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.values.len())
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(move |column| column.role == role)
    }

    pub fn to_csv(&self) -> String {
        let mut table = csv::Writer::from_writer(Vec::new());
        let mut write =
            |row: Vec<String>| table.write_record(row).expect("memory takes every write");
        write(self.columns.iter().map(|column| in_table(&column.name).into()).collect());
        for row in 0..self.rows() {
            write(self.columns.iter().map(|column| field(&column.values[row])).collect());
        }
        String::from_utf8(table.into_inner().expect("memory takes every write"))
            .expect("it is text")
    }
}

impl Column {
    pub fn kind(&self) -> Kind {
        let all = |test: fn(&Value) -> bool| self.values.iter().all(|v| v.is_null() || test(v));
        match (all(Value::is_number), all(|value| !value.is_f64())) {
            (true, true) => Kind::Integer,
            (true, false) => Kind::Float,
            (false, _) => Kind::Text,
        }
    }

    /// Its least and its greatest value, if it holds numbers.
    pub fn range(&self) -> Option<(&Value, &Value)> {
        let numbers = || self.values.iter().filter(|value| value.is_number());
        let order =
            |a: &&Value, b: &&Value| a.as_f64().partial_cmp(&b.as_f64()).expect("JSON has no NaN");
        numbers().min_by(order).zip(numbers().max_by(order)).filter(|_| self.kind() != Kind::Text)
    }
}

fn field(value: &Value) -> String {
    match value {
        Value::Number(number) => number.to_string(),
        other => in_table(&param_text(other).unwrap_or_default()).into(),
    }
}
