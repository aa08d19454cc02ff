//! What a build script does, with this program in the script's place and the test in Cargo's.

use std::process::{self, Command};
use std::{env, fs, thread};

use npu_build::{Build, Design, ErrorKind, Generation, Kernel};

use crate::common::doubles::{Doubles, SCALE_DESIGN};
use crate::common::{Outcome, Sandbox};
use crate::first_release;

const MANIFEST: &str = r#"devices = ["npu1", "npu2"]
[designs.scale]
file = "npu/design.mlir"
kernels = "npu/scale.cc"
args = ["in", "scaledOut"]
"#;
const KERNEL: &str = r#"#include "../common/factor.h"
extern "C" void scale(int *in, int *out) {
  for (int i = 0; i < 64; i++) out[i] = FACTOR * in[i];
}
"#;
const HEADER: &str = "common/factor.h";

struct Crate(Sandbox);

impl Crate {
    /// A crate whose build script is the calling test, started again.
    fn with_script(build: impl FnOnce(Build) -> Build) -> Self {
        if env::var_os("AS_BUILD_SCRIPT").is_some() {
            println!();
            build(Build::new()).compile();
            process::exit(0);
        }
        let sandbox = Sandbox::new();
        sandbox.write("npu.toml", MANIFEST);
        sandbox.write("npu/design.mlir", SCALE_DESIGN);
        sandbox.write("npu/scale.cc", KERNEL);
        sandbox.write(HEADER, "#define FACTOR 3\n");
        fs::create_dir_all(sandbox.path("target/out")).unwrap();
        Self(sandbox)
    }

    /// The script, in the environment of `model`.
    fn script(&self, model: &Command, variables: &[(&str, &str)]) -> Outcome {
        let mut script = Command::new(env::current_exe().unwrap());
        script.args([
            thread::current().name().unwrap(),
            "--exact",
            "--nocapture",
            "--include-ignored",
        ]);
        script.current_dir(self.0.path("")).env_clear();
        script.envs(model.get_envs().filter_map(|(name, it)| Some((name, it?))));
        script
            .env("AS_BUILD_SCRIPT", "1")
            .env("CARGO_PKG_NAME", "demo");
        script.env("OUT_DIR", self.0.path("target/out"));
        Outcome::of(script.envs(variables.iter().copied()))
    }

    fn without_tools(&self, variables: &[(&str, &str)]) -> Outcome {
        self.script(&self.0.command([""]), variables)
    }

    fn with_tools(&self, tools: &Doubles, variables: &[(&str, &str)]) -> Outcome {
        self.script(&tools.command(&self.0, [""]), variables)
    }

    fn bindings(&self) -> String {
        String::from_utf8(self.0.read("target/out/npu-build/scale.rs")).unwrap()
    }

    /// What the bindings embed builds for.
    fn embedded(&self) -> Vec<&str> {
        let has = |place: &&str| self.bindings().contains(&format!("\"scale/{place}/"));
        ["npu1", "npu2", "simulator"]
            .into_iter()
            .filter(has)
            .collect()
    }
}

const RELEASE: (&str, &str) = ("PROFILE", "release");

fn said<'a>(outcome: &'a Outcome, key: &str) -> Vec<&'a str> {
    let prefix = format!("cargo::{key}=");
    let lines = outcome.stdout.lines();
    lines.filter_map(|it| it.strip_prefix(&prefix)).collect()
}

#[track_caller]
fn watches(outcome: &Outcome, endings: &[&str]) {
    let paths = said(outcome, "rerun-if-changed");
    for ending in endings {
        assert!(
            paths.iter().any(|it| it.ends_with(ending)),
            "no {ending} in {paths:#?}"
        );
    }
    // Cargo takes a missing file for a changed one.
    assert!(paths.iter().all(|it| fs::exists(it).unwrap()), "{paths:#?}");
}

/// Asserts that Cargo would notice a new file at each of these paths, which are missing now.
#[track_caller]
fn awaits(outcome: &Outcome, endings: &[&str]) {
    let folders = said(outcome, "rerun-if-changed").into_iter();
    let entries = folders.flat_map(fs::read_dir).flatten().flatten();
    let targets: Vec<_> = entries.flat_map(|it| it.path().read_link()).collect();
    for ending in endings {
        let is_it = |it: &std::path::PathBuf| it.ends_with(ending) && !it.exists();
        assert!(targets.iter().any(is_it), "no {ending} in {targets:#?}");
    }
}

