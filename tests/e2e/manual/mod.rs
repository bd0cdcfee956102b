//! Checks the manual: wattrig accepts its example files, its links work, and its reference tables
//! are complete. `needs_root::manual` runs its commands.

mod files;
mod generated;
mod links;
mod references;

use std::collections::BTreeSet;

use crate::support::files;
use crate::support::python::in_repository;

/// Reads a file, given its path relative to the top of the repository.
pub fn read(file: &str) -> String {
    std::fs::read_to_string(in_repository(file)).unwrap()
}

/// Returns the path of each page of the manual, relative to the top of the repository.
fn pages() -> BTreeSet<String> {
    let docs = in_repository("docs").read_dir().unwrap();
    let docs = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let readmes = ["README.md", "deploy/README.md", "fuzz/README.md"].map(String::from);
    docs.filter(|page| page.ends_with(".md")).chain(readmes).collect()
}

/// Returns the page and the text of each fenced code block in `language`.
pub fn blocks(language: &str) -> Vec<(String, String)> {
    let of_page = |page: String| {
        let text = read(&page);
        let rests = text.split(&format!("```{language}\n")).skip(1).collect::<Vec<_>>();
        let block = |rest: &str| (page.clone(), rest.split_once("```").unwrap().0.to_owned());
        Vec::from_iter(rests.into_iter().map(block))
    };
    pages().into_iter().flat_map(of_page).collect()
}

/// Returns the Rust source code in `folders` (separated by spaces), without its tests.
fn sources(folders: &str) -> String {
    let all = folders.split_whitespace().flat_map(|folder| files(&in_repository(folder)));
    all.filter(|(path, _)| {
        path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs")
    })
    .map(|(_, bytes)| String::from_utf8(bytes).unwrap())
    .map(|text| text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned())
    .collect()
}

/// Returns the text between each `open` and the next `close`.
fn between<'a>(text: &'a str, open: &'a str, close: char) -> impl Iterator<Item = &'a str> {
    text.split(open).skip(1).filter_map(move |rest| Some(rest.split_once(close)?.0))
}
