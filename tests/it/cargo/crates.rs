//! Real crates, built by Cargo. They share one target folder, so npu-build is compiled once as a
//! build-dependency and once with the simulator.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use walkdir::WalkDir;

use crate::common::doubles::Doubles;
use crate::common::{Outcome, Sandbox, copy_folder, data, repository};
use crate::docs::blocks;
use crate::first_release;
use crate::mock::Machine;

fn target_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("crates")
}

/// Cargo in the sandbox, with the user's Rust and none of their NPU tools.
fn cargo(sandbox: &Sandbox, arguments: &str) -> Command {
    if !sandbox.path("Cargo.lock").exists() {
        sandbox.write("Cargo.lock", fs::read(repository("Cargo.lock")).unwrap());
    }
    let (program, model) = (Path::new(env!("CARGO")), sandbox.command([""]));
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let mut cargo = Command::new(program);
    cargo.arg("--offline").args(arguments.split(' '));
    cargo.current_dir(sandbox.path("")).env_clear();
    cargo.envs(model.get_envs().filter_map(|(name, it)| Some((name, it?))));
    cargo.env(
        "CARGO_HOME",
        home.unwrap_or_else(|| env::home_dir().unwrap().join(".cargo")),
    );
    cargo.env("RUSTC", program.with_file_name("rustc"));
    cargo.env("RUSTDOC", program.with_file_name("rustdoc"));
    cargo.env("CARGO_TARGET_DIR", target_folder());
    // Without debugging information, build scripts and the crate share their dependencies.
    cargo
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env("CARGO_INCREMENTAL", "0");
    cargo.env("NPU_BUILD_BACKEND", "sim");
    cargo
}

fn run(sandbox: &Sandbox, arguments: &str) -> Outcome {
    Outcome::of(&mut cargo(sandbox, arguments))
}

fn edit(sandbox: &Sandbox, file: &str, from: &str, to: &str) {
    let text = String::from_utf8(sandbox.read(file)).unwrap();
    assert!(text.contains(from), "no `{from}` in {file}");
    sandbox.write(file, text.replace(from, to));
}

/// A copy of examples/brighten. Crates that share a target folder need names of their own.
fn example(package: &str) -> Sandbox {
    let (sandbox, folder) = (Sandbox::new(), repository("examples/brighten"));
    let is_source = |name: &std::ffi::OsStr| name != "target" && name != "Cargo.lock";
    for entry in WalkDir::new(&folder)
        .into_iter()
        .filter_entry(|it| is_source(it.file_name()))
    {
        let path = entry.unwrap().into_path();
        if path.is_file() {
            let name = path.strip_prefix(&folder).unwrap().to_str().unwrap();
            sandbox.write(name, fs::read(&path).unwrap());
        }
    }
    edit(
        &sandbox,
        "Cargo.toml",
        "\"../..\"",
        &format!("{:?}", repository("")),
    );
    let names = format!("name = \"{package}\"");
    edit(&sandbox, "Cargo.toml", "name = \"brighten\"", &names);
    edit(
        &sandbox,
        "Cargo.toml",
        "[workspace]",
        "[workspace]\n[lib]\nname = \"brighten\"",
    );
    sandbox
}

#[test]
fn the_example_passes_its_tests_and_is_rebuilt_only_after_an_edit() {
    let sandbox = example("edited");
    let test = || run(&sandbox, "test --verbose --test brighten");
    let script_ran = |outcome: &Outcome| {
        let is_script =
            |line: &str| line.contains("/edited-") && line.ends_with("build-script-build`");
        outcome.stderr.lines().any(is_script)
    };
    let first = test()
        .succeeds()
        .mentions(&["2 passed", "only on the simulator"]);
    assert!(script_ran(&first), "{}", first.stderr);
    assert!(
        !first.stderr.contains("`edited` (lib) generated"),
        "{}",
        first.stderr
    );

    let second = test().succeeds().mentions(&["Fresh edited"]);
    assert!(!script_ran(&second), "{}", second.stderr);

    edit(&sandbox, "npu/gain.h", "24", "32");
    let third = test().exits(101).mentions(&["for a pixel of 1", "left: 2"]);
    assert!(script_ran(&third), "{}", third.stderr);
}