#[test]
fn cargo_is_told_of_all_that_was_read_on_a_miss_and_on_a_hit() {
    let it = Crate::with_script(|build| build.manifest("npu.toml"));
    let tools = Doubles::new(&it.0);
    let files = |folder| walkdir::WalkDir::new(it.0.path(folder)).into_iter().count();
    let sources = files("") - files("target");
    for compiles in [true, false] {
        let outcome = it.with_tools(&tools, &[RELEASE]).succeeds();
        assert_eq!(!tools.take_tools().is_empty(), compiles);
        let read = [
            "npu.toml",
            "design.mlir",
            "scale.cc",
            HEADER,
            "/aiecc",
            "/clang++",
        ];
        watches(&outcome, &read);
        let variables = said(&outcome, "rerun-if-env-changed");
        for name in [
            "MLIR_AIE_INSTALL_DIR",
            "PEANO_INSTALL_DIR",
            "IRON_TOOL_LAUNCHER",
            "CPATH",
        ] {
            assert!(variables.contains(&name), "no {name} in {variables:?}");
        }
        assert!(!variables.contains(&"NPU_BUILD_BACKEND") && !variables.contains(&"PATH"));
        assert_eq!(said(&outcome, "warning"), [""; 0]);
        assert_eq!(it.embedded(), ["npu1", "npu2"]);
    }
    assert_eq!(files("") - files("target"), sources);
    for text in [
        "pub in_: T0",
        "pub scaled_out: T1",
        "pub const IN_LEN: usize",
    ] {
        assert!(it.bindings().contains(text), "{}", it.bindings());
    }
}

#[test]
fn a_design_may_be_given_in_rust_and_a_folder_around_the_target_is_not_watched() {
    let it = Crate::with_script(|build| {
        let kernel = Kernel::new("npu/scale.cc").include(".").include("common");
        let design = Design::open("npu/design.mlir").unwrap().named("scale");
        let devices = [Generation::Npu1.device()];
        build.design(design.kernel(kernel)).devices(devices)
    });
    let outcome = it.with_tools(&Doubles::new(&it.0), &[]).succeeds();
    assert_eq!(it.embedded(), ["npu1"]);
    watches(&outcome, &["/common"]);
    let is_root = |path: &&str| fs::canonicalize(path).unwrap().ends_with("project");
    assert!(!said(&outcome, "rerun-if-changed").iter().any(is_root));
}

#[test]
fn warnings_are_passed_on_once_and_errors_fail_the_script() {
    let it = Crate::with_script(|build| build.manifest("npu.toml"));
    let tools = Doubles::new(&it.0);
    it.0.write(HEADER, "#warning \"unsure\"\n#define FACTOR 3\n");
    for _ in ["miss", "hit"] {
        let outcome = it.with_tools(&tools, &[]).succeeds();
        let warnings = said(&outcome, "warning");
        let places = warnings.iter().filter(|it| it.contains("factor.h:1"));
        assert_eq!(places.count(), 1, "{warnings:#?}");
    }
    it.0.write(HEADER, "#define FACTOR nothing\n");
    let outcome = it.with_tools(&tools, &[]).exits(1);
    assert!(outcome.stderr.contains("nothing") && !outcome.stdout.contains("rerun-if"));
}

#[test]
fn no_more_tools_run_at_once_than_the_jobserver_allows() {
    let it = Crate::with_script(|build| build.manifest("npu.toml"));
    let tools = Doubles::new(&it.0);
    let (pipe, busy) = (it.0.outside("jobs"), it.0.outside("busy"));
    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut tokens = fs::File::options()
        .read(true)
        .write(true)
        .open(&pipe)
        .unwrap();
    let flags = format!("--jobserver-auth=fifo:{}", pipe.display());
    let variables = [("CARGO_MAKEFLAGS", &*flags), ("NUM_JOBS", "8")];

    // With no token, a tool fails if it meets another.
    for tool in ["clang++", "aiecc"] {
        tools.before(tool, &format!("mkdir {busy:?}"));
        tools.after(tool, &format!("rmdir {busy:?}"));
    }
    it.with_tools(&tools, &variables).succeeds();

    // With one, a compiler fails unless it meets the other.
    std::io::Write::write_all(&mut tokens, b"+").unwrap();
    it.0.write(HEADER, "#define FACTOR 4\n");
    fs::create_dir(&busy).unwrap();
    let meet = format!(
        "cd {busy:?} && touch $$ && timeout 30 sh -c 'until [ $(ls | wc -l) -ge 2 ]; do sleep 0.1; done'"
    );
    tools.before("clang++", &meet);
    tools.before("aiecc", "");
    ["clang++", "aiecc"]
        .iter()
        .for_each(|it| tools.after(it, ""));
    it.with_tools(&tools, &variables).succeeds();
}

