//! Where each record lies, and how it gets there without ever replacing another.

use std::fs::{self, File, TryLockError};
use std::io;
use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wattrig_types::{Fault, Remedy};

use crate::FORMAT_VERSION;
use crate::attempt::{Attempt, RUN, attempts, recover};
use crate::files::{read_versioned, reading, sync_folder, to_json, write, writing};
use crate::records::{RunRecord, StudyRecord};

const STUDY: &str = "study.json";
const RESULTS: &str = "results.json";
const REPORT: &str = "report.html";
const RUNS: &str = "runs";
pub(crate) const ACCURACY: &str = "accuracy";
pub(crate) const REFERENCE: &str = "reference";

#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
    /// Held by the one controller that may add runs. The kernel frees it if that dies.
    _lock: Option<Arc<File>>,
}

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("{} already holds results", .0.display())]
    Taken(PathBuf),
    #[error("{} is among the raw records", .0.display())]
    Raw(PathBuf),
    #[error("another wattrig is writing to {}", .0.display())]
    InUse(PathBuf),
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
            Self::Raw(_) => "results are never overwritten: choose another path",
            Self::InUse(_) => "wait for it to end, or choose another folder with -o",
            Self::NotResults(_) => "give a folder that `wattrig bench`, `run` or `demo` wrote",
            Self::Write { source, .. } if matches!(source.kind(), StorageFull | QuotaExceeded) => {
                "free some space on that disk, or move the folder to another; the runs that finished are whole"
            }
            Self::Write { .. } => "choose a folder that you can write to, on a disk with room",
            Self::Read { .. } => "restore the file from a copy; raw records are not to be edited",
            Self::Newer { .. } => "upgrade wattrig",
        }
        .into()
    }

    fn code(&self) -> Option<&'static str> {
        matches!(self, Self::Write { .. }).then_some(Fault::UNWRITABLE)
    }
}

impl Folder {
    /// Fails if [`Folder::create`] would overwrite results. It creates nothing.
    pub fn check_free(root: &Path) -> Result<(), FolderError> {
        let taken = [STUDY, RESULTS, REPORT, RUNS].iter().any(|name| root.join(name).exists());
        if taken { Err(FolderError::Taken(root.into())) } else { Ok(()) }
    }

    pub fn create(root: &Path, study: &StudyRecord) -> Result<Self, FolderError> {
        fs::create_dir_all(root).map_err(writing(root))?;
        let folder = Self::lock(root)?;
        Self::check_free(root)?;
        write(&root.join(STUDY), to_json(study).as_bytes())?;
        sync_folder(root);
        Ok(folder)
    }

    /// Opens it to add runs to.
    pub fn take_over(root: &Path) -> Result<Self, FolderError> {
        Self::open(root).and_then(|_| Self::lock(root))
    }

    fn lock(root: &Path) -> Result<Self, FolderError> {
        let lock = File::open(root).map_err(reading(root))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => Err(FolderError::InUse(root.into())),
            // Some network file systems have no locks, and are no worse for it with one controller.
            Ok(()) | Err(TryLockError::Error(_)) => {
                Ok(Self { root: root.into(), _lock: Some(lock.into()) })
            }
        }
    }

    pub fn open(root: &Path) -> Result<Self, FolderError> {
        if !root.join(STUDY).is_file() {
            return Err(FolderError::NotResults(root.into()));
        }
        Ok(Self { root: root.into(), _lock: None })
    }

    /// Fails if writing to `path` would replace or add to the raw records.
    pub fn protect(&self, path: &Path) -> Result<(), FolderError> {
        let existing = path.ancestors().find_map(|part| part.canonicalize().ok());
        let raw = [STUDY, RUNS].map(|name| self.root.join(name).canonicalize().ok());
        let is_raw =
            raw.iter().flatten().any(|raw| existing.as_ref().is_some_and(|at| at.starts_with(raw)));
        if is_raw { Err(FolderError::Raw(path.into())) } else { Ok(()) }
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
        let last = attempts(&self.run_path(cell, repeat))?.pop();
        last.map_or(Ok(None), |(_, path)| read_run(&path))
    }

    pub fn begin(&self, cell: usize, repeat: usize) -> Result<Attempt, FolderError> {
        Attempt::begin(self.run_path(cell, repeat))
    }

    /// Puts in place an attempt that had finished when its controller was killed.
    pub fn recover(&self, cell: usize, repeat: usize) -> Result<(), FolderError> {
        recover(&self.run_path(cell, repeat))
    }
}

pub(crate) fn read_run(folder: &Path) -> Result<Option<RunRecord>, FolderError> {
    let path = folder.join(RUN);
    path.exists().then(|| read_versioned(&path)).transpose()
}
