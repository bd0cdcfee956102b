//! Hashes the raw records, so that a damaged or edited record is noticed.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use sha2::Digest;
use wattrig_types::{Sha256, files};

use crate::FolderError;
use crate::files::{read_error, read_if_format_known, to_json};

const BUFFER_BYTES: usize = 256 << 10;

/// The hash of each file, by its path in the run's folder.
pub type Checksums = BTreeMap<String, Sha256>;

/// Hashes all the files in `folder` and in the folders below it.
pub fn hash_folder(folder: &Path) -> Result<Checksums, FolderError> {
    let mut checksums = Checksums::new();
    for entry in folder.read_dir().map_err(read_error(folder))? {
        let entry = entry.map_err(read_error(folder))?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = entry.path();
        if path.is_dir() {
            let inside = hash_folder(&path)?.into_iter();
            checksums.extend(inside.map(|(file, hash)| (format!("{name}/{file}"), hash)));
        } else {
            checksums.insert(name, hash_file(&path).map_err(read_error(&path))?);
        }
    }
    Ok(checksums)
}

pub fn verify(folder: &Path, checksums: &Checksums) -> Result<(), FolderError> {
    for (name, recorded) in checksums {
        let path = folder.join(name);
        if hash_file(&path).map_err(read_error(&path))? != *recorded {
            return Err(read_error(&path)(changed_error()));
        }
    }
    Ok(())
}

/// Returns `record` as JSON, with an added field `checksum` that is the hash of the other fields.
pub fn to_json_with_checksum<T: Serialize>(record: &T) -> String {
    #[derive(Serialize)]
    struct WithChecksum<'a, T> {
        #[serde(flatten)]
        record: &'a T,
        checksum: Sha256,
    }
    let fields = serde_json::from_str(&to_json(record)).expect("`to_json` gives valid JSON");
    to_json(&WithChecksum { record, checksum: hash_fields(fields) })
}

/// Reads a record that [`to_json_with_checksum`] wrote. It fails if the record has changed since.
pub fn read_verified<T: DeserializeOwned>(path: &Path) -> Result<T, FolderError> {
    files::read(path).and_then(|text| verify_checksum_field(&text)).map_err(read_error(path))?;
    read_if_format_known(path) // Fails if the record's format is newer than this wattrig's.
}

/// A record from an early release has no checksum, and passes.
fn verify_checksum_field(record: &[u8]) -> io::Result<()> {
    let mut fields: Map<String, Value> = serde_json::from_slice(record)?;
    match fields.remove("checksum") {
        Some(recorded) if recorded != hash_fields(fields).to_string() => Err(changed_error()),
        _ => Ok(()),
    }
}

/// Hashes JSON fields. White space and the order of the keys do not change the hash.
fn hash_fields(fields: Map<String, Value>) -> Sha256 {
    let mut fields = Value::Object(fields);
    fields.sort_all_objects();
    Sha256::of(fields.to_string().as_bytes())
}

fn changed_error() -> io::Error {
    io::Error::other("it has changed since it was recorded")
}

/// Hashes a file without its carriage returns. wattrig writes none, but Git on Windows adds them.
fn hash_file(path: &Path) -> io::Result<Sha256> {
    let mut file = BufReader::with_capacity(BUFFER_BYTES, files::open(path)?);
    let mut hasher = sha2::Sha256::new();
    let mut part = Vec::new();
    while io::Read::take(&mut file, BUFFER_BYTES as u64).read_until(b'\r', &mut part)? > 0 {
        hasher.update(part.strip_suffix(b"\r").unwrap_or(&part));
        part.clear();
    }
    Ok(Sha256(hasher.finalize().into()))
}
