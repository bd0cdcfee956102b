//! A folder for each class.

use std::path::{Path, PathBuf};

use wattrig_types::Fault;

use super::{ClassNames, Classes, Entry, Label, Listing, is_sample, relative};
use crate::files::{entries, files, name};

/// Without `names`, folders are numbered by their names if all are numbers, and else in order.
pub(super) fn read(folder: &Path, names: Option<&ClassNames>) -> Result<Listing, Fault> {
    let (classes, loose): (Vec<_>, Vec<_>) =
        entries(folder)?.into_iter().partition(|path| path.is_dir());
    if let Some(image) = loose.iter().find(|path| is_sample(path)) {
        let help = "move it into its class's folder, or list every image in a val_map.txt";
        return Err(Fault::new(format!("{} has no label", image.display()), help));
    }
    let numbers: Option<Vec<u32>> = classes.iter().map(|class| name(class).parse().ok()).collect();
    let names = names.filter(|names| names.is_asked_for() || are_named_by(names, &classes));
    let mut listing = Listing { folder: folder.into(), ..Listing::default() };
    listing.classes = match (names, &numbers) {
        (Some(names), _) => Some(names.classes()),
        (None, Some(_)) => None,
        (None, None) => Some(Classes::listed_in(folder, classes.len())),
    };
    for (place, class) in classes.iter().enumerate() {
        let label = match (names, &numbers) {
            (Some(names), _) => {
                names.number(&name(class)).map_err(|fault| fault.within(class.display()))?
            }
            (None, Some(numbers)) => numbers[place].into(),
            (None, None) => place as i64,
        };
        // Whatever its name: a file that is no image is refused later, and not passed over.
        for path in files(class)? {
            let file = relative(&path, folder)?;
            listing.entries.push(Entry { file, line: None, label: Label::Class(label) });
        }
    }
    if listing.entries.is_empty() {
        let message = format!("the folders in {} are empty", folder.display());
        return Err(Fault::new(message, "put each class's images in its folder"));
    }
    Ok(listing)
}

/// Whether the folders have the model's own names. If most do, one that does not is a mistake,
/// unless sorted order gives the others their right numbers anyway.
fn are_named_by(names: &ClassNames, folders: &[PathBuf]) -> bool {
    let mut known = 0;
    let mut are_in_order = names.classes().count == folders.len();
    for (place, folder) in (0..).zip(folders) {
        let name = name(folder);
        // A folder called 7 is class 7, unless a class is called that.
        let is_a_name = name.parse::<u32>().is_err() || names.has_exactly(&name);
        if let Some(class) = names.number(&name).ok().filter(|_| is_a_name) {
            known += 1;
            are_in_order &= class == place;
        }
    }
    known == folders.len() || (2 * known > folders.len() && !are_in_order)
}
