//! Checks the dependencies between crates and modules against the rules of `docs/architecture.md`.

mod imports;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use imports::{ROOT, imports, modules_in_cycles, paths_in, reachable, source_files};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn manifest(folder: &str) -> toml::Table {
    fs::read_to_string(in_repository(folder).join("Cargo.toml")).unwrap().parse().unwrap()
}

/// Returns the crates that the crate in `folder` links, directly or through wattrig's own crates.
fn linked_crates(folder: &str) -> BTreeSet<String> {
    let workspace = manifest(".");
    let mut linked = BTreeSet::new();
    for name in manifest(folder)["dependencies"].as_table().unwrap().keys() {
        linked.insert(name.clone());
        if let Some(path) = workspace["workspace"]["dependencies"][name].get("path") {
            linked.extend(linked_crates(path.as_str().unwrap()));
        }
    }
    linked
}

#[test]
fn the_top_level_modules_of_each_crate_have_no_dependency_cycle() {
    let workspace = manifest(".");
    let members = workspace["workspace"]["members"].as_array().unwrap();
    for folder in members.iter().map(|member| member.as_str().unwrap()).chain(["."]) {
        let imports = imports(&in_repository(folder).join("src"));
        assert_eq!(modules_in_cycles(&imports), [""; 0], "in {folder}: {imports:#?}");
    }
}

#[test]
fn a_cycle_is_found_with_every_form_of_import() {
    // The root uses `a`, `a` uses `b`, and `b` uses `c`.
    // Each case is (the text of c/inner.rs, the modules that are in a cycle).
    let cases: [(&str, &[&str]); 9] = [
        ("use crate::a::A;", &["a", "b", "c"]),
        ("use crate::{b::{B}, c};", &["b", "c"]),
        ("use crate::A;", &["a", "b", "c"]),
        ("use super::super::b;", &["b", "c"]),
        ("fn f() { html! { (crate::b::B) } }", &["b", "c"]),
        ("use crate::InRoot;", &["a", "b", "c", ROOT]),
        ("#[cfg(test)] mod tests { use crate::a; } use crate::b;", &["b", "c"]),
        ("use super::a; /// crate::a\nconst TEXT: &str = \"crate::a\";", &[]),
        ("#[test] fn f() { crate::a::A; }", &[]),
    ];
    for (inner, want) in cases {
        let src = tempfile::tempdir().unwrap();
        fs::create_dir(src.path().join("c")).unwrap();
        let files = [
            ("lib.rs", "mod a; mod b; mod c; pub use a::A; struct InRoot(A);"),
            ("a.rs", "use crate::b::B; pub struct A;"),
            ("b.rs", "use super::c; pub struct B;"),
            ("c/mod.rs", "mod inner;"),
            ("c/inner.rs", inner),
        ];
        for (name, text) in files {
            fs::write(src.path().join(name), text).unwrap();
        }
        assert_eq!(modules_in_cycles(&imports(src.path())), want, "{inner}");
    }
}

#[test]
fn each_stage_of_the_controller_uses_only_the_stages_below_it() {
    let stages = ["progress", "lab", "study", "plan", "run", "schedule", "admin"];
    let imports = imports(&in_repository("controller/src"));
    assert!(imports["schedule"].contains("run"));
    for module in imports.keys().filter(|module| *module != ROOT) {
        let level = stages.iter().position(|stage| stage == module).expect(module);
        for used in reachable(&imports, module) {
            assert!(stages[..level].contains(&used.as_str()), "`{module}` uses `{used}`");
        }
    }
}

#[test]
fn no_crate_links_a_forbidden_crate() {
    // Each case is (a crate's folder, the crates that it must not link).
    let cases = [
        ("proto/types", "tonic prost tokio"),
        ("sut/model", "wattrig-sut libloading ort openvino"),
        ("sut", "wattrig-proto wattrig-loadgen tonic"),
        ("agent", "wattrig-analysis wattrig-loadgen"),
        ("controller", "wattrig-sut wattrig-agent wattrig-report"),
        ("controller/loadgen", "tokio rustix"),
        ("controller/workload", "wattrig-controller"),
        ("controller/records", "wattrig-analysis statrs tokio tonic"),
        ("controller/analysis", "wattrig-report maud tokio tonic"),
        ("controller/report", "tokio tonic"),
    ];
    for (folder, forbidden) in cases {
        let linked = linked_crates(folder);
        for name in forbidden.split(' ') {
            assert!(!linked.contains(name), "{folder} links {name}");
        }
    }
}

#[test]
fn no_code_uses_a_forbidden_path() {
    // Each case is (a folder, the parts of Rust paths that its code must not contain).
    let cases = [
        (
            "controller/loadgen/src",
            "std::fs std::net std::process std::thread Instant SystemTime::now",
        ),
        (
            "controller/analysis/src",
            "fs::write files::write files::remove File::create Table::create Folder::create",
        ),
        ("controller/src/study", "lab::Host tonic wattrig_proto::connect"),
        ("controller/src/schedule", "run::driver run::session wattrig_proto::v1"),
    ];
    for (folder, forbidden) in cases {
        for file in source_files(&in_repository(folder)) {
            for path in paths_in(&file) {
                let path = format!("::{}::", path.join("::"));
                let found = forbidden.split(' ').find(|part| path.contains(&format!("::{part}::")));
                assert_eq!(found, None, "in {}", file.display());
            }
        }
    }
}
