//! What each kind of change builds again.

use std::fs;

use super::{NONE, Project, SCALE};
use crate::common::Outcome;

const OUTPUTS: [&str; 2] = ["design.xclbin", "design.insts.bin"];

#[track_caller]
fn assert_equals_uncached(project: &Project) {
    project
        .build("design.mlir scale.cc --no-cache -o uncached")
        .succeeds();
    for file in OUTPUTS {
        let [cached, uncached] =
            ["build", "uncached"].map(|it| project.read(&format!("{it}/{file}")));
        assert!(cached == uncached, "{file} differs");
    }
}

#[test]
fn a_second_build_starts_nothing_here_or_in_a_copy() {
    let project = Project::new();
    project.write("scale.h", "#warning mind the gap\n");
    project.edit("scale.cc", "extern", "#include \"scale.h\"\nextern");
    project
        .build(SCALE)
        .succeeds()
        .mentions(&["mind the gap", "--> scale.h:1"]);
    project.tools.take_starts();
    project
        .build(SCALE)
        .succeeds()
        .mentions(&["mind the gap", "--> scale.h:1", "from the cache"]);

    for file in ["design.mlir", "scale.cc", "scale.h"] {
        project.write(&format!("copy/{file}"), project.read(file));
        fs::remove_file(project.path(file)).unwrap();
    }
    project
        .build("copy/design.mlir copy/scale.cc")
        .succeeds()
        .mentions(&["--> copy/scale.h:1"]);
    assert!(project.tools.take_starts().is_empty());
}

#[test]
fn a_changed_transfer_builds_only_the_instructions() {
    let project = Project::new();
    project.build(SCALE).succeeds();
    project.edit("design.mlir", "1, 256]", "1, 128]");
    project.tools.take_starts();
    project
        .build("design.mlir scale.cc --explain")
        .succeeds()
        .mentions(&["runtime sequence"]);
    let [aiecc] = &project.tools.take_starts()[..] else {
        panic!("expected aiecc alone");
    };
    assert!(
        aiecc.has("--get-npu-insts") && !aiecc.has("--get-pdi"),
        "{aiecc:?}"
    );
    assert_equals_uncached(&project);
}

#[test]
fn any_other_change_to_the_design_builds_the_xclbin() {
    let project = Project::new();
    project.build(SCALE).succeeds();
    for (from, to) in [
        ("{%tile}, 2 : i32", "{%tile}, 3 : i32"),
        (
            "%b: memref<256xi32>)",
            "%b: memref<256xi32>, %c: memref<4xi32>)",
        ),
        ("aiex.npu.dma_wait", "aiex.who_knows\naiex.npu.dma_wait"),
        ("1, 256]", "1, 128]"),
    ] {
        project.edit("design.mlir", from, to);
        project.build(SCALE).succeeds();
        assert!(project.last("aiecc").has("--get-pdi"), "after `{to}`");
    }
}

#[test]
fn a_sequence_that_moves_the_placement_builds_the_xclbin() {
    let project = Project::new();
    project.build(SCALE).succeeds();
    project.edit("design.mlir", "1, 256]", "1, 128]");
    let moves =
        "sed -i 's/aie.tile(0, 2)/aie.tile(0, 3)/' $(find . -name input_with_addresses.mlir)";
    project.tools.after("aiecc", moves);
    project.build(SCALE).succeeds();
    assert!(project.last("aiecc").has("--get-pdi"));
}

#[test]
fn each_level_is_kept_while_its_own_inputs_are() {
    let project = Project::new();
    project.build(SCALE).succeeds();
    project.edit("scale.cc", "extern", "// The same code.\nextern");
    assert_eq!(project.started_by(SCALE), ["clang++"]);

    let aiecc = project.tools.tool("aiecc");
    fs::write(
        &aiecc,
        [fs::read(&aiecc).unwrap(), b"# newer\n".into()].concat(),
    )
    .unwrap();
    assert_eq!(project.started_by(SCALE), ["aiecc"]);
    assert_eq!(project.started_by("design.mlir scale.cc --no-check"), NONE);
    assert_equals_uncached(&project);
}

