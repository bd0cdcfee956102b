//! Where each record lies, and how it gets there without ever replacing another.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use wattrig_types::Fault;

use crate::attempt::{Attempt, RUN, attempts, has_lost_its_record, recover};
use crate::files::{reading, sync_folder, write, writing};
use crate::layout::{REPORT, RESULTS, RUNS, STUDY};
use crate::{FolderError, checksums};
use crate::{RunRecord, StudyRecord};

/// A command that only looks whether a folder is in use holds its lock for far less than this.
const GLANCE: Duration = Duration::from_millis(100);
/// The main keys of those that no resumed study may change.
const FIXED_KEYS: [&str; 10] = [
    "device",
    "scenario",
    "mode",
    "duration",
    "target_qps",
    "samples_per_query",
    "batch",
    "in_flight",
    "threads",
    "clock",
];

#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
    /// Held by the one controller that may add runs. The kernel frees it if that dies.
    lock: Option<Arc<File>>,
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
        write(&root.join(STUDY), checksums::sealed(study).as_bytes())?;
        sync_folder(root);
        Ok(folder)
    }

    /// Opens it to add runs to.
    pub fn take_over(root: &Path) -> Result<Self, FolderError> {
        Self::open(root).and_then(|_| Self::lock(root))
    }

    fn lock(root: &Path) -> Result<Self, FolderError> {
        let lock = File::open(root).map_err(reading(root))?;
        let locked = lock.try_lock().or_else(|_| {
            std::thread::sleep(GLANCE);
            lock.try_lock()
        });
        match locked {
            Err(TryLockError::WouldBlock) => Err(FolderError::InUse(root.into())),
            // Some network file systems have no locks, and are no worse for it with one controller.
            Ok(()) | Err(TryLockError::Error(_)) => {
                Ok(Self { root: root.into(), lock: Some(lock.into()) })
            }
        }
    }

    /// Whether a controller is adding runs to it, other than through this value.
    pub fn is_in_use(&self) -> bool {
        let is_held =
            |folder: File| matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock));
        self.lock.is_none() && File::open(&self.root).is_ok_and(is_held)
    }

    /// Commands take turns to write the derived files, so that the last one's are whole and the
    /// newest. The turn lasts until it is dropped.
    pub fn await_turn_to_derive(&self) -> Option<File> {
        // Some network file systems have no locks.
        File::open(self.root.join(STUDY)).ok().filter(|study| study.lock().is_ok())
    }

    pub fn open(root: &Path) -> Result<Self, FolderError> {
        if !root.join(STUDY).is_file() {
            return Err(FolderError::NotResults(root.into()));
        }
        Ok(Self { root: root.into(), lock: None })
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
        checksums::read_sealed(&self.root.join(STUDY))
    }

    /// The record of the attempt that counts, if one finished.
    pub fn run(&self, cell: usize, repeat: usize) -> Result<Option<RunRecord>, FolderError> {
        let path = self.run_path(cell, repeat);
        if has_lost_its_record(&path)? {
            return Err(damaged_record(&path, "it is missing".into()));
        }
        let record = read_run(&path)?;
        if let Some(other) = record.as_ref().filter(|run| (run.cell, run.repeat) != (cell, repeat))
        {
            let how = format!("it is a copy of the run {}-{}", other.cell, other.repeat);
            return Err(damaged_record(&path, how));
        }
        Ok(record)
    }

    /// As [`Self::run`], but it also checks that the run is of this study, with its files unchanged.
    pub fn verified_run(
        &self,
        study: &StudyRecord,
        cell: usize,
        repeat: usize,
    ) -> Result<Option<RunRecord>, FolderError> {
        let Some(record) = self.run(cell, repeat)? else { return Ok(None) };
        let path = self.run_path(cell, repeat);
        if !is_of_study(&record, study) {
            return Err(damaged_record(&path, "it is a copy of another study's run".into()));
        }
        checksums::verify(&path, &record.files)?;
        Ok(Some(record))
    }

    /// The record of the last attempt, if that failed and lived to say why. No figure rests on it, so
    /// one that cannot be read counts as none.
    pub fn failed_run(&self, cell: usize, repeat: usize) -> Option<RunRecord> {
        let (_, last) = attempts(&self.run_path(cell, repeat)).ok()?.pop()?;
        read_run(&last).ok()?
    }

    /// What is wrong with a run's file, with the path as it is in the folder. Any other error stays one.
    pub fn as_damage(&self, error: FolderError) -> Result<Fault, FolderError> {
        let FolderError::Read { path, source } = &error else { return Err(error) };
        let file = path.strip_prefix(&self.root).unwrap_or(path).display();
        let help = "restore it from a copy; or `wattrig run --resume` makes that run of a study again, \
                    and keeps the damaged one in `attempts`";
        Ok(Fault::caused(format!("{file} cannot be used"), source, help))
    }

    pub fn begin(&self, cell: usize, repeat: usize) -> Result<Attempt, FolderError> {
        Attempt::begin(self.run_path(cell, repeat))
    }

    /// Puts in place an attempt that had finished when its controller was killed.
    pub fn recover(&self, cell: usize, repeat: usize) -> Result<(), FolderError> {
        recover(&self.run_path(cell, repeat))
    }
}

/// A stored study has no id. Its run must at least agree with its cell in what it measured.
fn is_of_study(run: &RunRecord, study: &StudyRecord) -> bool {
    if run.study_id.is_some() || study.id.is_some() {
        return run.study_id == study.id;
    }
    let Some(cell) = study.cells.get(run.cell) else { return false };
    FIXED_KEYS.into_iter().all(|key| {
        run.params.get(key).zip(cell.params.get(key)).is_none_or(|(ran, planned)| ran == planned)
    })
}

fn damaged_record(run: &Path, how: String) -> FolderError {
    reading(&run.join(RUN))(io::Error::other(how))
}

pub fn read_run(folder: &Path) -> Result<Option<RunRecord>, FolderError> {
    let path = folder.join(RUN);
    if !path.exists() {
        return Ok(None);
    }
    checksums::read_sealed(&path).map(Some)
}
