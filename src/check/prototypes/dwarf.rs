//! Reads functions' types from the debugging information of an object that the host compiled.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use gimli::{AttributeValue, EndianSlice, LittleEndian, Reader as _, UnitOffset, constants as dw};
use object::{Object, ObjectSection};

use super::{Class, Definition, Spelled};

/// Types nest no deeper in any real kernel, and a damaged object could make them go round.
const MAX_DEPTH: usize = 32;

type Reader<'a> = gimli::RelocateReader<EndianSlice<'a, LittleEndian>, &'a Relocations>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

#[derive(Debug, Default)]
struct Relocations(object::read::RelocationMap);

impl gimli::Relocate for &Relocations {
    fn relocate_address(&self, offset: usize, value: u64) -> gimli::Result<u64> {
        Ok(self.0.relocate(offset as u64, value))
    }

    fn relocate_offset(&self, offset: usize, value: usize) -> gimli::Result<usize> {
        Ok(self.0.relocate(offset as u64, value as u64) as usize)
    }
}

/// The functions with C linkage that an object defines, by name; as many as can be read.
pub(crate) fn definitions(object: &[u8]) -> HashMap<String, Definition> {
    let mut found = HashMap::new();
    let _ = read(object, &mut found);
    found
}

fn read(object: &[u8], found: &mut HashMap<String, Definition>) -> Option<()> {
    let file = object::File::parse(object).ok()?;
    let load = |id: gimli::SectionId| {
        let Some(section) = file.section_by_name(id.name()) else {
            return Ok((Cow::default(), Relocations::default()));
        };
        let relocations = Relocations(section.relocation_map().unwrap_or_default());
        section.uncompressed_data().map(|data| (data, relocations))
    };
    let sections = gimli::DwarfSections::load(load).ok()?;
    let dwarf = sections.borrow(|(data, relocations)| {
        Reader::new(EndianSlice::new(data, LittleEndian), relocations)
    });

    let mut headers = dwarf.units();
    while let Some(header) = headers.next().ok()? {
        let unit = dwarf.unit(header).ok()?;
        let unit = Unit(unit.unit_ref(&dwarf));
        let mut entries = unit.0.entries();
        while let Some(entry) = entries.next_dfs().ok()? {
            // What is defined in a namespace refers to a declaration there.
            let declaration = match entry.attr_value(dw::DW_AT_specification) {
                Some(AttributeValue::UnitRef(offset)) => unit.0.entry(offset).ok(),
                _ => None,
            };
            let is_defined = entry.attr_value(dw::DW_AT_declaration).is_none();
            let entry = declaration.as_ref().unwrap_or(entry);
            let has = |attribute| entry.attr_value(attribute).is_some();
            let is_plain = has(dw::DW_AT_external) && !has(dw::DW_AT_linkage_name) && is_defined;
            if entry.tag() == dw::DW_TAG_subprogram
                && is_plain
                && let Some(definition) = unit.definition(entry)
            {
                found.insert(definition.name.clone(), definition);
            }
        }
    }
    Some(())
}

struct Unit<'u, 'a>(gimli::UnitRef<'u, Reader<'a>>);

impl<'a> Unit<'_, 'a> {
    fn definition(&self, function: &Entry<'a>) -> Option<Definition> {
        let mut parameters = Vec::new();
        let mut tree = self.0.entries_tree(Some(function.offset())).ok()?;
        let mut children = tree.root().ok()?.children();
        while let Some(child) = children.next().ok()? {
            match child.entry().tag() {
                dw::DW_TAG_formal_parameter => parameters.push(self.type_of(child.entry(), 0)?),
                // `...` takes anything.
                dw::DW_TAG_unspecified_parameters => return None,
                _ => {}
            }
        }
        Some(Definition {
            name: self.name(function)?,
            result: self.type_of(function, 0)?,
            parameters,
            origin: self.origin(function),
        })
    }

    fn origin(&self, entry: &Entry<'a>) -> Option<(String, usize)> {
        let AttributeValue::FileIndex(index) = entry.attr_value(dw::DW_AT_decl_file)? else {
            return None;
        };
        let header = self.0.line_program.as_ref()?.header();
        let file = header.file(index)?;
        let folder = file.directory(header).and_then(|it| self.text(it));
        let path = PathBuf::from(folder.unwrap_or_default()).join(self.text(file.path_name())?);
        let line = entry.attr_value(dw::DW_AT_decl_line)?.udata_value()?;
        Some((path.display().to_string(), line as usize))
    }

    /// The type that an entry has, or is made from.
    fn type_of(&self, entry: &Entry<'a>, depth: usize) -> Option<Spelled> {
        match entry.attr_value(dw::DW_AT_type) {
            None => Some(Spelled {
                text: "void".into(),
                class: Class::Nothing,
                pointee: Class::Nothing,
            }),
            Some(AttributeValue::UnitRef(offset)) if depth < MAX_DEPTH => {
                self.spell(offset, depth + 1)
            }
            Some(_) => None,
        }
    }

    fn spell(&self, offset: UnitOffset, depth: usize) -> Option<Spelled> {
        let entry = &self.0.entry(offset).ok()?;
        let name = self.name(entry).unwrap_or_default();
        let inner = || self.type_of(entry, depth);
        let bytes = entry
            .attr_value(dw::DW_AT_byte_size)
            .and_then(|it| it.udata_value());
        let bits = 8 * bytes.unwrap_or(0) as u32;
        let (text, class) = match entry.tag() {
            dw::DW_TAG_pointer_type => return Some(pointer(inner()?, '*')),
            dw::DW_TAG_reference_type => return Some(pointer(inner()?, '&')),
            dw::DW_TAG_const_type => {
                return inner().map(|it| match it.text.ends_with('*') {
                    true => it,
                    false => Spelled {
                        text: format!("const {}", it.text),
                        ..it
                    },
                });
            }
            dw::DW_TAG_restrict_type | dw::DW_TAG_volatile_type => return inner(),
            dw::DW_TAG_typedef if name.contains("64_t") || name.ends_with("max_t") => {
                (name, Class::Integer { bits: 64 })
            }
            dw::DW_TAG_typedef => {
                return Some(Spelled {
                    text: name,
                    ..inner()?
                });
            }
            dw::DW_TAG_enumeration_type => (name, Class::Integer { bits }),
            dw::DW_TAG_base_type => {
                let class = match entry.attr_value(dw::DW_AT_encoding)? {
                    AttributeValue::Encoding(dw::DW_ATE_float) => Class::Float { bits },
                    // A `long` has 32 bits on the device.
                    _ if name.matches("long").count() == 1 => Class::Integer { bits: 32 },
                    _ => Class::Integer { bits },
                };
                (name, class)
            }
            // The simulator's headers make a class of it.
            _ if name == "bfloat16" => (name, Class::Float { bits: 16 }),
            _ => (name, Class::Other),
        };
        Some(Spelled {
            text,
            class,
            pointee: Class::Nothing,
        })
    }

    fn name(&self, entry: &Entry<'a>) -> Option<String> {
        self.text(entry.attr_value(dw::DW_AT_name)?)
    }

    fn text(&self, value: AttributeValue<Reader<'a>>) -> Option<String> {
        Some(
            self.0
                .attr_string(value)
                .ok()?
                .to_string_lossy()
                .ok()?
                .into_owned(),
        )
    }
}

fn pointer(to: Spelled, sign: char) -> Spelled {
    Spelled {
        text: format!("{} {sign}", to.text),
        class: Class::Pointer,
        pointee: to.class,
    }
}
