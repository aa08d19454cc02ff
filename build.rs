//! Lists the files of toolchain/sim, so that the crate can carry them.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const FOLDER: &str = "toolchain/sim";

fn main() -> io::Result<()> {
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
