//! Reads and writes the three kinds of file in a results folder: CSV tables, JSON Lines, and JSON.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wattrig_types::escape::escape_controls_in_json;
use wattrig_types::files;

use crate::{CsvRow, FORMAT_VERSION, FolderError, JsonLine, QueryRow};

/// MLPerf's file of power readings, one per line. wattrig both imports and exports such files.
pub const POWER_LOG: &str = "spl.txt";
const BUFFER_BYTES: usize = 64 << 10;

/// An open file to which records are appended: rows of a CSV table, or lines of JSON.
pub struct RecordWriter<R> {
    path: PathBuf,
    file: Writer,
    records: PhantomData<R>,
}

enum Writer {
    Csv(Box<csv::Writer<File>>),
    Lines(BufWriter<File>),
}

impl<R: CsvRow> RecordWriter<R> {
    pub fn create_csv(pass_folder: &Path) -> Result<Self, FolderError> {
        let path = pass_folder.join(R::FILE);
        let mut file = csv::WriterBuilder::new().has_headers(false).from_writer(create(&path)?);
        file.write_record(R::HEADER.split_whitespace()).map_err(write_error(&path))?;
        Ok(Self { path, file: Writer::Csv(Box::new(file)), records: PhantomData })
    }
}

impl<L: JsonLine> RecordWriter<L> {
    pub fn create_json_lines(pass_folder: &Path) -> Result<Self, FolderError> {
        let path = pass_folder.join(L::FILE);
        Ok(Self { file: Writer::Lines(BufWriter::new(create(&path)?)), path, records: PhantomData })
    }
}

impl RecordWriter<QueryRow> {
    /// Appends many rows faster than [`Self::append`] does, and leaves none in a buffer.
    pub fn append_all(&mut self, rows: &[QueryRow]) -> Result<(), FolderError> {
        let Writer::Csv(table) = &mut self.file else { unreachable!("rows go only to CSV files") };
        let mut text = Vec::with_capacity(2 * size_of_val(rows)); // An estimate of the text's size.
        rows.iter().for_each(|row| row.write_line(&mut text));
        let written = table.flush().and_then(|()| table.get_ref().write_all(&text));
        written.map_err(write_error(&self.path))
    }
}

impl<R: Serialize> RecordWriter<R> {
    pub fn append(&mut self, record: &R) -> Result<(), FolderError> {
        let written = match &mut self.file {
            Writer::Csv(file) => file.serialize(record).map_err(|error| match error.kind() {
                // Keep the error's kind, because the advice to the user depends on it.
                csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
                _ => error.into(),
            }),
            Writer::Lines(file) => serde_json::to_writer(&mut *file, record)
                .map_err(io::Error::from)
                .and_then(|()| file.write_all(b"\n")),
        };
        written.map_err(write_error(&self.path))
    }

    /// Blocks until the records are on the disk.
    pub fn close(mut self) -> Result<(), FolderError> {
        let closed = match &mut self.file {
            Writer::Csv(file) => file.flush().and_then(|()| file.get_ref().sync_all()),
            Writer::Lines(file) => file.flush().and_then(|()| file.get_ref().sync_all()),
        };
        closed.map_err(write_error(&self.path))
    }
}

/// Reads the rows of a table in a pass's folder, one at a time.
pub fn rows<R: CsvRow>(pass_folder: &Path) -> io::Result<impl Iterator<Item = io::Result<R>>> {
    let file = files::open(pass_folder.join(R::FILE))?;
    let mut table = csv::ReaderBuilder::new().buffer_capacity(BUFFER_BYTES).from_reader(file);
    // Reading columns by position is much faster. A table from an earlier release may have other
    // columns, so its columns are found by name.
    let header = table.headers()?.clone();
    let by_name = (!header.iter().eq(R::HEADER.split_whitespace())).then_some(header);
    let mut record = csv::StringRecord::new();
    Ok(std::iter::from_fn(move || {
        let row = table
            .read_record(&mut record)
            .and_then(|has_row| has_row.then(|| record.deserialize(by_name.as_ref())).transpose());
        row.map_err(io::Error::from).transpose()
    }))
}

pub fn read_rows<R: CsvRow>(pass_folder: &Path) -> Result<Vec<R>, FolderError> {
    rows(pass_folder).and_then(Iterator::collect).map_err(read_error(&pass_folder.join(R::FILE)))
}

pub fn read_lines<L: JsonLine>(pass_folder: &Path) -> Result<Vec<L>, FolderError> {
    let path = pass_folder.join(L::FILE);
    let file = files::open(&path).map_err(read_error(&path))?;
    let lines = serde_json::Deserializer::from_reader(io::BufReader::new(file)).into_iter();
    lines.collect::<Result<_, _>>().map_err(read_error(&path))
}

/// Writes a file atomically: `path` never holds only a part of `content`.
pub fn write(path: &Path, content: &[u8]) -> Result<(), FolderError> {
    let partial = path.with_extension("partial");
    let written = File::create(&partial).and_then(|mut file| {
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(&partial, path)
    });
    // Remove a partial file, because on a full disk it would use the last free space.
    written.inspect_err(|_| drop(fs::remove_file(&partial))).map_err(write_error(path))
}

/// Makes the folder's entries survive a loss of power, on the file systems that support it.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

/// Writes each pair of a name and a content into `folder`, and makes the folder if needed.
pub fn write_all(folder: &Path, files: &[(String, String)]) -> Result<(), FolderError> {
    files.iter().try_for_each(|(name, content)| {
        let path = folder.join(name);
        fs::create_dir_all(path.with_file_name("")).map_err(write_error(folder))?;
        write(&path, content.as_bytes())
    })
}

/// Like [`write_all`], but first removes wattrig's old files (`is_ours`) that are not in `files`.
pub fn replace_all(
    folder: &Path,
    files: &[(String, String)],
    is_ours: impl Fn(&str) -> bool,
) -> Result<(), FolderError> {
    let names: HashSet<&str> = files.iter().map(|(name, _)| name.as_str()).collect();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(|name| is_ours(name) && !names.contains(name)) {
            remove(&entry.path())?;
        }
    }
    write_all(folder, files)
}

pub fn remove(path: &Path) -> Result<(), FolderError> {
    if path.exists() { fs::remove_file(path).map_err(write_error(path)) } else { Ok(()) }
}

pub fn to_json(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("every map's keys are strings");
    format!("{}\n", escape_controls_in_json(&json)) // This call escapes control characters.
}

pub fn read_error<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> FolderError {
    move |error| FolderError::Read { path: path.into(), source: error.into() }
}

pub fn write_error<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> FolderError {
    move |error| FolderError::Write { path: path.into(), source: error.into() }
}

fn create(path: &Path) -> Result<File, FolderError> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| File::create_new(path)).map_err(write_error(path))
}

pub fn read_if_format_known<T: DeserializeOwned>(path: &Path) -> Result<T, FolderError> {
    #[derive(Deserialize)]
    struct VersionField {
        format_version: u32,
    }
    let text = files::read(path).map_err(read_error(path))?;
    let field: VersionField = serde_json::from_slice(&text).map_err(read_error(path))?;
    if field.format_version > FORMAT_VERSION {
        return Err(FolderError::NewerFormat { path: path.into(), version: field.format_version });
    }
    serde_json::from_slice(&text).map_err(read_error(path))
}
