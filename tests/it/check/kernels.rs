//! Kernels against what the design says of them.

use std::process::Command;

use crate::common::doubles::Doubles;
use crate::common::{Outcome, Sandbox};

/// A core that calls `fill` with these types. `attributes` are the core's.
fn project(types: &[&str], attributes: &str) -> Sandbox {
    let value = |(index, ty): (usize, &&str)| match *ty {
        "memref<8xbf16>" => format!("%v{index} = memref.cast %data : {ty} to {ty}\n"),
        "bf16" | "f32" => format!("%v{index} = arith.constant 1.0 : {ty}\n"),
        _ => format!("%v{index} = arith.constant 1 : {ty}\n"),
    };
    let values: String = types.iter().enumerate().map(value).collect();
    let names: Vec<_> = (0..types.len()).map(|it| format!("%v{it}")).collect();
    let (names, types) = (names.join(", "), types.join(", "));
    let design = format!(
        "module {{ aie.device(npu2) {{
           %tile = aie.tile(0, 2)
           %data = aie.buffer(%tile) : memref<8xbf16>
           func.func private @fill({types}) attributes {{link_with = \"fill.o\"}}
           aie.core(%tile) {{
             {values}func.call @fill({names}) : ({types}) -> ()
             aie.end
           }} {attributes}
           aie.runtime_sequence() {{
           }}
         }} }}"
    );
    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", design);
    sandbox
}

fn check(types: &[&str], source: &str) -> Outcome {
    let sandbox = project(types, "");
    sandbox.write(
        "fill.cc",
        format!("#include <stdint.h>\n#include <stddef.h>\n{source}\n"),
    );
    sandbox.run(["check", "design.mlir", "fill.cc"])
}

fn defining(parameters: &str) -> String {
    format!("extern \"C\" void fill({parameters}) {{}}")
}

#[test]
fn an_argument_that_the_kernel_ignores_is_a_warning() {
    check(&["i32", "f32"], &defining("int value"))
        .succeeds()
        .mentions(&["warning[signature-mismatch]", "is given 2"]);
    check(&["i32"], &defining("int value, int count")).exits(1);
}

#[test]
fn differences_that_garble_a_call_are_errors() {
    for (types, parameters, why) in [
        (
            &["bf16", "memref<8xbf16>"][..],
            "bfloat16 *out",
            "takes 1 argument, and is given 2",
        ),
        (&["i32"], "int *", "argument 1 is `int *`, not `i32`"),
        (&["i32"], "float", "`float`, not `i32`"),
        (&["f32"], "bfloat16", "`bfloat16`, not `f32`"),
        (&["i32"], "int64_t", "`int64_t`, not `i32`"),
        (&["i64"], "size_t", "`size_t`, not `i64`"),
    ] {
        let both = [
            "the design calls   fill(",
            "the kernel defines void fill(",
            "fill.cc:3",
        ];
        check(types, &defining(parameters))
            .exits(1)
            .mentions(&["signature-mismatch", why])
            .mentions(&both);
    }
}

#[test]
fn narrow_integers_only_warn_and_pointees_are_free() {
    check(&["i32"], &defining("int16_t"))
        .succeeds()
        .mentions(&["warning[signature-width]"]);
    let types = ["memref<8xbf16>", "i32", "i32", "i64", "bf16", "i32"];
    let source =
        defining("const uint8_t *__restrict, long, const unsigned, uint64_t, bfloat16, Mode");
    assert_eq!(
        check(&types, &format!("enum class Mode {{ a }}; {source}"))
            .succeeds()
            .stderr,
        ""
    );
}

#[test]
fn a_definition_is_seen_through_macros_and_namespaces() {
    let source =
        "#define MAKE(name, T) extern \"C\" void name(T) {}\nnamespace inner { MAKE(fill, float) }";
    check(&["i32"], source)
        .exits(1)
        .mentions(&["void fill(float)"]);
}

#[test]
fn what_the_host_cannot_compile_is_undecided() {
    for body in [
        "__builtin_aie2p_novelty();",
        "v64novelty x; x = 1;",
        "int x chess_novelty(1);",
    ] {
        check(
            &["i32"],
            &format!("extern \"C\" void fill(int) {{\n{body}\n}}"),
        )
        .exits(4)
        .mentions(&["): undecided", "Peano may still compile it"]);
    }

    let sandbox = project(&["i32"], "");
    sandbox.write("fill.cc", defining("float"));
    let mut command = sandbox.command(["check", "design.mlir", "fill.cc"]);
    Outcome::of(command.env("CXX", "no-such-compiler"))
        .exits(4)
        .mentions(&["): undecided"]);
}

