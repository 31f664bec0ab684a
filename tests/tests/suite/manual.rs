//! The manual's links resolve, and its generated pages are current.

use std::fs;
use std::path::{Path, PathBuf};

use flotsam_tests::in_repository;

use crate::desk::Desk;

#[test]
fn the_generated_reference_is_up_to_date() {
    for command in ["nodes", "commands"] {
        let page = format!("docs/reference/{command}.md");
        let printed = Desk::new().command(command).output().unwrap().stdout;
        let stored = fs::read_to_string(in_repository(&page)).unwrap();
        assert!(
            String::from_utf8_lossy(&printed).lines().eq(stored.lines()),
            "run `cargo run -- {command} > {page}`"
        );
    }
}

#[test]
fn every_link_and_picture_resolves() {
    let mut pages = files_under(&in_repository("docs"), &["md"]);
    pages.extend(["README.md", "CHANGELOG.md"].map(in_repository));
    let mut checked = 0;
    let mut broken = Vec::new();
    for page in &pages {
        for link in relative_links(page) {
            checked += 1;
            if !resolves(page, &link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(checked > pages.len(), "only {checked} links were found");
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_index_lists_every_page() {
    let docs = in_repository("docs");
    let index = docs.join("README.md");
    let listed: Vec<PathBuf> = relative_links(&index).iter().map(|link| docs.join(link)).collect();
    for page in files_under(&docs, &["md"]) {
        assert!(page == index || listed.contains(&page), "docs/README.md lacks {}", page.display());
    }
}

#[test]
fn every_page_that_the_source_names_exists() {
    let folders = ["app", "graph", "nodes", "projects", "sim", "tests"].map(in_repository);
    let mut checked = 0;
    let mut missing = Vec::new();
    for file in folders.iter().flat_map(|folder| files_under(folder, &["rs", "wgsl", "ron", "toml"])) {
        let bytes = fs::read(&file).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        let words = text.split(|letter: char| !letter.is_alphanumeric() && !"/-_.".contains(letter));
        for word in words.map(|word| word.trim_end_matches('.')) {
            if word.starts_with("docs/") && word.ends_with(".md") {
                checked += 1;
                if !in_repository(word).is_file() {
                    missing.push(format!("{}: {word}", file.display()));
                }
            }
        }
    }
    assert!(checked > 0, "no source file names a page");
    assert!(missing.is_empty(), "{}", missing.join("\n"));
}

fn files_under(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let path = entry.path();
        if entry.file_type().unwrap().is_dir() {
            files.extend(files_under(&path, extensions));
        } else if extensions.iter().any(|&wanted| path.extension() == Some(wanted.as_ref())) {
            files.push(path);
        }
    }
    files
}

/// A page's text without its fenced code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

fn relative_links(page: &Path) -> Vec<String> {
    let text = prose(page);
    let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
    targets.filter(|target| !target.contains("://")).map(str::to_owned).collect()
}

fn resolves(page: &Path, link: &str) -> bool {
    let (path, wanted) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { page.to_owned() } else { page.with_file_name(path) };
    let is_wanted = |line: &str| line.starts_with('#') && anchor(line) == wanted;
    target.exists() && (wanted.is_empty() || prose(&target).lines().any(is_wanted))
}

/// The anchor that GitHub gives a heading: its words in lower case, joined by hyphens.
fn anchor(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    title.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
}
