//! Devices, sequences, flags and further outputs.

use super::{Project, SCALE};
use crate::common::doubles::SCALE_DESIGN;
use crate::common::{Sandbox, data};

#[test]
fn a_placeholder_device_points_to_the_flag_even_with_no_toolchain() {
    let project = Project::new();
    project.edit("design.mlir", "npu2", "NPUDEVICE");
    let bare = Sandbox::run(&project, ["design.mlir", "scale.cc"]);
    for outcome in [bare, project.build(SCALE)] {
        outcome
            .exits(1)
            .mentions(&["NPUDEVICE", "design.mlir:2", "--device"]);
    }
    project
        .build("design.mlir scale.cc --device npu1_1col")
        .succeeds();
    assert!(
        project
            .last("clang++")
            .has("--target=aie2-none-unknown-elf")
    );
    assert_eq!(project.json("build/design.json")["device"], "npu1_1col");
}

#[test]
fn a_design_that_is_not_understood_builds_with_a_note() {
    let project = Project::new();
    project.edit(
        "design.mlir",
        "    %core =",
        "    aie.next_years_operation(%tile)\n    %core =",
    );
    for _ in ["built", "cached"] {
        project
            .build(SCALE)
            .succeeds()
            .mentions(&["note[not-understood]", "design.mlir:8"]);
    }
    assert_eq!(
        project
            .build("design.mlir scale.cc -q --allow not-understood")
            .succeeds()
            .stderr,
        ""
    );
}

#[test]
fn a_device_and_a_sequence_are_chosen_among_several() {
    let project = Project::new();
    let device = SCALE_DESIGN
        .trim()
        .strip_prefix("module {")
        .unwrap()
        .strip_suffix('}')
        .unwrap();
    let (start, end) = (
        device.find("aie.runtime_sequence").unwrap(),
        device.rfind('}').unwrap(),
    );
    let named = |name| device[start..end].replace("_sequence(", &format!("_sequence @{name}("));
    let second = format!("{}{}{}}}", &device[..start], named("up"), named("down"));
    let (first, second) = (
        device.replace("(npu2)", "(npu2) @one"),
        second.replace("(npu2)", "(npu2) @two"),
    );
    project.write("design.mlir", format!("module {{{first}{second}\n}}"));

    project
        .build("design.mlir scale.cc --device-symbol two --sequence down")
        .succeeds();
    let aiecc = project.last("aiecc");
    assert!(
        aiecc.has("--device-name=two") && aiecc.has("--sequence-name=down"),
        "{aiecc:?}"
    );
    let outcome = project
        .build("design.mlir scale.cc --device-symbol tow")
        .mentions(&["two"]);
    assert_ne!(outcome.status, Some(0));
}

#[test]
fn extra_flags_reach_their_tools() {
    let project = Project::new();
    project
        .build("design.mlir scale.cc --kernel-flag -O3 --aiecc-flag --opt-level=1")
        .succeeds();
    let starts = project.tools.take_starts();
    let given = |flag| {
        starts
            .iter()
            .filter(|it| it.has(flag))
            .map(|it| &*it.tool)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (given("-O3"), given("--opt-level=1")),
        (vec!["clang++"], vec!["aiecc"])
    );
}

#[test]
fn further_outputs_come_on_request_and_go_when_it_ends() {
    let project = Project::new();
    project.copy(&data("samples/passthrough_npu2"));
    project
        .build("design.mlir --emit pdi,elf --emit full-elf")
        .succeeds();
    let endings = ["elf", "insts.bin", "insts.elf", "json", "pdi", "xclbin"];
    assert_eq!(
        project.files_in("build"),
        endings.map(|it| format!("design.{it}"))
    );
    project.build("design.mlir").succeeds();
    assert_eq!(
        project.files_in("build"),
        ["design.insts.bin", "design.json", "design.xclbin"]
    );
}

#[test]
fn a_design_with_no_sequence_has_only_an_xclbin() {
    let project = Project::new();
    project.write(
        "design.mlir",
        "module { aie.device(npu1) { %t = aie.tile(0, 2) } }",
    );
    project
        .build("design.mlir")
        .succeeds()
        .mentions(&["no runtime sequence"]);
    assert_eq!(project.files_in("build"), ["design.json", "design.xclbin"]);
}

#[test]
fn a_design_builds_alike_however_it_was_saved() {
    let project = Project::new();
    project.build(SCALE).succeeds();
    project.write(
        "my désign, v2.txt",
        format!(
            "\u{feff}{}",
            SCALE_DESIGN
                .replace('\n', "\r\n")
                .replace(" = ", "\u{a0}= ")
        ),
    );
    project
        .build("'my désign, v2.txt' scale.cc --no-cache")
        .succeeds();
    assert_eq!(
        project.read("build/my désign, v2.insts.bin"),
        project.read("build/design.insts.bin")
    );
}

#[test]
fn a_folder_means_its_design_and_kernels_but_not_its_host_program() {
    let project = Project::new();
    project.write("test.cpp", "#include <xrt/xrt_bo.h>\nint main() {}");
    assert_eq!(project.started_by("."), ["aiecc", "clang++"]);
    project.write("other.mlir", SCALE_DESIGN);
    project.build(".").exits(2).mentions(&["2 designs"]);
}
