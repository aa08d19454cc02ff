//! Finds the streams, the PDIs and the relocations in an ELF.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use object::LittleEndian as Le;
use object::elf::{FileHeader32, SHT_DYNSYM, SHT_SYMTAB, SectionHeader32};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use object::read::{SectionIndex, SymbolIndex};

use super::pack::{COLUMNS_NOTE, DESCRIPTOR_ADDRESS, OS_ABI, PLAIN_ADDRESS};
use super::{Elf, FIRST_WRAPPED_BUFFER, Instance, Pdi, Place, Target};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::identify::{Kind, damaged};

const MAX_INSTANCES: usize = 4096;
const MAX_NAME_BYTES: usize = 1024;
/// Where the header has the OS ABI, and its version.
const OS_ABI_OFFSET: usize = 7;
const ABI_VERSION_OFFSET: usize = 8;

/// Why a file cannot be read.
type Damage = Box<dyn std::error::Error>;

impl Elf {
    /// `subject` names the file in messages.
    pub fn parse(subject: &str, file: &Arc<[u8]>) -> Result<Self> {
        match Kind::of(file) {
            Kind::Elf => {}
            other => return Err(other.refusal(subject, "an ELF file")),
        }
        if file.get(OS_ABI_OFFSET).is_some_and(|&it| it != OS_ABI) {
            let message = format!("{subject} is an ELF file, but has no control code for an NPU");
            return Err(Error::new(ErrorKind::Invalid, message)
                .note("it may be the program of a core or of the host")
                .help("use what aiecc writes for `--get-full-elf` or `--get-elf`"));
        }
        let read = || -> Result<Self, Damage> {
            let reader = Reader::new(file)?;
            let columns = reader.columns()?;
            Ok(Self {
                subject: subject.into(),
                file: Arc::clone(file),
                columns,
                instances: reader.instances(columns.map_or(FIRST_WRAPPED_BUFFER, |_| 0))?,
                pdis: reader.pdis()?,
            })
        };
        read().map_err(|why| damaged(subject, why))
    }
}

struct Reader<'a> {
    file: &'a [u8],
    table: SectionTable<'a, FileHeader32<Le>>,
    /// Each section's name, and its place in the file.
    sections: Vec<(&'a str, Range<usize>)>,
}

