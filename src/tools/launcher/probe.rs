//! Finds and identifies the tools behind a launcher.
//!
//! Starting a launcher can be slow, so questions go to it in batches. The search runs with the
//! answers so far, taking "no" for those that it lacks, and again once they have been asked. The
//! cache keeps the final list of questions, so that later builds start the launcher once.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::{Access, Launcher};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::os::{Invocation, Runner};
use crate::tools::Settings;
use crate::tools::find::{Installation, Package, Part, Search, System};
use crate::tools::messages::quoting;

const SCRIPT: &str = include_str!("../../../toolchain/probe.sh");

/// A kind that the script knows, and its subject.
type Question = (String, String);

#[derive(Default)]
struct Remote {
    answers: BTreeMap<Question, Vec<String>>,
    asked: RefCell<BTreeSet<Question>>,
}

/// The tools, and a digest of each part's content.
pub(in crate::tools) fn probe(
    launcher: &Launcher,
    settings: &Settings,
    runner: &Runner,
) -> Result<(Installation, BTreeMap<Part, String>)> {
    // A prefix such as `nice` runs this machine's tools, wherever we would have found them.
    let ours = match launcher {
        Launcher::Prefix(_) => Installation::on_this_machine(settings).unwrap_or_default(),
        Launcher::Container(_) => Installation::default(),
    };
    let hints: Vec<_> = ours
        .mlir_aie
        .into_iter()
        .chain(ours.peano)
        .map(|it| it.root)
        .collect();
    let given = [&settings.aiecc, &settings.mlir_aie, &settings.peano];
    let key = (launcher, given);
    let last: (Vec<String>, BTreeSet<Question>) = settings.recall(&key).unwrap_or_default();
    let (mut stamps, mut pending) = last.clone();
    let mut remote = Remote::default();
    loop {
        if !pending.is_empty() {
            remote.ask_all(launcher, runner, pending, &mut stamps)?;
        }
        let found = Search::new(&remote, settings, &hints).run();
        let found = found.map(|it| (remote.digests(&it), it));
        pending = remote.unanswered();
        let latest = (stamps.clone(), remote.asked.take());
        if pending.is_empty() {
            if latest != last {
                settings.remember(&key, &latest);
            }
            return found.map(|(digests, installation)| (installation, digests));
        }
    }
}

impl Remote {
    fn ask_all(
        &mut self,
        launcher: &Launcher,
        runner: &Runner,
        questions: BTreeSet<Question>,
        stamps: &mut Vec<String>,
    ) -> Result<()> {
        let script = Invocation::new("sh")
            .args(["-c", SCRIPT, "probe", &stamps.join(" ")])
            .args(questions.iter().flat_map(|(kind, subject)| [kind, subject]));
        let outcome = runner.ask(&launcher.wrap(script, &Access::default())?)?;
        // The launcher may print lines of its own.
        let answer = |key: &str| -> Vec<String> {
            let head = format!("npu-build {key}=");
            let lines = outcome
                .stdout
                .lines()
                .filter_map(|it| it.strip_prefix(&head));
            lines
                .filter(|it| !it.is_empty())
                .map(str::to_owned)
                .collect()
        };
        if !outcome.succeeded() || answer("complete").is_empty() {
            let help = match (launcher, outcome.status.code()) {
                // The engines keep these statuses for their own failures.
                (Launcher::Container(image), Some(125 | 126)) => {
                    format!(
                        "the image must start by itself, as with `podman run --rm {image} true`"
                    )
                }
                _ => {
                    "`sh`, `find`, `stat` and `sha256sum` must run there, with arguments kept whole"
                        .to_owned()
                }
            };
            let message = format!("cannot look for the tools {launcher}");
            return Err(
                quoting(Error::new(ErrorKind::Unavailable, message), &outcome.stderr)
                    .note(format!("the command {}", outcome.ending()))
                    .help(help),
            );
        }
        if questions.iter().any(|it| it.0 == "digest") {
            *stamps = answer("settled");
        }
        let answers = (0..).map(|index: usize| answer(&index.to_string()));
        self.answers.extend(questions.into_iter().zip(answers));
        Ok(())
    }

