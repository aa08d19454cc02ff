//! Each ingredient of a key, changed alone.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::project::*;
use crate::common::doubles::Doubles;

#[test]
fn files_that_are_touched_or_saved_unchanged_hit() {
    let project = Project::built();
    let tools = ["clang++", "aiecc"].map(|name| project.tools.tool(name));
    for path in files_below(&project.folder).iter().chain(&tools) {
        fs::write(path, fs::read(path).unwrap()).unwrap();
    }
    project.build(&[]);
    assert_eq!(project.tools.take_tools(), NOTHING);
    project.build(&[]);
    assert!(project.tools.take_starts().is_empty());
}

#[test]
fn the_source() {
    let project = Project::built();
    project.replace("scale.cc", "FACTOR *", "FACTOR +");
    project.misses(&[], BOTH, "the source `scale.cc` changed");
    project.replace("scale.cc", "FACTOR +", "FACTOR *");
    project.starts(&[], NOTHING);
    project.is_right(&[]);

    append(&project.path("scale.cc"), "// The object is the same.\n");
    project.misses(&[], COMPILER, "`scale.cc` changed");
}

#[test]
fn the_design() {
    let project = Project::built();
    project.replace("scale.mlir", "2 : i32", "3 : i32");
    project.misses(&[], AIECC, "the design changed");
    project.is_right(&[]);
}

#[test]
fn the_sequence_alone_keeps_the_xclbin() {
    let project = Project::built();
    let [xclbin, instructions] = project.outputs("build");
    project.replace("scale.mlir", "1, 1, 1, 256]", "1, 1, 1, 128]");
    project.build(&[]).mentions(&["sequence"]);
    let starts = project.tools.take_starts();
    let working: Vec<_> = starts.iter().filter(|it| !it.has("--help")).collect();
    assert_eq!(working.len(), 1);
    assert!(
        !working[0]
            .arguments
            .iter()
            .any(|it| it.contains("pdi-name"))
    );
    assert!(project.outputs("build")[0] == xclbin);
    assert!(project.outputs("build")[1] != instructions);
    project.starts(&[], NOTHING);
    project.is_right(&[]);
}

#[test]
fn the_signature_of_the_sequence_reaches_the_xclbin() {
    let project = Project::built();
    let xclbin = project.outputs("build")[0].clone();
    project.replace("scale.mlir", "xi32>) {", "xi32>, %c: memref<4xi32>) {");
    project.misses(&[], AIECC, "the design changed");
    assert!(project.outputs("build")[0] != xclbin);
}

#[test]
fn the_defines() {
    let project = Project::new();
    project.write("include/factor.h", factor("N"));
    project.starts(&["-DN=1"], BOTH);
    project.misses(&["-DN=2"], BOTH, "from `N=1` to `N=2`");
    project.misses(&["-DN=2", "-DUNUSED"], COMPILER, "gained `UNUSED`");
    project.starts(&["-DN=1"], NOTHING);
}

#[test]
fn the_flags_and_their_order() {
    let project = Project::built();
    let [one, three] = ["--kernel-flag=-O1", "--kernel-flag=-O3"];
    project.misses(&[one, three], BOTH, "gained `-O1`, `-O3`");
    project.misses(&[three, one], BOTH, "changed in order");
    let lower = "--aiecc-flag=--opt-level=1";
    project.misses(&[three, one, lower], AIECC, "gained `--opt-level=1`");
}

#[test]
fn a_file_that_a_flag_of_aiecc_names() {
    let project = Project::built();
    let flag = [
        "--aiecc-flag=--xclbin-input=base.xclbin",
        "--aiecc-flag=--xclbin-kernel-name=SECOND",
        "--aiecc-flag=--xclbin-kernel-id=0x902",
    ];
    let [mut xclbin, _] = project.outputs("build");
    project.write("base.xclbin", &xclbin);
    project.starts(&flag, AIECC);
    xclbin[420] ^= 1;
    project.write("base.xclbin", &xclbin);
    project.misses(&flag, AIECC, "`base.xclbin` changed");
}

#[test]
fn the_device() {
    let project = Project::built();
    let reason = "scale (npu2_4col): it has not been built here before";
    project.misses(&["--device=npu2_4col"], AIECC, reason);
    project.replace("scale.mlir", "(npu2)", "(npu1)");
    project.misses(&[], BOTH, "from `aie2p` to `aie2`");
    project.starts(&["--device=npu2"], AIECC);
}

#[test]
fn the_outputs_asked_for() {
    Project::built().misses(&["--emit=elf"], AIECC, "the outputs");
}

#[test]
fn the_renaming_of_symbols() {
    let mut project = Project::new();
    project.arguments.remove(1);
    project.replace(
        "scale.cc",
        "void scale",
        "void one(int *, int *) {}\nextern \"C\" void two",
    );
    let renaming = |name| format!("--kernel=scale.cc --rename {name}=scale");
    project.starts(&[&renaming("one")], &["aiecc", "clang++", "llvm-objcopy"]);
    let relinked = ["aiecc", "llvm-objcopy"];
    project.misses(&[&renaming("two")], &relinked, "`two`");
    append(&project.tools.tool("llvm-objcopy"), "# new\n");
    project.misses(&[&renaming("two")], &relinked, "llvm-objcopy");
}

#[test]
fn the_variables_that_compilers_read() {
    let project = Project::built();
    for name in ["CPATH", "CPLUS_INCLUDE_PATH", "SOURCE_DATE_EPOCH"] {
        let reason = format!("`{name}` changed");
        project.with(name, "1").misses(&[], COMPILER, &reason);
    }
    let overridden = project.with("CCC_OVERRIDE_OPTIONS", "+-O0");
    overridden.misses(&[], BOTH, "CCC_OVERRIDE_OPTIONS");
    project.with("EDITOR", "ed").starts(&[], NOTHING);
}