impl<'a> Reader<'a> {
    fn new(file: &'a [u8]) -> Result<Self, Damage> {
        let table = FileHeader32::<Le>::parse(file)?.sections(Le, file)?;
        let describe = |section: &'a SectionHeader32<Le>| -> Result<_, Damage> {
            let bytes = section.data(Le, file)?.len();
            let start = (section.sh_offset(Le) as usize).min(file.len());
            Ok((
                name(table.section_name(Le, section)?)?,
                start..start + bytes,
            ))
        };
        let sections: Vec<_> = table.iter().map(describe).collect::<Result<_, _>>()?;
        // This bounds all later work by the size of the file.
        if sections.iter().map(|it| it.1.len()).sum::<usize>() > file.len() {
            return Err("its sections overlap".into());
        }
        Ok(Self {
            file,
            table,
            sections,
        })
    }

    fn columns(&self) -> Result<Option<usize>, Damage> {
        let Some((_, section)) = self.table.section_by_name(Le, COLUMNS_NOTE.as_bytes()) else {
            return Ok(None);
        };
        let notes = section.notes(Le, self.file)?;
        let note = notes.map(|mut it| it.next()).transpose()?.flatten();
        let columns = note.and_then(|it| Some(u32::from_le_bytes(*it.desc().first_chunk()?)));
        match columns {
            Some(columns @ 1..=255) => Ok(Some(columns as usize)),
            _ => Err("its number of columns is impossible".into()),
        }
    }

    fn pdis(&self) -> Result<BTreeMap<u16, Pdi>, Damage> {
        let mut pdis = BTreeMap::new();
        for (name, range) in &self.sections {
            let Some(id) = pdi_id(name) else { continue };
            let (bytes, copies) = (range.clone(), 0);
            let first = pdis.entry(id).or_insert(Pdi { bytes, copies });
            first.copies += 1;
            if range.is_empty() || self.file[first.bytes.clone()] != self.file[range.clone()] {
                return Err(
                    format!("PDI {id} is empty, or is there twice with other bytes").into(),
                );
            }
        }
        Ok(pdis)
    }

    fn instances(&self, first_buffer: usize) -> Result<Vec<Instance>, Damage> {
        let (mut instances, mut owners) = (Vec::new(), BTreeMap::new());
        for (mut instance, members) in self.groups()? {
            for member in members {
                let (name, range) = self.sections.get(member).ok_or("a group is incomplete")?;
                if owners.insert(member, instances.len()).is_some() {
                    return Err("two groups share a section".into());
                }
                if name.starts_with(".ctrltext") {
                    instance.code = range.clone();
                } else if name.starts_with(".ctrldata") && !range.is_empty() {
                    instance.packets = Some(range.clone());
                }
            }
            if instance.code.is_empty() {
                return Err("it lacks control code".into());
            }
            instances.push(instance);
        }
        self.add_relocations(&mut instances, &owners, first_buffer)?;
        Ok(instances)
    }

    /// Each instance's names, with its sections. Without groups, the whole file is one.
    ///
    /// A group has a symbol with its instance's name. Where a symbol usually has its section, that
    /// one has the index of its kernel's symbol.
    fn groups(&self) -> Result<Vec<(Instance, Vec<usize>)>, Damage> {
        let symbols = self.table.symbols(Le, self.file, SHT_SYMTAB)?;
        let mut groups = Vec::new();
        for section in self.table.iter() {
            let Some((_, members)) = section.group(Le, self.file)? else {
                continue;
            };
            if groups.len() == MAX_INSTANCES {
                return Err(format!("it is over the limit of {MAX_INSTANCES} sequences").into());
            }
            let symbol = symbols.symbol(SymbolIndex(section.sh_info(Le) as usize))?;
            let kernel = symbols.symbol(SymbolIndex(symbol.st_shndx(Le).0.into()))?;
            let (kernel, buffers) = demangled(name(symbols.symbol_name(Le, kernel)?)?)
                .ok_or("a kernel's name is not mangled")?;
            let instance = Instance {
                kernel: kernel.into(),
                name: name(symbols.symbol_name(Le, symbol)?)?.into(),
                buffers,
                ..Instance::default()
            };
            groups.push((
                instance,
                members.iter().map(|it| it.get(Le) as usize).collect(),
            ));
        }
        if groups.is_empty() {
            groups.push((Instance::default(), (0..self.sections.len()).collect()));
        }
        Ok(groups)
    }

    /// `owners` has the instance of each section.
    fn add_relocations(
        &self,
        instances: &mut [Instance],
        owners: &BTreeMap<usize, usize>,
        first_buffer: usize,
    ) -> Result<(), Damage> {
        let symbols = self.table.symbols(Le, self.file, SHT_DYNSYM)?;
        let lists = self.table.iter().map(|it| it.rela(Le, self.file));
        let lists: Vec<Option<(_, SectionIndex)>> = lists.collect::<Result<_, _>>()?;
        for entry in lists.into_iter().flatten().flat_map(|it| it.0) {
            let symbol = symbols.symbol(SymbolIndex(entry.r_sym(Le) as usize))?;
            let section = usize::from(symbol.st_shndx(Le).0);
            let instance = &mut instances[*owners.get(&section).ok_or("a relocation is astray")?];
            let addend = entry.r_addend.get(Le).cast_unsigned();
            let (kind, addend) = match self.file[ABI_VERSION_OFFSET] {
                1 => (addend & 0xf, addend >> 4),
                _ => (entry.r_info.get(Le) & 0xff, addend),
            };
            let (name, (within, range)) = (
                name(symbols.symbol_name(Le, symbol)?)?,
                &self.sections[section],
            );
            let buffer = || name.parse::<usize>().ok()?.checked_sub(first_buffer);
            let target = match (kind, name) {
                _ if *range != instance.code => None,
                (DESCRIPTOR_ADDRESS, "control-packet") => Some(None),
                (DESCRIPTOR_ADDRESS, _) => buffer().map(|it| Some(Target::Buffer(it))),
                (PLAIN_ADDRESS, "scratch-pad-ctrl") => Some(Some(Target::Scratchpad)),
                (PLAIN_ADDRESS, _) => pdi_id(name).map(|it| Some(Target::Pdi(it))),
                _ => None,
            };
            let Some(target) = target else {
                let what = || format!("a relocation of type {kind} for `{name}` in `{within}`");
                instance.unsupported.get_or_insert_with(what);
                continue;
            };
            instance.places.push(Place {
                offset: entry.r_offset.get(Le) as usize,
                target,
                addend,
            });
        }
        for instance in instances {
            instance.places.sort_by_key(|it| it.offset);
        }
        Ok(())
    }
}

fn name(bytes: &[u8]) -> Result<&str, Damage> {
    match bytes.len() {
        ..=MAX_NAME_BYTES => Ok(str::from_utf8(bytes)?),
        _ => Err(format!("a name is over the limit of {MAX_NAME_BYTES} bytes").into()),
    }
}

fn pdi_id(name: &str) -> Option<u16> {
    name.strip_prefix(".pdi.")?.parse().ok()
}

/// `main` and its 3 pointers, from `_Z4mainPcPcPc`.
fn demangled(symbol: &str) -> Option<(&str, usize)> {
    let rest = symbol.strip_prefix("_Z")?;
    let (length, rest) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit())?);
    let (name, arguments) = rest.split_at_checked(length.parse().ok()?)?;
    Some((name, arguments.matches('P').count()))
}
