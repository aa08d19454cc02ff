//! Writes a full ELF as `aiebu-asm -t aie2_config` does. Only its identity differs: that tool takes
//! an MD5 of the contents, and this a SHA-256.

use std::collections::{HashMap, HashSet};

use super::stream::{Stream, Target};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::control::{ControlCode, Instruction};
use crate::os::Digest;

pub(super) const OS_ABI: u8 = 0x45;
const ABI_VERSION: u8 = 0x21;
pub(super) const COLUMNS_NOTE: &str = ".note.xrt.configuration";
/// The types of relocation.
pub(super) const DESCRIPTOR_ADDRESS: u32 = 5;
pub(super) const PLAIN_ADDRESS: u32 = 8;

const MAX_KERNELS: usize = 4096;
const MAX_NAME_BYTES: usize = 256;
/// aiecc never declares fewer.
const MIN_BUFFERS: usize = 3;

/// The types of section.
const PROGBITS: u32 = 1;
const SYMTAB: u32 = 2;
const STRTAB: u32 = 3;
const RELA: u32 = 4;
const DYNAMIC: u32 = 6;
const NOTE: u32 = 7;
const DYNSYM: u32 = 11;
const GROUP: u32 = 17;
/// The indices of sections. The dynamic ones come after the first kernel's PDI and code.
const SECTION_NAMES: u32 = 1;
const NAMES: u32 = 2;
const SYMBOLS: u32 = 3;
const DYNAMIC_NAMES: u32 = 6;
const DYNAMIC_SYMBOLS: u32 = 7;
const RELOCATIONS: u32 = 8;
const DYNAMIC_TABLE: u32 = 9;
/// The bindings and types of symbols.
const GLOBAL_OBJECT: u32 = 0x11;
const WEAK_OBJECT: u32 = 0x21;
const WEAK_FUNCTION: u32 = 0x22;

const HEADER_BYTES: u32 = 52;
const SEGMENT_HEADER_BYTES: u32 = 32;
const SECTION_HEADER_BYTES: u32 = 40;

/// A design as it was built for an xclbin. It becomes a kernel with one instance, `sequence`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kernel<'a> {
    pub name: &'a str,
    pub pdi: &'a [u8],
    pub code: &'a ControlCode,
    pub buffers: usize,
}

