//! `npu-build profile`: what it counts, how its figure moves, and its advice.

use npu_build::{BottleneckKind, Design, ProfileOptions, Session, SimulatorOptions};
use npu_build::{Target, Toolchain};
use serde_json::{Value, json};

use super::support::{design_text, kernel_with, one_core};
use crate::common::{Outcome, Sandbox, repository};

const SCALAR_COPY: &str = "for (int i = 0; i < 64; i++) out[i] = in[i];";

impl Sandbox {
    pub(super) fn profile(&self, words: &str) -> Outcome {
        Outcome::of(self.command(["profile"]).args(words.split_whitespace()))
    }

    pub(super) fn figures(&self, words: &str) -> Value {
        self.profile(&format!("--json {words}")).succeeds().json()
    }
}

pub(super) fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

pub(super) fn tuning() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&repository("examples/tuning"));
    sandbox
}

#[test]
fn each_kind_of_work_is_counted_and_limits_its_kernel() {
    let kernels = [
        ("copy", SCALAR_COPY),
        (
            "floats",
            "auto *x = (float *)in; for (int i = 0; i < 64; i++) x[i] = x[i] * x[i] + 3;",
        ),
        (
            "vectors",
            "for (int i = 0; i < 64; i += 8) aie::store_v(out + i, aie::add(aie::load_v<8>(in + i), 1));",
        ),
        (
            "matrix",
            "aie::mmul<4, 8, 8, bfloat16, bfloat16> sum; auto *x = (bfloat16 *)in;
                    for (int i = 0; i < 10; i++) sum.mac(aie::load_v<32>(x), aie::load_v<64>(x));
                    aie::store_v((float *)out, sum.to_vector<float>());",
        ),
    ];
    let (mut design, mut source) = (design_text("one_core"), kernel_with(""));
    for line in design.clone().lines().filter(|it| it.contains("@kernel")) {
        let lines = kernels.map(|(name, _)| line.replace("@kernel", &format!("@{name}")));
        design = design.replace(line, &lines.join("\n"));
    }
    for (name, body) in kernels {
        source += &format!("extern \"C\" void {name}(int32_t *in, int32_t *out) {{ {body} }}\n");
    }
    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", design);
    sandbox.write("kernel.cc", source);
    let report = sandbox.figures("design.mlir kernel.cc");
    let keys = [
        "name",
        "cycles_per_call",
        "limit",
        "vector_operations",
        "scalar_floats",
    ];
    let found = report["kernels"].as_array().unwrap().iter();
    let found = Vec::from_iter(found.map(|kernel| keys.map(|key| &kernel[key])));
    let expected = json!([
        ["floats", 6 + 128 * 3, "scalar work", 0, 128],
        ["matrix", 6 + 10 * 8, "multiplications", 10, 0],
        ["copy", 6 + 64, "stores", 0, 0],
        ["vectors", 6 + 8, "vector operations", 8, 0],
    ]);
    assert_eq!(json!(found), expected);
    assert_eq!(report["bottleneck"]["kind"], "launch");
    assert_eq!(report["array_bottleneck"]["name"], "floats on core (0, 2)");
    assert_eq!(report["roofline"]["bytes_read"], 1024);
    // The array has a twentieth of the time at most, so nothing in it is worth a change.
    let advice = report["advice"].as_array().unwrap();
    assert!(
        advice.len() == 1 && advice[0].to_string().contains("the launch itself"),
        "{advice:?}"
    );
    let slow = sandbox.figures("design.mlir kernel.cc --clock 0.1");
    assert!(
        slow["advice"]
            .to_string()
            .contains("`floats` does 128 scalar float")
    );
}

#[test]
fn scalar_loads_of_bfloat16_count_and_so_do_unused_vector_operations() {
    let sandbox = one_core(
        "auto *x = (bfloat16 *)in; float sum = 0;
         for (int i = 0; i < 64; i++) sum += (float)x[i] * (float)x[64 + i];
         *(float *)out = sum;
         for (int i = 0; i < 20; i++) aie::add(aie::zeros<int32_t, 16>(), 1);",
    );
    let kernel = &sandbox.figures("design.mlir kernel.cc")["kernels"][0];
    assert_eq!(kernel["memory_accesses"], 128 + 1);
    // docs/profiling.md names this among the limits.
    assert_eq!(kernel["vector_operations"], 20);
}

