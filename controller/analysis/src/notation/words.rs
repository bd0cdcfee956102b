//! Formats counts, names and settings for people.

use itertools::Itertools;
use serde_json::Value;
use wattrig_records::Params;

const MAX_CELL_RANGES: usize = 12; // The most ranges, such as `0 to 3`, that a list of cells shows.

/// Formats the value of a study key, without JSON's quotes or a final `.0`. `None` for null.
pub fn param_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => Some(items.iter().filter_map(param_text).join(",")),
        Value::Number(number) if number.is_f64() => number.as_f64().map(|real| real.to_string()),
        other => Some(other.to_string()),
    }
}

/// Lists the `keys` that have a value, such as `clock = std, batch = 4`.
pub fn settings_text(keys: &[String], params: &Params) -> String {
    let values = keys.iter().filter_map(|key| Some((key, param_text(params.get(key)?)?)));
    values.map(|(key, value)| format!("{key} = {value}")).join(", ")
}

/// Returns a text such as `1 run` or `3 runs`.
pub fn count_of(count: usize, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { plural })
}

/// Appends ` SIMULATED` to the name of simulated hardware.
pub fn tag_simulated(name: &str, simulated: bool) -> String {
    format!("{name}{}", if simulated { " SIMULATED" } else { "" })
}

/// Formats sorted cell numbers, such as `cells 0 to 3, 7`.
pub fn cell_numbers(cells: &[usize]) -> String {
    let mut ranges = cells.chunk_by(|a, b| a + 1 == *b);
    let mut shown = ranges.by_ref().take(MAX_CELL_RANGES).map(|range| match range {
        [first, _, .., last] => format!("{first} to {last}"),
        one_or_two => one_or_two.iter().join(", "),
    });
    let list = shown.join(", ");
    let more = and_more(ranges.flatten().count());
    format!("cell{} {list}{more}", if cells.len() == 1 { "" } else { "s" })
}

/// Returns a suffix such as ` and 3 more`, for a list from which `count` items were omitted.
pub(crate) fn and_more(count: usize) -> String {
    if count == 0 { String::new() } else { format!(" and {count} more") }
}

#[test]
fn neighbouring_cells_are_named_as_a_range() {
    assert_eq!(cell_numbers(&[4]), "cell 4");
    assert_eq!(cell_numbers(&[0, 1, 2, 3, 5, 6, 9]), "cells 0 to 3, 5, 6, 9");
    assert!(cell_numbers(&Vec::from_iter((0..30).step_by(2))).ends_with("20, 22 and 3 more"));
}