/// A full ELF for a context of `columns`, in which each kernel first loads its own PDI.
///
/// A load resets the array, but the firmware skips that of the PDI which it loaded last. So a change
/// of kernel starts afresh and a repeat does not, as with the kernels of an xclbin.
pub(crate) fn pack(columns: usize, kernels: &[Kernel<'_>]) -> Result<Vec<u8>> {
    check(kernels)?;
    let mut file = File::new();
    for (id, kernel) in (1..).zip(kernels) {
        let code = kernel.code.after_loading(id).with_columns(columns);
        let named = |error: Error| error.note(format!("it is that of `{}`", kernel.name));
        file.add_kernel(id, kernel, &Stream::new(&code).map_err(named)?);
    }
    let loaded = file.sections.iter().filter(|it| it.kind == PROGBITS);
    let identity = Digest::of_parts(loaded.map(|it| &it.bytes));
    file.add_note(COLUMNS_NOTE, 6, &(columns as u32).to_le_bytes());
    file.add_note(".note.xrt.UID", 4, &identity.as_ref()[..16]);
    let relocations = file.section(RELOCATIONS).len() as u32;
    // DT_RELA and DT_RELASZ.
    put(
        file.section(DYNAMIC_TABLE),
        &[7, RELOCATIONS, 8, relocations],
    );
    Ok(file.into_bytes())
}

fn check(kernels: &[Kernel<'_>]) -> Result<()> {
    let refuse = |what: String| {
        let message = format!("a full ELF cannot hold {what}");
        Err(Error::new(ErrorKind::Unsupported, message))
    };
    if !(1..=MAX_KERNELS).contains(&kernels.len()) {
        return refuse(format!("{} kernels", kernels.len()));
    }
    let mut names = HashSet::new();
    for &Kernel { name, code, .. } in kernels {
        // In a symbol, the name follows its length. XRT parts it from the instance's at a colon.
        let is_plain = name.starts_with(|it: char| !it.is_ascii_digit())
            && !name.contains([':', '\0'])
            && name.len() <= MAX_NAME_BYTES;
        if !is_plain {
            return refuse(format!("a kernel called {name:?}"));
        } else if !names.insert(name) {
            return refuse(format!("two kernels called `{name}`"));
        } else if (code.instructions()).any(|it| matches!(it, Instruction::LoadPdi { .. })) {
            return refuse(format!("`{name}`, which loads PDIs of its own"));
        }
    }
    Ok(())
}

#[derive(Default)]
struct Section {
    /// An offset among the sections' names.
    name: u32,
    kind: u32,
    link: u32,
    info: u32,
    alignment: u32,
    entry_bytes: u32,
    bytes: Vec<u8>,
}

struct File {
    sections: Vec<Section>,
}

impl File {
    fn new() -> Self {
        let mut file = Self {
            sections: vec![Section::default()],
        };
        file.add(".shstrtab", STRTAB, 0, &[0]);
        file.add(".strtab", STRTAB, 0, &[0]);
        file.add(".symtab", SYMTAB, NAMES, &[0; 16]);
        file
    }

    fn section(&mut self, index: u32) -> &mut Vec<u8> {
        &mut self.sections[index as usize].bytes
    }

    /// Adds a section, and returns its index.
    fn add(&mut self, name: &str, kind: u32, link: u32, bytes: &[u8]) -> u32 {
        let index = self.sections.len() as u32;
        let (alignment, entry_bytes) = match kind {
            PROGBITS => (16, 0),
            GROUP => (16, 4),
            SYMTAB => (4, 16),
            DYNSYM => (8, 16),
            RELA => (8, 12),
            DYNAMIC => (8, 8),
            STRTAB => (u32::from(index == SECTION_NAMES), 0),
            _ => (1, 0),
        };
        self.sections.push(Section {
            name: 0,
            kind,
            link,
            info: matches!(kind, SYMTAB | DYNSYM).into(),
            alignment,
            entry_bytes,
            bytes: bytes.into(),
        });
        self.sections[index as usize].name = self.add_string(SECTION_NAMES, name);
        index
    }

    fn add_string(&mut self, table: u32, text: &str) -> u32 {
        let table = self.section(table);
        let offset = table.len() as u32;
        table.extend(text.bytes().chain([0]));
        offset
    }

    /// Adds a symbol to a table, and returns its index there.
    fn add_symbol(&mut self, table: u32, name: &str, size: u32, kind: u32, section: u32) -> u32 {
        let name = self.add_string(self.sections[table as usize].link, name);
        let table = self.section(table);
        put(table, &[name, 0, size, section << 16 | kind]);
        table.len() as u32 / 16 - 1
    }

    fn add_note(&mut self, name: &str, kind: u32, contents: &[u8]) {
        let mut note = Vec::new();
        put(&mut note, &[4, contents.len() as u32, kind]);
        self.add(name, NOTE, 0, &[&note[..], b"XRT\0", contents].concat());
    }

    fn add_kernel(&mut self, id: u16, kernel: &Kernel<'_>, stream: &Stream) {
        self.add(&format!(".pdi.{id}"), PROGBITS, 0, kernel.pdi);
        let code = self.add(&format!(".ctrltext.{}", id - 1), PROGBITS, 0, &[]);
        put(self.section(code), &stream.words);
        if id == 1 {
            self.add(".dynstr", STRTAB, 0, &[0]);
            self.add(".dynsym", DYNSYM, DYNAMIC_NAMES, &[0; 16]);
            self.add(".rela.dyn", RELA, DYNAMIC_SYMBOLS, &[]);
            self.add(".dynamic", DYNAMIC, DYNAMIC_NAMES, &[]);
        }
        let (mut symbols, mut buffers) = (HashMap::new(), kernel.buffers.max(MIN_BUFFERS));
        for it in &stream.relocations {
            let (name, kind) = match it.target {
                Target::Buffer(index) => {
                    buffers = buffers.max(index + 1);
                    (index.to_string(), DESCRIPTOR_ADDRESS)
                }
                Target::Pdi(id) => (format!(".pdi.{id}"), PLAIN_ADDRESS),
                Target::Scratchpad => ("scratch-pad-ctrl".into(), PLAIN_ADDRESS),
            };
            let add = || self.add_symbol(DYNAMIC_SYMBOLS, &name, it.bytes, GLOBAL_OBJECT, code);
            let symbol = *symbols.entry((it.target, it.bytes)).or_insert_with(add);
            let entry = [4 * it.word as u32, symbol << 8 | kind, it.addend];
            put(self.section(RELOCATIONS), &entry);
        }
        let (name, pointers) = (kernel.name, "Pc".repeat(buffers));
        let mangled = format!("_Z{}{name}{pointers}", name.len());
        let function = self.add_symbol(SYMBOLS, &mangled, 0, WEAK_FUNCTION, 0);
        let instance = self.add_symbol(SYMBOLS, "sequence", 0, WEAK_OBJECT, function);
        let group = self.add(&format!(".group.{}", id - 1), GROUP, SYMBOLS, &[]);
        // GRP_COMDAT, and the members.
        put(self.section(group), &[1, code]);
        self.sections[group as usize].info = instance;
    }

    /// Each PDI and stream is a segment too. They come first, and then the other sections.
    fn into_bytes(self) -> Vec<u8> {
        let numbered = self.sections.iter().enumerate().skip(1);
        let (loaded, others): (Vec<_>, Vec<_>) = numbered.partition(|it| it.1.kind == PROGBITS);
        let segments = 1 + loaded.len() as u32;
        let table = segments * SEGMENT_HEADER_BYTES;
        let first = (HEADER_BYTES + table).next_multiple_of(16);
        let mut segment_headers = vec![[6, HEADER_BYTES, 0, 0, table, table, 4, 0]];
        let mut section_headers = vec![[0; 10]; self.sections.len()];
        let mut bytes = vec![0; first as usize];
        for (index, it) in loaded.into_iter().chain(others) {
            bytes.resize(
                bytes.len().next_multiple_of(it.alignment.max(1) as usize),
                0,
            );
            let (offset, size) = (bytes.len() as u32, it.bytes.len() as u32);
            bytes.extend(&it.bytes);
            let (mut flags, mut address) = (0, 0);
            if it.kind == PROGBITS {
                // Allocated and executable; a segment to load, readable and executable.
                (flags, address) = (6, offset - first);
                segment_headers.push([1, offset, address, 0, size, size, 5, it.alignment]);
            }
            let Section {
                name,
                kind,
                link,
                info,
                ..
            } = *it;
            let (alignment, entry) = (it.alignment, it.entry_bytes);
            section_headers[index] = [
                name, kind, flags, address, offset, size, link, info, alignment, entry,
            ];
        }
        bytes.resize((bytes.len() + 1).next_multiple_of(16), 0);

        // 32 bits, little-endian, version 1; executable, for machine 1.
        let mut head = [&b"\x7fELF\x01\x01\x01"[..], &[OS_ABI, ABI_VERSION], &[0; 7]].concat();
        put(
            &mut head,
            &[1 << 16 | 2, 1, 0, HEADER_BYTES, bytes.len() as u32, 0],
        );
        let sizes = [
            [HEADER_BYTES, SEGMENT_HEADER_BYTES],
            [segments, SECTION_HEADER_BYTES],
            [self.sections.len() as u32, SECTION_NAMES],
        ];
        put(&mut head, &sizes.map(|[low, high]| high << 16 | low));
        put(&mut head, segment_headers.as_flattened());
        bytes[..head.len()].copy_from_slice(&head);
        put(&mut bytes, section_headers.as_flattened());
        bytes
    }
}

fn put(bytes: &mut Vec<u8>, words: &[u32]) {
    bytes.extend(words.iter().flat_map(|it| it.to_le_bytes()));
}
