//! Counts, names and settings as people read them.

use serde_json::Value;
use wattrig_records::Params;

/// A list of cells names this many.
const MAX_NAMED: usize = 12;

/// A key's value without JSON's quotes. `None` for null.
pub fn param_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => {
            Some(items.iter().filter_map(param_text).collect::<Vec<_>>().join(","))
        }
        Value::Number(number) if number.is_f64() => number.as_f64().map(|real| real.to_string()),
        other => Some(other.to_string()),
    }
}

/// Those of these keys that have a value, such as `clock = std, batch = 4`.
pub fn settings(keys: &[String], params: &Params) -> String {
    let pair = |key: &String| Some(format!("{key} = {}", param_text(params.get(key)?)?));
    keys.iter().filter_map(pair).collect::<Vec<_>>().join(", ")
}

pub fn counted(count: usize, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { plural })
}

pub fn tag_simulated(name: &str, simulated: bool) -> String {
    format!("{name}{}", if simulated { " SIMULATED" } else { "" })
}

/// Such as `cells 0 to 3, 7`, of numbers in order.
pub fn cell_numbers(cells: &[usize]) -> String {
    let stretches: Vec<&[usize]> = cells.chunk_by(|a, b| a + 1 == *b).collect();
    let (named, rest) = stretches.split_at(stretches.len().min(MAX_NAMED));
    let name = |stretch: &&[usize]| match stretch {
        [first, _, .., last] => format!("{first} to {last}"),
        few => few.iter().map(usize::to_string).collect::<Vec<_>>().join(", "),
    };
    let more = match rest.concat().len() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    let named: Vec<String> = named.iter().map(name).collect();
    format!("cell{} {}{more}", if cells.len() == 1 { "" } else { "s" }, named.join(", "))
}

#[test]
fn neighbouring_cells_are_named_as_a_range() {
    assert_eq!(cell_numbers(&[4]), "cell 4");
    assert_eq!(cell_numbers(&[0, 1, 2, 3, 5, 6, 9]), "cells 0 to 3, 5, 6, 9");
    assert!(cell_numbers(&Vec::from_iter((0..30).step_by(2))).ends_with("20, 22 and 3 more"));
}
