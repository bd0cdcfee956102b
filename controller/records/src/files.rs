//! Reading and writing the folder's three kinds of file: tables, lines of JSON, and JSON.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wattrig_types::escape::visible_json;
use wattrig_types::files;

use crate::{Event, Line, QueryRow, Row};
use crate::{FORMAT_VERSION, FolderError};

pub const EVENTS: &str = Event::FILE;
pub const POWER_LOG: &str = "spl.txt";
const BUFFER_BYTES: usize = 64 << 10;

/// A file of records that is being appended to: rows of a CSV table, or lines of JSON.
pub struct Table<R> {
    path: PathBuf,
    file: Sink,
    records: PhantomData<R>,
}

enum Sink {
    Csv(Box<csv::Writer<File>>),
    Lines(BufWriter<File>),
}

impl<R: Row> Table<R> {
    pub fn create(pass: &Path) -> Result<Self, FolderError> {
        let path = pass.join(R::FILE);
        let mut file = csv::WriterBuilder::new().has_headers(false).from_writer(create(&path)?);
        file.write_record(R::HEADER.split_whitespace()).map_err(writing(&path))?;
        Ok(Self { path, file: Sink::Csv(Box::new(file)), records: PhantomData })
    }
}

impl<L: Line> Table<L> {
    pub fn create_log(pass: &Path) -> Result<Self, FolderError> {
        let path = pass.join(L::FILE);
        Ok(Self { file: Sink::Lines(BufWriter::new(create(&path)?)), path, records: PhantomData })
    }
}

impl Table<QueryRow> {
    /// As [`Self::append`] for each, but faster. They do not wait in a buffer.
    pub fn append_all(&mut self, rows: &[QueryRow]) -> Result<(), FolderError> {
        let Sink::Csv(table) = &mut self.file else { unreachable!("a row is no line of JSON") };
        let mut text = Vec::with_capacity(2 * size_of_val(rows));
        rows.iter().for_each(|row| row.write_line(&mut text));
        table.flush().and_then(|()| table.get_ref().write_all(&text)).map_err(writing(&self.path))
    }
}

impl<R: Serialize> Table<R> {
    pub fn append(&mut self, record: &R) -> Result<(), FolderError> {
        let written = match &mut self.file {
            Sink::Csv(file) => file.serialize(record).map_err(|error| match error.kind() {
                // The kind decides the remedy.
                csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
                _ => error.into(),
            }),
            Sink::Lines(file) => serde_json::to_writer(&mut *file, record)
                .map_err(io::Error::from)
                .and_then(|()| file.write_all(b"\n")),
        };
        written.map_err(writing(&self.path))
    }

    /// Returns when the records are on the disk.
    pub fn close(mut self) -> Result<(), FolderError> {
        let closed = match &mut self.file {
            Sink::Csv(file) => file.flush().and_then(|()| file.get_ref().sync_all()),
            Sink::Lines(file) => file.flush().and_then(|()| file.get_ref().sync_all()),
        };
        closed.map_err(writing(&self.path))
    }
}

/// The rows of a pass's table, one at a time.
pub fn rows<R: Row>(pass: &Path) -> io::Result<impl Iterator<Item = io::Result<R>>> {
    let file = files::open(pass.join(R::FILE))?;
    let mut table = csv::ReaderBuilder::new().buffer_capacity(BUFFER_BYTES).from_reader(file);
    // Going by place is far faster than by name, which an earlier release's table may need.
    let header = table.headers()?.clone();
    let names = (!header.iter().eq(R::HEADER.split_whitespace())).then_some(header);
    let mut record = csv::StringRecord::new();
    Ok(std::iter::from_fn(move || {
        let row = table
            .read_record(&mut record)
            .and_then(|is_one| is_one.then(|| record.deserialize(names.as_ref())).transpose());
        row.map_err(io::Error::from).transpose()
    }))
}

pub fn read_rows<R: Row>(pass: &Path) -> Result<Vec<R>, FolderError> {
    rows(pass).and_then(Iterator::collect).map_err(reading(&pass.join(R::FILE)))
}

pub fn read_lines<L: Line>(pass: &Path) -> Result<Vec<L>, FolderError> {
    let path = pass.join(L::FILE);
    let file = files::open(&path).map_err(reading(&path))?;
    let lines = serde_json::Deserializer::from_reader(io::BufReader::new(file)).into_iter();
    lines.collect::<Result<_, _>>().map_err(reading(&path))
}

/// The file is whole under its name, or not there at all.
pub fn write(path: &Path, content: &[u8]) -> Result<(), FolderError> {
    let partial = path.with_extension("partial");
    let replace = || {
        let mut file = File::create(&partial)?;
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(&partial, path)
    };
    // On a full disk it would keep the little room that there is.
    replace().inspect_err(|_| drop(fs::remove_file(&partial))).map_err(writing(path))
}

/// So that its entries outlast a power cut. Some file systems cannot, and do their best.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

/// Into a folder that need not exist yet.
pub fn write_all(folder: &Path, files: &[(String, String)]) -> Result<(), FolderError> {
    files.iter().try_for_each(|(name, content)| {
        let path = folder.join(name);
        fs::create_dir_all(path.with_file_name("")).map_err(writing(folder))?;
        write(&path, content.as_bytes())
    })
}

/// As [`write_all`], and removes the folder's other files that are ours by their names.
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

/// A derived file that the records no longer give.
pub fn remove(path: &Path) -> Result<(), FolderError> {
    if path.exists() { fs::remove_file(path).map_err(writing(path)) } else { Ok(()) }
}

pub fn to_json(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("every map's keys are strings");
    format!("{}\n", visible_json(&json))
}

pub fn reading<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> FolderError {
    move |error| FolderError::Read { path: path.into(), source: error.into() }
}

pub fn writing<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> FolderError {
    move |error| FolderError::Write { path: path.into(), source: error.into() }
}

fn create(path: &Path) -> Result<File, FolderError> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| File::create_new(path)).map_err(writing(path))
}

pub fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T, FolderError> {
    #[derive(Deserialize)]
    struct Versioned {
        format_version: u32,
    }
    let text = files::read(path).map_err(reading(path))?;
    let Versioned { format_version } = serde_json::from_slice(&text).map_err(reading(path))?;
    if format_version > FORMAT_VERSION {
        return Err(FolderError::Newer { path: path.into(), version: format_version });
    }
    serde_json::from_slice(&text).map_err(reading(path))
}
