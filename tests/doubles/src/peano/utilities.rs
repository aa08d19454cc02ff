//! llvm-objcopy and llvm-ar.

use std::collections::HashMap;
use std::fs;

use super::archive;
use super::elf::Object;
use crate::failure::{Result, fail};

/// Renames symbols in place, in an object or an archive.
pub fn objcopy(words: &[&str]) -> Result {
    let [flags @ .., path] = words else {
        fail!("llvm-objcopy: error: no input file specified");
    };
    let mut renames = HashMap::new();
    for flag in flags {
        let pair = flag.strip_prefix("--redefine-sym=");
        let Some((old, new)) = pair.and_then(|pair| pair.split_once('=')) else {
            fail!("llvm-objcopy: error: unknown argument '{flag}'");
        };
        renames.insert(old, new);
    }

    let file = fs::read(path)?;
    let mut members = archive::members(&file)?;
    for member in &mut members {
        let mut object = Object::parse(member)?;
        for symbol in &mut object.symbols {
            if let Some(&new) = renames.get(symbol.as_str()) {
                *symbol = new.into();
            }
        }
        *member = object.to_bytes();
    }
    let renamed = if archive::is_archive(&file) {
        archive::pack(&members)
    } else {
        members.remove(0)
    };
    Ok(fs::write(path, renamed)?)
}

/// Appends to an archive. With `L`, an archive among the inputs gives its members.
pub fn ar(words: &[&str]) -> Result {
    let [operation, path, inputs @ ..] = words else {
        fail!("llvm-ar: error: an archive name must be specified");
    };
    let mut members = Vec::new();
    if fs::exists(path)? {
        members = archive::members(&fs::read(path)?)?;
    }
    for input in inputs {
        let file = fs::read(input)?;
        if operation.contains('L') {
            members.extend(archive::members(&file)?);
        } else {
            members.push(file);
        }
    }
    Ok(fs::write(path, archive::pack(&members))?)
}
