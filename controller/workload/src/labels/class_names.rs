//! Finds a class's number from its name, in a file with a line for each class or in model metadata.

use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;
use wattrig_records::Origin;
use wattrig_types::{Fault, text};

use super::fields::{class_number, is_separator_or_space, strip_quotes};
use super::image_list::ClassCount;
use crate::model_metadata::Declaration; // A model's metadata, from its file or a config file.

pub(super) struct ClassNames {
    source: String, // The name of the file or the metadata that lists the classes, for messages.
    pub origin: Origin, // `Keys` for the study key `class_names`, or `Model` for metadata.
    count: usize,
    matches: HashMap<(MatchKind, String), Vec<ClassPosition>>,
}

/// The ways in which a name can match a class's line, with the most exact way first.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum MatchKind {
    WholeLine,
    /// The line without the class's number.
    ExactName,
    /// The name in any letter case, with `_` or `-` for a space. The variants below allow that too.
    LooseName,
    /// One of the names in a line such as `tench, Tinca tinca`.
    Synonym,
    /// The first word of a line such as `n01440764 tench`.
    FirstWord,
}

#[derive(Clone, Copy)]
struct ClassPosition {
    class: usize,
    line: usize, // Counted from 1.
}

struct ClassLine<'a> {
    position: ClassPosition,
    text: &'a str,
    /// The line without the class's number, and without quotes.
    name: &'a str,
}

impl ClassNames {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let help = "give `class_names` a file with a line for each class";
        Self::parse(path, &text::read(path, help)?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, Fault> {
        let lines: Vec<&str> = text::numbered_lines(text.trim_end()).map(|(_, one)| one).collect();
        let classes = parse_lines(&lines);
        // A blank line may or may not be a class. A wrong guess would shift every later class.
        if let Some(blank) = classes.iter().find(|class| class.text.is_empty()) {
            let message = format!("{}:{}: the line is blank", path.display(), blank.position.line);
            return Err(Fault::new(message, "remove it, or give that class any name"));
        }
        Ok(Self::new(path.display().to_string(), Origin::Keys, &classes))
    }

    pub fn from_model(declaration: &Declaration) -> Self {
        let lines: Vec<&str> = declaration.class_names.iter().map(String::as_str).collect();
        // For example, "its config.json" becomes "the model's config.json".
        let source = declaration.file_description.replacen("its", "the model's", 1);
        Self::new(source, Origin::Model, &parse_lines(&lines))
    }

    fn new(source: String, origin: Origin, classes: &[ClassLine]) -> Self {
        let spellings = classes.iter().flat_map(|class| {
            class.spellings().into_iter().map(|spelling| (spelling, class.position))
        });
        Self { source, origin, count: classes.len(), matches: spellings.into_group_map() }
    }

    pub fn contains(&self, name: &str) -> bool {
        !self.find(name).is_empty()
    }

    pub fn has_exact_name(&self, name: &str) -> bool {
        self.matches.contains_key(&(MatchKind::ExactName, name.into()))
    }

    /// Returns the number of the class with this name. It is an error if none or several match.
    pub fn class_of(&self, name: &str) -> Result<i64, Fault> {
        let source = &self.source;
        match self.find(name) {
            [only] => Ok(only.class as i64),
            [first, second, ..] => Err(Fault::new(
                format!("`{name}` is on lines {} and {} of {source}", first.line, second.line),
                "give each class a name of its own",
            )),
            [] => Err(Fault::new(
                format!("`{name}` is not a class of {source}"),
                "with --set class_names=FILE, give a file with a line for each class; a name is a whole line, or a line's first word",
            )),
        }
    }

    pub fn class_count(&self) -> ClassCount {
        ClassCount { count: self.count, listed_in: self.source.clone(), origin: self.origin }
    }

    /// Whether the key `class_names` gave the names. A model's may be ignored if few labels match.
    pub fn are_from_user(&self) -> bool {
        self.origin == Origin::Keys
    }

    /// Returns the classes that `name` matches, in the most exact way that matches any class.
    fn find(&self, name: &str) -> &[ClassPosition] {
        let exact = [MatchKind::WholeLine, MatchKind::ExactName].map(|way| (way, name.to_owned()));
        let loose = [MatchKind::LooseName, MatchKind::Synonym, MatchKind::FirstWord]
            .into_iter()
            .map(|way| (way, normalise(name)));
        let found = exact.into_iter().chain(loose).find_map(|key| self.matches.get(&key));
        found.map_or(&[], Vec::as_slice)
    }
}

impl ClassLine<'_> {
    fn spellings(&self) -> Vec<(MatchKind, String)> {
        let mut spellings = vec![
            (MatchKind::WholeLine, self.text.into()),
            (MatchKind::ExactName, self.name.into()),
            (MatchKind::LooseName, normalise(self.name)),
        ];
        spellings.extend(self.name.split(',').map(|name| (MatchKind::Synonym, normalise(name))));
        for text in [self.text, self.name] {
            let first_word = text.split(|c: char| c.is_whitespace() || c == ',').next();
            spellings.extend(first_word.map(|word| (MatchKind::FirstWord, normalise(word))));
        }
        spellings.sort();
        spellings.dedup();
        spellings
    }
}

