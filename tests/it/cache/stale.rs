//! What a key cannot name beforehand: npu-build itself, the host's compiler, and wrapped tools.

use std::fs;
use std::process::Command;

use super::project::*;
use crate::common::{Outcome, script};

#[test]
fn an_upgrade_checks_again_and_keeps_the_objects_and_the_xclbin() {
    let project = Project::new();
    project.replace("scale.mlir", "aiex.npu.dma_wait", "// aiex.npu.dma_wait");
    let (old, new) = ("ends without waiting for", "ENDS WITHOUT WAITING FOR");
    project.starts(&[], BOTH).mentions(&[old]);

    let model = project.building(&[]);
    let next = project.sandbox.outside("next");
    let reword = format!(r#"LC_ALL=C sed 's/{old}/{new}/' "$0" >"$1" && chmod +x "$1""#);
    let mut shell = Command::new("sh");
    Outcome::of(
        shell
            .args(["-c", &reword])
            .arg(model.get_program())
            .arg(&next),
    )
    .succeeds();
    let mut command = Command::new(next);
    command
        .args(model.get_args())
        .current_dir(&project.folder)
        .env_clear();
    command.envs(model.get_envs().filter_map(|(name, it)| Some((name, it?))));
    let outcome = Outcome::of(&mut command).succeeds().mentions(&[new]);
    assert!(!outcome.stderr.contains(old), "{}", outcome.stderr);
    assert_eq!(project.tools.take_tools(), NOTHING);
}

#[test]
fn a_check_that_could_not_be_made_is_said_and_is_no_pass_here_or_elsewhere() {
    for compiler in ["/nonexistent", "false"] {
        let project = Project::new();
        let shared = project.sandbox.outside("shared");
        fs::create_dir(&shared).unwrap();
        let project = (project.with("NPU_BUILD_REMOTE_CACHE", shared))
            .with("NPU_BUILD_REMOTE_CACHE_WRITE", "1");
        project.write(
            "scale.cc",
            "extern \"C\" void scale(int *a, int *b, int n) { *b = n; }",
        );
        let unchecked = project.with("CXX", compiler).starts(&[], BOTH);
        unchecked.mentions(&["note[undecided]: the build could not check everything"]);
        for other in [project.colleague("colleague"), project] {
            let outcome = Outcome::of(&mut other.building(&[]));
            outcome.exits(1).mentions(&["signature-mismatch"]);
        }
    }
}

#[test]
fn a_program_behind_a_wrapper_script_counts() {
    let project = Project::new();
    let tool = project.tools.tool("clang++");
    let [inner, real] = ["inner", "real/clang++"].map(|it| tool.with_file_name(it));
    fs::create_dir(real.parent().unwrap()).unwrap();
    fs::rename(&tool, &real).unwrap();
    script(&tool, r#"exec "$(dirname "$0")/inner" "$@""#);
    script(
        &inner,
        &format!("REAL={}\nexec $REAL \"$@\"", real.display()),
    );
    project.starts(&[], BOTH);
    project.starts(&[], NOTHING);
    append(&real, "an upgrade");
    project.misses(&[], BOTH, "real/clang++` changed");
}

#[test]
fn an_object_beside_the_design_is_refused_once_its_source_is_newer() {
    let mut project = Project::new();
    project.tools.after(
        "clang++",
        r#"for it; do case $it in *.o) cp "$it" scale.o;; esac; done"#,
    );
    project.build(&[]);
    project.arguments = vec!["scale.mlir".into()];
    project.build(&[]).mentions(&["note[ready-object]"]);
    append(&project.path("scale.cc"), "// edited");
    let outcome = Outcome::of(&mut project.building(&[])).exits(1);
    outcome.mentions(&["`scale.o` is older than `scale.cc`"]);
    project.build(&["scale.o"]);
}
