//! Designs in Python.

use crate::common::project::{NONE, Project};
use crate::common::{Outcome, Sandbox, data};

const PRINTING: &str = "import sys\nfrom depth import DEPTH\nprint('generating', sys.argv[1:])\n\
    text = open('design.mlir').read()\n\
    print(text.replace('2 : i32', f'{DEPTH} : i32').replace('npu2', sys.argv[1]))\n";

#[test]
#[ignore = "needs python3"]
fn a_script_is_run_afresh_with_its_arguments() {
    let project = Project::new();
    project.write("design.py", PRINTING);
    project.write("depth.py", "DEPTH = 2");
    let arguments = "design.py scale.cc -- npu1";
    assert_eq!(project.started_by(arguments), ["aiecc", "clang++"]);
    assert_eq!(project.json("build/design.json")["device"], "npu1");
    assert_eq!(project.started_by(arguments), NONE);
    project.write("depth.py", "DEPTH = 3");
    assert_eq!(project.started_by(arguments), ["aiecc"]);
    assert!(!project.path("__pycache__").exists());
}

#[test]
#[ignore = "needs python3"]
fn a_scripts_flags_reach_aiecc_and_the_key() {
    let project = Project::new();
    for package in ["aie", "aie/utils"] {
        project.write(&format!("iron/{package}/__init__.py"), "");
    }
    let launching = "def compile_mlir_module(*_, **__): raise SystemExit('it compiled')";
    project.write("iron/aie/utils/compile.py", launching);
    for level in ["--opt-level=1", "--opt-level=3"] {
        let script = format!(
            "from aie.utils.compile import compile_mlir_module\n\
             compile_mlir_module(open('design.mlir').read(), options=['{level}'])"
        );
        project.write("design.py", script);
        let arguments = ["design.py", "scale.cc", "--aiecc-flag=--verbose"];
        let mut command = project.tools.command(&project, arguments);
        Outcome::of(command.env("PYTHONPATH", project.path("iron"))).succeeds();
        let flags = project.last("aiecc").arguments.join(" ");
        assert!(flags.contains(&format!("{level} --verbose")), "{flags}");
    }
}

#[test]
#[ignore = "needs python3"]
fn each_failure_of_a_script_has_its_cause() {
    let project = Project::new();
    for (text, status, causes) in [
        ("x = 1\ny = x / 0", 1, ["ZeroDivisionError", "design.py:2"]),
        ("def f(:", 1, ["SyntaxError", "design.py:1"]),
        ("print('hello')", 1, ["printed no design", "hello"]),
        ("exit('give a size')", 1, ["give a size", "after `--`"]),
        ("import aie.iron", 3, ["named 'aie'", "npu-build setup"]),
    ] {
        project.write("design.py", text);
        project.build("design.py").exits(status).mentions(&causes);
    }
}

#[test]
#[ignore = "needs the real IRON"]
fn each_sample_builds_through_the_real_iron() {
    for (sample, kernels) in [
        ("eltwise_mul", &["mul.cc"][..]),
        ("rtp_pipeline", &["affine.cc", "relu.cc"]),
        ("prefixed_symbol", &[]),
    ] {
        let sandbox = Sandbox::new();
        sandbox.copy(&data(&format!("samples/{sample}")));
        Outcome::of(sandbox.with_real_tools(["design.py"]).args(kernels)).succeeds();
        assert!(sandbox.read("build/design.insts.bin") == sandbox.read("insts.bin"));
    }
}

#[test]
#[ignore = "needs the real IRON"]
fn a_real_jit_design_gives_its_kernels_and_flags_and_does_not_launch() {
    let sandbox = Sandbox::new();
    sandbox.write("jit.py", include_str!("jit.py"));
    let outcome = Outcome::of(&mut sandbox.with_real_tools(["jit.py", "--device=npu2", "-v"]));
    let outcome = outcome.succeeds().mentions(&["-DSTEP=7", "--opt-level=1"]);
    assert!(!sandbox.path("launched").exists(), "{outcome:?}");
    assert!(sandbox.read("build/jit.xclbin").starts_with(b"xclbin2"));
}

#[test]
#[ignore = "needs python3"]
fn a_symbol_prefix_applies_to_every_function_of_the_object() {
    let project = Project::new();
    let function = "class ExternalFunction:\n  def __init__(self, name, prefix):\n    \
        self._original_name, self._symbol_prefix, self._name = name, prefix, f'{prefix}_{name}'\n    \
        self._source_file, self._object_file_name = 'pair.cc', 'pair.o'\n    \
        self._include_dirs = self._compile_flags = []";
    project.write("iron/aie/__init__.py", "");
    project.write("iron/aie/iron.py", function);
    let script = "from aie.iron import ExternalFunction\nExternalFunction('bump', 'p1')\n\
                  print(open('design.mlir').read())";
    project.write("design.py", script);
    project.write(
        "pair.cc",
        "extern \"C\" { void wipe(int *, int *) {} void bump(int *, int *) {} }",
    );
    project.calls(&[("p1_wipe", "pair.o"), ("p1_bump", "pair.o")]);
    for command in ["build", "run"] {
        let mut command = project.tools.command(&project, [command, "design.py"]);
        Outcome::of(command.env("PYTHONPATH", project.path("iron"))).succeeds();
    }
}