#[test]
fn each_tool() {
    let project = Project::built();
    let library = project
        .tools
        .peano()
        .join("lib/aie2p-none-unknown-elf/libc.a");
    append(&library, "new");
    project.misses(&[], AIECC, "libc.a");
    for name in ["aiecc", "opt", "llc", "clang", "ld.lld"] {
        append(&project.tools.tool(name), "# new\n");
        project.starts(&[], AIECC).mentions(&[name]);
    }
    append(&project.tools.tool("clang++"), "# new\n");
    project.misses(&[], BOTH, "clang++");
    project.is_right(&[]);
}

fn notices_tools_whose_size_and_time_are_unchanged(project: &Project, reasons: [&str; 2]) {
    let tools = ["aiecc", "clang++"].map(|name| project.tools.tool(name));
    // Large enough for their hashes to be stored.
    let padding = format!("# one\n#{}\n", " ".repeat(100_000));
    tools.iter().for_each(|tool| append(tool, &padding));
    project.starts(&[], BOTH);
    project.starts(&[], NOTHING);
    edit_unseen(&tools[0], "# one", "# two");
    project.misses(&[], AIECC, reasons[0]);
    edit_unseen(&tools[1], "# one", "# two");
    project.misses(&[], BOTH, reasons[1]);
}

#[test]
fn a_tool_whose_size_and_time_are_unchanged() {
    notices_tools_whose_size_and_time_are_unchanged(&Project::new(), ["`aiecc`", "clang++"]);
}

#[test]
fn a_tool_behind_a_launcher() {
    let project = Project::new();
    let [launcher, log] = ["launcher", "launches"].map(|name| project.sandbox.outside(name));
    fs::write(
        &launcher,
        format!("#!/bin/sh\necho >>{log:?}\nexec \"$@\"\n"),
    )
    .unwrap();
    fs::set_permissions(&launcher, fs::Permissions::from_mode(0o755)).unwrap();
    let project = project.with("IRON_TOOL_LAUNCHER", format!("sh {launcher:?}"));
    notices_tools_whose_size_and_time_are_unchanged(&project, ["aiecc", "Peano"]);

    fs::write(&log, "").unwrap();
    project.starts(&[], NOTHING);
    assert_eq!(fs::read(&log).unwrap().len(), 1, "a hit is one probe");
    append(
        &project.tools.mlir_aie().join("include/aie_api/aie.hpp"),
        &factor(5),
    );
    project.write("scale.cc", kernel("#include <aie_api/aie.hpp>"));
    project.is_right(&[]);
}

#[test]
fn a_large_tool_is_hashed_once() {
    let project = Project::new().with("NPU_BUILD_LOG", "npu_build::cache::files=trace");
    append(&project.tools.tool("llc"), &"#\n".repeat(100_000));
    let hashings = |log: String| log.lines().filter(|it| it.contains("bin/llc")).count();
    // A file that is newer than the clock's last tick is hashed again.
    std::thread::sleep(std::time::Duration::from_millis(20));
    assert_eq!(hashings(project.build(&[]).stderr), 1);
    project.write("include/factor.h", factor(4));
    assert_eq!(hashings(project.starts(&[], BOTH).stderr), 0);
}

#[test]
fn a_copy_elsewhere_hits_and_then_follows_its_own_files() {
    let project = Project::built();
    let copy = project.copy("d\u{e9}j\u{e0} vu #2 $HOME");
    copy.starts(&[], NOTHING);
    assert!(copy.outputs("build") == project.outputs("build"));
    copy.write("include/factor.h", factor(4));
    copy.misses(&[], BOTH, "`include/factor.h` changed");
    project.starts(&[], NOTHING);
}

#[test]
fn a_copy_of_the_tools_hits_and_then_follows_its_own_headers() {
    let project = Project::new();
    let header = |tools: &Doubles| tools.mlir_aie().join("include/aie_api/aie.hpp");
    fs::write(header(&project.tools), factor(3)).unwrap();
    project.write("scale.cc", kernel("#include <aie_api/aie.hpp>"));
    project.starts(&[], BOTH);

    // Within the project, as a virtual environment often is.
    copy(&project.tools.venv(), &project.path(".venv"));
    let other = project.with("VIRTUAL_ENV", project.path(".venv"));
    other.starts(&[], NOTHING);
    let copied = header(&project.tools);
    let copied = copied.strip_prefix(project.tools.venv()).unwrap();
    project.write(project.path(".venv").join(copied), factor(4));
    other.misses(&[], BOTH, "aie.hpp` changed");
}

#[test]
fn a_hit_replays_the_warnings_for_its_own_checkout() {
    let project = Project::new();
    append(&project.path("include/factor.h"), "#warning mind the gap\n");
    let warnings = |project: &Project, tools| {
        let outcome = project
            .starts(&["--json"], tools)
            .mentions(&["mind the gap"]);
        assert_eq!(outcome.stderr.matches("--> include/factor.h:2").count(), 1);
        outcome.json()["artifacts"][0]["warnings"].clone()
    };
    let first = warnings(&project, BOTH);
    assert_eq!(warnings(&project, NOTHING), first);
    let copy = project.copy("copy");
    assert_eq!(warnings(&copy, NOTHING), first);
    copy.replace("scale.mlir", "2 : i32", "3 : i32");
    assert_eq!(warnings(&copy, AIECC), first);
}

#[test]
fn a_failure_is_not_kept() {
    let project = Project::new();
    project.tools.before("aiecc", "exit 1");
    crate::common::Outcome::of(&mut project.building(&[])).exits(1);
    project.tools.before("aiecc", "");
    project.starts(&[], AIECC);
}
