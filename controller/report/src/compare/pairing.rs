//! Matches each cell of the baseline with the cell of the candidate that it is compared with.

use std::collections::HashMap;

use itertools::Itertools;
use wattrig_analysis::notation::param_text;
use wattrig_records::CellRecord;

use super::ComparedCell;

/// Cells match if they have equal values for `keys`, the study keys that vary. If either side has
/// several models, the models must be equal too, and likewise the targets. So two folders with one
/// model each can be compared, even if the models differ. `planned` is a cell's `study.json` entry.
/// Returns `[baseline, candidate]` pairs in the baseline's order, then the unmatched candidates.
pub(super) fn match_cells<'a>(
    baseline: &'a [ComparedCell],
    candidate: &'a [ComparedCell],
    keys: &[String],
) -> Vec<[Option<&'a ComparedCell<'a>>; 2]> {
    let sides = [baseline, candidate];
    let by_model = sides.iter().any(|all| !all.iter().map(|one| &one.planned.model).all_equal());
    let by_target = sides.iter().any(|all| !all.iter().map(|one| &one.planned.target).all_equal());
    let mut pairs: Vec<_> = baseline.iter().map(|compared| [Some(compared), None]).collect();
    let mut unmatched: Vec<&ComparedCell> = candidate.iter().collect();
    // If a key's value is a file, match by its contents (it may have moved), then by its path.
    for value_of in [value_with_hash, value_as_written] {
        let matcher = Matcher { by_model, by_target, keys, value_of };
        let mut by_identity: HashMap<_, Vec<&ComparedCell>> = HashMap::new();
        for compared in unmatched.into_iter().rev() {
            by_identity.entry(matcher.identity(compared.planned)).or_default().push(compared);
        }
        for (compared, [_, partner]) in baseline.iter().zip(&mut pairs) {
            *partner =
                partner.or_else(|| by_identity.get_mut(&matcher.identity(compared.planned))?.pop());
        }
        unmatched = by_identity.into_values().flatten().collect();
        unmatched.sort_by_key(|compared| compared.cell.index);
    }
    pairs.extend(unmatched.into_iter().map(|compared| [None, Some(compared)]));
    pairs
}

struct Matcher<'a> {
    by_model: bool,  // Whether the models must be equal.
    by_target: bool, // Whether the targets must be equal.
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
    // `inputs` has one hash for all the model's files. `files.coral` names its file for Corals.
    let file_key = if key.starts_with("files.") { CellRecord::MODEL } else { key };
    cell.inputs.get(file_key).map(ToString::to_string).or_else(|| value_as_written(cell, key))
}
