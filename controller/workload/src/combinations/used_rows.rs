//! Selects the rows that a run uses from each input's NumPy array. A row is a whole input tensor.
//! The study key `value_index.NAME` is the first row, from 0. `batch_size.NAME` is the row count.

use wattrig_types::Fault;
use wattrig_types::text::suggest;

use super::input::InputArray;
use super::tensor_files::find_tensor;
use crate::keys::{BATCH_SIZE_PREFIX, DataKeys, VALUE_INDEX_PREFIX};

/// The values of the two keys for one input. NAME in a key is the input's name or its index.
#[derive(Clone, Default)]
struct RowKeys {
    first_row: Option<usize>,
    row_count: Option<usize>,
}

pub(super) fn set_used_rows(inputs: &mut [InputArray], keys: &DataKeys) -> Result<(), Fault> {
    let names: Vec<String> = inputs.iter().map(|input| input.name.clone()).collect();
    for (input, keys) in inputs.iter_mut().zip(keys_of_each_input(&names, keys)?) {
        let start = keys.first_row.unwrap_or(0);
        let end = match keys.row_count {
            Some(count) => start + count,
            // `start + 1` makes the check below refuse a start that is beyond the last row.
            None => input.row_count().max(start + 1),
        };
        if end > input.row_count() {
            let name = &input.name;
            let path = input.file.path.display();
            let last = input.row_count() - 1;
            let range = format!("the range of rows of `{name}` reaches row {}", end - 1);
            let help = format!("lower `{VALUE_INDEX_PREFIX}{name}` or `{BATCH_SIZE_PREFIX}{name}`");
            return Err(Fault::new(format!("{range}, but {path} has only 0 to {last}"), help));
        }
        input.used_rows = start..end;
    }
    Ok(())
}

fn keys_of_each_input(input_names: &[String], keys: &DataKeys) -> Result<Vec<RowKeys>, Fault> {
    let mut by_input = vec![RowKeys::default(); input_names.len()];
    for (key, &value) in &keys.row_keys {
        let (_, name_or_index) = key.split_once('.').expect("both prefixes end with a dot");
        // The text is tried first as a name, and then as an index.
        let Some(index) = find_tensor(input_names, name_or_index, name_or_index) else {
            let help = suggest(name_or_index, input_names.iter().map(String::as_str));
            return Err(Fault::new(format!("`{key}` does not name an input of the model"), help));
        };
        let RowKeys { first_row, row_count } = &mut by_input[index];
        let field = if key.starts_with(BATCH_SIZE_PREFIX) { row_count } else { first_row };
        if field.replace(value).is_some() {
            let message = format!("`{key}` is given twice: by the input's name and by its index");
            return Err(Fault::new(message, "remove one of the two keys"));
        }
    }
    Ok(by_input)
}

/// Selects the same rows in all inputs that have several. Call it if sample N has row N of each.
pub(super) fn use_same_rows(inputs: &mut [InputArray]) -> Result<(), Fault> {
    let mut narrowed = inputs.iter().filter(|input| input.used_rows.len() < input.row_count());
    let Some(first) = narrowed.next() else { return Ok(()) };
    if let Some(other) = narrowed.find(|other| other.used_rows != first.used_rows) {
        let both = format!("`{}` and `{}`", first.name, other.name);
        let message = format!("{both} use different rows, but their rows belong together");
        return Err(Fault::new(message, "select the rows of only one of them"));
    }
    let rows = first.used_rows.clone();
    for input in inputs.iter_mut().filter(|input| input.row_count() > 1) {
        input.used_rows = rows.clone();
    }
    Ok(())
}
