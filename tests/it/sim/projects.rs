//! Projects and folders as people keep them.

use std::fs::File;

use super::support::{kernel_with, one_core};

#[test]
fn each_of_a_projects_devices_is_simulated() {
    let sandbox = one_core("for (int i = 0; i < 16; i++) out[i] = __AIEARCH__;");
    let manifest = "devices = ['npu1', 'npu2']
        designs.d = { file = 'design.mlir', kernels = ['kernel.cc'] }";
    sandbox.write("npu.toml", manifest);
    let report = sandbox.simulate("--json --out 1=y").succeeds().json();
    assert_eq!(report["device"], "npu1");
    assert_eq!(report["other_devices"][0]["args"][1]["glance"]["max"], 21);
    sandbox
        .simulate("--expect 1=y")
        .exits(1)
        .mentions(&["this was on npu2"]);
    sandbox.simulate("--expect 1=y --device npu1").succeeds();
}

#[test]
fn a_wrong_launch_fails_the_run_though_the_last_is_right() {
    let sandbox = one_core("*out = 0;");
    sandbox
        .simulate("design.mlir kernel.cc --out 1=y")
        .succeeds();
    // A launch makes four calls.
    for (call, launch) in [(1, "launch 1 of 3"), (5, "launch 2 of 3")] {
        let body = format!("static int calls; *out = ++calls == {call};");
        sandbox.write("kernel.cc", kernel_with(&body));
        let outcome = sandbox.simulate("design.mlir kernel.cc --repeat 3 --expect 1=y");
        outcome.exits(1).mentions(&[launch]);
    }
}

#[test]
fn a_folders_other_files_are_not_taken_for_kernels() {
    let sandbox = one_core("");
    let kernel = "#define SEVEN 7\n#include \"helper.cc\"\n// int main() is below.\n".to_owned()
        + &kernel_with("*out = seven();")
        + "#ifdef SELFTEST\nint main() {}\n#endif\n";
    sandbox.write("kernel.cc", kernel);
    sandbox.write("helper.cc", "static int seven() { return SEVEN; }\n");
    sandbox.write(
        "host.cpp",
        "#include \"kernel.cc\"\n#include <absent>\nint\nmain (void) {}\n",
    );
    for name in ["._design.mlir", "._kernel.cc"] {
        sandbox.write(name, "\0\x05\x16\x07");
    }
    let report = sandbox.simulate(". --json").succeeds().json();
    assert_eq!(report["args"][1]["glance"]["max"], 7);
}

#[test]
fn data_given_as_a_kernel_is_refused_before_it_is_read() {
    let sandbox = one_core("");
    sandbox.write("x.txt", "1 2\n3 4\n");
    for name in ["x.npy", "x.bin"] {
        File::create(sandbox.path(name))
            .unwrap()
            .set_len(1 << 36)
            .unwrap();
    }
    for name in ["x.npy", "x.bin", "x.txt"] {
        let outcome = sandbox.simulate(&format!("design.mlir kernel.cc {name}"));
        outcome.exits(2).mentions(&["data, not a kernel", "--in"]);
    }
    sandbox
        .simulate("x.bin")
        .exits(1)
        .mentions(&["limit of 64 MiB"]);
}

#[test]
fn a_kernel_may_be_in_utf16_or_have_pasted_spaces() {
    let sandbox = one_core("");
    let kernel = format!("#include \"k.h\"\n{}", kernel_with("*out\u{a0}= VALUE;"));
    let marked = format!("\u{feff}{kernel}");
    let utf16: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for source in [kernel.as_bytes(), &utf16] {
        sandbox.write("sub/kernel.cc", source);
        sandbox.write("sub/k.h", "#define VALUE 7\n");
        let report = sandbox
            .simulate("design.mlir sub/kernel.cc --json")
            .succeeds()
            .json();
        assert_eq!(report["args"][1]["glance"]["max"], 7);
    }
    let again = sandbox.simulate("design.mlir sub/kernel.cc").succeeds();
    assert!(!again.stderr.contains("Compiling"), "{}", again.stderr);
    sandbox.write("sub/k.h", "");
    sandbox
        .simulate("design.mlir sub/kernel.cc")
        .exits(1)
        .mentions(&["sub/kernel.cc:6:"]);
}
