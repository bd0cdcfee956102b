//! The hashes of the raw records, by which a damaged one is told from a sound one.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use sha2::Digest;
use wattrig_types::{Sha256, files};

use crate::FolderError;
use crate::files::{read_versioned, reading, to_json};

const BUFFER_BYTES: usize = 256 << 10;

/// By each file's path in the run's folder.
pub type Checksums = BTreeMap<String, Sha256>;

/// Of all the files in `folder`, and in the folders below it.
pub fn of_folder(folder: &Path) -> Result<Checksums, FolderError> {
    let mut checksums = Checksums::new();
    for entry in folder.read_dir().map_err(reading(folder))? {
        let entry = entry.map_err(reading(folder))?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = entry.path();
        if path.is_dir() {
            let inside = of_folder(&path)?.into_iter();
            checksums.extend(inside.map(|(file, hash)| (format!("{name}/{file}"), hash)));
        } else {
            checksums.insert(name, of_file(&path).map_err(reading(&path))?);
        }
    }
    Ok(checksums)
}

pub fn verify(folder: &Path, checksums: &Checksums) -> Result<(), FolderError> {
    for (name, recorded) in checksums {
        let path = folder.join(name);
        if of_file(&path).map_err(reading(&path))? != *recorded {
            return Err(reading(&path)(changed()));
        }
    }
    Ok(())
}

/// A record as JSON, with a hash of all its other fields.
pub fn sealed<T: Serialize>(record: &T) -> String {
    #[derive(Serialize)]
    struct Sealed<'a, T> {
        #[serde(flatten)]
        record: &'a T,
        checksum: Sha256,
    }
    let fields = serde_json::from_str(&to_json(record)).expect("it was just written");
    to_json(&Sealed { record, checksum: of_fields(fields) })
}

/// Reads a record that [`sealed`] wrote. It fails if the record has changed since.
pub fn read_sealed<T: DeserializeOwned>(path: &Path) -> Result<T, FolderError> {
    files::read(path).and_then(|text| verify_seal(&text)).map_err(reading(path))?;
    read_versioned(path)
}

/// A stored record may have no hash of its own, and passes.
fn verify_seal(record: &[u8]) -> io::Result<()> {
    let mut fields: Map<String, Value> = serde_json::from_slice(record)?;
    match fields.remove("checksum") {
        Some(recorded) if recorded != of_fields(fields).to_string() => Err(changed()),
        _ => Ok(()),
    }
}

/// Spaces and the order of the keys do not count.
fn of_fields(fields: Map<String, Value>) -> Sha256 {
    let mut fields = Value::Object(fields);
    fields.sort_all_objects();
    Sha256::of(fields.to_string().as_bytes())
}

fn changed() -> io::Error {
    io::Error::other("it has changed since it was recorded")
}

/// It leaves out carriage returns. wattrig writes none, and Git on Windows adds one to each line.
fn of_file(path: &Path) -> io::Result<Sha256> {
    let mut file = BufReader::with_capacity(BUFFER_BYTES, files::open(path)?);
    let mut hasher = sha2::Sha256::new();
    let mut part = Vec::new();
    while io::Read::take(&mut file, BUFFER_BYTES as u64).read_until(b'\r', &mut part)? > 0 {
        hasher.update(part.strip_suffix(b"\r").unwrap_or(&part));
        part.clear();
    }
    Ok(Sha256(hasher.finalize().into()))
}
