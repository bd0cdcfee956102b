//! Sets each input's window, which is the range of rows of its array that a run uses. The key
//! `value_index.NAME` gives the first row, and `batch_size.NAME` gives the number of rows.

use wattrig_types::Fault;
use wattrig_types::text::one_of;

use super::input::InputValues;
use super::tensor_files::find_tensor;
use crate::keys::{BATCH_SIZE_PREFIX, DataKeys, VALUE_INDEX_PREFIX};

/// The values of the two keys for one input.
#[derive(Clone, Default)]
struct WindowKeys {
    first_row: Option<usize>,
    row_count: Option<usize>,
}

pub(super) fn set_windows(inputs: &mut [InputValues], keys: &DataKeys) -> Result<(), Fault> {
    let names: Vec<String> = inputs.iter().map(|input| input.name.clone()).collect();
    for (input, keys) in inputs.iter_mut().zip(keys_of_each_input(&names, keys)?) {
        let start = keys.first_row.unwrap_or(0);
        let end = match keys.row_count {
            Some(count) => start + count,
            // A window has at least one row, so a start beyond the file is refused below.
            None => input.row_count().max(start + 1),
        };
        if end > input.row_count() {
            let name = &input.name;
            return Err(Fault::new(
                format!(
                    "the window of `{name}` reaches value {}, and {} has only 0 to {}",
                    end - 1,
                    input.file.path.display(),
                    input.row_count() - 1
                ),
                format!("lower `{VALUE_INDEX_PREFIX}{name}` or `{BATCH_SIZE_PREFIX}{name}`"),
            ));
        }
        input.window = start..end;
    }
    Ok(())
}

fn keys_of_each_input(input_names: &[String], keys: &DataKeys) -> Result<Vec<WindowKeys>, Fault> {
    let mut by_input = vec![WindowKeys::default(); input_names.len()];
    for (key, &value) in &keys.windows {
        let (_, name) = key.split_once('.').expect("both prefixes end with a point");
        let Some(index) = find_tensor(input_names, name, name) else {
            let help = one_of(name, input_names.iter().map(String::as_str));
            return Err(Fault::new(format!("`{key}` is for no input of the model"), help));
        };
        let WindowKeys { first_row, row_count } = &mut by_input[index];
        let field = if key.starts_with(BATCH_SIZE_PREFIX) { row_count } else { first_row };
        if field.replace(value).is_some() {
            let message = format!("`{key}` is given by name and by place");
            return Err(Fault::new(message, "leave one out"));
        }
    }
    Ok(by_input)
}

/// Gives one input's window to every input with several rows, so that the rows stay together.
pub(super) fn share_window(inputs: &mut [InputValues]) -> Result<(), Fault> {
    let mut narrowed = inputs.iter().filter(|input| input.window.len() < input.row_count());
    let Some(first) = narrowed.next() else { return Ok(()) };
    if let Some(other) = narrowed.find(|other| other.window != first.window) {
        return Err(Fault::new(
            format!(
                "`{}` and `{}` have different windows, and their rows belong together",
                first.name, other.name
            ),
            "give only one of them a window",
        ));
    }
    let window = first.window.clone();
    for input in inputs.iter_mut().filter(|input| input.row_count() > 1) {
        input.window = window.clone();
    }
    Ok(())
}
