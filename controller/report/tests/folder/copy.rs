//! Provides temporary copies of the stored results folders, which a test can edit and analyse.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;
use wattrig_records::{Folder, FolderError};

pub fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let from = entry.path();
        let to = to.join(entry.file_name());
        if from.is_dir() {
            copy(&from, &to)
        } else {
            fs::write(to, fs::read(from).unwrap()).unwrap()
        }
    }
}

/// A temporary copy of a results folder from `controller/records/tests`.
pub struct FolderCopy(pub TempDir);

impl FolderCopy {
    pub fn new() -> Self {
        Self::of("format-1")
    }

    pub fn of(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        copy(
            &Path::new(env!("CARGO_MANIFEST_DIR")).join("../records/tests").join(name),
            folder.path(),
        );
        Self(folder)
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap()
    }

    /// Rewrites a file. Panics if `change` changes nothing, because the test would then prove
    /// nothing.
    pub fn edit(self, file: &str, change: impl FnOnce(&str) -> String) -> Self {
        let before = self.read(file);
        let path = self.0.path().join(file);
        let after = change(&before);
        assert_ne!(before, after, "{file}");
        fs::write(path, after).unwrap();
        self
    }

    pub fn edit_json(self, file: &str, change: impl FnOnce(&mut Value)) -> Self {
        let mut value = serde_json::from_str(&self.read(file)).unwrap();
        change(&mut value);
        self.edit(file, |_| value.to_string())
    }

    /// Sets a key in the cell's plan and in each of its runs, which must agree.
    pub fn with_key(mut self, cell: usize, key: &str, value: Value) -> Self {
        for repeat in 0.. {
            let record = format!("runs/{cell}-{repeat}/run.json");
            if !self.0.path().join(&record).exists() {
                break;
            }
            self = self.edit_json(&record, |run| run["params"][key] = value.clone());
        }
        self.edit_json("study.json", |study| study["cells"][cell]["params"][key] = value)
    }

    pub fn replace(self, file: &str, from: &str, to: &str) -> Self {
        self.edit(file, |text| text.replace(from, to))
    }

    /// Removes lines from a file. The first line has the number 0, even if it is a header.
    pub fn drop_lines(self, file: &str, lines: std::ops::Range<usize>) -> Self {
        let without_lines = |text: &str| -> String {
            let numbered = text.split_inclusive('\n').enumerate();
            numbered.filter(|(number, _)| !lines.contains(number)).map(|(_, line)| line).collect()
        };
        self.edit(file, without_lines)
    }

    pub fn open(&self) -> Folder {
        Folder::open(self.0.path()).unwrap()
    }

    /// Writes the results and the report. Returns the first cell of `results.json`.
    pub fn derive(&self) -> Result<Value, FolderError> {
        wattrig_report::derive(&self.open())?;
        Ok(serde_json::from_str::<Value>(&self.read("results.json")).unwrap()["cells"][0].take())
    }

    /// Returns the message about a damaged run. Checks that its cell is invalid and has no metrics.
    pub fn damage_message(&self) -> String {
        let cells = wattrig_report::derive(&self.open()).unwrap().cells;
        let cell = cells.iter().find(|cell| cell.per_run.is_empty()).unwrap();
        assert!(!cell.valid && cell.metrics.is_empty());
        assert_eq!(cell.findings[0].code.to_string(), "run-damaged");
        cell.findings[0].message.clone()
    }
}

/// Checks that `got` differs from `want` by at most one millionth of `want`.
pub fn assert_near(got: &Value, want: f64, what: &str) {
    let got = got.as_f64().unwrap_or_else(|| panic!("{what} is {got}"));
    assert!((got - want).abs() <= 1e-6 * want.abs(), "{what}: got {got}, want {want}");
}
