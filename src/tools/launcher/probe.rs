//! Finds and identifies the tools behind a launcher, with one start of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Access, Launcher};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::Invocation;
use crate::tools::Settings;
use crate::tools::find::{Installation, Package};
use crate::tools::memo::Memo;
use crate::tools::messages::quoting;

const SCRIPT: &str = include_str!("../../../toolchain/probe.sh");

/// What the script prints: lines of `npu-build KEY=VALUE`, among whatever the launcher says.
struct Report<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Report<'a> {
    fn new(output: &'a str) -> Self {
        let entry = |line: &'a str| line.strip_prefix("npu-build ")?.split_once('=');
        Self(output.lines().filter_map(entry).collect())
    }

    fn all(&self, key: &str) -> impl Iterator<Item = &'a str> {
        let entries = self.0.iter().filter(move |entry| entry.0 == key);
        entries.map(|entry| entry.1).filter(|it| !it.is_empty())
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        self.all(key).next().map(PathBuf::from)
    }

    fn package(&self, key: &str) -> Option<Package> {
        Some(Package::among(
            &self.path(key)?,
            self.all(&format!("{key} wheel")),
        ))
    }
}

/// The tools, and a digest of each part's content by the part's name.
pub(in crate::tools) fn probe(
    launcher: &Launcher,
    settings: &Settings,
) -> Result<(Installation, BTreeMap<String, String>)> {
    // A prefix such as `nice` runs this machine's tools, wherever we would have found them.
    let ours = match launcher {
        Launcher::Prefix(_) => Installation::on_this_machine(settings).unwrap_or_default(),
        Launcher::Container(_) => Installation::default(),
    };
    let roots = [ours.mlir_aie, ours.peano].map(|package| package.map(|it| it.root));
    let given = [&settings.aiecc, &settings.mlir_aie, &settings.peano];
    let hints = given.into_iter().chain(&roots);

    // Files are hashed only when their sizes, times or inodes are not those of the last time.
    let memo = Memo::of(settings, &(launcher, given));
    let known: Vec<String> = memo.recall().unwrap_or_default();
    let script = Invocation::new("sh")
        .args(["-c", SCRIPT, "probe"])
        .args(hints.map(|hint| hint.clone().unwrap_or_default()))
        .arg(known.join(" "));
    let outcome = launcher.wrap(script, &Access::default())?.ask()?;
    let report = Report::new(&outcome.stdout);
    if !outcome.succeeded() || report.path("complete").is_none() {
        let message = format!("cannot look for the tools {launcher}");
        let error = Error::new(ErrorKind::Unavailable, message);
        let help = match (launcher, outcome.status.code()) {
            // The engines keep these statuses for their own failures.
            (Launcher::Container(image), Some(125 | 126)) => {
                format!("the image must start by itself, as with `podman run --rm {image} true`")
            }
            _ => "`sh`, `find`, `stat` and `sha256sum` must run there, with arguments kept whole"
                .to_owned(),
        };
        return Err(quoting(error, &outcome.stderr)
            .note(format!("the command {}", outcome.ending()))
            .help(help));
    }
    let settled: Vec<_> = report.all("settled").collect();
    if settled != known {
        memo.remember(&settled);
    }

    let digests = report.all("digest").filter_map(|line| line.split_once(' '));
    let digests = digests.map(|(digest, part)| (part.to_owned(), digest.to_owned()));
    let search_path = report.path("path").unwrap_or_default();
    let installation = Installation {
        aiecc: report.path("aiecc"),
        mlir_aie: report.package("mlir_aie"),
        peano: report.package("peano"),
        python: report.path("python3"),
        aiebu: report.path("aiebu-asm"),
        objcopy: report.path("llvm-objcopy"),
        archiver: report.path("llvm-ar"),
        search_path: std::env::split_paths(&search_path).collect(),
    };
    Ok((installation, digests.collect()))
}