#[test]
fn wrong_arguments_do_not_compile() {
    let sandbox = example("misused");
    sandbox.write(
        "tests/wrong.rs",
        "use brighten::gain::{Args, Program};
        use npu_build::Buffer;
        fn wrong(program: &Program, bytes: Buffer<u8>, mut words: Buffer<i32>) {
            program.run(Args { dark: &bytes, bright: &mut words });
            program.start(Args { dark: &bytes, bright: &bytes });
            program.run(Args { dark: &bytes });
        }",
    );
    run(&sandbox, "test --no-run --test wrong")
        .exits(101)
        .mentions(&[
            "From<&mut Buffer<i32>>` is not satisfied",
            "From<&Buffer<u8>>` is not satisfied",
            "missing field `bright`",
        ]);
}

#[test]
fn a_buffer_longer_than_the_design_takes_is_refused() {
    let sandbox = example("oversized");
    sandbox.write(
        "tests/long.rs",
        "use brighten::gain::{Args, BRIGHT_LEN, DARK_LEN, load};
        #[test]
        fn long() -> npu_build::Result<()> {
            let session = npu_build::Session::simulator();
            let (mut dark, mut bright) = (session.alloc(DARK_LEN + 4)?, session.alloc(BRIGHT_LEN)?);
            let (program, mut bright) = (load(&session)?, bright.slice_mut(..));
            program.run(Args { dark: dark.slice(4..), bright: bright.reborrow() })?;
            program.run(Args { dark: &mut dark, bright }).map(drop)
        }",
    );
    run(&sandbox, "test --test long")
        .exits(101)
        .mentions(&["argument `dark` has", "pass `slice(.."]);
}