    fn ask(&self, kind: &str, subject: impl AsRef<OsStr>) -> &[String] {
        let question = (kind.to_owned(), subject.as_ref().display().to_string());
        let answer = self.answers.get(&question);
        self.asked.borrow_mut().insert(question);
        answer.map_or(&[], Vec::as_slice)
    }

    fn unanswered(&self) -> BTreeSet<Question> {
        let mut asked = self.asked.borrow().clone();
        asked.retain(|it| !self.answers.contains_key(it));
        asked
    }

    /// Hashing is slow, so it waits until the search has all its answers.
    fn digests(&self, installation: &Installation) -> BTreeMap<Part, String> {
        let parts = Part::ALL.map(|part| (part, self.paths(installation, part)));
        let is_settled = self.unanswered().is_empty();
        let digest = |(part, paths): (Part, Vec<PathBuf>)| {
            let lines: Vec<_> = paths.iter().map(|it| it.to_string_lossy()).collect();
            Some((part, self.ask("digest", lines.join("\n")).first()?.clone()))
        };
        parts
            .into_iter()
            .filter(|it| is_settled && !it.1.is_empty())
            .filter_map(digest)
            .collect()
    }

    /// Unlike [`Installation::files`] it includes the headers, which the cache cannot read there.
    /// The order and the grouping into folders are part of stored keys.
    fn paths(&self, found: &Installation, part: Part) -> Vec<PathBuf> {
        let within = |package: &Option<Package>, patterns: &str| -> Vec<PathBuf> {
            let glob = |pattern| {
                package
                    .iter()
                    .flat_map(move |it| self.glob(&it.root, pattern))
            };
            patterns.split(' ').flat_map(glob).collect()
        };
        let (mlir_aie, peano) = (
            |it| within(&found.mlir_aie, it),
            |it| within(&found.peano, it),
        );
        let program = |path: &Option<PathBuf>| Vec::from_iter(path.clone());
        match part {
            Part::Compiler => vec![
                peano("bin/clang++"),
                program(&found.archiver),
                peano("lib/*.so* lib/clang include"),
                mlir_aie("include/aie_api include/aie_kernels aie_runtime_lib/AIE2 aie_runtime_lib/AIE2P"),
            ],
            Part::Linker => vec![
                peano("bin/opt bin/llc bin/clang bin/ld.lld bin/llvm-link"),
                peano("lib/*.so* lib/aie2* lib/clang/*/lib"),
                program(&found.objcopy),
            ],
            Part::Aiecc if found.aiecc_is_python() => {
                vec![program(&found.aiecc), mlir_aie("bin python/aie/compiler python/aie/_mlir_libs lib/*.so*")]
            }
            Part::Aiecc => vec![program(&found.aiecc), mlir_aie("bin/aiecc bin/bootgen lib/*.so* lib/regdb")],
            Part::Aiebu => {
                let folder = found.aiebu.iter().flat_map(|it| it.parent());
                folder.flat_map(|it| ["aiebu-asm", "unwrapped/aiebu-asm"].map(|name| self.glob(it, name))).collect()
            }
        }
        .concat()
    }
}

impl System for Remote {
    fn var(&self, name: &'static str) -> Option<OsString> {
        self.ask("var", name).first().map(OsString::from)
    }

    fn glob(&self, root: &Path, pattern: &str) -> Vec<PathBuf> {
        let paths = self.ask("glob", format!("{}\n{pattern}", root.display()));
        paths.iter().map(PathBuf::from).collect()
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        self.ask("resolve", path).first().map(PathBuf::from)
    }

    fn is_folder(&self, path: &Path) -> bool {
        !self.ask("folder", path).is_empty()
    }

    fn is_program(&self, path: &Path) -> bool {
        !self.ask("program", path).is_empty()
    }

    fn is_trusted(&self, path: &Path) -> bool {
        !self.ask("trusted", path).is_empty()
    }
}
