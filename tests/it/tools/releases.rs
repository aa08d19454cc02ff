//! One suite, for each of aiecc's command lines and spellings.

use std::fs;

use crate::common::doubles::SCALE_DESIGN;
use crate::common::project::{NONE, Project, SCALE};
use crate::common::{Outcome, data};

macro_rules! for_each_release {
    ($($test:ident),* $(,)?) => {
        for_each_release!(@ python "1.2.0" $($test)*);
        for_each_release!(@ native "1.3.4" $($test)*);
        for_each_release!(@ graph_with_chess "1.4.0" $($test)*);
        for_each_release!(@ graph "1.4.2" $($test)*);
        for_each_release!(@ graph_without_subviews "1.4.4" $($test)*);
    };
    (@ $name:ident $release:literal $($test:ident)*) => {
        mod $name {
            $(#[test] fn $test() { super::$test(&super::Project::of_release($release)); })*
        }
    };
}

for_each_release![
    builds_and_then_hits,
    makes_every_output,
    builds_the_instructions_alone,
    respells_a_copy_of_what_it_refuses,
    builds_the_newer_acquire,
    builds_from_an_odd_path,
    chooses_among_devices,
    shows_a_syntax_error_at_the_users_line,
    explains_a_flag_that_it_refuses,
    takes_neither_status_nor_output_alone_for_success,
];

fn builds_and_then_hits(project: &Project) {
    let mut tools = project.started_by(SCALE);
    // A release that refuses the design's spelling is started twice.
    tools.dedup();
    assert_eq!(tools, ["aiecc", "clang++"]);
    assert!(project.read("build/design.xclbin").starts_with(b"xclbin2"));
    project.build("inspect build/design.insts.bin").succeeds();
    assert_eq!(project.started_by(SCALE), NONE);
    assert!(project.outside("tmp").read_dir().unwrap().next().is_none());
}

fn makes_every_output(project: &Project) {
    let arguments = format!("{SCALE} --emit pdi,elf,full-elf");
    project.build(&arguments).succeeds();
    for extension in ["xclbin", "insts.bin", "pdi", "insts.elf", "elf"] {
        assert!(
            !project
                .read(&format!("build/design.{extension}"))
                .is_empty()
        );
    }
}

fn builds_the_instructions_alone(project: &Project) {
    project.build(SCALE).succeeds();
    project.edit("design.mlir", "1, 1, 1, 256]", "1, 1, 1, 128]");
    project.build(SCALE).succeeds();
    assert!(
        !project
            .last("aiecc")
            .arguments
            .concat()
            .contains("pdi-name")
    );
    let uncached = format!("{SCALE} --no-cache -o full");
    project.build(&uncached).succeeds();
    for file in ["design.xclbin", "design.insts.bin"] {
        assert!(project.read(&format!("build/{file}")) == project.read(&format!("full/{file}")));
    }
    let placed = |folder| project.json(&format!("{folder}/design.json"))["placed_design"].take();
    assert!(placed("build").to_string().contains("1, 1, 1, 128]"));
    assert_eq!(placed("build"), placed("full"));
}

fn respells_a_copy_of_what_it_refuses(project: &Project) {
    let old = SCALE_DESIGN
        .replace("aie.runtime_sequence", "aiex.runtime_sequence")
        .replace("(npu2)", "(npu1_4col)");
    project.write("design.mlir", &old);
    let outcome = project.build(SCALE).succeeds();
    outcome.mentions(&["note[respelled]", "the device's name", "`runtime_sequence`"]);
    assert_eq!(project.read("design.mlir"), old.as_bytes());
}

fn builds_the_newer_acquire(project: &Project) {
    let lines = SCALE_DESIGN
        .lines()
        .filter(|it| !it.contains("subview.access"));
    let design = (lines.collect::<Vec<_>>().join("\n"))
        .replace("!aie.objectfifosubview<memref<64xi32>>", "memref<64xi32>")
        .replace("%ins", "%x")
        .replace("%outs", "%y");
    project.write("design.mlir", design);
    project.build(SCALE).succeeds();
    assert!(project.read("build/design.xclbin").starts_with(b"xclbin2"));
}

fn builds_from_an_odd_path(project: &Project) {
    const FOLDER: &str = "mes d\u{e9}signs, v2 (final)";
    for file in ["design.mlir", "scale.cc"] {
        project.write(&format!("{FOLDER}/{file}"), project.read(file));
    }
    let mut command = project.tools.command(project, SCALE.split(' '));
    command.current_dir(project.path(FOLDER));
    Outcome::of(command.env("TMPDIR", project.path(FOLDER))).succeeds();
    assert!(project.path(FOLDER).join("build/design.xclbin").exists());
}

fn chooses_among_devices(project: &Project) {
    let single = fs::read_to_string(data("samples/passthrough_npu2/design.mlir")).unwrap();
    let device = &single[single.find("aie.device").unwrap()..single.rfind('}').unwrap()];
    let named = |name| device.replace("(npu2)", &format!("(npu2) @{name}"));
    project.write(
        "two.mlir",
        format!("module {{\n{}{}}}", named("a"), named("b")),
    );
    project.build("two.mlir --device-symbol b").succeeds();
    assert!(project.last("aiecc").has("--device-name=b"));
}

fn shows_a_syntax_error_at_the_users_line(project: &Project) {
    project.edit("design.mlir", "aie.tile(0, 2)", "aie.tile(0 2)");
    let outcome = project.build(SCALE).exits(1);
    let outcome = outcome.mentions(&["expected ','", "design.mlir:4:", "aiecc.log"]);
    let log = outcome
        .stderr
        .split('`')
        .find(|it| it.ends_with("aiecc.log"));
    assert!(
        fs::read_to_string(log.unwrap())
            .unwrap()
            .contains("expected ','")
    );
}

fn explains_a_flag_that_it_refuses(project: &Project) {
    let outcome = project.build(&format!("{SCALE} --aiecc-flag=--faster"));
    outcome
        .exits(1)
        .mentions(&["does not take the flag `--faster`"]);
}

fn takes_neither_status_nor_output_alone_for_success(project: &Project) {
    project.tools.after("aiecc", "rm insts.bin");
    let outcome = project.build(SCALE).exits(1);
    outcome.mentions(&["reported success, but wrote no instructions"]);
    project.tools.after("aiecc", "echo too late >&2; exit 1");
    project.build(SCALE).exits(1).mentions(&["too late"]);
    assert_eq!(project.files_in("build"), NONE);
}

#[test]
fn only_a_late_release_shares_the_lowering_and_skips_the_placement() {
    for (release, is_late) in [("1.3.4", false), ("1.4.2", false), ("1.4.5", true)] {
        let project = Project::of_release(release);
        project.build(SCALE).succeeds();
        assert_eq!(project.last("aiecc").has("--unified"), is_late);
        project.edit("design.mlir", "1, 1, 1, 256]", "1, 1, 1, 128]");
        project.build(SCALE).succeeds();
        let aiecc = project.last("aiecc");
        assert_eq!(aiecc.has("--get-input-with-symbols"), is_late);
        assert_eq!(aiecc.has("--get-input-with-addresses"), release == "1.4.2");
    }
}

#[test]
fn each_double_refuses_the_command_lines_of_the_others() {
    let old = "--no-xchesscc --no-xbridge --aie-generate-pdi";
    let lines = [old, "--no-xchesscc --no-xbridge --get-pdi", "--get-pdi"];
    for (release, own) in [("1.2.0", 0), ("1.3.4", 0), ("1.4.0", 1), ("1.4.4", 2)] {
        let project = Project::of_release(release);
        project.write("core.mlir", "aie.device(npu2) { aie.core(%tile) }");
        for (index, line) in lines.iter().enumerate() {
            let mut aiecc = std::process::Command::new(project.tools.tool("aiecc"));
            aiecc.args(line.split(' ')).current_dir(project.path(""));
            aiecc.env("PATH", project.tools.mlir_aie().join("bin"));
            aiecc.arg(format!("--peano={}", project.tools.peano().display()));
            aiecc.args([
                &format!("--tmpdir={index}"),
                "--pdi-name=a.pdi",
                "core.mlir",
            ]);
            let outcome = Outcome::of(&mut aiecc);
            assert_eq!(
                outcome.status == Some(0),
                index == own,
                "{release} {line}: {outcome:?}"
            );
        }
    }
}
