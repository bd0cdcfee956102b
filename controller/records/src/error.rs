//! The errors of reading and writing a results folder.

use std::io;
use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::path::PathBuf;

use wattrig_types::{ErrorWithHelp, Fault};

use crate::layout::{FORMAT_VERSION, STUDY};

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("{} already holds results", .0.display())]
    HasResults(PathBuf),
    #[error("writing {} would replace or add to the raw records of a results folder", .0.display())]
    WouldChangeRecords(PathBuf), // The path of an output file, such as an export.
    #[error("another wattrig is writing to {}", .0.display())]
    InUse(PathBuf),
    #[error("{} is not a results folder: it has no {STUDY}", .0.display())]
    NotResultsFolder(PathBuf),
    #[error("cannot write {}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{} has format version {version}; this release reads up to {FORMAT_VERSION}", path.display())]
    NewerFormat { path: PathBuf, version: u32 },
}

impl ErrorWithHelp for FolderError {
    fn remedy(&self) -> String {
        match self {
            Self::HasResults(_) => "results are never overwritten: choose another folder with -o",
            Self::WouldChangeRecords(_) => "results are never overwritten: choose another path",
            Self::InUse(_) => "wait for it to end, or choose another folder with -o",
            Self::NotResultsFolder(_) => "give a folder that `wattrig bench`, `run` or `demo` wrote",
            Self::Write { source, .. } if matches!(source.kind(), StorageFull | QuotaExceeded) => {
                "free some space on that disk, or move the folder to another disk; the runs that finished are intact"
            }
            Self::Write { .. } => "choose a folder that you can write to, on a disk with free space",
            Self::Read { .. } => "restore the file from a copy; raw records must not be edited",
            Self::NewerFormat { .. } => "upgrade wattrig",
        }
        .into()
    }

    fn code(&self) -> Option<&'static str> {
        matches!(self, Self::Write { .. }).then_some(Fault::UNWRITABLE) // Callers test for it.
    }
}
