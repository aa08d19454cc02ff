//! The faulty designs of tests/data/cases, and the command around the checks.

use std::fs;

use super::{FIFOS, edited};
use crate::common::doubles::Doubles;
use crate::common::{Sandbox, data, repository};

fn case(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&data(&format!("cases/{name}")));
    sandbox
}

/// The cases that need their kernels to run are among the simulator's tests.
#[test]
fn each_is_reported_as_listed_and_its_twin_is_clean() {
    let list = fs::read_to_string(data("cases/cases.tsv")).unwrap();
    for row in list.lines().skip(1) {
        let [name, bad, good, command, _, mentions, ..] = row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{row}");
        };
        let sandbox = case(name);
        let check = |design, kernel| {
            sandbox.run(
                ["check", design]
                    .into_iter()
                    .chain((kernel != "-").then_some(kernel)),
            )
        };
        let clean = check("good.mlir", good).succeeds();
        assert_eq!(
            (
                clean.stdout.ends_with("): no error found\n"),
                &*clean.stderr
            ),
            (true, ""),
            "{name}"
        );
        if command == "check" {
            let report = check("bad.mlir", bad).exits(1).stderr.to_lowercase();
            assert!(
                mentions.split(',').all(|it| report.contains(it)),
                "{report}"
            );
        }
    }
}

#[test]
fn the_samples_and_the_ready_designs_are_clean() {
    let folders = [data("samples"), repository("designs")].map(|it| fs::read_dir(it).unwrap());
    let folders = folders.into_iter().flatten().map(|it| it.unwrap().path());
    let folders: Vec<_> = folders
        .filter(|it| it.join("design.mlir").exists())
        .collect();
    assert!(folders.len() >= 6);
    let sandbox = Sandbox::new();
    for folder in folders {
        let outcome = sandbox.run(["check".as_ref(), "--json".as_ref(), folder.as_os_str()]);
        let outcome = outcome.succeeds();
        assert_eq!(
            outcome.json()["verdict"],
            "passed",
            "{folder:?}: {}",
            outcome.stderr
        );
        assert!(
            !outcome.stderr.contains("warning"),
            "{folder:?}: {}",
            outcome.stderr
        );
    }
}

#[test]
fn a_finding_has_a_json_form_and_can_be_allowed() {
    let sandbox = case("unfilled_fifo");
    let report = sandbox.run(["check", "bad.mlir", "--json"]).exits(1).json();
    assert_eq!(report["verdict"], "failed");
    let finding = &report["designs"][0]["diagnostics"][0];
    assert_eq!(
        (&finding["severity"], &finding["code"]),
        (&"error".into(), &"unfilled-fifo".into())
    );
    assert_eq!(finding["labels"][0]["line"], 6);
    sandbox
        .run(["check", "bad.mlir", "--allow", "unfilled-fifo"])
        .succeeds();
}

#[test]
fn a_code_that_no_finding_has_cannot_be_allowed() {
    let sandbox = Sandbox::new();
    sandbox.write("d.mlir", FIFOS);
    let advice = "did you mean `single-launch`?";
    let by_flag = sandbox.run(["check", "d.mlir", "--allow", "single-lanch"]);
    by_flag.exits(2).mentions(&[advice]);
    sandbox.write(
        "npu.toml",
        "[designs.d]\nfile = 'd.mlir'\nallow = ['single-lanch']",
    );
    sandbox
        .run(["check"])
        .exits(1)
        .mentions(&["npu.toml:3", advice]);
}

#[test]
fn a_syntax_error_has_a_code_and_cannot_be_allowed_away() {
    let sandbox = Sandbox::new();
    sandbox.write("d.mlir", FIFOS.replacen(')', "]", 1));
    let outcome = sandbox.run(["check", "d.mlir", "--json", "--allow=syntax"]);
    assert_eq!(outcome.exits(1).json()["diagnostics"][0]["code"], "syntax");
}

#[test]
fn warnings_fail_only_when_denied() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "d.mlir",
        edited(FIFOS, &[("aiex.npu.dma_wait {symbol = @out}", "")]),
    );
    sandbox
        .run(["check", "d.mlir"])
        .succeeds()
        .mentions(&["no error found, 1 warning"]);
    sandbox.run(["check", "d.mlir", "--deny=warnings"]).exits(1);
}

#[test]
fn a_build_stops_on_a_hang_unless_told_not_to_look() {
    let sandbox = case("drain_too_long");
    let tools = Doubles::new(&sandbox);
    tools
        .run(&sandbox, ["bad.mlir"])
        .exits(1)
        .mentions(&["unbalanced-counts"]);
    assert!(!sandbox.path("build/bad.xclbin").exists());
    tools.run(&sandbox, ["bad.mlir", "--no-check"]).succeeds();
}

#[test]
fn a_hit_replays_the_warnings_and_a_build_says_what_it_could_not_check() {
    let sandbox = Sandbox::new();
    let tools = Doubles::new(&sandbox);
    let design = fs::read_to_string(data("samples/passthrough_npu2/design.mlir")).unwrap();
    sandbox.write(
        "d.mlir",
        edited(&design, &[("aiex.npu.dma_wait", "// aiex.npu.dma_wait")]),
    );
    for _ in 0..2 {
        tools
            .run(&sandbox, ["d.mlir"])
            .succeeds()
            .mentions(&["unawaited-output"]);
    }
    sandbox.write("d.mlir", fs::read(data("sim/counted.mlir")).unwrap());
    sandbox
        .run(["check", "d.mlir"])
        .exits(4)
        .mentions(&["d (npu2): undecided", "with 1 for each"]);
    sandbox
        .run(["check", "d.mlir", "--allow=undecided"])
        .succeeds()
        .mentions(&["d (npu2): undecided"]);
    sandbox
        .run(["check", "d.mlir", "--deny=undecided", "--allow=undecided"])
        .exits(1);
    sandbox.write("d.mlir", fs::read(data("sim/control_port.mlir")).unwrap());
    for _ in ["miss", "hit"] {
        let log = tools.run(&sandbox, ["d.mlir"]).succeeds().stderr;
        let said = "note[undecided]: the build could not check everything";
        assert_eq!(log.matches(said).count(), 1, "{log}");
        assert!(!log.contains("-->"), "{log}");
    }
    let allowed = tools.run(&sandbox, ["d.mlir", "--allow=undecided"]);
    assert!(!allowed.succeeds().stderr.contains("undecided"));
}

#[test]
fn the_simulator_gives_the_same_report() {
    let sandbox = case("cyclic_wait");
    let checked = sandbox.run(["check", "bad.mlir", "kernel.cc"]).exits(1);
    let run = sandbox.run([
        "run",
        "--backend=sim",
        "--no-check",
        "-q",
        "bad.mlir",
        "kernel.cc",
    ]);
    assert_eq!(run.exits(1).stderr, checked.stderr);
}
