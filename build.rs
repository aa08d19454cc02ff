//! Lists the files of toolchain/sim, so that the crate can carry them, and says how to link the program.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const FOLDER: &str = "toolchain/sim";

fn main() -> io::Result<()> {
    link_at_a_fixed_address();
    list_simulator_files()
}

/// Relocating the program at every start is a quarter of the time of a cached build.
fn link_at_a_fixed_address() {
    let is_static = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|it| it.contains("crt-static"));
    if !is_static && env::var("TARGET").is_ok_and(|it| it == "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}

fn list_simulator_files() -> io::Result<()> {
    println!("cargo::rerun-if-changed={FOLDER}");
    let mut files = Vec::new();
    collect(Path::new(FOLDER), &mut files)?;
    files.sort();
    let entry = |path: &PathBuf| {
        let name = path.strip_prefix(FOLDER).unwrap_or(path);
        let full = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?})"#);
        format!("({name:?}, include_str!({full})),\n")
    };
    let entries: String = files.iter().map(entry).collect();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(out.join("simulator_files.rs"), format!("&[\n{entries}]"))
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            collect(&entry.path(), files)?;
        } else if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            files.push(entry.path());
        }
    }
    Ok(())
}