#[test]
fn without_tools_or_a_way_round_them_it_fails_with_the_remedies() {
    let it = Crate::with_script(|build| build.manifest("npu.toml"));
    let remedies = ["npu-build setup", "Build::prebuilt", "Build::simulator"];
    it.without_tools(&[]).exits(1).mentions(&remedies);
}

#[test]
fn the_simulator_stands_in_for_a_release_only_when_told_to() {
    let it = Crate::with_script(|build| build.manifest("npu.toml").simulator(true));
    let warning = [
        "cargo::warning=this build will run only on the simulator",
        "npu-build setup",
    ];
    let debug = it.without_tools(&[]).succeeds().mentions(&warning);
    assert_eq!(it.embedded(), ["simulator"]);
    watches(&debug, &[HEADER]);
    awaits(&debug, &["toolchains/current", "project/.venv/pyvenv.cfg"]);
    assert!(said(&debug, "rerun-if-env-changed").contains(&"MLIR_AIE_INSTALL_DIR"));

    for backend in ["", "auto"] {
        let release = it.without_tools(&[RELEASE, ("NPU_BUILD_BACKEND", backend)]);
        release.exits(1).mentions(&["NPU_BUILD_BACKEND=sim"]);
    }
    let meant = it.without_tools(&[RELEASE, ("NPU_BUILD_BACKEND", "sim")]);
    let meant = meant.succeeds().mentions(&warning);
    assert!(said(&meant, "rerun-if-env-changed").contains(&"NPU_BUILD_BACKEND"));

    let tools = Doubles::new(&it.0);
    it.with_tools(&tools, &[RELEASE]).succeeds();
    assert_eq!(it.embedded(), ["npu1", "npu2", "simulator"]);
    let cross = it.with_tools(&tools, &[("TARGET", "x86_64-unknown-linux-musl")]);
    cross
        .succeeds()
        .mentions(&["will not run on the simulator"]);
    assert_eq!(it.embedded(), ["npu1", "npu2"]);
}

#[test]
fn prebuilt_artifacts_need_no_compiler_at_all() {
    let it =
        Crate::with_script(|build| build.manifest("npu.toml").prebuilt("ready").simulator(true));
    Doubles::new(&it.0).run(&it.0, ["-o", "ready"]).succeeds();
    // As on a user's machine.
    let moved = Crate(Sandbox::new());
    fs::rename(it.0.path(""), moved.0.path("")).unwrap();
    let outcome = moved.without_tools(&[RELEASE, ("PATH", "")]).succeeds();
    assert_eq!(moved.embedded(), ["npu1", "npu2"]);
    watches(&outcome, &["ready", "scale.cc", HEADER]);
}

#[test]
fn the_first_releases_prebuilt_artifacts_are_used_until_a_header_changes() {
    Crate::with_script(|build| build.manifest("npu.toml").prebuilt("prebuilt"));
    let it = Crate(first_release::project());
    fs::create_dir_all(it.0.path("target/out")).unwrap();
    it.without_tools(&[RELEASE]).succeeds();
    assert_eq!(it.embedded(), ["npu1", "npu2"]);

    it.0.write("include/factor.h", "#define FACTOR 4\n");
    it.without_tools(&[RELEASE])
        .exits(1)
        .mentions(&["factor.h"]);
}

