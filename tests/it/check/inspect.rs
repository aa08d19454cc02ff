//! `npu-build inspect` on a design.

use serde_json::json;

use super::{FIFOS, edited};
use crate::common::Sandbox;

fn project(design: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", design);
    sandbox
}

#[test]
fn it_gives_arguments_real_depths_and_headroom() {
    let sandbox = project(&edited(FIFOS, &[("{%shim}, 2", "{%shim}, 7")]));
    let report = sandbox
        .run(["inspect", "design.mlir", "--json"])
        .succeeds()
        .json();
    assert_eq!(report["device"], "npu2");
    assert_eq!(
        (&report["args"][1]["name"], &report["args"][1]["direction"]),
        (&json!("dst"), &json!("out"))
    );
    assert_eq!(report["fifos"][3]["ends"][0]["objects"], 2);
    assert_eq!(
        report["tiles"][2]["bytes"],
        json!({"used": 4 * 1024 + 4 + 1024, "limit": 65536})
    );
    let outcome = sandbox.run(["inspect", "design.mlir"]).succeeds();
    outcome.mentions(&[
        "src, in, memref<8192xi32>",
        "core tile (0, 5) x2 -> shim tile (0, 0)",
        "5124/65536",
    ]);
}

#[test]
fn a_placeholder_or_an_unknown_operation_hides_little() {
    let sandbox = project(&edited(FIFOS, &[("npu2", "NPUDEVICE")]));
    sandbox
        .run(["inspect", "design.mlir"])
        .succeeds()
        .mentions(&["design for NPUDEVICE", "5124/65536"]);
    let sandbox = project(&edited(FIFOS, &[("aie.end", "aie.novelty\naie.end")]));
    sandbox
        .run(["inspect", "design.mlir"])
        .succeeds()
        .mentions(&["dst, out", "aie.novelty"]);
}

#[test]
fn it_draws_the_dataflow_with_names_as_text() {
    let sandbox = project(&FIFOS.replace("@mid", r#"@"m\22<d""#));
    let dot = sandbox
        .run(["inspect", "--graph", "design.mlir"])
        .succeeds();
    dot.mentions(&["digraph {", r#"t2 -> t5 [label="@m\"<d\n1024 bytes"]"#]);
    let mermaid = sandbox
        .run(["inspect", "design.mlir", "--graph=mermaid"])
        .succeeds();
    mermaid.mentions(&["flowchart LR", r#"t2 -->|"@m#34;#60;d<br>1024 bytes"| t5"#]);
}

#[test]
fn other_text_is_refused() {
    project("int main() {}\n")
        .run(["inspect", "design.mlir"])
        .exits(1)
        .mentions(&["aie.device"]);
}