fn normalise(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '-'], " ")
}

fn parse_lines<'a>(lines: &[&'a str]) -> Vec<ClassLine<'a>> {
    let unnumbered = lines.iter().enumerate().map(|(class, line)| ClassLine {
        position: ClassPosition { class, line: class + 1 },
        text: line.trim(),
        name: unquote_name(line.trim_matches(is_delimiter)),
    });
    parse_numbered(lines, split_leading_number)
        .or_else(|| parse_numbered(lines, split_trailing_number))
        .unwrap_or_else(|| unnumbered.collect())
}

/// Parses lines that each have a class's number and its name, which `split` separates. There may be
/// headings before them, and empty lines among them. Returns `None` unless most lines have numbers,
/// which count from 0 or from 1 without a gap, in any order. The lowest number becomes class 0.
fn parse_numbered<'a>(
    lines: &[&'a str],
    split: fn(&str) -> Option<(usize, &str)>,
) -> Option<Vec<ClassLine<'a>>> {
    let mut classes = Vec::new();
    for (number, line) in (1..).zip(lines) {
        if !line.contains(char::is_alphanumeric) {
            continue;
        }
        // The braces are those of a Python dictionary.
        match split(line.trim_matches(|c| is_delimiter(c) || "{}".contains(c))) {
            Some((class, name)) => {
                let position = ClassPosition { class, line: number };
                classes.push(ClassLine { position, text: line.trim(), name });
            }
            None if classes.is_empty() => {}
            None => return None,
        }
    }
    classes.sort_by_key(|line| line.position.class);
    let first = classes.first()?.position.class;
    let have_no_gap = classes.iter().zip(first..).all(|(line, class)| line.position.class == class);
    let non_empty_lines = lines.iter().filter(|line| !line.trim().is_empty()).count();
    let most_lines_are_classes = 2 * classes.len() > non_empty_lines;
    classes.iter_mut().for_each(|line| line.position.class -= first);
    (first <= 1 && have_no_gap && most_lines_are_classes).then_some(classes)
}

/// Splits a line such as `305 dung beetle`, `305,dung beetle`, or Python's `305: 'dung beetle',`.
fn split_leading_number(line: &str) -> Option<(usize, &str)> {
    let (number, name) = line.split_once(is_delimiter)?;
    let number = class_number(number.trim_end_matches(['.', ')']))?;
    Some((number as usize, unquote_name(name.trim_start_matches(is_delimiter))))
}

/// Splits a line such as `dung beetle,305`, or Python's `'dung beetle': 305,`. A space alone does
/// not separate the number, because the number may be part of the name.
fn split_trailing_number(line: &str) -> Option<(usize, &str)> {
    let (name, number) = line.rsplit_once(|c| is_delimiter(c) && c != ' ')?;
    Some((class_number(number.trim())? as usize, unquote_name(name.trim())))
}

fn is_delimiter(character: char) -> bool {
    is_separator_or_space(character) || character == ':'
}

fn unquote_name(name: &str) -> &str {
    strip_quotes(name, '"').or(strip_quotes(name, '\'')).unwrap_or(name)
}
