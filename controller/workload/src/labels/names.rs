//! The names of the classes, in the order of their numbers: the file `class_names`, or the model's.

use std::collections::HashMap;
use std::path::Path;

use wattrig_records::Origin;
use wattrig_types::{Fault, text};

use super::Classes;
use super::list::{SEPARATORS, class_number};

/// A name is looked for in each of these ways in turn.
const SPELLINGS: usize = 5;

pub(super) struct ClassNames {
    /// For people.
    source: String,
    pub origin: Origin,
    count: usize,
    /// For each way of [`Class::spellings`].
    classes: [HashMap<String, Vec<Place>>; SPELLINGS],
}

#[derive(Clone, Copy)]
struct Place {
    class: usize,
    line: usize,
}

struct Class<'a> {
    place: Place,
    line: &'a str,
    /// The line without any index before it.
    name: &'a str,
}

impl ClassNames {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let help = "give `class_names` a file with a line for each class";
        Self::parse(path, &text::read(path, help)?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, Fault> {
        let lines: Vec<&str> = text::numbered_lines(text.trim_end()).map(|(_, one)| one).collect();
        let classes = classes(&lines);
        // Skipping it or counting it would move every class after it, one way or the other.
        if let Some(blank) = classes.iter().find(|class| class.line.is_empty()) {
            let message = format!("{}:{}: the line is blank", path.display(), blank.place.line);
            return Err(Fault::new(message, "remove it, or give that class any name"));
        }
        Ok(Self::new(path.display().to_string(), Origin::Keys, &classes))
    }

    /// `source` is as [`crate::declared::Declaration`] has it.
    pub fn of_model(source: &str, names: &[String]) -> Self {
        let lines: Vec<&str> = names.iter().map(String::as_str).collect();
        let classes = classes(&lines);
        Self::new(source.replacen("its", "the model's", 1), Origin::Model, &classes)
    }

    fn new(source: String, origin: Origin, all: &[Class]) -> Self {
        let mut classes: [HashMap<String, Vec<Place>>; SPELLINGS] = Default::default();
        for class in all {
            for (known, spellings) in classes.iter_mut().zip(class.spellings()) {
                spellings
                    .into_iter()
                    .for_each(|name| known.entry(name).or_default().push(class.place));
            }
        }
        Self { source, origin, count: all.len(), classes }
    }

    pub fn has(&self, name: &str) -> bool {
        !self.places(name).is_empty()
    }

    pub fn number(&self, name: &str) -> Result<i64, Fault> {
        let source = &self.source;
        match self.places(name) {
            [only] => Ok(only.class as i64),
            [first, second, ..] => Err(Fault::new(
                format!("`{name}` is on lines {} and {} of {source}", first.line, second.line),
                "give each class a name of its own",
            )),
            [] => Err(Fault::new(
                format!("`{name}` is not a class of {source}"),
                "give --set class_names a file with a line for each class; a name is a whole line, or a line's first word",
            )),
        }
    }

    pub fn classes(&self) -> Classes {
        Classes { count: self.count, source: self.source.clone(), origin: self.origin }
    }

    /// The user gave them, so it is a fault if they are not used.
    pub fn is_asked_for(&self) -> bool {
        self.origin == Origin::Keys
    }

    /// Whether a class is called just that, beside any index.
    pub fn has_exactly(&self, name: &str) -> bool {
        self.classes[1].contains_key(name)
    }

    fn places(&self, name: &str) -> &[Place] {
        let mut found = self.classes.iter().enumerate().filter_map(|(way, known)| match way {
            0 | 1 => known.get(name),
            _ => known.get(&loosely(name)),
        });
        found.next().map_or(&[], Vec::as_slice)
    }
}

impl Class<'_> {
    /// The surest first: as it is written; without its index; in any letter case; by one of its
    /// synonyms, as in `tench, Tinca tinca`; and by its first word, as in `n01440764 tench`.
    fn spellings(&self) -> [Vec<String>; SPELLINGS] {
        let first_words = [self.line, self.name]
            .map(|text| text.split(|c: char| c.is_whitespace() || c == ',').next());
        let mut first_words: Vec<String> = first_words.into_iter().flatten().map(loosely).collect();
        first_words.dedup();
        let mut synonyms: Vec<String> = self.name.split(',').map(loosely).collect();
        synonyms.sort();
        synonyms.dedup();
        [
            vec![self.line.into()],
            vec![self.name.into()],
            vec![loosely(self.name)],
            synonyms,
            first_words,
        ]
    }
}

fn loosely(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '-'], " ")
}

fn classes<'a>(lines: &[&'a str]) -> Vec<Class<'a>> {
    let numbered = indexed(lines, index_before).or_else(|| indexed(lines, index_after));
    numbered.unwrap_or_else(|| in_order(lines))
}

fn in_order<'a>(lines: &[&'a str]) -> Vec<Class<'a>> {
    let classes = lines.iter().enumerate().map(|(class, line)| Class {
        place: Place { class, line: class + 1 },
        line: line.trim(),
        name: unquoted(line.trim_matches(is_gap)),
    });
    classes.collect()
}

/// `None` unless the lines are numbered from 0 or from 1, in any order. They may then have titles
/// above them, and empty lines among them.
fn indexed<'a>(
    lines: &[&'a str],
    split: fn(&str) -> Option<(usize, &str)>,
) -> Option<Vec<Class<'a>>> {
    let mut classes = Vec::new();
    for (number, line) in (1..).zip(lines).filter(|(_, line)| line.contains(char::is_alphanumeric))
    {
        match split(line.trim_matches(|c| is_gap(c) || "{}".contains(c))) {
            Some((class, name)) => {
                classes.push(Class {
                    place: Place { class, line: number },
                    line: line.trim(),
                    name,
                });
            }
            None if classes.is_empty() => {}
            None => return None,
        }
    }
    classes.sort_by_key(|class| class.place.class);
    let first = classes.first()?.place.class;
    let is_numbered = classes.iter().zip(first..).all(|(class, due)| class.place.class == due);
    let are_most = 2 * classes.len() > lines.iter().filter(|line| !line.trim().is_empty()).count();
    classes.iter_mut().for_each(|class| class.place.class -= first);
    (first <= 1 && is_numbered && are_most).then_some(classes)
}

/// As in `305 dung beetle`, `305,dung beetle`, or Python's `305: 'dung beetle',`.
fn index_before(line: &str) -> Option<(usize, &str)> {
    let (index, name) = line.split_once(is_gap)?;
    let index = class_number(index.trim_end_matches(['.', ')']))?;
    Some((index as usize, unquoted(name.trim_start_matches(is_gap))))
}

/// As in `dung beetle,305`, or Python's `'dung beetle': 305,`. After a space alone, the number may
/// be part of the name.
fn index_after(line: &str) -> Option<(usize, &str)> {
    let (name, index) = line.rsplit_once(|c| is_gap(c) && c != ' ')?;
    Some((class_number(index.trim())? as usize, unquoted(name.trim())))
}

fn is_gap(c: char) -> bool {
    c.is_whitespace() || SEPARATORS.contains(&c) || c == ':'
}

fn unquoted(name: &str) -> &str {
    let mut inner = ['"', '\''].into_iter().filter_map(|q| name.strip_prefix(q)?.strip_suffix(q));
    inner.next().unwrap_or(name)
}
