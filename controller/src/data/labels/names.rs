//! The file `class_names`: a line for each class, in the order of their numbers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use wattrig_types::{Fault, text};

pub(super) struct ClassNames {
    path: PathBuf,
    count: usize,
    /// By the whole line; and, less surely, by its first word, as in `n01440764 tench`.
    numbers: [HashMap<String, Vec<usize>>; 2],
}

impl ClassNames {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        Self::parse(
            path,
            &text::read(path, "give `class_names` a file with a line for each class")?,
        )
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, Fault> {
        let mut this = Self { path: path.into(), count: 0, numbers: Default::default() };
        for (number, line) in text::numbered_lines(text.trim_end()) {
            let line = line.trim();
            // Skipping it or counting it would move every class after it, one way or the other.
            let Some(first_word) = line.split([' ', '\t', ',']).next().filter(|_| !line.is_empty())
            else {
                let message = format!("{}:{number}: the line is blank", path.display());
                return Err(Fault::new(message, "remove it, or give that class any name"));
            };
            for (numbers, name) in this.numbers.iter_mut().zip([line, first_word]) {
                numbers.entry(name.into()).or_default().push(number - 1);
            }
            this.count = number;
        }
        Ok(this)
    }

    pub fn has(&self, name: &str) -> bool {
        self.numbers.iter().any(|numbers| numbers.contains_key(name))
    }

    pub fn number(&self, name: &str) -> Result<i64, Fault> {
        let path = self.path.display();
        match self.numbers.iter().find_map(|numbers| numbers.get(name)).map(Vec::as_slice) {
            Some(&[only]) => Ok(only as i64),
            Some(&[first, second, ..]) => Err(Fault::new(
                format!("`{name}` is on lines {} and {} of {path}", first + 1, second + 1),
                "give each class a name of its own",
            )),
            _ => Err(Fault::new(
                format!("`{name}` is not a class of {path}"),
                "a name is a whole line of that file, or a line's first word",
            )),
        }
    }

    /// For [`super::Listing::classes`].
    pub fn classes(&self) -> (usize, String) {
        (self.count, self.path.display().to_string())
    }
}