#[test]
#[ignore = "needs python3"]
fn narrow_vectors_get_advice_and_do_not_lower_the_roof() {
    let sandbox = tuning();
    let [narrow, wide] = ["", "-DLANES=64"].map(|it| {
        sandbox.figures(&format!(
            "design.py vector.cc {it} -- --depth 2 --size 65536"
        ))
    });
    assert!(narrow["advice"].to_string().contains("4 times as wide"));
    assert!(!wide["advice"].to_string().contains("as wide"));
    assert_eq!(narrow["roofline"], wide["roofline"]);
}

#[test]
fn a_cores_own_code_is_counted() {
    let call = "func.call @kernel(%in, %out) : (memref<64xi32>, memref<64xi32>) -> ()";
    let copy = "%end = arith.constant 64 : index
        scf.for %i = %zero to %end step %one {
          %word = memref.load %in[%i] : memref<64xi32>
          memref.store %word, %out[%i] : memref<64xi32>
        }";
    let design = design_text("one_core").replace(call, copy);
    let lines = Vec::from_iter(design.lines().filter(|it| !it.contains("@kernel")));
    let sandbox = Sandbox::new();
    sandbox.write("design.mlir", lines.join("\n"));
    let report = sandbox.figures("design.mlir");
    let busy = number(&report["cores"][0]["busy"]) * number(&report["cycles"]);
    // Four passes of 64 stores, and of up to four uses of a lock.
    assert!((256.0..=330.0).contains(&busy), "{busy}");
}