#[test]
fn a_mismatch_never_passes_for_want_of_debugging_information() {
    let with = |compiler: &str, words: &[&str]| {
        let sandbox = project(&["i32"], "");
        // Only a section that gets smaller is compressed.
        let name = "x".repeat(1000);
        sandbox.write("fill.cc", defining(&format!("float {name}")));
        let mut command = sandbox.command(words.iter().chain(&["design.mlir", "fill.cc"]));
        Outcome::of(command.env("CXX", compiler))
    };
    // conda's compilers do the first by default.
    for compiler in ["g++ -gz", "g++ -gsplit-dwarf"] {
        with(compiler, &["check"])
            .exits(1)
            .mentions(&["signature-mismatch"]);
    }
    let said = ["the signature of `fill` was not checked"];
    for last_flag in ["-Wa,--compress-debug-sections", "-g0"] {
        let compiler = format!(r#"sh -c 'g++ "$@" {last_flag}' sh"#);
        with(&compiler, &["check"]).exits(4).mentions(&said);
        with(&compiler, &["run", "--backend=sim"]).mentions(&said);
    }
}

#[test]
fn a_function_that_a_core_lacks_is_known_by_glibcs_new_name() {
    let declaration = r#"extern "C" int parse(const char *, char **, int) asm("__isoc23_strtol");"#;
    let kernel = r#"extern "C" void fill(int base) { parse("1", 0, base); }"#;
    check(&["i32"], &format!("{declaration}\n{kernel}"))
        .mentions(&["missing-c-function", "calls `strtol`"]);
}

#[test]
fn what_no_compiler_takes_is_an_error() {
    for body in [
        "int x = 1",
        "int *__restrict x = (0;",
        "#error define ROWS",
        "static_assert(1 > 2);",
    ] {
        check(
            &["i32"],
            &format!("extern \"C\" void fill(int) {{\n{body}\n}}"),
        )
        .exits(1)
        .mentions(&["error[compiler]", "fill.cc:", "): 1 error"]);
    }
}

#[test]
fn a_mismatch_stops_a_build_for_either_target() {
    let sandbox = project(&["bf16", "memref<8xbf16>"], "");
    sandbox.write("fill.cc", defining("int *"));
    let built = Doubles::new(&sandbox).run(&sandbox, ["design.mlir", "fill.cc"]);
    let run = sandbox.run(["run", "--backend=sim", "design.mlir", "fill.cc"]);
    for outcome in [built, run] {
        outcome
            .exits(1)
            .mentions(&["fill(bf16, memref<8xbf16>)", "void fill(int *)"]);
    }
}

/// An object for npu2 as Peano would lay it out, in which `fill` calls `helper`.
fn write_object(sandbox: &Sandbox, frames: [u32; 2]) {
    let function = |name: &str, body: &str, frame| {
        format!(
            ".section .text.{name},\"ax\",@progbits\n.globl {name}\n.type {name},@function\n{name}: {body}\n\
             .section .stack_sizes,\"o\",@progbits,.text.{name}\n.long {name}\n.uleb128 {frame}\n"
        )
    };
    sandbox.write(
        "fill.s",
        function("fill", "call helper", frames[0]) + &function("helper", "ret", frames[1]),
    );
    let mut assembler = Command::new("as");
    Outcome::of(
        assembler
            .args(["--32", "fill.s", "-o", "fill.o"])
            .current_dir(sandbox.path("")),
    )
    .succeeds();
    let mut object = sandbox.read("fill.o");
    object[18..20].copy_from_slice(&264_u16.to_le_bytes());
    object[36] = 3;
    sandbox.write("fill.o", object);
}

#[test]
fn a_frame_must_fit_the_stack() {
    let build = |attributes, frames| {
        let sandbox = project(&["i32"], attributes);
        write_object(&sandbox, frames);
        Doubles::new(&sandbox).run(&sandbox, ["design.mlir", "fill.o"])
    };
    let mentions = [
        "1216 bytes of stack",
        "reserves 1024",
        "stack_size = 1472",
        "aie.core(%tile)",
    ];
    build("", [0, 1216]).exits(1).mentions(&mentions);
    // The double of the linker cannot read this object, so no build ends well.
    build("", [640, 640]).mentions(&["warning[stack-overflow]", "may need 1280 bytes", "Building"]);
    assert!(
        !build("{stack_size = 1472 : i32}", [0, 1216])
            .stderr
            .contains("stack-overflow")
    );
}

#[test]
fn floats_behind_a_pointer_of_another_type_get_a_warning() {
    for (parameter, warns) in [
        ("const int32_t *", true),
        ("float *__restrict", true),
        ("uint16_t *", false),
        ("void *", false),
    ] {
        let outcome = check(&["memref<8xbf16>"], &defining(parameter)).succeeds();
        assert_eq!(
            outcome.stderr.contains("warning[signature-element]"),
            warns,
            "{parameter}"
        );
    }
}
