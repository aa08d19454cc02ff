//! Tracing a wrong number to its cause: FIFOs' data, NaNs, printing, and what editors need.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::support::{copy_of, design_text, one_core, project};
use crate::common::{Outcome, Sandbox};

const LAYER: &str = "design.mlir rmsnorm.cc gemm_silu.cc --atol 0.02 --rtol 0.02";

/// The layer of tests/data/ffn, with what it gives while it is right.
fn layer() -> Sandbox {
    let sandbox = copy_of("ffn");
    sandbox
        .simulate(&format!("{LAYER} --out y=y.npy --out @xn=xn.npy"))
        .succeeds();
    sandbox
}

/// Runs the layer with the first `old` of `file` replaced, and puts the file back.
fn mistake(sandbox: &Sandbox, file: &str, [old, new]: [&str; 2], flags: &str) -> Outcome {
    let right = String::from_utf8(sandbox.read(file)).unwrap();
    assert!(right.contains(old), "{old}");
    sandbox.write(file, right.replacen(old, new, 1));
    let outcome = sandbox.simulate(&format!("{LAYER} --expect y=y.npy {flags}"));
    sandbox.write(file, right);
    let outcome = outcome.exits(1);
    assert!(!outcome.stderr.contains("--rtol"), "{}", outcome.stderr);
    outcome
}

/// The `dimensionsToStream` of a FIFO.
fn dimensions_of(sandbox: &Sandbox, fifo: &str) -> [String; 2] {
    let design = String::from_utf8(sandbox.read("design.mlir")).unwrap();
    let declaration = &design[design.find(&format!("@{fifo}(")).unwrap()..];
    let with = &declaration[..=declaration.find(']').unwrap()];
    [with, with.split("dimensionsToStream").next().unwrap()].map(String::from)
}

#[test]
fn mistakes_in_a_design_are_described() {
    let sandbox = layer();
    let edit = |old: &str, new: &str| mistake(&sandbox, "design.mlir", [old, new], "");
    let untiled = |fifo| {
        let [old, new] = dimensions_of(&sandbox, fifo);
        edit(&old, &new)
    };
    edit("[@y0, @y1,", "[@y1, @y0,").mentions(&[
        "blocks of 32 columns are swapped",
        "1, 0, 2, 3",
        "object 0 of @y, through @y1, from core (1, 3), which calls `gemm_silu`",
    ]);
    edit("@w2, @w3]", "@w3, @w2]").mentions(&["0, 1, 3, 2", "columns 64 to 127"]);
    untiled("y").mentions(&["runs of 8 elements are transposed"]);
    untiled("xb").mentions(&["in another layout", "dimensionsToStream"]);
    untiled("w2").mentions(&["columns 64 to 95", "in another layout", "core (1, 4)"]);
    edit("[16, 4, 16, 32]", "[8, 4, 16, 32]").mentions(&["rows 128 to 255", "were never written"]);
}

#[test]
fn mistakes_in_kernels_are_described() {
    let sandbox = layer();
    let gemm = |old, new| mistake(&sandbox, "gemm_silu.cc", [old, new], "");
    gemm("DIM_TM 16", "DIM_TM 8").mentions(&["rows 8 to 15 of every 16", "are zero"]);
    gemm("k < DIM_K / 8", "k < DIM_K / 16").mentions(&["a sum lacks terms"]);

    let norm = |old, new| mistake(&sandbox, "rmsnorm.cc", [old, new], "--expect @xn=xn.npy");
    norm("/ DIM_K +", "/ 32 +").mentions(&["`@xn` differs", "are 0.5 times the expected"]);
    norm("+ 1e-5f", "- 9").mentions(&[
        "are NaN",
        "first NaN is made by call 1 of `rmsnorm` on core (0, 2)",
    ]);
}

#[test]
fn a_fifo_gives_all_that_passed_through_it_in_the_last_launch() {
    let kernels = r#"extern "C" void first(int *in, int *out) { for (int i = 0; i < 64; ++i) out[i] = 2 * in[i]; }
        extern "C" void second(int *in, int *out) { for (int i = 0; i < 64; ++i) out[i] = in[i] + 1; }"#;
    let sandbox = project("two_cores", kernels);
    let [release, call] = [
        "aie.objectfifo.release @between(Produce, 1)",
        "aie.objectfifo.release @in",
    ];
    let design = design_text("two_cores").replace(release, "");
    sandbox.write(
        "design.mlir",
        design.replace(call, &format!("{release}\n{call}")),
    );
    let x: Vec<i32> = (0..256).collect();
    sandbox.write_values("x", &x);
    let run = |flags: &str| sandbox.simulate(&format!("design.mlir kernel.cc --in x=x {flags}"));

    run("--repeat 2 --out @between=between --expect @in=x --out @out=out --out y=y").succeeds();
    assert_eq!(
        sandbox.read_values::<i32>("between"),
        Vec::from_iter(x.iter().map(|it| 2 * it))
    );
    assert_eq!(sandbox.read("out"), sandbox.read("y"));
    run("--expect @between=x")
        .exits(1)
        .mentions(&["`@between` differs", "2.0 times"]);
    run("--out @betwen=b")
        .exits(2)
        .mentions(&["did you mean @between?"]);
    run("--out @between=x")
        .exits(2)
        .mentions(&["would overwrite"]);
    run("--out @between").exits(2).mentions(&["@between=FILE"]);
}

