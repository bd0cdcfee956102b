//! Matches each cell of the baseline with the cell of the candidate that it is compared with.

use std::collections::HashMap;

use itertools::Itertools;
use wattrig_analysis::notation::param_text;
use wattrig_records::CellRecord;

use super::ComparedCell;

/// Cells match if they agree in the `keys` that the study varies. They must agree in the model only
/// if a results folder has several models, and likewise in the target. So two folders with one
/// model each can be compared. `old` is the baseline, and `new` is the candidate. A cell's
/// `planned` is its entry in `study.json`.
pub(super) fn match_cells<'a>(
    old: &'a [ComparedCell],
    new: &'a [ComparedCell],
    keys: &[String],
) -> Vec<[Option<&'a ComparedCell<'a>>; 2]> {
    let by_model =
        [old, new].iter().any(|all| !all.iter().map(|one| &one.planned.model).all_equal());
    let by_target =
        [old, new].iter().any(|all| !all.iter().map(|one| &one.planned.target).all_equal());
    let mut pairs: Vec<_> = old.iter().map(|compared| [Some(compared), None]).collect();
    let mut unmatched: Vec<&ComparedCell> = new.iter().collect();
    // A file that has moved matches by its contents. A file that has changed matches by its path.
    for value_of in [value_with_hash, value_as_written] {
        let matcher = Matcher { by_model, by_target, keys, value_of };
        let mut waiting: HashMap<_, Vec<&ComparedCell>> = HashMap::new();
        for compared in unmatched.into_iter().rev() {
            waiting.entry(matcher.identity(compared.planned)).or_default().push(compared);
        }
        for (compared, [_, partner]) in old.iter().zip(&mut pairs) {
            *partner =
                partner.or_else(|| waiting.get_mut(&matcher.identity(compared.planned))?.pop());
        }
        unmatched = waiting.into_values().flatten().collect();
        unmatched.sort_by_key(|compared| compared.cell.index);
    }
    pairs.extend(unmatched.into_iter().map(|compared| [None, Some(compared)]));
    pairs
}

struct Matcher<'a> {
    by_model: bool,
    by_target: bool,
    keys: &'a [String],
    value_of: fn(&CellRecord, &str) -> Option<String>,
}

impl Matcher<'_> {
    /// Returns the values that must be equal in two cells that match.
    fn identity(&self, cell: &CellRecord) -> Vec<Option<String>> {
        let model = self.by_model.then(|| cell.model.clone());
        let target = self.by_target.then(|| cell.target.clone());
        let values = self.keys.iter().map(|key| (self.value_of)(cell, key));
        values.chain([model, target]).collect()
    }
}

fn value_as_written(cell: &CellRecord, key: &str) -> Option<String> {
    param_text(cell.params.get(key)?)
}

/// Returns the value of a key, with the hash of a file's contents in place of its path.
fn value_with_hash(cell: &CellRecord, key: &str) -> Option<String> {
    // A key `files.*` names one of the model's files, so the hash of the model stands for it.
    let input = if key.starts_with("files.") { CellRecord::MODEL } else { key };
    cell.inputs.get(input).map(ToString::to_string).or_else(|| value_as_written(cell, key))
}
