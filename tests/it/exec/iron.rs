//! IRON programs under `exec`, with the double of IRON.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::Scaling;
use crate::common::{Outcome, data, wait_until};
use crate::mock::{CURRENT, Machine};

const DOUBLES: &str = "scale(a, b); expect(b, RAMP * 2)";

#[test]
#[ignore = "needs python3 and NumPy"]
fn a_script_passes_or_fails_by_its_own_check() {
    let project = Scaling::new();
    let outcome = project.exec(&format!("{DOUBLES}\n{DOUBLES}")).succeeds();
    assert_eq!(outcome.stderr.matches("on the simulator").count(), 1);
    let again = project.run("exec --json python3 -m design", DOUBLES);
    assert!(!again.stderr.contains("Compiling"), "{again:?}");
    assert_eq!(again.succeeds().json()["launches"], 1);

    let kernel = include_str!("scale.cc").replace("* FACTOR", "+ FACTOR");
    project.0.write("scale.cc", kernel);
    project.exec(DOUBLES).exits(1).mentions(&["not equal"]);
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn a_kernel_that_is_given_as_text_is_compiled_once() {
    let script = r#"@iron.jit
def sevens(source, result):
    text = 'extern "C" void scale(int *, int *y) { for (int i = 0; i < 64; i++) y[i] = 7; }'
    iron.ExternalFunction("scale", "scale.o", None, source_string=text)
    return MLIR
sevens(a, b); expect(b, 7)"#;
    let project = Scaling::new();
    project.exec(script).succeeds().mentions(&["Compiling"]);
    let again = project.exec(script).succeeds();
    assert!(!again.stderr.contains("Compiling"), "{again:?}");
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn a_design_stays_loaded_until_it_is_cleaned_up() {
    let script = "from aie.utils import DefaultNPURuntime
for first in 0, 4, 0:
    scale(a, b, step=1)
    expect(b, RAMP * 2 + first + RAMP // 64)
    if first: DefaultNPURuntime.cleanup()";
    Scaling::new().exec(script).succeeds();
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn tensors_are_shared_freed_and_not_limited_by_descriptors() {
    let script = "import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
many = [iron.tensor(RAMP + n, dtype=np.int32) for n in range(200)]
view = many[7].numpy()
scale(many[7], many[7])
del many
expect(iron.tensor((256,), dtype=np.int32), 0)
np.testing.assert_array_equal(view, (RAMP + 7) * 2)";
    Scaling::new().exec(script).succeeds();
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn a_fault_is_an_exception_that_uses_the_scripts_names() {
    let project = Scaling::new();
    let caught = format!("try: hangs(a, b)\nexcept RuntimeError as it: print(it)\n{DOUBLES}");
    let outcome = project.exec(&caught).succeeds();
    outcome.mentions(&["unfilled-fifo"]);
    for (script, cause) in [
        (
            "scale(a, iron.tensor((256,), dtype=np.uint8))",
            "HostRuntimeError: argument `result` has 256 bytes",
        ),
        ("scale(RAMP, b)", "argument 0 is of type ndarray"),
        ("scale(a, b, factor='x[64]')", "scale.cc:5"),
    ] {
        project.exec(script).exits(1).mentions(&[cause]);
    }
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn iron_checks_sizes_in_the_unit_of_its_release() {
    let project = Scaling::new();
    for (counts_bits, size) in [("False", "size of 256"), ("True", "size of 8192")] {
        let script = format!(
            "iron.CompilableDesign.counts_bits = {counts_bits}\n{DOUBLES}\n\
             print('launched'); scale(a, iron.tensor((300,)))"
        );
        let outcome = project.exec(&script).exits(1);
        assert_eq!(outcome.mentions(&[size]).stdout, "launched\n");
    }
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn a_design_with_scalars_for_each_launch_is_checked_but_not_launched() {
    let script = format!("iron.CompilableDesign.dispatch_params = ['n']\n{DOUBLES}");
    let project = Scaling::new();
    project.exec(&script).exits(1).mentions(&["DispatchTime"]);
    project.run("check design.py", &script).succeeds();
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn the_device_is_the_one_that_was_asked_for() {
    let script = "print(type(iron.get_current_device()).__name__)";
    let project = Scaling::new();
    assert_eq!(project.exec(script).stdout, "NPU2\n");
    let outcome = project.run("exec --device npu1 python3 design.py", script);
    assert_eq!(outcome.stdout, "NPU1\n");
    let outcome = project.run("exec --backend npu python3 design.py", script);
    outcome.exits(1).mentions(&["NPU"]);
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn one_command_can_load_what_another_has_compiled() {
    let project = Scaling::new();
    let compile = "scale.compile('out/x.xclbin', 'out/x.bin')";
    project.exec(compile).succeeds();
    let load = "from aie.utils import NPUKernel
NPUKernel('out/x.xclbin', 'out/x.bin')(a, b); expect(b, RAMP * 2)";
    project.exec(load).succeeds();
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn a_forked_child_launches_with_tensors_of_its_own() {
    let script = "import os
scale(a, b)
if not os.fork():
    c = iron.tensor(RAMP, dtype=np.int32)
    scale(c, c); expect(c, RAMP * 2)
    scale(a, b)
assert os.wait()[1]
scale(b, a); expect(a, RAMP * 4)";
    let outcome = Scaling::new().exec(script).succeeds();
    outcome.mentions(&["made before this process was forked"]);
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn a_script_can_go_on_after_an_interrupted_launch() {
    let project = Scaling::new();
    let spinning = "#include <stdio.h>
extern \"C\" void scale(volatile int *x, int *y) {
  if (x[1]) { puts(\"spinning\"); fflush(stdout); }
  while (x[1]) {}
  for (int i = 0; i < 64; i++) y[i] = 5;
}";
    project.0.write("scale.cc", spinning);
    // A shell makes its background jobs ignore SIGINT.
    let script = "import signal; signal.signal(signal.SIGTERM, signal.default_int_handler)
try: scale(a, b)
except KeyboardInterrupt: a.numpy()[:] = 0
scale(a, b); expect(b, 5)";
    let log = project.0.path("log");
    let mut command = project.command("exec python3 design.py", script);
    let mut child = (command.stderr(std::fs::File::create(&log).unwrap()).spawn()).unwrap();
    let text = || std::fs::read_to_string(&log).unwrap();
    wait_until(|| text().contains("spinning") || text().contains("Error"));
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGTERM).unwrap();
    assert!(child.wait().unwrap().success(), "{}", text());
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn the_users_own_sitecustomize_still_runs() {
    let project = Scaling::new();
    project.0.write("site/sitecustomize.py", "MARK = 7");
    let script = "import sitecustomize, sys; print(sitecustomize.MARK, 'numpy' in sys.modules)";
    let mut command = project.0.command(["exec", "python3", "-c", script]);
    let outcome = Outcome::of(command.env("PYTHONPATH", project.0.path("site")));
    assert_eq!(outcome.succeeds().stdout, "7 False\n");
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn an_iron_that_cannot_be_hooked_is_refused() {
    let project = Scaling::new();
    let replaced = r#"exec sh -c 'PYTHONPATH=${PYTHONPATH#*:} python3 design.py'"#;
    let outcome = project.run(replaced, DOUBLES).exits(1);
    outcome.mentions(&["out of reach of npu-build exec"]);

    project.0.write("old/aie/__init__.py", "");
    project.0.write("old/aie/iron.py", "def jit(it): return it");
    let script = "from aie.iron import jit; print('imported'); jit(print)";
    let mut command = project.0.command(["exec", "python3", "-c", script]);
    let outcome = Outcome::of(command.env("PYTHONPATH", project.0.path("old"))).exits(1);
    outcome.mentions(&["imported\n", "cannot take the place of", "old/aie"]);
}

#[test]
#[ignore = "needs python3 and NumPy"]
fn an_npu_shares_the_tensors_memory() {
    let (project, machine) = (Scaling::new(), Machine::new(CURRENT));
    project.0.copy(&data("samples/passthrough_npu2"));
    let script = "from aie.utils import NPUKernel
copy = NPUKernel('final.xclbin', 'insts.bin')
x, y = iron.tensor((1024,), dtype=np.int32), iron.tensor((1024,), dtype=np.int32)
held = x.numpy()
for n in 1, 2:
    held[:] = n
    copy(x, y); expect(y, n)";
    let mut command = project.command("exec --backend npu python3 design.py", script);
    let outcome = Outcome::of(machine.host_traced(&mut command)).succeeds();
    outcome.mentions(&["on the NPU"]);
    assert_eq!(machine.take_trace().matches("CREATE_HWCTX").count(), 1);
}
