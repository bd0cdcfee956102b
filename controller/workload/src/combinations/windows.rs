//! Which of each input's values a run uses.

use wattrig_types::Fault;
use wattrig_types::text::one_of;

use super::{Input, place_of};
use crate::keys::{BATCH_SIZE, DataKeys, VALUE_INDEX};

pub(super) fn set_windows(inputs: &mut [Input], keys: &DataKeys) -> Result<(), Fault> {
    let names: Vec<String> = inputs.iter().map(|input| input.name.clone()).collect();
    let mut given = vec![[None; 2]; inputs.len()];
    for (key, &value) in &keys.windows {
        let (_, name) = key.split_once('.').expect("it has its prefix");
        let place = place_of(name, name, &names).ok_or_else(|| {
            Fault::new(
                format!("`{key}` is for no input of the model"),
                one_of(name, names.iter().map(String::as_str)),
            )
        })?;
        if given[place][usize::from(key.starts_with(BATCH_SIZE))].replace(value).is_some() {
            return Err(Fault::new(
                format!("`{key}` is given by name and by place"),
                "leave one out",
            ));
        }
    }
    for (input, [first, size]) in inputs.iter_mut().zip(given) {
        let (first, count, name) = (first.unwrap_or(0), input.count(), &input.name);
        input.window = first..size.map_or(count.max(first + 1), |size| first + size);
        if input.window.end > count {
            return Err(Fault::new(
                format!(
                    "the window of `{name}` reaches value {}, and {} has only 0 to {}",
                    input.window.end - 1,
                    input.values.path.display(),
                    count - 1
                ),
                format!("lower `{VALUE_INDEX}{name}` or `{BATCH_SIZE}{name}`"),
            ));
        }
    }
    Ok(())
}

/// Rows that belong together stay together, so one input's window is every input's.
pub(super) fn share_window(inputs: &mut [Input]) -> Result<(), Fault> {
    let mut narrowed = inputs.iter().filter(|input| input.window.len() < input.count());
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
    inputs.iter_mut().filter(|one| one.count() > 1).for_each(|one| one.window = window.clone());
    Ok(())
}
