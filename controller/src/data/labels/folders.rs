//! A folder for each class.

use std::path::Path;

use wattrig_types::Fault;

use super::{ClassNames, Entry, Label, Listing, is_sample, relative};
use crate::data::layout::{entries, files, name};

/// Without `names`, folders are numbered by their names if all are numbers, and else in order.
pub(super) fn read(folder: &Path, names: Option<&ClassNames>) -> Result<Listing, Fault> {
    let (classes, loose): (Vec<_>, Vec<_>) =
        entries(folder)?.into_iter().partition(|path| path.is_dir());
    if let Some(image) = loose.iter().find(|path| is_sample(path)) {
        let help = "move it into its class's folder, or list every image in a val_map.txt";
        return Err(Fault::new(format!("{} has no label", image.display()), help));
    }
    let numbers: Option<Vec<u32>> = classes.iter().map(|class| name(class).parse().ok()).collect();
    // The model's own names serve if every folder has one of them.
    let names = names.filter(|names| {
        let are_its_own = classes.iter().all(|class| names.number(&name(class)).is_ok());
        names.is_asked_for || (numbers.is_none() && are_its_own)
    });
    let mut listing = Listing { folder: folder.into(), ..Listing::default() };
    listing.classes = match (names, &numbers) {
        (Some(names), _) => Some(names.classes()),
        (None, Some(_)) => None,
        (None, None) => Some((classes.len(), folder.display().to_string())),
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
