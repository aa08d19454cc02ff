//! `npu-build check` on the corpus, against the real aiecc making the instructions alone.
//!
//! It needs the corpus in `NPU_BUILD_CORPUS`, and mlir-aie 1.4 in `MLIR_AIE_INSTALL_DIR`.

mod common;
#[path = "../tests/common/corpus.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod corpus;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use common::{Target, compare, median, row, skip, time};
use tempfile::TempDir;

const WHAT: &str = "check, median design / aiecc's instructions";

/// `None` if it fails.
fn timed(command: &mut Command) -> Option<Duration> {
    let mut succeeded = false;
    let elapsed = time(|| succeeded = command.output().is_ok_and(|it| it.status.success()));
    succeeded.then_some(elapsed)
}

fn check(design: &Path) -> Option<Duration> {
    timed(
        Command::new(env!("CARGO_BIN_EXE_npu-build"))
            .args(["check", "--no-cache"])
            .arg(design),
    )
}

fn main() {
    let folder = TempDir::new().unwrap();
    let design = folder.path().join("design.mlir");
    fs::write(
        &design,
        include_str!("../tests/data/check/fifos.mlir").replace("8192", "4000000000"),
    )
    .unwrap();
    let seconds = check(&design).unwrap().as_secs_f64();
    row(
        "check of four billion elements: seconds",
        "",
        seconds,
        Target::None,
    );

    let (Some(_), Some(root)) = (
        env::var_os("NPU_BUILD_CORPUS"),
        env::var_os("MLIR_AIE_INSTALL_DIR"),
    ) else {
        return skip(WHAT, "set NPU_BUILD_CORPUS and MLIR_AIE_INSTALL_DIR");
    };
    let mut aiecc = Command::new(PathBuf::from(root).join("bin/aiecc"));
    aiecc
        .args(["--get-npu-insts", "design.mlir"])
        .current_dir(&folder);
    let (mut all, mut ours, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
    for entry in corpus::entries("design")
        .iter()
        .filter(|it| it.fact("stage") == Some("source"))
    {
        fs::write(
            &design,
            fs::read_to_string(&entry.path)
                .unwrap()
                .replace("NPUDEVICE", "npu2"),
        )
        .unwrap();
        let checked = check(&design);
        all.extend(checked);
        // Only those that aiecc takes as they stand can be compared.
        if let Some((checked, compiled)) = checked.zip(timed(&mut aiecc)) {
            ours.push(checked);
            theirs.push(compiled);
        }
    }
    let (compared, theirs) = (ours.len(), median(theirs));
    compare(
        &format!("{WHAT} ({compared})"),
        median(ours),
        theirs,
        Target::AtMost(0.1),
    );
    compare(
        &format!("the same, of all {} designs", all.len()),
        median(all),
        theirs,
        Target::AtMost(0.1),
    );
}
