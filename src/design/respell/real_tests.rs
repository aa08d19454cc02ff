//! The rules against the real `aie-opt`, and other people's designs.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::Respelling;
use crate::diagnostic::Source;

#[allow(dead_code, reason = "the integration tests use the rest")]
#[path = "../../../tests/common/corpus.rs"]
pub(crate) mod corpus;

pub(crate) const BEFORE: &str = "MLIR_AIE_INSTALL_DIR";
const AFTER: &str = "NPU_BUILD_NEWER_MLIR_AIE";

/// Respells until the `aie-opt` that a variable names takes the design, or gives its complaint.
pub(crate) fn accepted(variable: &str, text: &str) -> Result<Respelling, String> {
    let root = PathBuf::from(std::env::var_os(variable).expect(variable));
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut respelling = Respelling::new(text);
    loop {
        assert_eq!(respelling.text().lines().count(), text.lines().count());
        std::fs::write(&file, respelling.text()).unwrap();
        let output = Command::new(root.join("bin/aie-opt"))
            .arg(file.path())
            .output()
            .unwrap();
        if output.status.success() {
            return Ok(respelling);
        }
        let log = String::from_utf8_lossy(&output.stderr);
        let error = log
            .lines()
            .find(|line| line.contains("error:"))
            .unwrap_or_default();
        let line = error.split(':').nth(1).and_then(|line| line.parse().ok());
        respelling = line
            .and_then(|line| respelling.at_line(line))
            .ok_or(error)?;
    }
}

pub(crate) fn read(path: &Path) -> String {
    Source::read(path)
        .unwrap()
        .text()
        .replace("NPUDEVICE", "npu2")
}

fn takes_the_respelled_corpus(variable: &str) {
    let mut designs = corpus::entries("design");
    designs.retain(|design| design.fact("stage") == Some("source"));
    let (printed, others): (Vec<_>, _) =
        (designs.iter()).partition(|it| it.fact("origin") == Some("iron"));
    let [share, _] = [("printed by IRON", printed), ("others", others)].map(|(kind, designs)| {
        let refusals = designs.iter().filter_map(|design| {
            let error = accepted(variable, &read(&design.path)).err()?;
            Some(format!("{}: {error}", design.path.display()))
        });
        let taken = designs.len() - refusals.inspect(|it| println!("{it:.330}")).count();
        println!("{variable}, {kind}: {taken} of {}", designs.len());
        taken * 100 / designs.len()
    });
    assert!(share >= 90);
}

#[test]
#[ignore = "needs the corpus, and mlir-aie from before the `acquire` change"]
fn aie_opt_takes_the_corpus_once_it_is_respelled() {
    takes_the_respelled_corpus(BEFORE);
}

#[test]
#[ignore = "needs the corpus, and mlir-aie from after the `acquire` change"]
fn a_newer_aie_opt_takes_the_corpus_too() {
    takes_the_respelled_corpus(AFTER);
}

#[test]
#[ignore = "needs mlir-aie from before and after the `acquire` change"]
fn our_designs_cross_the_acquire_change_both_ways() {
    let folders =
        ["designs", "tests/data/samples"].map(|it| Path::new(env!("CARGO_MANIFEST_DIR")).join(it));
    let files = folders.iter().flat_map(walkdir::WalkDir::new).flatten();
    let files: Vec<_> = files
        .filter(|it| it.path().extension().is_some_and(|it| it == "mlir"))
        .collect();
    assert!(files.len() >= 5);
    for file in files {
        let mut text = read(file.path());
        for variable in [BEFORE, AFTER, BEFORE] {
            let respelling = accepted(variable, &text);
            text = respelling
                .unwrap_or_else(|error| panic!("{file:?}: {error}"))
                .text;
        }
    }
}
