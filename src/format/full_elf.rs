//! The control code in a full ELF, which has one stream for each sequence of each device.

use object::Endianness;
use object::elf::FileHeader32;
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::read::{SectionIndex, SymbolIndex};

use super::control::{ControlCode, Instruction, patch_offset};
use crate::diagnostic::{Error, ErrorKind, Result};

/// The code of a sequence, as it would be beside an xclbin.
pub(crate) fn control_code_in(elf: &[u8], device: &str, sequence: &str) -> Result<ControlCode> {
    let invalid = |message| Error::new(ErrorKind::Invalid, message).help("build the design again");
    let stream = stream(elf, device, sequence)
        .map_err(|error| invalid(format!("the full ELF is damaged: {error}")))?
        .ok_or_else(|| {
            invalid(format!(
                "the full ELF has no code for `{device}:{sequence}`"
            ))
        })?;
    let stream = ControlCode::parse(stream)?;
    let mut code = stream.emptied();
    code.extend(stream.instructions().map(|mut instruction| {
        if let Instruction::Patch { buffer, offset, .. } = &mut instruction {
            *offset = patch_offset(*buffer, *offset);
        }
        instruction
    }));
    Ok(code)
}

/// A group of sections has a symbol with its sequence's name. Where a symbol usually has its section,
/// that one has the index of its device's symbol, whose name is mangled as a C++ function's.
fn stream<'e>(elf: &'e [u8], device: &str, sequence: &str) -> object::Result<Option<&'e [u8]>> {
    let header = FileHeader32::<Endianness>::parse(elf)?;
    let endian = header.endian()?;
    let sections = header.sections(endian, elf)?;
    let symbols = sections.symbols(endian, elf, object::elf::SHT_SYMTAB)?;
    let mangled = format!("_Z{}{device}", device.len());
    for group in sections.iter() {
        let Some((_, members)) = group.group(endian, elf)? else {
            continue;
        };
        let instance = symbols.symbol(SymbolIndex(group.sh_info(endian) as usize))?;
        let kernel = symbols.symbol(SymbolIndex(instance.st_shndx(endian).0.into()))?;
        if symbols.symbol_name(endian, instance)? != sequence.as_bytes()
            || !symbols
                .symbol_name(endian, kernel)?
                .starts_with(mangled.as_bytes())
        {
            continue;
        }
        for member in members {
            let section = sections.section(SectionIndex(member.get(endian) as usize))?;
            if sections
                .section_name(endian, section)?
                .starts_with(b".ctrltext")
            {
                return section.data(endian, elf).map(Some);
            }
        }
    }
    Ok(None)
}
