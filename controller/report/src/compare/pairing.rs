//! Which cell of the baseline each cell of the candidate is held against.

use std::collections::HashMap;

use wattrig_analysis::notation::param_text;
use wattrig_records::CellRecord;

use super::Side;

/// By what tells either folder's cells apart. So one model can be held against another, or one
/// device against another, where each folder has only one.
pub(super) fn matched<'a>(
    old: &'a [Side],
    new: &'a [Side],
    keys: &[String],
) -> Vec<[Option<&'a Side<'a>>; 2]> {
    let varies = |part: fn(&CellRecord) -> &String| {
        [old, new]
            .iter()
            .any(|sides| sides.iter().any(|one| part(one.planned) != part(sides[0].planned)))
    };
    let (by_model, by_target) = (varies(|cell| &cell.model), varies(|cell| &cell.target));
    let mut pairs: Vec<_> = old.iter().map(|side| [Some(side), None]).collect();
    let mut unmatched: Vec<&Side> = new.iter().collect();
    // Files that have moved are known by their contents, and those that have changed by their paths.
    for value in [by_contents, as_written] {
        let identity = |Side { planned, .. }: &'a Side| {
            let values: Vec<_> = keys.iter().map(|key| value(planned, key)).collect();
            (by_model.then_some(&planned.model), by_target.then_some(&planned.target), values)
        };
        let mut waiting: HashMap<_, Vec<&Side>> = HashMap::new();
        for side in unmatched.into_iter().rev() {
            waiting.entry(identity(side)).or_default().push(side);
        }
        for (side, [_, partner]) in old.iter().zip(&mut pairs) {
            *partner = partner.or_else(|| waiting.get_mut(&identity(side))?.pop());
        }
        unmatched = waiting.into_values().flatten().collect();
        unmatched.sort_by_key(|side| side.cell.index);
    }
    pairs.extend(unmatched.into_iter().map(|side| [None, Some(side)]));
    pairs
}

fn as_written(cell: &CellRecord, key: &str) -> Option<String> {
    param_text(cell.params.get(key)?)
}

/// A hash in place of a path.
fn by_contents(cell: &CellRecord, key: &str) -> Option<String> {
    let input = if key.starts_with("files.") { CellRecord::MODEL } else { key };
    cell.inputs.get(input).map(ToString::to_string).or_else(|| as_written(cell, key))
}
