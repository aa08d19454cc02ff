//! Which of the sources beside a design are its kernels.

use std::path::{Path, PathBuf};

use crate::build::{Language, code_of};
use crate::diagnostic::Source;

/// Leaves out host programs, and the sources that a kernel includes.
pub(super) fn kernels_among(files: &[PathBuf]) -> impl Iterator<Item = &PathBuf> {
    let sources = files.iter().filter(|path| Language::of(path).is_some());
    let kernels: Vec<_> = (sources.map(|path| (path, Outline::read(path))))
        .filter(|(_, outline)| !outline.is_host_program)
        .collect();
    let mut pending: Vec<_> = kernels
        .iter()
        .flat_map(|it| it.1.includes.clone())
        .collect();
    let mut included = Vec::new();
    while let Some(path) = pending.pop() {
        if files.contains(&path) && !included.contains(&path) {
            pending.extend(Outline::read(&path).includes);
            included.push(path);
        }
    }
    let paths = kernels.into_iter().map(|(path, _)| path);
    paths.filter(move |path| !included.contains(path))
}

#[derive(Debug, Default)]
struct Outline {
    is_host_program: bool,
    /// What it names in `#include "..."`.
    includes: Vec<PathBuf>,
}

impl Outline {
    /// A file that cannot be read is left for its compiler to refuse.
    fn read(path: &Path) -> Self {
        let Ok(source) = Source::read(path) else {
            return Self::default();
        };
        let mut outline = Self::default();
        // A kernel may have a `main` for its own test, under `#ifdef`.
        let (mut unconditional, mut depth) = (String::new(), 0_usize);
        for line in code_of(source.text().as_bytes()).lines() {
            match line.trim_start().strip_prefix('#').map(str::trim_start) {
                Some(directive) if directive.starts_with("if") => depth += 1,
                Some(directive) if directive.starts_with("endif") => {
                    depth = depth.saturating_sub(1)
                }
                Some(directive) if directive.starts_with("include") => {
                    outline.is_host_program |= depth == 0 && directive.contains("xrt/");
                    let name = directive.split('"').nth(1);
                    outline
                        .includes
                        .extend(name.map(|it| path.with_file_name(it)));
                }
                None if depth == 0 => unconditional.extend([line, "\n"]),
                _ => {}
            }
        }
        outline.is_host_program |= unconditional.match_indices("main").any(|(at, main)| {
            let (before, after) = (&unconditional[..at], &unconditional[at + main.len()..]);
            before.ends_with(char::is_whitespace) && after.trim_start().starts_with('(')
        });
        outline
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_comment_starts_within_a_string() {
        let folder = tempfile::tempdir().unwrap();
        let files = ["host.cc", "kernel.cc"].map(|name| folder.path().join(name));
        std::fs::write(&files[0], "auto inputs = \"data/*.bin\";\nint main() {}").unwrap();
        std::fs::write(&files[1], "/* int main() {} */ void scale() {}").unwrap();
        assert!(kernels_among(&files).eq([&files[1]]));
    }
}
