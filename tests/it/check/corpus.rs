//! Other people's designs.

use std::ffi::OsStr;
use std::fs;

use serde_json::Value;

use crate::common::Sandbox;
use crate::common::corpus::{Entry, entries, group};

/// A link gives one of two FIFOs an empty slice, so its cores starve.
const FAULTY: &str = "array_small/build/aie_640x896x16_16x8x8_4c.mlir";

fn report(sandbox: &Sandbox, command: &str, design: &Entry, more: &[String]) -> Value {
    let is_placeholder = command == "check" && design.fact("device") == Some("NPUDEVICE");
    let mut words = vec![command.as_ref(), "--json".as_ref(), design.path.as_os_str()];
    words.extend(is_placeholder.then_some(OsStr::new("--device=npu2")));
    words.extend(more.iter().map(OsStr::new));
    sandbox.run(words).json()
}

#[test]
#[ignore = "needs the corpus"]
fn inspect_agrees_with_the_manifest() {
    let sandbox = Sandbox::new();
    for design in entries("design") {
        let report = report(&sandbox, "inspect", &design, &[]);
        let devices = design.fact("device").unwrap();
        assert!(
            devices.split(',').any(|it| report["device"] == it),
            "{design:?}: {report}"
        );
        let declared = report["args"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["kind"] != "trace");
        let types: Vec<_> = declared.map(|it| it["type"].as_str().unwrap()).collect();
        let (types, listed) = (types.join(","), design.fact("args").unwrap_or_default());
        // The manifest's list breaks off at an argument's `loc(...)`, and has no scratchpad parameters.
        let text = fs::read_to_string(&design.path).unwrap();
        let is_cut = text.contains(&format!("{listed} loc(")) || text.contains("scratchpad");
        assert!(
            types == listed || is_cut && types.starts_with(listed),
            "{design:?}: {types}"
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn nearly_all_run_to_their_end_and_only_a_true_fault_is_an_error() {
    let sandbox = Sandbox::new();
    let (mut sources, mut decided) = (0, 0);
    for design in entries("design") {
        let report = report(&sandbox, "check", &design, &[]);
        assert_eq!(
            report["verdict"] == "failed",
            design.path.ends_with(FAULTY),
            "{design:?}: {report}"
        );
        let devices = fs::read_to_string(&design.path)
            .unwrap()
            .to_lowercase()
            .matches("aie.device(")
            .count();
        if design.fact("stage") == Some("source") && devices == 1 {
            // Some are undecided although they ran to their end.
            let ended = report["verdict"] != "undecided"
                || report.to_string().contains("the design finishes");
            (sources, decided) = (sources + 1, decided + usize::from(ended));
        }
    }
    println!("{decided} of {sources} run to their end, or stop at a true fault");
    assert!(decided * 100 >= sources * 95);
}

#[test]
#[ignore = "needs the corpus"]
fn kernels_fit_the_designs_that_they_come_with() {
    let sandbox = Sandbox::new();
    let mut compared = 0;
    for design in entries("design")
        .iter()
        .filter(|it| it.groups[0] != "-" && !it.path.ends_with(FAULTY))
    {
        let mut kernels = group(&design.groups[0], "kernel");
        kernels.retain(|it| it.fact("role") != Some("included"));
        let flags = kernels
            .iter()
            .filter_map(|it| it.fact("flags"))
            .flat_map(|it| it.split(','));
        let mut words: Vec<_> = kernels
            .iter()
            .map(|it| it.path.display().to_string())
            .collect();
        words.extend(
            flags
                .filter(|it| it.starts_with("-D") && design.groups[0].starts_with("run-"))
                .map(String::from),
        );
        if !kernels.is_empty() {
            let report = report(&sandbox, "check", design, &words).to_string();
            assert!(
                !report.contains("signature-mismatch") && !report.contains("signature-element"),
                "{design:?}: {report}"
            );
            compared += usize::from(!report.contains("were not checked"));
        }
    }
    println!("{compared} designs were compared with their kernels");
    assert!(compared > 50);
}
