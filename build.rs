//! Prepares what the crate embeds from toolchain/, and hashes the sources for cache keys.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const FOLDER: &str = "toolchain/sim";

fn main() -> io::Result<()> {
    link_at_a_fixed_address();
    hash_sources("NPU_BUILD_SOURCES", "src")?;
    hash_sources("NPU_BUILD_HOST_COMPILER_SOURCES", "src/tools")?;
    if cfg!(feature = "cli") {
        watch("toolchain/exec")?;
        compile("device", "-shared -fPIC -fvisibility=hidden -pthread -ldl")?;
        compile("drop_in", "")?;
    }
    list_simulator_files()
}

/// Compiles one of the programs that `exec` embeds, with the compiler that links Rust's too.
fn compile(name: &str, flags: &str) -> io::Result<()> {
    // Programs pass null to functions that are declared never to get it.
    const COMMON: &str =
        "-O2 -s -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -fno-delete-null-pointer-checks";
    let mut compiler = Command::new("cc");
    compiler.arg(format!("toolchain/exec/{name}.c"));
    compiler.args([COMMON, flags].into_iter().flat_map(str::split_whitespace));
    match compiler.arg("-o").arg(output(name)).status()?.success() {
        true => Ok(()),
        false => Err(io::Error::other(format!("{compiler:?} failed"))),
    }
}

fn output(name: &str) -> PathBuf {
    Path::new(&env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join(name)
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
    fs::write(output("simulator_files.rs"), format!("&[\n{entries}]"))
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
