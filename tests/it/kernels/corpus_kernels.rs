//! Counts the corpus's kernels that compile, given the headers and defines of their repositories.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::compiler::{AIE2, AIE2P, Compiler, prelude};
use super::snapshot::Snapshot;
use crate::common::corpus::{self, Entry};
use crate::common::{Outcome, Sandbox};

const REQUIRED_PERCENT: usize = 88;

#[test]
#[ignore = "needs the corpus and its repositories"]
fn most_compile_under_gcc() {
    most_compile(Compiler::Gcc);
}

#[test]
#[ignore = "needs the corpus, its repositories and clang"]
fn most_compile_under_clang() {
    most_compile(Compiler::Clang);
}

fn most_compile(compiler: Compiler) {
    let sandbox = Sandbox::new();
    for architecture in [AIE2, AIE2P] {
        precompile_api(compiler, architecture, &sandbox);
    }
    let mut kernels = corpus::entries("kernel");
    kernels.retain(|kernel| kernel.fact("role") != Some("included"));
    kernels.sort_by(|a, b| a.commit.cmp(&b.commit));

    let mut compiled = 0;
    for siblings in kernels.chunk_by(|a, b| a.commit == b.commit) {
        let snapshot = Snapshot::of(&siblings[0]);
        for kernel in siblings {
            match first_error(compiler, kernel, &snapshot, &sandbox) {
                None => compiled += 1,
                Some(error) => println!("{} {}: {error}", kernel.repo, kernel.path_in_repo),
            }
        }
    }
    println!(
        "{compiled} of {} kernels compile under {compiler:?}",
        kernels.len()
    );
    assert!(compiled > 0 && compiled * 100 >= kernels.len() * REQUIRED_PERCENT);
}

fn api_header(architecture: &str, sandbox: &Sandbox) -> PathBuf {
    sandbox.path(&format!("api{architecture}.h"))
}

fn precompile_api(compiler: Compiler, architecture: &str, sandbox: &Sandbox) {
    let header = api_header(architecture, sandbox);
    fs::write(&header, "#include <aie_api/aie.hpp>\n").unwrap();
    let output = header.with_added_extension(compiler.precompiled_extension());
    let mut command = compiler.cxx();
    command.args([architecture, "-xc++-header"]).arg(header);
    Outcome::of(command.arg("-o").arg(output)).succeeds();
}

/// No design says what most kernels are for, so either architecture will do.
fn first_error(
    compiler: Compiler,
    kernel: &Entry,
    snapshot: &Snapshot,
    sandbox: &Sandbox,
) -> Option<String> {
    let root = sandbox.path(&kernel.commit);
    let source = root.join(&kernel.path_in_repo);
    let include_folders = check_out(&kernel.path_in_repo, snapshot, &root);
    let is_c = kernel.path_in_repo.ends_with(".c");
    let uses_api = fs::read(&source)
        .unwrap()
        .windows(7)
        .any(|text| text == b"aie.hpp");

    let mut errors = String::new();
    for architecture in [AIE2P, AIE2] {
        let mut command = if is_c { compiler.c() } else { compiler.cxx() };
        let first = if uses_api {
            api_header(architecture, sandbox)
        } else {
            prelude()
        };
        command
            .args([architecture, "-fsyntax-only", "-include"])
            .arg(first);
        for folder in &include_folders {
            command.arg("-I").arg(folder);
        }
        let outcome = Outcome::of(command.args(flags_of(kernel)).arg(&source));
        // npu-build rewrites a conditional of a bfloat16 and a built-in number, and tries again.
        let mut complaints = outcome.stderr.lines().filter(|it| it.contains("error: "));
        let is_rewritten = |error: &str| {
            let is_conditional = error.contains("'?:'") || error.contains("conditional expr");
            is_conditional && error.contains("bfloat16")
        };
        if outcome.status == Some(0) || outcome.status == Some(1) && complaints.all(is_rewritten) {
            return None;
        }
        errors += &outcome.stderr;
    }
    let error = errors.lines().find_map(|line| line.split_once("error: "));
    Some(
        error
            .map_or(errors.as_str(), |(_, message)| message)
            .to_owned(),
    )
}

fn flags_of(kernel: &Entry) -> Vec<&str> {
    if let Some(flags) = kernel.fact("flags") {
        return flags.split(',').collect();
    }
    let rows = include_str!("corpus_flags.tsv").lines();
    rows.filter_map(|row| row.strip_prefix(&kernel.repo)?.trim().split_once('\t'))
        .filter(|(part, _)| kernel.path_in_repo.contains(part))
        .flat_map(|(_, flags)| flags.split(' '))
        .collect()
}

/// Writes a kernel and all that it includes under `root`, and gives the folders to search.
fn check_out(kernel: &str, snapshot: &Snapshot, root: &Path) -> BTreeSet<PathBuf> {
    let mut folders = BTreeSet::new();
    let mut seen = HashSet::new();
    let mut pending = vec![kernel];
    while let Some(path) = pending.pop() {
        if !seen.insert(path) {
            continue;
        }
        let text = snapshot.write(path, root);
        for name in text.lines().filter_map(included_name) {
            if let Some(found) = snapshot.find(&beside(path, name)) {
                pending.push(found);
            } else if let Some(found) = nearest(name, kernel, snapshot) {
                folders.insert(root.join(&found[..found.len() - name.len()]));
                pending.push(found);
            }
        }
    }
    folders
}

fn included_name(line: &str) -> Option<&str> {
    let rest = line
        .trim()
        .strip_prefix('#')?
        .trim()
        .strip_prefix("include")?;
    rest.split(['"', '<', '>']).nth(1)
}

fn beside(path: &str, name: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').chain([".."]).chain(name.split('/')) {
        match part {
            "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The repository's own file of this name, but not its aie_api, its C library or one for AIE1.
fn nearest<'a>(name: &str, kernel: &str, snapshot: &'a Snapshot) -> Option<&'a str> {
    if name.starts_with("aie_api/") || Path::new("/usr/include").join(name).exists() {
        return None;
    }
    let shared = |path: &&str| {
        path.bytes()
            .zip(kernel.bytes())
            .take_while(|(a, b)| a == b)
            .count()
    };
    let namesakes = snapshot
        .paths()
        .filter(|path| Path::new(path).ends_with(name));
    namesakes
        .filter(|path| !path.contains("/AIE/"))
        .max_by_key(shared)
}