#[test]
fn a_miss_is_explained_by_its_cause() {
    let project = Project::new();
    project.write("include/n.h", "#define N 3\n");
    project.edit("scale.cc", "extern", "#include <n.h>\nextern");
    project.edit("scale.cc", "3 *", "N *");
    let build = |define| {
        project
            .build(&format!("{SCALE} -I include {define} --explain"))
            .succeeds()
    };
    build("-DM=1").mentions(&["has not been built"]);
    project.edit("include/n.h", "3", "4");
    build("-DM=1").mentions(&["scale.cc: `include/n.h` changed", "`scale.o` changed"]);
    build("-DM=2").mentions(&["from `M=1` to `M=2`"]);
}

#[test]
fn a_file_that_an_aiecc_flag_names_counts_by_its_content() {
    let project = Project::new();
    project.build(SCALE).succeeds();
    let mut base = project.read("build/design.xclbin");
    let arguments = "design.mlir scale.cc --aiecc-flag --xclbin-input --aiecc-flag base.xclbin \
        --aiecc-flag=--xclbin-kernel-name=SECOND --aiecc-flag=--xclbin-kernel-id=0x902";
    project.write("base.xclbin", &base);
    assert_eq!(project.started_by(arguments), ["aiecc"]);
    let inspected = project.build("inspect build/design.xclbin");
    inspected.succeeds().mentions(&["MLIR_AIE", "SECOND"]);
    assert_eq!(project.started_by(arguments), NONE);
    base[420] ^= 1;
    project.write("base.xclbin", &base);
    assert_eq!(project.started_by(arguments), ["aiecc"]);
}

#[test]
fn another_installs_headers_are_not_taken_for_the_same() {
    let project = Project::new();
    project.edit("scale.cc", "extern", "#include <aie_api/aie.hpp>\nextern");
    project.build(SCALE).succeeds();

    let other = project.outside("other_mlir_aie");
    let mut copy = std::process::Command::new("cp");
    Outcome::of(copy.arg("-r").arg(project.tools.mlir_aie()).arg(&other)).succeeds();
    fs::write(
        other.join("include/aie_api/aie.hpp"),
        "#error another release\n",
    )
    .unwrap();
    let arguments = format!(
        "{SCALE} --mlir-aie {} --peano {}",
        other.display(),
        project.tools.peano().display()
    );
    project
        .build(&arguments)
        .exits(1)
        .mentions(&["another release"]);
}

#[test]
fn a_file_of_flags_counts_by_its_content_and_reaches_the_simulator() {
    let project = Project::new();
    project.edit("scale.cc", "3 *", "N *");
    let arguments = "design.mlir scale.cc --kernel-flag @flags.rsp";
    project.write("flags.rsp", "\u{feff}-O1\r\n@more.rsp\r\n");
    project.write("more.rsp", "'-DN=(1 + 2)'");
    assert_eq!(project.started_by(arguments), ["aiecc", "clang++"]);
    assert_eq!(project.started_by(arguments), NONE);
    project
        .build(&format!("run {arguments} --backend sim"))
        .succeeds();
    project.write("more.rsp", "-DN=4");
    assert_eq!(project.started_by(arguments), ["aiecc", "clang++"]);
    project.write("more.rsp", "@flags.rsp");
    project.build(arguments).exits(1).mentions(&["in a circle"]);
}

#[test]
fn the_record_has_the_headers_that_a_file_of_flags_leads_to() {
    let project = Project::new();
    let header = project.outside("elsewhere/n.h");
    fs::create_dir(project.outside("elsewhere")).unwrap();
    fs::write(&header, "").unwrap();
    project.write(
        "flags.rsp",
        format!("'-I{}'", project.outside("elsewhere").display()),
    );
    project.edit("scale.cc", "extern", "#include <n.h>\nextern");
    project
        .build("design.mlir scale.cc --kernel-flag @flags.rsp")
        .succeeds();
    let files = project.json("build/design.json")["files"].to_string();
    assert!(
        files.contains("elsewhere/n.h") && files.contains("flags.rsp"),
        "{files}"
    );
}
