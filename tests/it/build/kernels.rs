//! From the kernels that are given to the files that a design links.

use std::fs;

use super::{Project, SCALE};
use crate::common::doubles::SCALE_KERNEL;

/// Builds `scale.cc`, and leaves its object in the project as `name`.
fn keep_object(project: &Project, arguments: &str, name: &str) {
    let copy = format!("cp scale.o '{}'", project.path(name).display());
    project.tools.after("aiecc", &copy);
    project.build(arguments).succeeds();
    project.tools.after("aiecc", "");
}

#[test]
fn sources_are_matched_by_stem_and_then_by_symbol() {
    let project = Project::new();
    project.calls(&[("a", "first.o"), ("b", "second.o"), ("c", "third.cc.o")]);
    project.defines("first.cc", "a");
    project.write(
        "other.c",
        "void b(int *in, int *out) { int class = 1; *out = class; }",
    );
    project.defines("third.cc", "c");
    let tools = project.started_by("design.mlir third.cc other.c first.cc");
    assert_eq!(tools, ["aiecc", "clang++", "clang++", "clang++"]);
}

#[test]
fn an_archive_is_made_of_the_definers_and_their_helpers() {
    let project = Project::new();
    project.calls(&[("a", "all.a"), ("b", "all.a")]);
    project.defines("a.cc", "a");
    project.defines("b.cc", "b");
    project
        .build("design.mlir a.cc b.cc scale.cc")
        .succeeds()
        .mentions(&["unused-kernel", "`scale.cc`"]);
    let archiver = project.last("llvm-ar");
    assert_eq!(
        archiver
            .arguments
            .iter()
            .filter(|it| it.ends_with(".o"))
            .count(),
        2
    );
}

#[test]
fn symbols_get_the_prefix_that_iron_gave_them() {
    let project = Project::new();
    project.calls(&[("35ea8e55_scale", "35ea8e55_scale.o")]);
    project.edit("design.mlir", "@35ea8e55_scale", "@\"35ea8e55_scale\"");
    assert_eq!(
        project.started_by(SCALE),
        ["aiecc", "clang++", "llvm-objcopy"]
    );
}

#[test]
fn one_source_for_two_objects_needs_the_users_word() {
    let project = Project::new();
    project.calls(&[("op0_scale", "small.o"), ("op1_scale", "large.o")]);
    let advice = "--kernel 'scale.cc -D... -o small.o'";
    project
        .build(SCALE)
        .exits(1)
        .mentions(&["design.mlir:7", advice]);

    project.edit("scale.cc", "3 *", "N *");
    let told =
        "design.mlir --kernel 'scale.cc -DN=1 -o small.o' --kernel 'scale.cc -DN=2 -o large.o'";
    project.tools.after("aiecc", "! cmp -s small.o large.o");
    assert_eq!(
        project.started_by(told),
        [
            "aiecc",
            "clang++",
            "clang++",
            "llvm-objcopy",
            "llvm-objcopy"
        ]
    );
}

#[test]
fn two_definers_are_an_error_that_shows_how_to_choose() {
    let project = Project::new();
    project.write("a.cc", SCALE_KERNEL);
    project.write("b.cc", SCALE_KERNEL);
    project
        .build("design.mlir a.cc b.cc")
        .exits(1)
        .mentions(&["--kernel 'a.cc -o scale.o'"]);
    project
        .build("design.mlir --kernel 'a.cc -o scale.o' b.cc")
        .succeeds();
}

#[test]
fn a_missing_function_is_explained_before_aiecc_starts() {
    let project = Project::new();
    project
        .build("design.mlir")
        .exits(1)
        .mentions(&["`scale.o`", "add `scale.cc` to the command line"]);
    project.edit("scale.cc", "extern \"C\"", "");
    project
        .build(SCALE)
        .exits(1)
        .mentions(&["design.mlir:7", "declare it `extern \"C\"`"]);
    project.defines("scale.cc", "scael");
    project
        .build(SCALE)
        .exits(1)
        .mentions(&["undefined-symbol", "defines `scael`"]);
    assert!(!project.tools.take_tools().contains(&"aiecc".to_owned()));

    for switch in ["--no-check", "--allow undefined-symbol"] {
        project.build(&format!("{SCALE} {switch}")).exits(1);
        assert_eq!(project.tools.take_tools(), ["aiecc"]);
    }
}

