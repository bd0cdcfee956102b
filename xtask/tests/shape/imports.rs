//! Finds which top-level modules of a crate use each other, from the tokens of its source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The name that stands for the crate's `lib.rs` or `main.rs`.
pub const ROOT: &str = "the crate's root";

/// For each top-level module, the other top-level modules that it uses.
pub type Imports = BTreeMap<String, BTreeSet<String>>;

/// Returns the Rust files under `folder`, without the files of unit tests.
pub fn source_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(source_files(&path));
        } else if path.extension().is_some_and(|end| end == "rs") && !path.ends_with("tests.rs") {
            files.push(path);
        }
    }
    files
}

/// Returns every path in the file, such as `["std", "fs", "File"]`, and every other word as a path
/// of one part. A `use` with braces gives one path for each name. Comments, strings, and items that
/// exist only in tests are left out.
pub fn paths_in(file: &Path) -> Vec<Vec<String>> {
    paths(tokens_of(file), &[])
}

fn tokens_of(file: &Path) -> TokenStream {
    std::fs::read_to_string(file).unwrap().parse().unwrap()
}

fn paths(tokens: TokenStream, prefix: &[String]) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    let mut path = prefix.to_vec();
    let mut follows_colons = false;
    let mut colons = 0;
    for token in without_items(tokens, &["[test]", "[cfg(test)]"]) {
        if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
            colons += 1;
            follows_colons = colons == 2;
            continue;
        }
        if !follows_colons && path.len() > prefix.len() {
            found.push(std::mem::replace(&mut path, prefix.to_vec()));
        }
        match token {
            TokenTree::Ident(name) => path.push(name.to_string()),
            TokenTree::Group(group) if follows_colons && group.delimiter() == Delimiter::Brace => {
                found.extend(paths(group.stream(), &std::mem::replace(&mut path, prefix.to_vec())));
            }
            TokenTree::Group(group) => found.extend(paths(group.stream(), &[])),
            _ => {}
        }
        colons = 0;
        follows_colons = false;
    }
    if path.len() > prefix.len() {
        found.push(path);
    }
    found
}

/// Removes each item that begins with one of the tokens in `starts`.
fn without_items(tokens: TokenStream, starts: &[&str]) -> TokenStream {
    let mut kept = TokenStream::new();
    let mut is_dropping = false;
    for token in tokens {
        let text = token.to_string().replace(' ', "");
        if starts.contains(&text.as_str()) {
            is_dropping = true;
        } else if is_dropping {
            is_dropping = !(text == ";" || text.starts_with('{'));
        } else {
            kept.extend([token]);
        }
    }
    kept
}

/// Returns the imports of the crate whose source is in the folder `src`.
pub fn imports(src: &Path) -> Imports {
    let files = source_files(src);
    let root = [src.join("lib.rs"), src.join("main.rs")].into_iter().find(|root| root.exists());
    let root = root.unwrap();
    let root_paths = paths_in(&root);
    let modules: BTreeSet<String> =
        files.iter().filter_map(|file| module_path(src, file).first().cloned()).collect();

    // A name that the root imports from a module belongs to that module, even if other modules
    // import the name from the root.
    let mut owners = BTreeMap::new();
    for path in &root_paths {
        if let [module, .., name] = path.strip_prefix(&["crate".to_owned()]).unwrap_or(path)
            && modules.contains(module)
        {
            owners.insert(name, module);
        }
    }
    // The root's `use` and `mod` items only export names, so they do not count as uses.
    let mut imports = Imports::new();
    for path in paths(without_items(tokens_of(&root), &["use", "mod"]), &[]) {
        let used = modules.get(&path[0]).or(owners.get(&path[0]).copied());
        imports.entry(ROOT.into()).or_default().extend(used.cloned());
    }

    for file in &files {
        let module = module_path(src, file);
        let Some(user) = module.first() else { continue };
        for path in paths_in(file) {
            let Some(name) = name_in_root(&path, module.len()) else { continue };
            let used = modules.get(name).or(owners.get(name).copied()).map_or(ROOT, String::as_str);
            if used != user {
                imports.entry(user.clone()).or_default().insert(used.into());
            }
        }
    }
    imports
}

/// Returns the module that a file holds, such as `["run", "driver"]`. It is empty for the root, and
/// for the separate programs in `bin`.
fn module_path(src: &Path, file: &Path) -> Vec<String> {
    let relative = file.strip_prefix(src).unwrap().with_extension("");
    let mut parts: Vec<String> = relative.iter().map(|part| part.display().to_string()).collect();
    if ["lib", "main", "bin"].contains(&parts[0].as_str()) {
        return Vec::new();
    }
    parts.pop_if(|last| last == "mod");
    parts
}

/// Returns the first name in `path` after the crate's root, or `None` if the path does not go
/// through the root. `depth` is the nesting depth of the module that contains the path.
fn name_in_root(path: &[String], depth: usize) -> Option<&String> {
    if path[0] == "crate" {
        return path.get(1);
    }
    let steps_up = path.iter().take_while(|part| *part == "super").count();
    if steps_up == depth { path.get(steps_up) } else { None }
}

/// Returns the modules that are part of a dependency cycle.
pub fn modules_in_cycles(imports: &Imports) -> Vec<&str> {
    let in_cycles = imports.keys().filter(|module| reachable(imports, module).contains(module));
    in_cycles.map(String::as_str).collect()
}

/// Returns the modules that `start` uses, directly or through other modules.
pub fn reachable<'a>(imports: &'a Imports, start: &'a str) -> BTreeSet<&'a String> {
    let mut reached = BTreeSet::new();
    let mut to_visit = vec![start];
    while let Some(module) = to_visit.pop() {
        for used in imports.get(module).into_iter().flatten() {
            if reached.insert(used) {
                to_visit.push(used);
            }
        }
    }
    reached
}
