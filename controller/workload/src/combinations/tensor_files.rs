//! Matches the `.npy` files (NumPy arrays) in a folder to a model's inputs or outputs. A file is
//! named after its tensor, or after the tensor's index, counting from 0.

use std::collections::BTreeMap;
use std::path::Path;

use wattrig_types::text::suggest;
use wattrig_types::{Fault, TensorSpec};

use crate::files::{file_name, list_folder};
use crate::npy::NpyFile;

/// Opens each file in `folder`. The map's keys are indices into `tensors`.
pub(super) fn open_files_for(
    tensors: &[TensorSpec],
    folder: &Path,
) -> Result<BTreeMap<usize, NpyFile>, Fault> {
    let names: Vec<String> = tensors.iter().map(npy_name).collect();
    let mut files = BTreeMap::new();
    for path in list_folder(folder)? {
        let name = file_name(&path);
        let Some(index) = find_tensor(&names, &name, name.trim_end_matches(".npy")) else {
            let message = format!("{} is not named after a tensor of the model", path.display());
            return Err(Fault::new(message, suggest(&name, names.iter().map(String::as_str))));
        };
        if let Some(other) = files.insert(index, NpyFile::open(&path)?) {
            let both = format!("{} and {}", other.path.display(), path.display());
            let message = format!("{both} are both for {}", tensors[index]);
            return Err(Fault::new(message, "remove one of the two files"));
        }
    }
    Ok(files)
}

pub(super) fn npy_name(tensor: &TensorSpec) -> String {
    format!("{}.npy", tensor.name.replace(['/', ':'], "_"))
}

/// Returns the index of `name` in `names`, or else the number in `index_text` if it is in range.
pub(super) fn find_tensor(names: &[String], name: &str, index_text: &str) -> Option<usize> {
    let by_index = index_text.parse().ok().filter(|&index| index < names.len());
    names.iter().position(|known| known == name).or(by_index)
}
