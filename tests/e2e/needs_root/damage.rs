//! Damages files for the test in `campaign.rs`. wattrig may move the files at the same time, so any
//! step may fail.

use std::path::{Path, PathBuf};
use std::{fs, io};

const RAW_FILES: [&str; 7] = [
    "run.json",
    "events.jsonl",
    "queries.csv",
    "power.csv",
    "clock.csv",
    "health.csv",
    "samples.csv",
];

/// Damages one file of the finished `run`, or copies the `other` run over it.
pub fn damage_run(run: &Path, other: &Path, random: &mut fastrand::Rng) -> io::Result<()> {
    if run != other && random.u8(..5) == 0 {
        // Read all files before writing any, because the other run may be damaged and lack a file.
        let contents: io::Result<Vec<_>> =
            RAW_FILES.iter().map(|name| fs::read(other.join(name))).collect();
        return RAW_FILES
            .iter()
            .zip(contents?)
            .try_for_each(|(name, content)| fs::write(run.join(name), content));
    }
    damage_file(&run.join(random.choice(RAW_FILES).unwrap()), random)
}

/// Damages about half of a cache's files, and at least one.
pub fn damage_cache(cache: &Path, random: &mut fastrand::Rng) {
    for (number, file) in entries(cache).iter().enumerate() {
        if number == 0 || random.bool() {
            let _ = damage_file(file, random);
        }
    }
}

/// Returns the sorted paths in `folder`. The list is empty if the folder does not exist.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut all =
        Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().map(|one| one.path()));
    all.sort();
    all
}

/// Removes `file`, flips one of its bits, or truncates it.
fn damage_file(file: &Path, random: &mut fastrand::Rng) -> io::Result<()> {
    let mut content = fs::read(file)?;
    // Never choose the last byte. In a JSON file it is a line break, and the file is valid without
    // it.
    let offset = random.usize(..content.len().max(2) - 1);
    match random.u8(..3) {
        0 => return fs::remove_file(file),
        1 if !content.is_empty() => content[offset] ^= 1,
        _ => content.truncate(offset),
    }
    fs::write(file, content)
}
