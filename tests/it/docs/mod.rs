//! The commands, output and links that the README and the manual show.

mod commands;
mod tutorial;

use std::fs;
use std::path::PathBuf;

use walkdir::WalkDir;

use crate::common::{Sandbox, data, repository};

fn pages() -> Vec<(PathBuf, String)> {
    let folders = ["README.md", "docs", "designs", "examples/embed/README.md"].map(repository);
    let files = folders
        .iter()
        .flat_map(WalkDir::new)
        .map(|it| it.unwrap().into_path());
    let pages = files.filter(|it| it.extension().is_some_and(|it| it == "md"));
    pages
        .map(|it| (it.clone(), fs::read_to_string(it).unwrap()))
        .collect()
}

/// A fenced block of code.
pub struct Block<'a> {
    /// What follows the opening fence: the language, and any words after it.
    pub heading: &'a str,
    pub text: &'a str,
}

pub fn blocks(page: &str) -> impl Iterator<Item = Block<'_>> {
    page.split("```").skip(1).step_by(2).map(|block| {
        let (heading, text) = block.split_once('\n').unwrap();
        Block { heading, text }
    })
}

#[test]
fn the_readme_shows_a_real_report() {
    let sandbox = Sandbox::new();
    sandbox.copy(&data("cases/unfilled_fifo"));
    let outcome = sandbox.run(["check", "bad.mlir", "kernel.cc"]);
    let report = format!(
        "$ npu-build check bad.mlir kernel.cc\n{}{}```",
        outcome.stderr, outcome.stdout
    );
    assert!(
        include_str!("../../../README.md").contains(&report),
        "{report}"
    );
}

#[test]
fn the_architecture_names_real_files() {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let quoted = page.split('`').skip(1).step_by(2);
    let paths = quoted.filter(|it| it.contains('/') && !it.contains(['+', ' ', '\n']));
    let exists =
        |path: &str| ["", "src/", "tests/"].map(|it| repository(&format!("{it}{path}")).exists());
    let missing: Vec<_> = paths.filter(|it| !exists(it).contains(&true)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn the_links_lead_somewhere() {
    let anchor = |heading: &str| -> String {
        let kept = heading.trim_start_matches('#').trim().chars();
        let kept = kept.filter(|it| it.is_alphanumeric() || " -_".contains(*it));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (page, text) in pages() {
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|it| Some(it.split_once(')')?.0));
        for link in links.filter(|it| !it.contains("://") && !it.contains(' ')) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_section = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines()
                    .any(|it| it.starts_with('#') && anchor(it) == section)
            };
            assert!(
                target.exists() && (section.is_empty() || has_section()),
                "{page:?}: {link}"
            );
        }
    }
}
