//! Lists the files of toolchain/sim for the crate to embed, and hashes the sources for cache keys.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const FOLDER: &str = "toolchain/sim";

fn main() -> io::Result<()> {
    link_at_a_fixed_address();
    hash_sources("NPU_BUILD_SOURCES", "src")?;
    hash_sources("NPU_BUILD_HOST_COMPILER_SOURCES", "src/tools/host")?;
    list_simulator_files()
}

/// Sets `variable` to a hash of `folder`. The crate's version is the same at many commits.
fn hash_sources(variable: &str, folder: &str) -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for path in watch(folder)? {
        fs::read(path)?.hash(&mut hasher);
    }
    println!("cargo::rustc-env={variable}={:016x}", hasher.finish());
    Ok(())
}

/// The files below `folder`, in order. Cargo runs this script again when they change.
fn watch(folder: &str) -> io::Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={folder}");
    let mut files = Vec::new();
    collect(Path::new(folder), &mut files)?;
    files.sort();
    Ok(files)
}

/// Relocating the program at every start is a quarter of the time of a cached build.
fn link_at_a_fixed_address() {
    let is_static = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|it| it.contains("crt-static"));
    if !is_static && env::var("TARGET").is_ok_and(|it| it == "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}

fn list_simulator_files() -> io::Result<()> {
    let files = watch(FOLDER)?;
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
