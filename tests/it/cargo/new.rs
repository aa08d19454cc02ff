//! `npu-build new`.

use crate::common::doubles::Doubles;
use crate::common::{Outcome, Sandbox};

fn bytes(words: impl Iterator<Item = i32>) -> Vec<u8> {
    words.flat_map(i32::to_le_bytes).collect()
}

#[test]
fn a_new_project_is_clean_and_builds_and_runs() {
    const FOLDER: &str = "café au \"lait\"";
    let sandbox = Sandbox::new();
    let made = sandbox.run(["new", FOLDER]).succeeds();
    made.mentions(&["cd 'café au \"lait\"' && npu-build run"]);
    let within = |mut command: std::process::Command| {
        Outcome::of(command.current_dir(sandbox.path(FOLDER))).succeeds()
    };
    assert_eq!(within(sandbox.command(["check"])).stderr, "");

    within(sandbox.command(["test"])).mentions(&["2 passed"]);
    within(sandbox.command(["inspect"])).mentions(&["transform"]);

    sandbox.write("x.bin", bytes(0..4096));
    sandbox.write("y.bin", bytes(1..4097));
    within(sandbox.command(["run", "--in", "x=../x.bin", "--expect", "y=../y.bin"]));
    // The double of Peano has no aie_api.
    let plain = "extern \"C\" void transform(const int *, int *, int) {}";
    sandbox.write(&format!("{FOLDER}/kernel.cc"), plain);
    let built = within(Doubles::new(&sandbox).command(&sandbox, ["--json"])).json();
    assert_eq!(built["artifacts"].as_array().unwrap().len(), 2);
}

#[test]
fn a_folder_that_exists_is_filled_but_no_file_is_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "mine");
    sandbox.write("src/main.rs", "mine");
    sandbox
        .run(["new", "--rust", "."])
        .exits(1)
        .mentions(&["main.rs` already exists"]);
    assert!(!sandbox.path("npu.toml").exists());

    let report = sandbox.run(["new", ".", "--json"]).succeeds().json();
    assert_eq!(report["files"].as_array().unwrap().len(), 5);
    assert_eq!(sandbox.read(".gitignore"), b"mine");
    assert!(String::from_utf8_lossy(&sandbox.read("npu.toml")).contains("[designs.project]"));
}

#[test]
fn a_name_that_cargo_would_refuse_is_refused_first() {
    let sandbox = Sandbox::new();
    for name in ["two words", "3d", "fn", "build", "npu-build", "std", ""] {
        sandbox.run(["new", "--rust", name]).exits(2);
    }
    sandbox
        .run(["new", "--rust", "demo", "--library", "nowhere"])
        .exits(2);
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn the_library_comes_from_where_it_is_told_to() {
    let sandbox = Sandbox::new();
    let folder = sandbox.write("a \"b\\c/Cargo.toml", "").with_file_name("");
    let folder = folder.canonicalize().unwrap();
    for (key, library) in [
        ("git", "https://example.org/npu"),
        ("path", folder.to_str().unwrap()),
    ] {
        let made = sandbox.run(["new", "--rust", key, "--library", library]);
        let says_where = made
            .succeeds()
            .stdout
            .contains(&format!("from `{library}`"));
        assert_eq!(says_where, key == "path");
        let text = String::from_utf8(sandbox.read(&format!("{key}/Cargo.toml"))).unwrap();
        let manifest: serde_json::Value = toml::from_str(&text).unwrap();
        for table in ["dependencies", "build-dependencies"] {
            assert_eq!(manifest[table]["npu-build"][key], library);
        }
    }
}
