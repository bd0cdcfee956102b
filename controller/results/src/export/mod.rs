//! A folder's results in the forms that other tools read. `docs/studies.md` describes each.

mod assets;
mod cells;
mod document;
mod hada;
mod instances;
mod perfetto;
mod table;

use std::path::Path;

use assets::Asset;
use wattrig_types::Fault;

use crate::files::{replace_all, write_all};
use crate::summary::Listing;
use crate::{Analysis, Folder, FolderError};

/// Each file's name, and its text.
type Files = Vec<(String, String)>;

pub use perfetto::perfetto;

/// `<asset>_<HW>.csv` and `.json`, with a row for each run.
pub(crate) fn write_data_set(analysis: &Analysis, to: &Path) -> Result<(), FolderError> {
    let (assets, names) = (Asset::all(analysis), Asset::file_names(analysis));
    let files: Files =
        assets.iter().flat_map(|asset| asset.files(&asset.runs_with_uncertainties())).collect();
    replace_all(to, &files, |name| names.iter().any(|ours| ours == name))
}

/// The data set, with a row for each input of each cell.
pub fn instances(folder: &Folder, to: &Path) -> Result<(), Fault> {
    let (analysis, mut files) = (Analysis::read(folder)?, Files::new());
    for asset in Asset::all(&analysis) {
        let table = instances::table(&asset, folder)?;
        files.extend((!table.is_empty()).then(|| asset.files(&table)).into_iter().flatten());
    }
    write_some(to, &files, folder)
}

/// Returns what it had to leave out.
pub fn hada(folder: &Folder, to: &Path) -> Result<Vec<String>, Fault> {
    let (files, omissions) = hada::files(&Analysis::read(folder)?);
    write_some(to, &files, folder).map(|()| omissions)
}

/// A row for each cell.
pub fn csv(folder: &Folder) -> Result<String, Fault> {
    Ok(cells::table(&Analysis::read(folder)?).to_csv())
}

pub fn markdown(folder: &Folder) -> Result<String, Fault> {
    listing(folder).map(|listing| document::markdown(&listing))
}

pub fn latex(folder: &Folder) -> Result<String, Fault> {
    listing(folder).map(|listing| document::latex(&listing))
}

fn listing(folder: &Folder) -> Result<Listing, Fault> {
    let analysis = Analysis::read(folder)?;
    Ok(Listing::new(&analysis.results(), &analysis.study.varied))
}

fn write_some(to: &Path, files: &Files, from: &Folder) -> Result<(), Fault> {
    if files.is_empty() { Err(nothing_in(from)) } else { Ok(write_all(to, files)?) }
}

fn nothing_in(folder: &Folder) -> Fault {
    let name = folder.path().display();
    Fault::new(
        format!("{name} has no run that this format can hold"),
        format!("`wattrig report {name}` shows what it has; an imported run has no queries"),
    )
}
