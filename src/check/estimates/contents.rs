//! What the user's source puts in each section of an object that the host compiled.
//!
//! The host's own frames and code say nothing of a core's, since they hold the simulator's checks
//! and emulate each vector operation. So this counts what survived optimisation in the debugging
//! information: variables by their types, and operations by their places in the source.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use gimli::{AttributeValue, ColumnType, EntriesTreeNode, Operation, UnitOffset, constants as dw};
use object::{Object, ObjectSection, SectionIndex, SectionKind};

use super::sizes::Types;
use crate::check::debug_info::{Entry, Reader, Unit, for_each_unit, number, section_of};
use crate::check::sections::Sections;

/// A local no larger than this can live in scalar registers.
const SCALAR_REGISTER_BYTES: u64 = 64;
/// About what all of a core's vector and accumulator registers hold.
const VECTOR_REGISTER_BYTES: u64 = 2048;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Variable {
    pub name: String,
    pub bytes: u64,
    pub file: PathBuf,
    pub line: usize,
}

#[derive(Debug, Default)]
pub(super) struct Section {
    pub locals: Vec<Variable>,
    pub statics: Vec<Variable>,
    pub operations: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub(super) graph: Sections,
    pub(super) sections: HashMap<SectionIndex, Section>,
    /// The locals that each function holds at once.
    pub(super) frames: HashMap<SectionIndex, u64>,
}

impl Contents {
    /// As much as can be read. `is_foreign` tells the files that are not the user's.
    pub fn of(object: &[u8], is_foreign: fn(&Path) -> bool) -> Self {
        let mut contents = Self::default();
        if let Ok(file) = object::File::parse(object) {
            contents.graph = Sections::of(&file);
            let guarded = &guarded_locals(&file);
            for_each_unit(&file, |unit| {
                Walk::through(Types { unit, is_foreign }, guarded, &mut contents)
            });
        }
        contents
    }
}

/// The locals that the checks on memory pad, each as `name:line` in a string that describes a frame.
/// From g++ 15 on, the debugging information gives them no place.
fn guarded_locals<'a>(file: &object::File<'a>) -> HashSet<&'a [u8]> {
    let strings = (file.sections()).filter(|it| it.kind() == SectionKind::ReadOnlyString);
    let strings = strings.filter(|it| it.name().is_ok_and(|name| name.starts_with(".rodata")));
    let texts = strings.filter_map(|it| it.data().ok());
    (texts.flat_map(|text| text.split(|it| b" \0".contains(it)))).collect()
}

/// The index of a file, a line and a column.
type Position = [u64; 3];

/// The function or the inlined call that an entry is in.
#[derive(Clone, Copy)]
struct Instance {
    entry: UnitOffset,
    section: SectionIndex,
}

struct Walk<'c, 'u, 'a> {
    unit: Unit<'u, 'a>,
    types: Types<'u, 'a>,
    contents: &'c mut Contents,
    users_files: HashSet<u64>,
    guarded: &'c HashSet<&'c [u8]>,
    /// By address, the code of the user's own lines, with the innermost instance found so far.
    code: BTreeMap<u64, (Position, Option<Instance>)>,
    operations: HashSet<(SectionIndex, UnitOffset, Position)>,
}

impl<'c, 'u, 'a> Walk<'c, 'u, 'a> {
    fn through(
        types: Types<'u, 'a>,
        guarded: &'c HashSet<&[u8]>,
        contents: &'c mut Contents,
    ) -> Option<()> {
        let unit = types.unit;
        let program = unit.0.line_program.clone()?;
        let is_users = |&index: &u64| unit.file(index).is_some_and(|it| !(types.is_foreign)(&it));
        let files = 0..=program.header().file_names().len() as u64;
        let mut walk = Self {
            unit,
            types,
            contents,
            users_files: files.filter(is_users).collect(),
            guarded,
            code: BTreeMap::new(),
            operations: HashSet::new(),
        };
        let mut rows = program.rows();
        while let Some((_, row)) = rows.next_row().ok()? {
            let column = match row.column() {
                ColumnType::LeftEdge => 0,
                ColumnType::Column(column) => column.get(),
            };
            match row.line() {
                Some(line) if walk.users_files.contains(&row.file_index()) => {
                    let position = [row.file_index(), line.get(), column];
                    walk.code.insert(row.address(), (position, None))
                }
                _ => walk.code.remove(&row.address()),
            };
        }

        walk.visit(unit.0.entries_tree(None).ok()?.root().ok()?, None)?;
        for (position, instance) in walk.code.into_values() {
            let operation = instance.map(|it| (it.section, it.entry, position));
            walk.operations.extend(operation);
        }
        for (section, ..) in walk.operations {
            let section = walk.contents.sections.entry(section).or_default();
            section.operations += 1;
        }
        Some(())
    }