#[test]
fn bindings_compile_and_run_for_scalars_fused_designs_and_awkward_names() {
    let sandbox = example("awkward");
    sandbox.write("counted.mlir", fs::read(data("sim/counted.mlir")).unwrap());
    let design = "[designs.'2 \"Words\"']\nfile = 'counted.mlir'\nargs = ['in', 'Self', 'args']\n";
    let fused = "[designs.eight]\nfile = 'counted.mlir'\nvalues = { count = 8 }\n\
                 [designs.any]\nfile = 'counted.mlir'\n[fuse]\npair = ['eight', 'any']\n";
    edit(
        &sandbox,
        "npu.toml",
        "[designs.gain]",
        &format!("{design}{fused}[designs.gain]"),
    );
    sandbox.write(
        "tests/awkward.rs",
        "#![deny(warnings)]
        npu_build::include_design!(#[cfg(test)] pub(crate) design2_words);
        npu_build::include_design!(pair);
        #[test]
        fn copies() -> npu_build::Result<()> {
            let session = npu_build::Session::simulator();
            let mut program = design2_words::load(&session)?;
            program.set_timeout(None);
            let x = session.upload(&[7; design2_words::IN_LEN])?;
            let mut y = session.alloc(design2_words::SELF_LEN)?;
            program.run(design2_words::Args { in_: &x, self_: &mut y, args: 4 })?;
            assert_eq!(y.read()?[3..5], [7, 0]);

            let (mut chain, mut z) = (npu_build::Chain::new(), session.alloc(pair::any::Y_LEN)?);
            pair::eight::load(&session)?.append_to(&mut chain, pair::eight::Args { x: &x, y: &mut y })?;
            pair::any::load(&session)?.append_to(&mut chain, pair::any::Args { x: &y, y: &mut z, count: 12 })?;
            chain.run()?;
            assert_eq!(z.read()?[7..9], [7, 0]);
            Ok(())
        }",
    );
    run(&sandbox, "test --test awkward")
        .succeeds()
        .mentions(&["1 passed"]);
}

#[test]
fn one_binary_loads_the_build_that_fits_each_npu() {
    let sandbox = example("shipped");
    edit(
        &sandbox,
        "build.rs",
        ".simulator(true)",
        ".prebuilt(\"prebuilt\")",
    );
    Doubles::new(&sandbox)
        .run(&sandbox, ["-o", "prebuilt"])
        .succeeds();
    sandbox.write(
        "examples/load.rs",
        "fn main() -> npu_build::Result<()> {
            let program = brighten::gain::load(&npu_build::Session::auto()?)?;
            Ok(println!(\"{:?}\", program.control_code().unwrap().generation()))
        }",
    );
    let load_on = |orders: Option<&str>| {
        run(&sandbox, "build --example load").succeeds();
        let mut load = Command::new(target_folder().join("debug/examples/load"));
        let machine = orders.map(Machine::new);
        match &machine {
            Some(machine) => machine.host(&mut load).env("NPU_BUILD_BACKEND", "npu"),
            None => load.env("NPU_BUILD_BACKEND", "sim"),
        };
        Outcome::of(&mut load)
    };
    load_on(Some("npu1")).succeeds().mentions(&["Npu1"]);
    load_on(Some("")).succeeds().mentions(&["Npu2"]);
    load_on(None)
        .exits(1)
        .mentions(&["not built for the simulator", ".simulator(true)"]);

    edit(&sandbox, "npu.toml", "\"npu1\", ", "");
    load_on(Some("npu1"))
        .exits(1)
        .mentions(&["this NPU, only for npu2"]);
}

#[test]
fn a_new_crate_runs_and_passes_its_test() {
    let outer = Sandbox::new();
    outer.run(["new", "--rust", "my-kernel"]).succeeds();
    let sandbox = Sandbox::new();
    fs::rename(outer.path("my-kernel"), sandbox.path("")).unwrap();
    let ran = run(&sandbox, "run").succeeds();
    assert_eq!(ran.stdout, "[0, 1, 2, 3] -> [1, 2, 3, 4] (simulator)\n");
    assert!(!ran.stderr.contains("`my-kernel` (bin"), "{}", ran.stderr);
    run(&sandbox, "test").succeeds().mentions(&["1 passed"]);
}

#[test]
fn the_first_releases_new_crate_and_the_examples_of_its_manual_work() {
    let (sandbox, manual) = (Sandbox::new(), first_release::manual());
    sandbox.copy(&first_release::stored("demo"));
    sandbox.write("Cargo.toml", sandbox.read("Cargo.toml.in"));
    let origin = "git = \"https://example.com/npu-build\"";
    let library = format!("path = {:?}", repository(""));
    edit(&sandbox, "Cargo.toml", origin, &library);

    // The examples expect a second design, in a folder of its own.
    copy_folder(&data("samples/eltwise_mul"), &sandbox.path("mul"));
    let mul = "[designs.mul]\nfile = 'mul/design.mlir'\nkernels = 'mul/mul.cc'\n\
               devices = 'npu2'\nargs = ['a', 'b', 'c']\n[designs.demo]";
    edit(&sandbox, "npu.toml", "[designs.demo]", mul);
    let example = |words| {
        let found = blocks(&manual).find(|it| it.text.contains(words));
        found.expect(words).text
    };
    sandbox.write("src/lib.rs", example("fn multiply"));
    sandbox.write("src/bin/library.rs", example("Session::auto"));
    for name in ["ways", "with_factor"] {
        let compiled_only = format!("{}fn main() {{}}", example(name));
        sandbox.write(&format!("src/bin/{name}.rs"), compiled_only);
    }
    let caller = "fn main() {
        let (session, a) = (npu_build::Session::simulator(), [npu_build::bf16::from_f32(1.5); 4096]);
        println!(\"{}\", demo::multiply(&session, &a, &a).unwrap()[4095]);
    }";
    sandbox.write("src/bin/multiply.rs", caller);

    run(&sandbox, "build").succeeds();
    let printed = |name| {
        let mut program = cargo(&sandbox, &format!("run --bin {name}"));
        let outcome = Outcome::of(program.current_dir(sandbox.path("mul")));
        outcome.succeeds().stdout
    };
    assert_eq!(
        printed("demo"),
        "[0, 1, 2, 3] -> [1, 2, 3, 4] (simulator)\n"
    );
    assert_eq!(printed("library"), "[3.0, 3.0, 3.0, 3.0]\n");
    assert_eq!(printed("multiply"), "2.25\n");
}

#[test]
fn the_build_dependency_is_small() {
    let sandbox = example("counted");
    let arguments = "tree --package npu-build --edges normal,build --prefix none --format {p}";
    edit(&sandbox, "Cargo.toml", ", features = [\"sim\"]", "");
    let tree = run(&sandbox, arguments).succeeds().stdout;
    let names = tree.lines().filter_map(|line| line.split(' ').next());
    let names = std::collections::BTreeSet::from_iter(names);
    assert!(
        (20..=65).contains(&names.len()),
        "{}: {names:?}",
        names.len()
    );
    for name in ["clap", "indicatif", "tokio", "futures-core", "corosensei"] {
        assert!(!names.contains(name), "{name}");
    }
}