#[test]
fn a_ready_object_must_be_for_the_designs_architecture() {
    let project = Project::new();
    keep_object(&project, SCALE, "ready.bin");
    let from_source = project.read("build/design.xclbin");
    assert_eq!(
        project.started_by("design.mlir ready.bin --no-cache"),
        ["aiecc"]
    );
    assert_eq!(project.read("build/design.xclbin"), from_source);

    let outcome = project
        .build("design.mlir ready.bin --device npu1")
        .exits(1);
    outcome.mentions(&["`ready.bin` was compiled for aie2p, but npu1 needs aie2"]);
    project.write("lfs.o", "version https://git-lfs.github.com/spec/v1\n");
    project
        .build("design.mlir lfs.o")
        .exits(1)
        .mentions(&["git lfs pull"]);
}

#[test]
fn an_object_beside_the_design_is_used_only_if_no_kernel_is_given() {
    let project = Project::new();
    keep_object(&project, SCALE, "scale.o");
    let old = project.read("build/design.xclbin");
    project.edit("scale.cc", "3 *", "4 *");
    keep_object(&project, SCALE, "new.o");
    let new = project.read("build/design.xclbin");
    assert_ne!(old, new);

    project.build("design.mlir").exits(1).mentions(&["older"]);
    project.build("design.mlir --allow ready-object").succeeds();
    assert_eq!(project.read("build/design.xclbin"), old);
    fs::rename(project.path("new.o"), project.path("scale.o")).unwrap();
    let outcome = project.build("design.mlir").succeeds();
    outcome.mentions(&["linked as it is"]);
    assert_eq!(project.read("build/design.xclbin"), new);
}

#[test]
fn a_merged_kernel_is_compiled_to_ir() {
    let project = Project::new();
    project.calls(&[("scale", "scale.ll"), ("b", "b.o")]);
    project.edit(
        "design.mlir",
        "\"scale.ll\"",
        "\"scale.ll\", link_with_mode = \"merge\"",
    );
    project.defines("b.cc", "b");
    project.tools.after(
        "aiecc",
        "grep -q 'define.*@scale' scale.ll && ! grep -q define b.o",
    );
    assert_eq!(
        project.started_by("design.mlir scale.cc b.cc"),
        ["aiecc", "clang++", "clang++"]
    );

    fs::rename(project.path("scale.cc"), project.path("unrelated.cc")).unwrap();
    project.build("design.mlir unrelated.cc b.cc").succeeds();
}

#[test]
fn no_link_name_reaches_outside_the_work_folder() {
    let project = Project::new();
    let victim = project.outside("victim.o");
    fs::write(&victim, "precious").unwrap();
    let names = [
        victim.to_str().unwrap(),
        "../../victim.o",
        "-lm",
        "a b) INPUT(é.o",
        "aie.mlir",
    ];
    project.tools.before(
        "aiecc",
        "grep -q 'link_with = \"_0_[A-Za-z0-9._-]*\"' ./*.mlir",
    );
    for name in names {
        project.calls(&[("scale", name)]);
        project.build(SCALE).succeeds();
    }
    assert_eq!(fs::read(victim).unwrap(), b"precious");
}

#[test]
fn no_symbol_becomes_a_flag_or_a_path() {
    let project = Project::new();
    project.calls(&[("\"--x=y\"", "scale.o")]);
    let renamed = "design.mlir --kernel 'scale.cc --rename scale=--x=y'";
    project
        .build(renamed)
        .exits(1)
        .mentions(&["\"--x=y\" cannot be given to the tools"]);

    project.calls(&[("scale", "scale.o")]);
    project.edit(
        "design.mlir",
        "aie.device(npu2)",
        "aie.device(npu2) @\"../x\"",
    );
    project
        .build(SCALE)
        .exits(1)
        .mentions(&["\"../x\"", "design.mlir:2"]);
    assert_eq!(project.tools.take_tools(), ["clang++"]);
}