    /// Returns the bytes of the locals that a scope holds at once.
    fn visit(
        &mut self,
        node: EntriesTreeNode<'_, '_, Reader<'a>>,
        outer: Option<Instance>,
    ) -> Option<u64> {
        let tag = node.entry().tag();
        let instance = match tag {
            dw::DW_TAG_subprogram => self.enter(node.entry(), None),
            dw::DW_TAG_inlined_subroutine => self.enter(node.entry(), outer).or(outer),
            _ => outer,
        };
        let (mut own, mut nested, mut children) = (0_u64, 0, node.children());
        while let Some(child) = children.next().ok()? {
            match child.entry().tag() {
                dw::DW_TAG_variable => {
                    own = own.saturating_add(self.count(child.entry(), instance).unwrap_or(0));
                }
                _ => nested = nested.max(self.visit(child, instance)?),
            }
        }
        let bytes = own.saturating_add(nested);
        if tag != dw::DW_TAG_subprogram {
            return Some(bytes);
        }
        (self.contents.frames).extend(instance.map(|it| (it.section, bytes)));
        Some(0)
    }

    /// `None` if a function or an inlined call has no code.
    fn enter(&mut self, entry: &Entry<'a>, caller: Option<Instance>) -> Option<Instance> {
        let mut ranges = self.unit.0.die_ranges(entry).ok()?;
        let mut instance = None;
        while let Some(range) = ranges.next().ok()? {
            let instance = *instance.get_or_insert(Instance {
                entry: entry.offset(),
                section: caller.map_or(section_of(range.begin), |it| it.section),
            });
            let code = self.code.range_mut(range.begin..range.end.max(range.begin));
            code.for_each(|(_, row)| row.1 = Some(instance));
        }
        let call = [
            dw::DW_AT_call_file,
            dw::DW_AT_call_line,
            dw::DW_AT_call_column,
        ];
        let call = call.map(|it| number(entry, it).unwrap_or(0));
        if let Some(caller) = caller
            && instance.is_some()
            && self.users_files.contains(&call[0])
        {
            self.operations.insert((caller.section, caller.entry, call));
        }
        instance
    }

    /// Records a variable of the user's that has a place in memory. Returns the stack that it takes.
    fn count(&mut self, entry: &Entry<'a>, instance: Option<Instance>) -> Option<u64> {
        let declaration = [dw::DW_AT_abstract_origin, dw::DW_AT_specification]
            .iter()
            .find_map(|&it| self.unit.follow(entry, it));
        let declaration = declaration.as_ref().unwrap_or(entry);
        if !(self.users_files).contains(&number(declaration, dw::DW_AT_decl_file)?) {
            return None;
        }
        // `extern int table[];` leaves the size to the definition.
        let size = (self.types.size_of(entry, 0)).or_else(|| self.types.size_of(declaration, 0))?;
        let (file, line) = self.unit.origin(declaration)?;
        let mut variable = Variable {
            name: self.unit.name(declaration)?,
            bytes: size.bytes,
            file,
            line,
        };
        let location = entry.attr_value(dw::DW_AT_location);
        let is_guarded = || (self.guarded).contains(format!("{}:{line}", variable.name).as_bytes());
        if location.is_none() && !is_guarded() {
            return None;
        }
        if let Some(address) = location.and_then(|it| self.fixed_address(it)) {
            let section = self.contents.sections.entry(section_of(address));
            section.or_default().statics = vec![variable];
            return None;
        }

        let section = self.contents.sections.entry(instance?.section).or_default();
        let on_stack = size.bytes - size.in_vectors.min(VECTOR_REGISTER_BYTES).min(size.bytes);
        if on_stack <= SCALAR_REGISTER_BYTES {
            return None;
        }
        // Peano reads a constant table in place, with one copy for all the calls that it inlines.
        if size.is_constant {
            if !section.statics.contains(&variable) {
                section.statics.push(variable);
            }
            return None;
        }
        variable.bytes = on_stack;
        section.locals.push(variable);
        Some(on_stack)
    }

    fn fixed_address(&self, location: AttributeValue<Reader<'a>>) -> Option<u64> {
        let mut operations = (location.exprloc_value()?).operations(self.unit.0.encoding());
        let address = match operations.next().ok()?? {
            Operation::Address { address } => address,
            Operation::AddressIndex { index } => self.unit.0.address(index).ok()?,
            _ => return None,
        };
        // With more, it is the value of a pointer.
        matches!(operations.next(), Ok(None)).then_some(address)
    }
}