#[test]
fn measured_cycles_set_the_figure_whatever_the_order_and_the_timeline_agrees() {
    let sandbox = one_core(SCALAR_COPY);
    // As IRON would name it.
    sandbox.write(
        "design.mlir",
        design_text("one_core").replace("@kernel", "@f41107f4_kernel"),
    );
    let words = "design.mlir kernel.cc --kernel-cycles kernel=100000 --clock 1";
    let report = sandbox.figures(&format!("{words} --trace t.json"));
    let cycles = number(&report["cycles"]);
    assert!((400_000.0..401_000.0).contains(&cycles), "{cycles}");
    let launch = number(&report["launch_seconds"]);
    assert!((number(&report["seconds"]) - launch - cycles / 1e9).abs() < 1e-12);
    assert_eq!(report["bottleneck"]["kind"], "core");
    assert_eq!(report["bottleneck"]["name"], "kernel on core (0, 2)");

    let timeline: Value = serde_json::from_slice(&sandbox.read("t.json")).unwrap();
    let spans = timeline["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["ph"] == "X");
    let end = spans
        .map(|it| number(&it["ts"]) + number(&it["dur"]))
        .fold(0.0, f64::max);
    assert!((end * 1e3 - cycles).abs() < 20.0, "{end}");
    for seed in 1..4 {
        let other = sandbox.figures(&format!("{words} --schedule-seed {seed}"));
        assert_eq!(other["cycles"], report["cycles"]);
    }

    let text = sandbox.profile(words).succeeds().stdout;
    assert!(
        text.starts_with("bottleneck  kernel on core (0, 2)"),
        "{text}"
    );
    for (flags, cause) in [
        ("--kernel-cycles kernal=5", "did you mean `kernel`"),
        ("--kernel-cycles kernel=0", "cannot take 0 cycles"),
        ("--clock 1800", "no NPU has a clock"),
        ("--clock inf", "no NPU has a clock"),
        ("--gdb", "npu-build run"),
        ("--sweep step", "tile=16,32,64"),
        ("--sweep a=1 --sweep a=2", "swept twice"),
        ("--sweep a=1,2 --out y=y.npy", "no one result"),
    ] {
        let outcome = sandbox.profile(&format!("design.mlir kernel.cc {flags}"));
        outcome.exits(2).mentions(&[cause]);
    }
}

#[test]
fn the_library_profiles_the_latest_run_and_an_ordinary_build_counts_nothing() {
    let sandbox = one_core(SCALAR_COPY);
    let design = Design::open(sandbox.path("design.mlir"))
        .unwrap()
        .kernel(sandbox.path("kernel.cc"));
    let toolchain = Toolchain::from_env().cache_dir(sandbox.outside("cache"));
    let session = Session::simulator_with(SimulatorOptions::new().profile(ProfileOptions::new()));
    let profile = |design: Design| {
        let program = session
            .load(&toolchain.build(&design, Target::Simulator).unwrap())
            .unwrap();
        assert!(program.profile().is_none());
        let (x, mut y) = (
            session.alloc::<i32>(256).unwrap(),
            session.alloc::<i32>(256).unwrap(),
        );
        let [first, second] = [(); 2].map(|()| {
            program.run((&x, &mut y)).unwrap();
            program.profile().unwrap()
        });
        assert_eq!(first.cycles, second.cycles);
        second
    };
    let counted = profile(design.clone().count_work(true));
    assert_eq!(
        (counted.kernels[0].calls, counted.kernels[0].memory_accesses),
        (4, 128)
    );
    assert_eq!(counted.bottleneck.kind, BottleneckKind::Launch);
    let ordinary = profile(design);
    assert_eq!(ordinary.kernels[0].memory_accesses, 0);
    assert!(ordinary.advice[0].contains("not built to count"));
}

#[test]
#[ignore = "needs python3"]
fn vectors_double_buffering_cores_and_columns_each_move_the_figure() {
    let sandbox = tuning();
    let profile = |kernel: &str, script: &str| {
        let report = sandbox.figures(&format!("design.py {kernel} -- --size 262144 {script}"));
        let kind = report["array_bottleneck"]["kind"]
            .as_str()
            .unwrap()
            .to_owned();
        (
            number(&report["cycles"]),
            kind,
            report["advice"].to_string(),
        )
    };
    let scalar = profile("scalar.cc", "");
    let single = profile("vector.cc", "");
    let double = profile("vector.cc", "--depth 2");
    let [two_cores, four_cores, two_columns, all] = ["2", "4", "4 --columns 2", "4 --columns 8"]
        .map(|it| profile("vector.cc", &format!("--depth 2 --rows {it}")));
    assert!(scalar.0 > 5.0 * single.0 && scalar.1 == "core");
    assert!(
        single.2.contains("@x0_0") && !double.2.contains("depth"),
        "{single:?}"
    );
    // An object takes 256 cycles to arrive, and 646 to compute.
    let is_near = |ratio: f64, expected: f64| (ratio / expected - 1.0).abs() < 0.08;
    assert!(is_near(single.0 / double.0, 1.0 + 256.0 / 646.0));
    assert!(is_near(double.0 / two_cores.0, 2.0) && two_cores.1 == "core");
    assert!(is_near(four_cores.0, 65536.0) && four_cores.1 == "stream");
    assert!(is_near(four_cores.0 / two_columns.0, 2.0));
    assert!(all.0 > four_cores.0 / 8.0 && all.1 == "memory");
}

#[test]
#[ignore = "needs python3"]
fn a_sweep_gives_each_value_to_the_script_and_the_kernel_and_ranks_the_points() {
    let sandbox = tuning();
    let report = sandbox.figures(
        "design.py vector.cc --sweep tile=1024,512,16384 --sweep depth:=1,2 -- --size 65536",
    );
    let points = report["points"].as_array().unwrap().iter();
    let points = points.map(|it| {
        [
            &it["parameters"]["tile"],
            &it["parameters"]["depth"],
            &it["outcome"],
        ]
    });
    let expected = json!([
        ["1024", "2", "passed"],
        ["512", "2", "passed"],
        ["1024", "1", "unchecked"],
        ["512", "1", "passed"],
        ["16384", "1", "does_not_fit"],
        ["16384", "2", "does_not_fit"],
    ]);
    assert_eq!(json!(Vec::from_iter(points)), expected);
}

#[test]
#[ignore = "needs python3"]
fn the_page_on_tuning_shows_real_output() {
    let page = std::fs::read_to_string(repository("docs/tuning.md")).unwrap();
    let sandbox = tuning();
    let sessions = page.split("```console\n$ npu-build ").skip(1);
    for session in sessions.map(|it| it.split("```").next().unwrap()) {
        let (command, shown) = session.split_once('\n').unwrap();
        let printed = sandbox.run(command.split(' ')).succeeds().stdout;
        for line in shown.lines().filter(|&it| it != "...") {
            assert!(printed.lines().any(|it| it == line), "{line}\n{printed}");
        }
    }
    let picture = std::fs::read(repository("docs/images/timeline.svg")).unwrap();
    assert!(
        sandbox.read("timeline.svg") == picture,
        "the picture is out of date"
    );
}
