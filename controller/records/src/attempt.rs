//! A run under way, and how it becomes the run that counts whenever its controller may die.

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::FolderError;
use crate::checksums::{self, Checksums};
use crate::files::{EVENTS, reading, sync_folder, write, writing};
use crate::layout::{ACCURACY, REFERENCE};
use crate::{QueryRow, Row, RunRecord};

pub const RUN: &str = "run.json";
const ATTEMPTS: &str = "attempts";
/// An attempt's record, from when it has finished until its files have moved.
const FINISHED: &str = "finished.json";

/// It records into `attempts/<n>/`, where it stays unless it finishes, so that no crash can leave
/// half a run where a whole one is expected.
pub struct Attempt {
    run: PathBuf,
    path: PathBuf,
    pub number: usize,
}

impl Attempt {
    pub fn begin(run: PathBuf) -> Result<Self, FolderError> {
        if run.is_file() {
            fs::rename(&run, run.with_extension("damaged")).map_err(writing(&run))?;
        }
        let mut number = attempts(&run)?.last().map_or(1, |(last, _)| last + 1);
        if has_lost_its_record(&run)? {
            let aside = attempt_path(&run, number);
            let moved = fs::create_dir_all(&aside).and_then(|()| move_files(&run, RUN, &aside));
            moved.map_err(writing(&run))?;
            number += 1;
        }
        let path = attempt_path(&run, number);
        fs::create_dir_all(&path).map_err(writing(&path))?;
        Ok(Self { run, path, number })
    }

    pub fn performance_path(&self) -> PathBuf {
        self.path.clone()
    }

    pub fn accuracy_path(&self) -> PathBuf {
        self.path.join(ACCURACY)
    }

    pub fn reference_path(&self) -> PathBuf {
        self.path.join(REFERENCE)
    }

    /// For its record, once its passes are over. It reads every file, which takes a while.
    pub fn checksums(&self) -> impl FnOnce() -> Result<Checksums, FolderError> + use<> {
        let path = self.path.clone();
        move || checksums::of_folder(&path)
    }

    /// Leaves it where it is, with its record.
    pub fn set_aside(self, record: &RunRecord) -> Result<(), FolderError> {
        write(&self.path.join(RUN), checksums::sealed(record).as_bytes())
    }

    /// Makes this the attempt that counts, unless it failed before it had finished a pass.
    pub fn end(self, record: &RunRecord) -> Result<(), FolderError> {
        if record.performance.is_none() && record.accuracy.is_none() {
            return self.set_aside(record);
        }
        write(&self.path.join(FINISHED), checksums::sealed(record).as_bytes())?;
        promote(&self.run, self.number).map_err(writing(&self.run))
    }
}

pub fn recover(run: &Path) -> Result<(), FolderError> {
    let mut finished = attempts(run)?.into_iter().filter(|(_, path)| path.join(FINISHED).exists());
    finished.try_for_each(|(number, _)| promote(run, number)).map_err(writing(run))
}

/// Whether a run's folder has the files of a pass, but no record, and none on its way there.
pub fn has_lost_its_record(run: &Path) -> Result<bool, FolderError> {
    let has_files = [EVENTS, QueryRow::FILE, ACCURACY].iter().any(|name| run.join(name).exists());
    // In this order, so that a record which moves meanwhile is found in one place or the other.
    let is_on_its_way = attempts(run)?.iter().any(|(_, path)| path.join(FINISHED).exists());
    Ok(has_files && !is_on_its_way && !run.join(RUN).exists())
}

/// Each with its number, in order.
pub fn attempts(run: &Path) -> Result<Vec<(usize, PathBuf)>, FolderError> {
    let folder = run.join(ATTEMPTS);
    let entries = match folder.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Vec::new(),
        entries => entries.map_err(reading(&folder))?,
    };
    let numbered =
        |entry: &fs::DirEntry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path()));
    let mut attempts: Vec<_> = entries.iter().filter_map(numbered).collect();
    attempts.sort_unstable();
    Ok(attempts)
}

/// Stopped at any step, it can be started again: a record moves only after all the files beside it.
fn promote(run: &Path, number: usize) -> io::Result<()> {
    // A run that is damaged, or had only one of its passes, makes way, and is kept.
    if run.join(RUN).exists() {
        let aside = attempt_path(run, number + 1);
        fs::create_dir_all(&aside)?;
        move_run(run, RUN, &aside)?;
    }
    let attempt = attempt_path(run, number);
    move_run(&attempt, FINISHED, run)?;
    fs::remove_dir(attempt)?;
    // It stays if it holds other attempts.
    let _ = fs::remove_dir(run.join(ATTEMPTS));
    // The run's own folder, that of all the runs, and the study's.
    run.ancestors().take(3).for_each(sync_folder);
    Ok(())
}

fn move_run(from: &Path, record: &str, to: &Path) -> io::Result<()> {
    move_files(from, record, to)?;
    fs::rename(from.join(record), to.join(RUN))
}

/// All but the `record` and the other attempts.
fn move_files(from: &Path, record: &str, to: &Path) -> io::Result<()> {
    for entry in from.read_dir()?.collect::<io::Result<Vec<_>>>()? {
        if entry.file_name() != record && entry.file_name() != ATTEMPTS {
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

    /// Every state that a kill can leave, when attempt 2 takes the place of a run that half failed.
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
        for made in 0..=moves.len() {
            let run = tempfile::tempdir().unwrap();
            for (step, (from, to, content)) in moves.into_iter().enumerate() {
                let path = run.path().join(if step < made { to } else { from });
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, content).unwrap();
            }
            recover(run.path()).unwrap();
            for (_, to, content) in moves {
                assert_eq!(
                    fs::read_to_string(run.path().join(to)).unwrap(),
                    content,
                    "after {made}"
                );
            }
            assert_eq!(Attempt::begin(run.path().into()).unwrap().number, 4);
        }
    }
}