#[test]
fn printed_lines_name_their_core_which_knows_its_place() {
    let sandbox = one_core(
        r#"const auto tile = aie::tile::current();
        printf("row %d", tile.global_id().row), printf(", or %d\nof column %d\n", tile.id().row, tile.id().col);
        for (int i = 0; i < 64; ++i) out[i] = 0;"#,
    );
    let design = design_text("one_core").replace("aie.tile(0, 2)", "aie.tile(1, 4)");
    sandbox.write("design.mlir", design);
    let printed = sandbox.simulate("design.mlir kernel.cc").succeeds().stderr;
    let lines = "[core (1, 4)] row 4, or 2\n[core (1, 4)] of column 1\n";
    assert_eq!(printed.matches(lines).count(), 4, "{printed}");
}

#[test]
fn a_finding_points_to_the_place_in_a_loc() {
    let sandbox = Sandbox::new();
    let acquire = "@out(Produce, 1) : memref<64xi32>";
    let design = design_text("one_core").replace("aie.objectfifo.release @out(Produce, 1)", "");
    let aliases = "#loc1 = loc(\"layer.py\":2:3)\n#loc2 = loc(callsite(#loc1 at #loc))\n";
    for loc in ["loc(\"layer.py\":2:3)", "loc(#loc2)"] {
        let located = design.replace(acquire, &format!("{acquire} {loc}"));
        sandbox.write("sub/design.mlir", located + aliases);
        let check = || sandbox.run(["check", "sub/design.mlir"]).exits(1);
        check().mentions(&["comes from layer.py:2:3, which was not found"]);
        let script = sandbox.write("sub/layer.py", "def work():\n  out.acquire(1)\n");
        check().mentions(&["sub/layer.py:2:3", "out.acquire(1)"]);
        fs::remove_file(script).unwrap();
    }
}

#[test]
fn a_place_in_our_headers_can_be_opened() {
    let sandbox = one_core("aie::vector<int32_t, 16> v; v.set();");
    let report = sandbox
        .simulate("design.mlir kernel.cc --json")
        .exits(1)
        .json();
    let labels = report["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["labels"].as_array().unwrap());
    let files: Vec<_> = labels
        .map(|it| sandbox.path(it["file"].as_str().unwrap()))
        .collect();
    assert!(
        files
            .iter()
            .any(|it| it.extension().is_some_and(|it| it != "cc")),
        "{report}"
    );
    assert!(files.iter().all(|it| it.is_file()), "{files:?}");
}

#[test]
fn check_describes_the_kernels_to_editors_but_replaces_no_other_entry() {
    let sandbox = one_core("int = ;");
    let database = "build/compile_commands.json";
    let check = || {
        sandbox
            .run(["check", "design.mlir", "kernel.cc", "-DROWS=4"])
            .exits(1)
    };
    check();
    let entries: serde_json::Value = serde_json::from_slice(&sandbox.read(database)).unwrap();
    let words: Vec<_> = entries[0]["arguments"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it.as_str())
        .collect();
    let prelude = words.iter().find_map(|it| it.strip_prefix("-include"));
    assert!(
        words.contains(&"-DROWS=4") && Path::new(prelude.unwrap()).is_file(),
        "{words:?}"
    );

    let theirs =
        serde_json::json!([{ "file": entries[0]["file"], "command": "peano" }]).to_string();
    sandbox.write(database, &theirs);
    check();
    assert_eq!(sandbox.read(database), theirs.as_bytes());
}

#[test]
#[ignore = "needs clangd"]
fn clangd_finds_no_error_in_a_new_project() {
    let sandbox = Sandbox::new();
    sandbox.run(["new", "."]).succeeds();
    sandbox.run(["check"]).succeeds();
    let clangd = ["clangd", "clangd-16"]
        .into_iter()
        .find_map(|it| which::which(it).ok());
    let mut command = Command::new(clangd.unwrap());
    command
        .args(["--check=kernel.cc", "--check-lines=1-1"])
        .current_dir(sandbox.path(""));
    Outcome::of(&mut command)
        .succeeds()
        .mentions(&["npu-sim-headers", "0 errors"]);
}

#[test]
fn an_unknown_word_is_answered_with_the_commands() {
    Sandbox::new()
        .run(["simulate"])
        .mentions(&["if a command was meant", "run, "]);
}
