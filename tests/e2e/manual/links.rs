//! Checks the links between the manual's pages, and the pages that messages name.

use std::path::Path;

use super::{between, pages, read, sources};
use crate::support::python::in_repository;

/// Returns the link anchor that GitHub makes for each heading of a page.
fn anchors(text: &str) -> Vec<String> {
    let titles = text.lines().filter(|line| line.starts_with('#'));
    let anchor = |title: &str| {
        let title = title.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    titles.map(anchor).collect()
}

#[test]
fn every_local_link_leads_to_an_existing_file_and_heading() {
    for page in pages() {
        for link in between(&read(&page), "](", ')').filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() {
                page.clone().into()
            } else {
                Path::new(&page).with_file_name(file)
            };
            let path = path.to_str().unwrap();
            assert!(in_repository(path).exists(), "{page}: {link}");
            assert!(
                anchor.is_empty() || anchors(&read(path)).contains(&anchor.into()),
                "{page}: {link}"
            );
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    let readme = read("README.md");
    for page in pages().iter().filter(|page| page.starts_with("docs/")) {
        assert!(readme.contains(&format!("]({page}) |")), "{page}");
    }
}

#[test]
fn messages_name_only_pages_that_exist() {
    let crates = "src agent/src controller proto/types/src sut/src sut/model/src";
    let pages = pages();
    let code = sources(crates);
    let named = Vec::from_iter(between(&code, "docs/", '.'));
    assert!(named.len() > 20);
    for name in named {
        assert!(pages.contains(&format!("docs/{name}.md")), "{name}");
    }
}
