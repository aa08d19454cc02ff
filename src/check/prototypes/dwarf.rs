//! Reads functions' types from the debugging information of an object that the host compiled.

use std::collections::HashMap;

use gimli::{AttributeValue, constants as dw};

use super::{Class, Definition, Spelled};
use crate::check::debug_info::{Entry, MAX_DEPTH, Unit, for_each_unit, number};

/// The functions with C linkage that an object defines, by name. `None` if its debugging information
/// is missing or cannot be read.
pub(crate) fn definitions(object: &[u8]) -> Option<HashMap<String, Definition>> {
    let (file, mut found) = (object::File::parse(object).ok()?, None);
    for_each_unit(&file, |unit| {
        unit.add_definitions(found.get_or_insert_default())
    })?;
    found
}

impl<'a> Unit<'_, 'a> {
    fn add_definitions(&self, found: &mut HashMap<String, Definition>) -> Option<()> {
        let mut entries = self.0.entries();
        while let Some(entry) = entries.next_dfs().ok()? {
            // What is defined in a namespace refers to a declaration there.
            let declaration = self.follow(entry, dw::DW_AT_specification);
            let is_defined = entry.attr_value(dw::DW_AT_declaration).is_none();
            let entry = declaration.as_ref().unwrap_or(entry);
            let has = |attribute| entry.attr_value(attribute).is_some();
            let is_plain = has(dw::DW_AT_external) && !has(dw::DW_AT_linkage_name) && is_defined;
            if entry.tag() == dw::DW_TAG_subprogram
                && is_plain
                && let Some(definition) = self.definition(entry)
            {
                found.insert(definition.name.clone(), definition);
            }
        }
        Some(())
    }

    fn definition(&self, function: &Entry<'a>) -> Option<Definition> {
        let mut parameters = Vec::new();
        for child in self.children(function)? {
            match child.tag() {
                dw::DW_TAG_formal_parameter => parameters.push(self.type_of(&child, 0)?),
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

    /// The type that an entry has, or is made from.
    fn type_of(&self, entry: &Entry<'a>, depth: usize) -> Option<Spelled> {
        match entry.attr_value(dw::DW_AT_type) {
            None => Some(Spelled {
                text: "void".into(),
                class: Class::Nothing,
                pointee: Class::Nothing,
            }),
            Some(AttributeValue::UnitRef(offset)) if depth < MAX_DEPTH => {
                self.spell(&self.0.entry(offset).ok()?, depth + 1)
            }
            Some(_) => None,
        }
    }

    fn spell(&self, entry: &Entry<'a>, depth: usize) -> Option<Spelled> {
        let name = self.name(entry).unwrap_or_default();
        let inner = || self.type_of(entry, depth);
        let bits = 8 * number(entry, dw::DW_AT_byte_size).unwrap_or(0) as u32;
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
}

fn pointer(to: Spelled, sign: char) -> Spelled {
    Spelled {
        text: format!("{} {sign}", to.text),
        class: Class::Pointer,
        pointee: to.class,
    }
}
