//! One attempt at a run, and how it becomes the stored run, even if the controller dies.

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::checksums::{self, Checksums};
use crate::files::{read_error, sync_folder, write, write_error};
use crate::layout::{ACCURACY_FOLDER, REFERENCE_FOLDER};
use crate::{CsvRow, Event, FolderError, JsonLine, QueryRow, RunRecord};

pub const RUN_JSON: &str = "run.json";
const ATTEMPTS: &str = "attempts";
/// The file name of a finished attempt's record, until it moves to the run's folder as `run.json`.
const FINISHED: &str = "finished.json";

/// An attempt writes into `attempts/<n>/`. Its files move up to the run's folder only when it has
/// finished, so that a crash cannot leave half a run there. Its *record* is the file `run.json`.
pub struct Attempt {
    run_folder: PathBuf,
    path: PathBuf,
    pub number: usize,
}

impl Attempt {
    pub fn begin(run: PathBuf) -> Result<Self, FolderError> {
        // `run` is the path of the run's folder, so a plain file there is damage.
        if run.is_file() {
            fs::rename(&run, run.with_extension("damaged")).map_err(write_error(&run))?;
        }
        let mut number = attempts(&run)?.last().map_or(1, |(last, _)| last + 1);
        if has_files_but_no_record(&run)? {
            let backup = attempt_path(&run, number);
            fs::create_dir_all(&backup).map_err(write_error(&run))?;
            move_files(&run, RUN_JSON, &backup).map_err(write_error(&run))?;
            number += 1;
        }
        let path = attempt_path(&run, number);
        fs::create_dir_all(&path).map_err(write_error(&path))?;
        Ok(Self { run_folder: run, path, number })
    }

    pub fn performance_folder(&self) -> PathBuf {
        self.path.clone()
    }

    pub fn accuracy_folder(&self) -> PathBuf {
        self.path.join(ACCURACY_FOLDER)
    }

    pub fn reference_device_folder(&self) -> PathBuf {
        self.path.join(REFERENCE_FOLDER)
    }

    /// Returns a job that hashes the attempt's files. It is slow, so run it after the passes.
    pub fn checksums(&self) -> impl FnOnce() -> Result<Checksums, FolderError> + use<> {
        let path = self.path.clone();
        move || checksums::hash_folder(&path)
    }

    /// Writes the record of an attempt that is not the run's result. It stays in `attempts/`.
    pub fn save_in_attempts(self, record: &RunRecord) -> Result<(), FolderError> {
        write(&self.path.join(RUN_JSON), checksums::to_json_with_checksum(record).as_bytes())
    }

    /// Makes this attempt the stored run, unless it failed before it had finished a pass.
    pub fn save_as_run(self, record: &RunRecord) -> Result<(), FolderError> {
        if record.performance.is_none() && record.accuracy.is_none() {
            return self.save_in_attempts(record);
        }
        write(&self.path.join(FINISHED), checksums::to_json_with_checksum(record).as_bytes())?;
        promote(&self.run_folder, self.number).map_err(write_error(&self.run_folder))
    }
}

/// Completes the move of a finished attempt into the folder `run`, if a crash interrupted it.
pub fn recover(run: &Path) -> Result<(), FolderError> {
    let mut finished = attempts(run)?.into_iter().filter(|(_, path)| path.join(FINISHED).exists());
    finished.try_for_each(|(number, _)| promote(run, number)).map_err(write_error(run))
}

/// Whether a run's folder has the files of any pass, but no record and no finished attempt.
pub fn has_files_but_no_record(run: &Path) -> Result<bool, FolderError> {
    let has_files =
        [Event::FILE, QueryRow::FILE, ACCURACY_FOLDER].iter().any(|name| run.join(name).exists());
    // Check the attempts first. Another process may be moving the record from an attempt to the
    // run's folder, and in the other order both checks could miss it.
    let has_finished_attempt = attempts(run)?.iter().any(|(_, path)| path.join(FINISHED).exists());
    Ok(has_files && !has_finished_attempt && !run.join(RUN_JSON).exists())
}

/// Returns the number and folder of each attempt at a run, in order.
pub fn attempts(run: &Path) -> Result<Vec<(usize, PathBuf)>, FolderError> {
    let folder = run.join(ATTEMPTS);
    let entries = match folder.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Vec::new(),
        entries => entries.map_err(read_error(&folder))?,
    };
    let mut attempts: Vec<_> = entries
        .iter()
        .filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path())))
        .collect();
    attempts.sort_unstable();
    Ok(attempts)
}

/// Moves a finished attempt's files into the run's folder. If it is stopped at any step, it can be
/// called again, because a record moves only after all the other files of its folder.
fn promote(run: &Path, number: usize) -> io::Result<()> {
    // A stored run is replaced only if it is damaged or lacks a pass. Keep it as another attempt.
    if run.join(RUN_JSON).exists() {
        let backup = attempt_path(run, number + 1);
        fs::create_dir_all(&backup)?;
        move_run(run, RUN_JSON, &backup)?;
    }
    let attempt = attempt_path(run, number);
    move_run(&attempt, FINISHED, run)?;
    fs::remove_dir(attempt)?;
    // The folder stays if it holds other attempts.
    let _ = fs::remove_dir(run.join(ATTEMPTS));
    // Sync the run's folder, `runs/` and the results folder.
    run.ancestors().take(3).for_each(sync_folder);
    Ok(())
}

fn move_run(from: &Path, record_name: &str, to: &Path) -> io::Result<()> {
    move_files(from, record_name, to)?;
    fs::rename(from.join(record_name), to.join(RUN_JSON))
}

/// Moves everything in `from`, except for the file `record_name` and the folder of attempts.
fn move_files(from: &Path, record_name: &str, to: &Path) -> io::Result<()> {
    for entry in from.read_dir()?.collect::<io::Result<Vec<_>>>()? {
        if entry.file_name() != record_name && entry.file_name() != ATTEMPTS {
            fs::rename(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

fn attempt_path(run: &Path, number: usize) -> PathBuf {
    run.join(ATTEMPTS).join(number.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries every state that a kill can leave while attempt 2 replaces an incomplete stored run.
    #[test]
    fn a_promotion_stopped_at_any_step_is_completed() {
        let moves = [
            ("a.csv", "attempts/3/a.csv", "old a"),
            ("accuracy/b.csv", "attempts/3/accuracy/b.csv", "old b"),
            ("run.json", "attempts/3/run.json", "old record"),
            ("attempts/2/a.csv", "a.csv", "new a"),
            ("attempts/2/accuracy/b.csv", "accuracy/b.csv", "new b"),
            ("attempts/2/finished.json", "run.json", "new record"),
        ];
        for moves_made in 0..=moves.len() {
            let run = tempfile::tempdir().unwrap();
            for (step, (from, to, content)) in moves.into_iter().enumerate() {
                let path = run.path().join(if step < moves_made { to } else { from });
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, content).unwrap();
            }
            recover(run.path()).unwrap();
            for (_, to, content) in moves {
                let found = fs::read_to_string(run.path().join(to)).unwrap();
                assert_eq!(found, content, "after {moves_made}");
            }
            assert_eq!(Attempt::begin(run.path().into()).unwrap().number, 4);
        }
    }
}