#[test]
fn stale_or_damaged_prebuilt_artifacts_are_refused() {
    let it = Crate::with_script(|build| build.manifest("npu.toml").prebuilt("ready"));
    let tools = Doubles::new(&it.0);
    it.without_tools(&[])
        .exits(1)
        .mentions(&["`ready` does not have it"]);
    tools.run(&it.0, ["-o", "ready"]).succeeds();
    for (file, addition, cause) in [
        (HEADER, "\n// new", "factor.h` has changed"),
        ("npu/scale.cc", "\n// new", "is stale"),
        ("npu/design.mlir", "\n// new", "is stale"),
        ("npu.toml", "defines = { NEW = 1 }", "is stale"),
        ("ready/scale/npu2/scale.xclbin", "?", "is not the file"),
    ] {
        it.without_tools(&[]).succeeds();
        let original = it.0.read(file);
        it.0.write(file, [&original, addition.as_bytes()].concat());
        let texts = [cause, "npu-build -o ready"];
        it.without_tools(&[]).exits(1).mentions(&texts);
        if file == HEADER {
            tools.take_tools();
            it.with_tools(&tools, &[]).succeeds().mentions(&texts);
            assert!(tools.take_tools().contains(&"clang++".to_owned()));
        }
        it.0.write(file, original);
    }
}

#[test]
fn docs_rs_gets_the_same_bindings_with_no_tool_and_no_cache() {
    let it = Crate::with_script(|build| build.manifest("npu.toml").simulator(true));
    let items = || it.bindings().split_once("/// Loads").unwrap().1.to_owned();
    let outcome = it.without_tools(&[RELEASE, ("DOCS_RS", "1"), ("PATH", "")]);
    assert_eq!(said(&outcome.succeeds(), "warning"), [""; 0]);
    assert!(it.embedded().is_empty() && !it.0.outside("cache").exists());
    let documented = items();
    it.without_tools(&[]).succeeds();
    assert_eq!(items(), documented);
}

#[test]
fn names_that_rust_cannot_tell_apart_are_refused() {
    let it = Crate::with_script(|build| build.manifest("npu.toml"));
    let docs = [("DOCS_RS", "1")];
    it.0.write("npu.toml", MANIFEST.replace("scaledOut", "IN"));
    it.without_tools(&docs)
        .exits(1)
        .mentions(&["both `in_`", "`args`"]);
    it.0.write("npu.toml", format!("{MANIFEST}[designs.Scale]\nfile = 'x'"));
    it.without_tools(&docs).exits(1).mentions(&["both `scale`"]);
}

#[test]
fn a_build_of_nothing_is_refused() {
    // Cargo sets OUT_DIR for the tests of a crate with a build script; other runners may not.
    let error = Build::new().try_compile().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
}

#[test]
fn a_renamed_design_leaves_no_module_behind() {
    let demo = Crate::with_script(|build| build.manifest("npu.toml").simulator(true));
    let has = |name: &str| {
        demo.0
            .path(&format!("target/out/npu-build/{name}.rs"))
            .exists()
    };
    demo.without_tools(&[]).succeeds();
    assert!(has("scale"));
    demo.0.write(
        "npu.toml",
        MANIFEST.replace("designs.scale", "designs.triple"),
    );
    demo.without_tools(&[]).succeeds();
    assert!(has("triple") && !has("scale"));
}

#[test]
fn a_prebuilt_artifact_depends_on_all_that_its_build_read_and_looked_for() {
    let it = Crate::with_script(|build| build.manifest("npu.toml").prebuilt("ready"));
    let tools = Doubles::new(&it.0);
    let options = "include = ['first', 'late']\nkernel-flags = ['-include', 'inc/cfg.h']";
    it.0.write("npu.toml", format!("{MANIFEST}{options}"));
    it.0.write("npu/scale.cc", format!("#include <more.h>\n{KERNEL}"));
    for name in ["first/other.h", "late/more.h", "inc/cfg.h"] {
        it.0.write(name, "");
    }
    awaits(
        &it.with_tools(&tools, &[]).succeeds(),
        &["ready", "first/more.h"],
    );
    for _ in ["miss", "hit", "hit"] {
        tools.run(&it.0, ["-o", "ready"]).succeeds();
        let fresh = it.without_tools(&[]).succeeds();
        watches(&fresh, &["inc/cfg.h"]);
        awaits(&fresh, &["first/more.h"]);
    }
    it.0.write("first/more.h", "");
    it.without_tools(&[])
        .exits(1)
        .mentions(&["first/more.h` is new"]);
    fs::remove_file(it.0.path("first/more.h")).unwrap();
    it.0.write("inc/cfg.h", "// new");
    it.without_tools(&[])
        .exits(1)
        .mentions(&["cfg.h` has changed"]);

    tools.after("clang++", "echo '// saved meanwhile' >inc/cfg.h");
    tools.run(&it.0, ["-o", "ready"]).succeeds();
    it.without_tools(&[])
        .exits(1)
        .mentions(&["cfg.h` has changed"]);
}

