//! Reads the debugging information of an object that the host compiled.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use gimli::{AttributeValue, EndianSlice, LittleEndian, Reader as _, constants as dw};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};

/// Types nest no deeper in any real kernel, and a damaged object could make them go round.
pub(super) const MAX_DEPTH: usize = 32;

pub(super) type Reader<'a> = gimli::RelocateReader<EndianSlice<'a, LittleEndian>, &'a Relocations>;
pub(super) type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// What each relocated field refers to, by its offset. Every section of an object starts at 0, so
/// an address gets its section's index as its upper half.
#[derive(Debug, Default)]
pub(super) struct Relocations(HashMap<u64, u64>);

pub(super) fn section_of(address: u64) -> SectionIndex {
    SectionIndex((address >> 32) as usize)
}

impl Relocations {
    fn of(file: &object::File<'_>, section: &object::Section<'_, '_>) -> Self {
        let resolve = |(offset, relocation): (u64, object::Relocation)| {
            let RelocationTarget::Symbol(symbol) = relocation.target() else {
                return None;
            };
            let symbol = file.symbol_by_index(symbol).ok()?;
            let start = (symbol.section_index()?.0 as u64) << 32 | symbol.address();
            Some((offset, start.wrapping_add_signed(relocation.addend())))
        };
        Self(section.relocations().filter_map(resolve).collect())
    }
}

impl gimli::Relocate for &Relocations {
    fn relocate_address(&self, offset: usize, value: u64) -> gimli::Result<u64> {
        Ok(*self.0.get(&(offset as u64)).unwrap_or(&value))
    }

    fn relocate_offset(&self, offset: usize, value: usize) -> gimli::Result<usize> {
        let target = self.0.get(&(offset as u64));
        Ok(target.map_or(value, |&it| it as u32 as usize))
    }
}

/// Stops at the first unit that cannot be read.
pub(super) fn for_each_unit(
    file: &object::File<'_>,
    mut visit: impl FnMut(Unit<'_, '_>) -> Option<()>,
) -> Option<()> {
    let load = |id: gimli::SectionId| match file.section_by_name(id.name()) {
        Some(section) => {
            (section.uncompressed_data()).map(|data| (data, Relocations::of(file, &section)))
        }
        None => Ok((Cow::default(), Relocations::default())),
    };
    let sections = gimli::DwarfSections::load(load).ok()?;
    let dwarf = sections.borrow(|(data, relocations)| {
        Reader::new(EndianSlice::new(data, LittleEndian), relocations)
    });
    let mut headers = dwarf.units();
    while let Some(header) = headers.next().ok()? {
        visit(Unit(dwarf.unit(header).ok()?.unit_ref(&dwarf)))?;
    }
    Some(())
}

#[derive(Clone, Copy)]
pub(super) struct Unit<'u, 'a>(pub gimli::UnitRef<'u, Reader<'a>>);

impl<'a> Unit<'_, 'a> {
    /// The entry that an attribute refers to.
    pub fn follow(&self, entry: &Entry<'a>, attribute: dw::DwAt) -> Option<Entry<'a>> {
        match entry.attr_value(attribute)? {
            AttributeValue::UnitRef(offset) => self.0.entry(offset).ok(),
            _ => None,
        }
    }

    pub fn children(&self, entry: &Entry<'a>) -> Option<Vec<Entry<'a>>> {
        let mut tree = self.0.entries_tree(Some(entry.offset())).ok()?;
        let (mut nodes, mut children) = (tree.root().ok()?.children(), Vec::new());
        while let Some(node) = nodes.next().ok()? {
            children.push(node.entry().clone());
        }
        Some(children)
    }

    /// The file and the line that declare an entry.
    pub fn origin(&self, entry: &Entry<'a>) -> Option<(PathBuf, usize)> {
        let file = self.file(number(entry, dw::DW_AT_decl_file)?)?;
        Some((file, number(entry, dw::DW_AT_decl_line)? as usize))
    }

    pub fn file(&self, index: u64) -> Option<PathBuf> {
        let header = self.0.line_program.as_ref()?.header();
        let file = header.file(index)?;
        let folder = file.directory(header).and_then(|it| self.text(it));
        Some(PathBuf::from(folder.unwrap_or_default()).join(self.text(file.path_name())?))
    }

    pub fn name(&self, entry: &Entry<'a>) -> Option<String> {
        self.text(entry.attr_value(dw::DW_AT_name)?)
    }

    fn text(&self, value: AttributeValue<Reader<'a>>) -> Option<String> {
        let text = self.0.attr_string(value).ok()?;
        Some(text.to_string_lossy().ok()?.into_owned())
    }
}

/// An attribute that is a count, a line, or the index of a file.
pub(super) fn number(entry: &Entry<'_>, attribute: dw::DwAt) -> Option<u64> {
    match entry.attr_value(attribute)? {
        AttributeValue::FileIndex(index) => Some(index),
        other => other.udata_value(),
    }
}
