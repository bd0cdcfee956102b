//! A results folder: the paths of its files, its lock, and the reading of its study and its runs.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use wattrig_types::Fault;

use crate::attempt::{Attempt, RUN_JSON, attempts, has_files_but_no_record, recover};
use crate::files::{read_error, sync_folder, write, write_error};
use crate::layout::{REPORT, RESULTS, RUNS, STUDY};
use crate::{FolderError, RunRecord, StudyRecord, checksums};

/// [`Folder::is_in_use`] holds the lock briefly, so locking is tried once more after this delay.
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(100);
/// The most important of the study keys that cannot change when a study is resumed.
const FIXED_KEYS: &str =
    "device scenario mode duration target_qps samples_per_query batch in_flight threads clock";

#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
    /// Held by the one controller that may add runs. The kernel frees it if that controller dies.
    lock: Option<Arc<File>>,
}

impl Folder {
    /// Fails if `root` already holds results, which [`Folder::create`] would overwrite.
    pub fn check_no_results(root: &Path) -> Result<(), FolderError> {
        let has_results =
            [STUDY, RESULTS, REPORT, RUNS].iter().any(|name| root.join(name).exists());
        if has_results { Err(FolderError::HasResults(root.into())) } else { Ok(()) }
    }

    pub fn create(root: &Path, study: &StudyRecord) -> Result<Self, FolderError> {
        fs::create_dir_all(root).map_err(write_error(root))?;
        let folder = Self::lock(root)?;
        Self::check_no_results(root)?;
        write(&root.join(STUDY), checksums::to_json_with_checksum(study).as_bytes())?;
        sync_folder(root);
        Ok(folder)
    }

    /// Opens and locks an existing folder, in order to add runs to it.
    pub fn open_to_resume(root: &Path) -> Result<Self, FolderError> {
        Self::open(root).and_then(|_| Self::lock(root))
    }

    fn lock(root: &Path) -> Result<Self, FolderError> {
        let lock = File::open(root).map_err(read_error(root))?;
        let locked = lock.try_lock().or_else(|_| {
            std::thread::sleep(LOCK_RETRY_DELAY);
            lock.try_lock()
        });
        // Ignore other errors: some network file systems lack locks. A lone controller needs none.
        if matches!(locked, Err(TryLockError::WouldBlock)) {
            return Err(FolderError::InUse(root.into()));
        }
        Ok(Self { root: root.into(), lock: Some(lock.into()) })
    }

    /// Whether another controller is adding runs to the folder.
    pub fn is_in_use(&self) -> bool {
        self.lock.is_none()
            && File::open(&self.root).is_ok_and(|folder| {
                matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock))
            })
    }

    /// Waits for the lock on the files that are computed from the raw records, such as the report,
    /// so that two commands do not write them at once. Dropping the returned file frees the lock.
    pub fn lock_derived_files(&self) -> Option<File> {
        // The result is `None` on a network file system that has no locks.
        File::open(self.root.join(STUDY)).ok().filter(|study| study.lock().is_ok())
    }

    pub fn open(root: &Path) -> Result<Self, FolderError> {
        if !root.join(STUDY).is_file() {
            return Err(FolderError::NotResultsFolder(root.into()));
        }
        Ok(Self { root: root.into(), lock: None })
    }

    pub fn refuse_path_in_raw_records(&self, path: &Path) -> Result<(), FolderError> {
        let existing = path.ancestors().find_map(|part| part.canonicalize().ok());
        let mut raw = [STUDY, RUNS].iter().flat_map(|name| self.root.join(name).canonicalize());
        let is_raw = existing.is_some_and(|existing| raw.any(|raw| existing.starts_with(raw)));
        if is_raw { Err(FolderError::WouldChangeRecords(path.into())) } else { Ok(()) }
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
        checksums::read_verified(&self.root.join(STUDY))
    }

    /// Returns the record of a run, or `None` if no attempt has become the stored run yet.
    pub fn run(&self, cell: usize, repeat: usize) -> Result<Option<RunRecord>, FolderError> {
        let path = self.run_path(cell, repeat);
        if has_files_but_no_record(&path)? {
            return Err(damaged_record(&path, "it is missing".into()));
        }
        let Some(record) = read_run(&path)? else { return Ok(None) };
        if (record.cell, record.repeat) != (cell, repeat) {
            let problem = format!("it is a copy of the run {}-{}", record.cell, record.repeat);
            return Err(damaged_record(&path, problem));
        }
        Ok(Some(record))
    }

    /// Like [`Self::run`], but checks that the run belongs to `study`, and verifies its checksums.
    pub fn read_intact_run(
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

    /// Returns the record of the last failed attempt at a run, if it wrote one. No metric relies on
    /// it, so an unreadable record gives `None`.
    pub fn failed_run(&self, cell: usize, repeat: usize) -> Option<RunRecord> {
        let (_, last) = attempts(&self.run_path(cell, repeat)).ok()?.pop()?;
        read_run(&last).ok()?
    }

    /// Turns a failure to read a run's file into a fault for the user. Other errors stay `Err`.
    pub fn fault_if_read_error(&self, error: FolderError) -> Result<Fault, FolderError> {
        let FolderError::Read { path, source } = &error else { return Err(error) };
        let file = path.strip_prefix(&self.root).unwrap_or(path).display();
        let help = "restore the file from a backup; or, if you have a study file, `wattrig run \
                    --resume` measures that run again, and moves the damaged run to `attempts/`";
        Ok(Fault::with_cause(format!("{file} cannot be used"), source, help))
    }

    pub fn begin_attempt(&self, cell: usize, repeat: usize) -> Result<Attempt, FolderError> {
        Attempt::begin(self.run_path(cell, repeat))
    }

    /// Moves a finished attempt's files to the run's folder, if a crash left them unmoved.
    pub fn recover(&self, cell: usize, repeat: usize) -> Result<(), FolderError> {
        recover(&self.run_path(cell, repeat))
    }
}

/// Early versions of wattrig stored no study id. Then the run's `FIXED_KEYS` must match its cell's.
fn is_of_study(run: &RunRecord, study: &StudyRecord) -> bool {
    if run.study_id.is_some() || study.id.is_some() {
        return run.study_id == study.id;
    }
    let Some(cell) = study.cells.get(run.cell) else { return false };
    FIXED_KEYS.split(' ').all(|key| {
        run.params.get(key).zip(cell.params.get(key)).is_none_or(|(ran, planned)| ran == planned)
    })
}

fn damaged_record(run: &Path, problem: String) -> FolderError {
    read_error(&run.join(RUN_JSON))(io::Error::other(problem))
}

pub fn read_run(folder: &Path) -> Result<Option<RunRecord>, FolderError> {
    let path = folder.join(RUN_JSON);
    if path.exists() { checksums::read_verified(&path).map(Some) } else { Ok(None) }
}