#[test]
#[ignore = "needs python3"]
fn a_prebuilt_artifact_depends_on_all_that_its_script_used() {
    let it = Crate::with_script(|build| build.manifest("npu.toml").prebuilt("ready"));
    let tools = Doubles::new(&it.0);
    it.0.write("npu.toml", MANIFEST.replace("design.mlir", "design.py"));
    let script = "import glob, json, os, sys\nfrom pathlib import Path\n\
        here = Path(__file__).parent\nsys.path.append(str(here / '../common'))\nimport gen\n\
        json.load(open(here / 'size.json')), (here / 'local.json').exists(), os.getenv('DEPTH')\n\
        glob.glob(f'{here}/parts/*'), dict(os.environ), (here / 'log.txt').write_text('')\n\
        print((here / 'design.mlir').read_text())";
    it.0.write("npu/design.py", script);
    for name in ["common/gen.py", "npu/size.json", "npu/parts/a"] {
        it.0.write(name, "1");
    }
    let built = it.with_tools(&tools, &[]).succeeds();
    watches(&built, &["gen.py", "size.json", "parts"]);
    awaits(&built, &["npu/local.json", "npu/gen.py"]);
    assert!(said(&built, "rerun-if-env-changed").contains(&"DEPTH"));

    tools.run(&it.0, ["-o", "ready"]).succeeds();
    fs::remove_file(it.0.path("npu/log.txt")).unwrap();
    let moved = Crate(Sandbox::new());
    fs::rename(it.0.path(""), moved.0.path("")).unwrap();
    moved.without_tools(&[]).succeeds();
    let is_stale = |variables| {
        _ = moved
            .without_tools(variables)
            .exits(1)
            .mentions(&["is stale"])
    };
    is_stale(&[("DEPTH", "3")]);
    for name in ["common/gen.py", "npu/size.json"] {
        moved.0.write(name, "2");
        is_stale(&[]);
        moved.0.write(name, "1");
    }
    for name in ["npu/gen.py", "npu/local.json", "npu/parts/b"] {
        moved.0.write(name, "1");
        is_stale(&[]);
        fs::remove_file(moved.0.path(name)).unwrap();
    }
    moved.without_tools(&[]).succeeds();
}

#[test]
fn a_crate_from_a_registry_says_at_run_time_that_it_has_no_build_for_an_npu() {
    let it = Crate::with_script(|build| build.manifest("npu.toml").simulator(true));
    let folder = it.0.path("");
    let variables = [("CARGO_MANIFEST_DIR", folder.to_str().unwrap())];
    it.without_tools(&variables).succeeds();
    assert!(it.bindings().contains(", false);"));
    it.0.write(".cargo-ok", "");
    it.without_tools(&variables).succeeds();
    assert!(it.bindings().contains(", true);"));
}

#[test]
fn designs_that_need_a_full_elf_get_typed_bindings() {
    let demo = Crate::with_script(|build| build.manifest("npu.toml"));
    demo.0.copy(&crate::common::data("samples/elf"));
    let manifest = "designs.scale = { file = 'window.mlir' }
        designs.swap = { file = 'halves.mlir', sequence = 'swap' }";
    demo.0.write("npu.toml", manifest);
    demo.with_tools(&Doubles::new(&demo.0), &[]).succeeds();
    let swap = String::from_utf8(demo.0.read("target/out/npu-build/swap.rs")).unwrap();
    assert!(
        swap.contains("pub swapped: T1") && swap.contains(".elf"),
        "{swap}"
    );
    let window = demo.bindings();
    assert!(
        window.contains("pub first: i32") && !window.contains(".xclbin"),
        "{window}"
    );
}
