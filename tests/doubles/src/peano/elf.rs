//! AIE objects, as far as names go: a header, global symbols, and a digest for code.

use object::elf::{self, FileFlags, FileHeader32, Machine, SectionHeader32, Sym32};
use object::elf::{SymbolInfo, SymbolSection};
use object::pod::{self, Pod, bytes_of, bytes_of_slice};
use object::read::elf::ElfFile32;
use object::{LittleEndian as LE, Object as _, ObjectSection, ObjectSymbol};

use crate::failure::{Result, fail};
use crate::salt::Digest;

const EM_AIE: Machine = Machine(264);

// The indices of the sections. ELF reserves 0.
const TEXT: u16 = 1;
const STRINGS: u16 = 3;

/// Each has the value of its `e_flags`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Architecture {
    Aie2 = 2,
    Aie2p = 3,
}

pub struct Object {
    pub architecture: Architecture,
    pub code: Digest,
    pub symbols: Vec<String>,
}

impl Object {
    /// Takes only what [`Self::to_bytes`] has made.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let file = ElfFile32::<LE>::parse(bytes)?;
        let header = file.elf_header();
        let architecture = match (header.e_machine.get(LE), header.e_flags.get(LE)) {
            (EM_AIE, FileFlags(2)) => Architecture::Aie2,
            (EM_AIE, FileFlags(3)) => Architecture::Aie2p,
            _ => fail!("doubles: not an AIE object"),
        };
        let text = file.section_by_index(object::SectionIndex(TEXT.into()))?;
        let Ok(code) = text.data()?.try_into() else {
            fail!("doubles: not an object from the double of Peano");
        };
        let symbols = file.symbols().map(|symbol| Ok(symbol.name()?.into()));
        Ok(Self {
            architecture,
            code,
            symbols: symbols.collect::<Result<_>>()?,
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut strings = vec![0];
        let mut intern = |name: &str| {
            let offset = strings.len() as u32;
            strings.extend(name.bytes().chain([0]));
            offset
        };
        let [text, symtab, strtab] = [".text", ".symtab", ".strtab"].map(&mut intern);
        let mut symbols = vec![zeroed()];
        symbols.extend(self.symbols.iter().map(|name| function(intern(name))));

        let mut body = Vec::new();
        let mut sections = vec![zeroed()];
        for (name, kind, data) in [
            (text, elf::SHT_PROGBITS, &self.code[..]),
            (symtab, elf::SHT_SYMTAB, bytes_of_slice(&symbols)),
            (strtab, elf::SHT_STRTAB, &strings),
        ] {
            sections.push(section(name, kind, after_header(&body), data));
            body.extend(data);
            body.resize(body.len().next_multiple_of(4), 0);
        }
        let header = self.header(after_header(&body));
        [bytes_of(&header), &body, bytes_of_slice(&sections)].concat()
    }

    fn header(&self, sections_offset: u32) -> FileHeader32<LE> {
        let mut header: FileHeader32<LE> = zeroed();
        header.e_ident.magic = elf::ELFMAG;
        header.e_ident.class = elf::ELFCLASS32;
        header.e_ident.data = elf::ELFDATA2LSB;
        header.e_ident.version = elf::EV_CURRENT;
        header.e_type.set(LE, elf::ET_REL);
        header.e_machine.set(LE, EM_AIE);
        header.e_version.set(LE, 1);
        header.e_shoff.set(LE, sections_offset);
        header.e_flags.set(LE, FileFlags(self.architecture as u32));
        header.e_ehsize.set(LE, size::<FileHeader32<LE>>());
        header.e_shentsize.set(LE, size::<SectionHeader32<LE>>());
        header.e_shnum.set(LE, STRINGS + 1);
        header.e_shstrndx.set(LE, SymbolSection(STRINGS));
        header
    }
}

fn function(name: u32) -> Sym32<LE> {
    let mut symbol: Sym32<LE> = zeroed();
    symbol.st_name.set(LE, name);
    symbol.st_info = SymbolInfo::new(elf::STB_GLOBAL, elf::STT_FUNC);
    symbol.st_shndx.set(LE, SymbolSection(TEXT));
    symbol
}

fn section(name: u32, kind: elf::SectionType, offset: u32, data: &[u8]) -> SectionHeader32<LE> {
    let mut section: SectionHeader32<LE> = zeroed();
    section.sh_name.set(LE, name);
    section.sh_type.set(LE, kind);
    section.sh_offset.set(LE, offset);
    section.sh_size.set(LE, data.len() as u32);
    section.sh_addralign.set(LE, 4);
    if kind == elf::SHT_SYMTAB {
        let first_global = 1;
        section.sh_info.set(LE, first_global);
        section.sh_link.set(LE, STRINGS.into());
        section.sh_entsize.set(LE, size::<Sym32<LE>>().into());
    }
    section
}

/// The offset in the file at which `body` ends.
fn after_header(body: &[u8]) -> u32 {
    (size_of::<FileHeader32<LE>>() + body.len()) as u32
}

fn size<T>() -> u16 {
    size_of::<T>() as u16
}

fn zeroed<T: Pod>() -> T {
    let zeros = vec![0; size_of::<T>()];
    *pod::from_bytes(&zeros).expect("the size is its own").0
}
