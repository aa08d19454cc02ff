//! npu.toml.

use super::{NONE, Project};
use crate::common::{Outcome, Sandbox};

const TWO_DESIGNS: &str = r#"
devices = ["npu1", "npu2"]
defines = { A = 1, B = "x y" }

[designs.both]
file = "design.mlir"
kernels = ["scale.cc"]
args = ["source", "result"]

[designs.one]
file = "design.mlir"
devices = "npu2_1col"
kernels = [{ file = "scale.cc", defines = { A = 2 } }]
emit = ["pdi"]
"#;

#[test]
fn a_bare_command_builds_every_design_for_every_device() {
    let project = Project::new();
    project.write("npu.toml", TWO_DESIGNS);
    project.build("").succeeds();
    assert_eq!(project.files_in("build/both"), ["npu1", "npu2"]);
    assert!(project.path("build/one/npu2_1col/one.pdi").is_file());
    assert_eq!(
        project.json("build/both/npu1/both.json")["args"][1]["name"],
        "result"
    );

    project.tools.take_starts();
    project.write("deep/er/file", "");
    let mut below = project.tools.command(&project, ["one"]);
    let outcome = Outcome::of(below.current_dir(project.path("deep/er"))).succeeds();
    assert!(
        outcome
            .stdout
            .starts_with("../../build/one/npu2_1col/one.xclbin\n"),
        "{outcome:?}"
    );
    assert_eq!(project.tools.take_tools(), NONE);
}

#[test]
fn the_nearest_definition_wins_and_the_command_line_over_all() {
    let project = Project::new();
    project.write("npu.toml", TWO_DESIGNS);
    for (arguments, defines) in [
        ("both --device npu2", ["-DA=1", "-DB=x y"]),
        ("one", ["-DB=x y", "-DA=2"]),
        ("one -DA=3", ["-DB=x y", "-DA=3"]),
    ] {
        let commands = project
            .build(&format!("{arguments} --dry-run"))
            .succeeds()
            .stdout;
        let mut words = shlex::split(commands.lines().next().unwrap()).unwrap();
        words.retain(|word| word.starts_with("-DA") || word.starts_with("-DB"));
        assert_eq!(words, defines);
    }
}

#[test]
fn a_mistake_is_shown_at_its_line_with_a_remedy() {
    let sandbox = Sandbox::new();
    for (line, texts) in [
        (
            "kernals = []",
            &["npu.toml:3", "did you mean `kernels`?"][..],
        ),
        (
            "kernels = [{ file = 'k.cc', objet = 'k.o' }]",
            &["did you mean `object`?"],
        ),
        (
            "kernels = [{ object = 'k.o' }]",
            &["npu.toml:3", "lacks the key `file`"],
        ),
        (
            "devices = ['npu3']",
            &["npu.toml:3", "unknown device `npu3`"],
        ),
        ("check = 'no'", &["npu.toml:3", "true or false"]),
        (
            "defines = ['1X']",
            &["npu.toml:3", "does not define a macro"],
        ),
        ("kernels = [", &["not valid TOML"]),
        (
            "[designs.'../up']\nfile = 'x'",
            &["cannot name a design's folder"],
        ),
    ] {
        sandbox.write(
            "npu.toml",
            format!("[designs.a]\nfile = 'a.mlir'\n{line}\n"),
        );
        sandbox.run(NONE).exits(1).mentions(texts);
    }
    sandbox.write("npu.toml", "version = 2\nnovelty = 1\n");
    sandbox
        .run(NONE)
        .exits(1)
        .mentions(&["needs a newer npu-build"]);
    sandbox.write("npu.toml", TWO_DESIGNS);
    sandbox
        .run(["bath"])
        .exits(2)
        .mentions(&["did you mean `both`?"]);
}

#[test]
fn arguments_need_names_of_their_own() {
    let project = Project::new();
    for (names, complaint) in [
        ("'x', 'y', 'z'", "has 2 arguments"),
        ("'b'", "are named `b`"),
    ] {
        project.write(
            "npu.toml",
            TWO_DESIGNS.replace(r#""source", "result""#, names),
        );
        project
            .build("both --device npu2")
            .exits(2)
            .mentions(&[complaint]);
    }
}

#[test]
fn the_manuals_example_is_read() {
    let manual = include_str!("../../../docs/npu-toml.md");
    let example = manual
        .split("```toml")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let project = Project::new();
    project.write("npu.toml", example);
    project.write("mul/design.mlir", project.read("design.mlir"));
    project.write("mul/mul.cc", project.read("scale.cc"));
    project.edit("npu.toml", r#", "product""#, "");
    let commands = project.build("mul --dry-run --json").succeeds().json();
    assert_eq!(commands["commands"].as_array().unwrap().len(), 4);
}

#[test]
fn a_folder_keeps_what_the_manifest_above_says_of_its_design() {
    let project = Project::new();
    project.write("inner/design.mlir", project.read("design.mlir"));
    let inner = "[designs.kept]\nfile = 'inner/design.mlir'\nkernels = ['scale.cc']";
    project.write("npu.toml", format!("{TWO_DESIGNS}{inner}"));
    for (from, folder) in [("", "inner/"), ("", "./inner"), ("inner", ".")] {
        let mut check = project.command(["check", folder, "--json"]);
        let report = Outcome::of(check.current_dir(project.path(from)))
            .succeeds()
            .json();
        let designs = report["designs"].as_array().unwrap();
        let names: Vec<_> = designs.iter().map(|it| &it["name"]).collect();
        assert_eq!(names, ["kept", "kept"], "{folder}");
    }
}

#[test]
fn a_kernel_on_the_command_line_amends_the_same_one_in_the_file() {
    let project = Project::new();
    project.write("npu.toml", TWO_DESIGNS);
    for kernel in ["./scale.cc -DA=7", "scale.cc -DA=7 -o scale.o"] {
        let words = ["one", "--no-cache", "--kernel", kernel];
        assert!(
            !project
                .tools
                .run(&project, words)
                .succeeds()
                .stderr
                .contains("warning")
        );
        let starts = project.tools.take_starts();
        let compiles: Vec<_> = starts.iter().filter(|it| it.has("-c")).collect();
        assert!(
            matches!(compiles[..], [only] if only.has("-DA=7") && !only.has("-DA=2")),
            "{compiles:?}"
        );
    }
}

#[test]
fn inspect_takes_a_design_by_its_name() {
    let project = Project::new();
    project.write("npu.toml", TWO_DESIGNS);
    let report = project.run(["inspect", "both", "--json"]).succeeds().json();
    assert_eq!(report["args"][0]["name"], "source");
}

#[test]
fn paths_within_flags_start_from_the_files_folder() {
    let project = Project::new();
    project.write(
        "npu.toml",
        r#"[designs.one]
           file = "design.mlir"
           kernels = "scale.cc"
           kernel-flags = ["-include", "a.h", "@flags.txt"]"#,
    );
    project.write("flags.txt", "-Iinclude -imacros b.h");
    project.write(
        "a.h",
        "#include <c.h>\n#if B + C != 3\n#error another header was read\n#endif\n",
    );
    project.write("b.h", "#define B 1\n");
    project.write("include/c.h", "#define C 2\n");
    project.write("below/b.h", "#define B 5\n");
    let mut check = project.command(["check"]);
    Outcome::of(check.current_dir(project.path("below"))).succeeds();
}
