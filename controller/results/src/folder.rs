//! Where each record lies, and how it gets there without ever replacing another.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use wattrig_types::Remedy;

use crate::FORMAT_VERSION;
use crate::files::{read_versioned, to_json, write, writing};
use crate::records::{RunRecord, StudyRecord};

const STUDY: &str = "study.json";
const RESULTS: &str = "results.json";
const REPORT: &str = "report.html";
const RUNS: &str = "runs";
const RUN: &str = "run.json";
const ATTEMPTS: &str = "attempts";
pub(crate) const ACCURACY: &str = "accuracy";

#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("{} already holds results", .0.display())]
    Taken(PathBuf),
    #[error("{} is not a results folder: it has no {STUDY}", .0.display())]
    NotResults(PathBuf),
    #[error("cannot write {}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{} has format version {version}; this release reads up to {FORMAT_VERSION}", path.display())]
    Newer { path: PathBuf, version: u32 },
}

impl Remedy for FolderError {
    fn remedy(&self) -> String {
        match self {
            Self::Taken(_) => "results are never overwritten: choose another folder with -o",
            Self::NotResults(_) => "give the folder that `wattrig bench` or `wattrig demo` wrote",
            Self::Write { .. } => "choose a folder that you can write to, on a disk with room",
            Self::Read { .. } => "restore the file from a copy; raw records are not to be edited",
            Self::Newer { .. } => "upgrade wattrig",
        }
        .into()
    }
}

impl Folder {
    /// Fails if [`Folder::create`] would overwrite results. It creates nothing.
    pub fn check_free(root: &Path) -> Result<(), FolderError> {
        let taken = [STUDY, RESULTS, REPORT, RUNS].iter().any(|name| root.join(name).exists());
        if taken { Err(FolderError::Taken(root.into())) } else { Ok(()) }
    }

    pub fn create(root: &Path, study: &StudyRecord) -> Result<Self, FolderError> {
        Self::check_free(root)?;
        fs::create_dir_all(root).map_err(writing(root))?;
        // Of two controllers that are given one folder, only one can create this file.
        let path = root.join(STUDY);
        let mut file = File::create_new(&path).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => FolderError::Taken(root.into()),
            _ => writing(&path)(error),
        })?;
        file.write_all(to_json(study).as_bytes()).and(file.sync_all()).map_err(writing(&path))?;
        Ok(Self { root: root.into() })
    }

    pub fn open(root: &Path) -> Result<Self, FolderError> {
        if !root.join(STUDY).is_file() {
            return Err(FolderError::NotResults(root.into()));
        }
        Ok(Self { root: root.into() })
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    pub fn report_path(&self) -> PathBuf {
        self.root.join(REPORT)
    }

    pub fn results_path(&self) -> PathBuf {
        self.root.join(RESULTS)
    }

    pub fn run_path(&self, cell: usize, repeat: usize) -> PathBuf {
        self.root.join(RUNS).join(format!("{cell}-{repeat}"))
    }

    pub fn study(&self) -> Result<StudyRecord, FolderError> {
        read_versioned(&self.root.join(STUDY))
    }

    /// The record of the attempt that counts, if one finished.
    pub fn run(&self, cell: usize, repeat: usize) -> Result<Option<RunRecord>, FolderError> {
        read_run(&self.run_path(cell, repeat))
    }

    /// The record of the last attempt, if that failed and lived to say why.
    pub fn failed_run(&self, cell: usize, repeat: usize) -> Result<Option<RunRecord>, FolderError> {
        let last =
            attempt_paths(&self.run_path(cell, repeat)).take_while(|path| path.exists()).last();
        last.map_or(Ok(None), |path| read_run(&path))
    }

    pub fn begin(&self, cell: usize, repeat: usize) -> Result<Attempt, FolderError> {
        let run = self.run_path(cell, repeat);
        let free = (1..).zip(attempt_paths(&run)).find(|(_, path)| !path.exists());
        let (number, path) = free.expect("numbers do not run out");
        fs::create_dir_all(&path).map_err(writing(&path))?;
        Ok(Attempt { run, path, number })
    }
}

/// A run under way. It records into `attempts/<n>/`, where it stays unless it finishes, so that
/// no crash can leave half a run where a whole one is expected.
pub struct Attempt {
    run: PathBuf,
    path: PathBuf,
    pub number: usize,
}

impl Attempt {
    pub fn performance_path(&self) -> PathBuf {
        self.path.clone()
    }

    pub fn accuracy_path(&self) -> PathBuf {
        self.path.join(ACCURACY)
    }

    /// Leaves it where it is, with its record.
    pub fn set_aside(self, record: &RunRecord) -> Result<(), FolderError> {
        write(&self.path.join(RUN), to_json(record).as_bytes())
    }

    /// Makes this the attempt that counts, unless it failed before it had finished a pass.
    pub fn end(self, record: &RunRecord) -> Result<(), FolderError> {
        if record.performance.is_none() && record.accuracy.is_none() {
            return self.set_aside(record);
        }
        let promote = || -> io::Result<()> {
            for entry in self.path.read_dir()?.collect::<io::Result<Vec<_>>>()? {
                fs::rename(entry.path(), self.run.join(entry.file_name()))?;
            }
            fs::remove_dir(&self.path)
        };
        promote().map_err(writing(&self.run))?;
        // It stays if it holds earlier attempts.
        let _ = fs::remove_dir(self.run.join(ATTEMPTS));
        write(&self.run.join(RUN), to_json(record).as_bytes())
    }
}

pub(crate) fn attempt_paths(run: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let attempts = run.join(ATTEMPTS);
    (1_usize..).map(move |number| attempts.join(number.to_string()))
}

pub(crate) fn read_run(folder: &Path) -> Result<Option<RunRecord>, FolderError> {
    let path = folder.join(RUN);
    path.exists().then(|| read_versioned(&path)).transpose()
}
