//! What users wrote for release 0.1.0, and what it stored for them, still works.
//!
//! tests/data/first_release says how that release made the files. `docs` runs the commands of its
//! manual, and `cargo` its Rust examples and its prebuilt artifacts.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use npu_build::{Artifact, Result, Session};
use serde_json::Value;

use crate::common::{Outcome, Sandbox, copy_folder, data};
use crate::docs::blocks;
use crate::mock::Machine;

const RECORD: &str = "prebuilt/scale/npu2/scale.json";

/// A path among the files that the release wrote.
pub fn stored(path: &str) -> PathBuf {
    data("first_release/stored").join(path)
}

/// The blocks of code in its manual.
pub fn manual() -> String {
    fs::read_to_string(stored("manual.md")).unwrap()
}

/// A project that computes `y = 3 x + 1`, with the release's build of it in `prebuilt`.
pub fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&data("first_release/project"));
    copy_folder(&stored("prebuilt"), &sandbox.path("prebuilt"));
    let words = |word: fn(i32) -> i32| (0..256).flat_map(move |it| word(it).to_le_bytes());
    sandbox.write("x.bin", Vec::from_iter(words(|x| x)));
    sandbox.write("y.bin", Vec::from_iter(words(|x| 3 * x + 1)));
    sandbox
}

/// The project, with the cache that the release left and with tools that fail if they are given work.
struct Upgraded(Sandbox);

impl Upgraded {
    fn new() -> Self {
        let sandbox = project();
        copy_folder(&stored("cache"), &sandbox.outside("cache"));
        let mut install = Command::new("sh");
        install.arg(data("first_release/tools.sh"));
        Outcome::of(install.arg(sandbox.outside("tools"))).succeeds();
        Self(sandbox)
    }

    fn run(&self, arguments: &str) -> Outcome {
        let (tools, mut command) = (
            self.0.outside("tools"),
            self.0.command(arguments.split(' ')),
        );
        command.env("MLIR_AIE_INSTALL_DIR", tools.join("mlir_aie"));
        command.env("PEANO_INSTALL_DIR", tools.join("peano"));
        command.env("PATH", format!("{}/xrt:/usr/bin:/bin", tools.display()));
        Outcome::of(&mut command)
    }
}

/// Asserts that `new` has every key of `old`, with a value of the same kind.
#[track_caller]
fn assert_has_the_keys(new: &Value, old: &Value, path: &str) {
    let kind = std::mem::discriminant;
    assert!(old.is_null() || kind(new) == kind(old), "{path} is {new}");
    for (key, old) in old.as_object().into_iter().flatten() {
        let new = new.get(key).unwrap_or_else(|| panic!("no {path}.{key}"));
        assert_has_the_keys(new, old, &format!("{path}.{key}"));
    }
    for (index, old) in old.as_array().into_iter().flatten().enumerate() {
        assert_has_the_keys(&new[index], old, &format!("{path}[{index}]"));
    }
}

#[test]
fn its_cache_gives_the_objects_and_the_xclbins() {
    let it = Upgraded::new();
    let verified = it.run("cache verify --json").succeeds().json();
    assert!(verified["checked"].as_u64() > Some(0), "{verified}");

    it.run("build").succeeds();
    for device in ["npu1", "npu2"] {
        for file in ["scale.pdi", "scale.insts.bin"] {
            let read = |folder| it.0.read(&format!("{folder}/scale/{device}/{file}"));
            assert!(read("build") == read("prebuilt"), "{device}/{file}");
        }
    }

    it.0.write("include/factor.h", "#define FACTOR 4\n");
    it.run("build").exits(1).mentions(&["REAL_TOOLS"]);
}

#[test]
fn its_npu_toml_and_its_build_record_run_on_the_simulator() {
    let sandbox = project();
    for design in [
        "scale --device npu2",
        &format!("{RECORD} --manifest npu.toml"),
    ] {
        let arguments = format!("run {design} --backend sim --in x=x.bin --expect y=y.bin");
        sandbox.run(arguments.split(' ')).succeeds();
    }
}

/// The mock only copies data, so this says nothing of the result.
#[test]
fn its_build_record_loads_on_an_npu() {
    let (sandbox, machine) = (project(), Machine::new(""));
    let mut run = sandbox.command(["run", RECORD, "--backend=npu", "--json"]);
    let report = Outcome::of(machine.host(&mut run)).succeeds().json();
    assert_eq!(report["backend"], "npu");
    assert_eq!(report["args"][1]["name"], "y");
}

#[test]
fn its_saved_simulator_artifact_runs() -> Result<()> {
    let session = Session::simulator();
    let program = session.load(&Artifact::open(stored("simulator"))?)?;
    let (x, mut y) = (Vec::from_iter(-128..128), session.alloc::<i32>(256)?);
    program.run((&session.upload::<i32>(&x)?, &mut y))?;
    assert_eq!(*y.read()?, *Vec::from_iter(x.iter().map(|x| 3 * x + 1)));
    Ok(())
}

#[test]
fn the_npu_toml_of_its_manual_is_read() {
    let (it, manual) = (Upgraded::new(), manual());
    let example = blocks(&manual).find(|it| it.text.contains("[designs.gemm]"));
    it.0.write("npu.toml", example.unwrap().text);
    copy_folder(&data("samples/eltwise_mul"), &it.0.path("mul"));
    it.run("mul --dry-run").succeeds().mentions(&[
        "--target=aie2-",
        "--target=aie2p-",
        "-DTILE=1024",
    ]);
}

#[test]
fn its_options_remain() {
    let sandbox = Sandbox::new();
    for line in fs::read_to_string(stored("options.txt")).unwrap().lines() {
        let (command, options) = line.split_once(": ").unwrap();
        let help = sandbox.run(command.split(' ').chain(["--help"])).stdout;
        for option in options.split(' ') {
            let is_listed = help.split([' ', '\n', '[']).any(|it| it == option);
            assert!(is_listed, "`{command}` has lost {option}");
        }
    }
}

#[test]
fn the_keys_of_its_json_remain() {
    let it = Upgraded::new();
    for (file, arguments) in [
        ("build", "build"),
        ("cache", "cache stats"),
        ("check", "check"),
        ("inspect-artifact", &format!("inspect {RECORD}")),
        ("inspect-design", "inspect design.mlir"),
        (
            "run",
            "run --backend sim --device npu1 --in x=x.bin --expect y=y.bin",
        ),
    ] {
        let old = fs::read(stored(&format!("json/{file}.json"))).unwrap();
        let new = it.run(&format!("{arguments} --json")).succeeds().json();
        assert_has_the_keys(&new, &serde_json::from_slice(&old).unwrap(), file);
    }
}
