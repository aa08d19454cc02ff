//! The command line: outputs, exit statuses and JSON.

use super::{NONE, Project, SCALE};
use crate::common::{Sandbox, data};

#[test]
fn the_outputs_are_named_after_the_design() {
    let project = Project::new();
    let outcome = project.build(SCALE).succeeds();
    let expected = "build/design.xclbin\nbuild/design.insts.bin\nbuild/design.json\n";
    assert_eq!(outcome.stdout, expected);
    assert!(outcome.stderr.contains("Compiling scale.cc\n") && !outcome.stderr.contains('\x1b'));

    let outcome = project
        .build("--json -q build design.mlir scale.cc -o 'é o'")
        .succeeds();
    assert_eq!(outcome.stderr, "");
    let artifact = &outcome.json()["artifacts"][0];
    assert_eq!(artifact["xclbin"], "é o/design.xclbin");
    assert_eq!(artifact["device"], "npu2");
    assert_eq!(artifact["cached"], true);
    assert_eq!(artifact["args"][1]["direction"], "out");
    assert_eq!(
        project.read("é o/design.json"),
        project.read("build/design.json")
    );
}

#[test]
fn without_a_toolchain_it_says_how_to_go_on() {
    let sandbox = Sandbox::new();
    sandbox.copy(&data("samples/eltwise_mul"));
    let outcome = sandbox.run(["design.mlir", "mul.cc", "--json"]).exits(3);
    assert_eq!(outcome.json()["error"], "unavailable");
    outcome.mentions(&["npu-build setup", "npu-build run"]);
    assert!(!sandbox.path("build").exists());
}

#[test]
fn wrong_usage_exits_with_2() {
    let project = Project::new();
    for (arguments, advice) in [
        ("", "no design was given"),
        ("design.mlir --device npu2_9col", "did you mean"),
        ("design.mlir --emit exe", "pdi, elf or full-elf"),
        ("scale.cc design.mlir", "put the design first"),
        ("design.mlir scale.cc -D 1X", "does not define a macro"),
        ("design.mlir scale.cc -O3", "--kernel-flag=-O3"),
        ("design.mlir scale.cc -- 4", "is not a script"),
        (
            "design.mlir --kernel='-DX scale.cc'",
            "the file must come first",
        ),
    ] {
        project.build(arguments).exits(2).mentions(&[advice]);
    }
    assert_eq!(
        project.build("--json --bogus").exits(2).json()["error"],
        "usage"
    );
    assert_eq!(project.tools.take_tools(), NONE);
}

#[test]
fn each_failure_has_its_place_and_cause() {
    let project = Project::new();
    let fails = |arguments, texts: &[&str]| drop(project.build(arguments).exits(1).mentions(texts));
    fails("absent.mlir", &["`absent.mlir`", "No such file"]);
    fails("design.mlir absent.cc", &["`absent.cc`", "No such file"]);
    let misspelt = project.build("biuld design.cc");
    misspelt
        .exits(2)
        .mentions(&["did you mean `npu-build build`?"]);

    project.edit("scale.cc", "3 * in", "three * in");
    fails(SCALE, &["scale.cc:2:", "three"]);
    project.edit("design.mlir", "aie.tile(0, 2)", "aie.tile(0, 2");
    fails(SCALE, &["design.mlir:4:", "`(`"]);
    assert_eq!(project.files_in("build"), NONE);
}

#[test]
fn a_failure_leaves_the_earlier_outputs_alone() {
    let project = Project::new();
    project.build(SCALE).succeeds();
    let before = project.read("build/design.json");
    project.edit("scale.cc", "3 *", "4 *");
    project.tools.after("aiecc", "exit 1");
    project.build(SCALE).exits(1);
    assert_eq!(project.read("build/design.json"), before);
    npu_build::Artifact::open(project.path("build")).unwrap();
}

#[test]
fn a_dry_run_prints_the_commands_that_a_build_runs() {
    let project = Project::new();
    let dry = project
        .build("design.mlir scale.cc -D 'N=a b' -j1 -n")
        .succeeds();
    assert_eq!(project.tools.take_tools(), NONE);
    assert!(!project.path("build").exists());

    let real = project
        .build("design.mlir scale.cc -D 'N=a b' -v -j1 --no-check")
        .succeeds();
    let run = real
        .stderr
        .lines()
        .filter_map(|it| it.trim().strip_prefix("Running "));
    let outside_work_folders = |command: &str| {
        let words = shlex::split(command).unwrap().into_iter();
        words
            .filter(|word| !word.contains("/npu-build-"))
            .collect::<Vec<_>>()
    };
    let run: Vec<_> = run.map(outside_work_folders).collect();
    assert_eq!(
        dry.stdout
            .lines()
            .map(outside_work_folders)
            .collect::<Vec<_>>(),
        run
    );
    assert!(
        run.len() == 2 && run[0].contains(&"-DN=a b".to_owned()),
        "{run:?}"
    );
}

#[test]
fn compile_commands_follow_the_flags_and_keep_others_entries() {
    let project = Project::new();
    project.write("build/compile_commands.json", r#"[{"file": "/host.cpp"}]"#);
    for define in ["-DA", "-DB", "-DA"] {
        project.build(&format!("{SCALE} {define}")).succeeds();
        let database = project.json("build/compile_commands.json");
        let [theirs, ours] = &database.as_array().unwrap()[..] else {
            panic!("{database}");
        };
        assert_eq!(theirs["file"], "/host.cpp");
        assert_eq!(ours["file"], project.path("scale.cc").to_str().unwrap());
        assert!(
            ours["arguments"]
                .as_array()
                .unwrap()
                .contains(&define.into())
        );
    }
}

#[test]
fn the_manual_names_every_flag() {
    let manual = include_str!("../../../docs/cli.md");
    let help = Sandbox::new().run(["build", "--help"]).succeeds().stdout;
    let words = help.split(|c: char| !c.is_alphanumeric() && c != '-');
    for flag in words.filter(|word| word.starts_with("--") && word.len() > 2) {
        assert!(manual.contains(flag), "docs/cli.md lacks {flag}");
    }
}
