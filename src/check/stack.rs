//! Kernels whose frames do not fit their core's stack, which the device does not notice.

use std::collections::HashMap;

use object::{Object, ObjectSection, SectionIndex};

use super::sections::{Depth, Sections};
use crate::design::{CoreOutline, Function};
use crate::diagnostic::{Code, Diagnostic, Source};

const ALIGNMENT: u64 = 64;

/// The frames that the compiler has recorded in an object, by the sections of its functions.
#[derive(Debug, Default)]
pub(crate) struct Frames {
    graph: Sections,
    /// Only of sections that hold a single function, as they do with `-ffunction-sections`.
    bytes: HashMap<SectionIndex, u64>,
}

impl Frames {
    /// Empty for anything but an ELF object with `.stack_sizes`.
    pub fn of(object: &[u8]) -> Self {
        let Ok(file) = object::File::parse(object) else {
            return Self::default();
        };
        let graph = Sections::of(&file);
        let address_bytes = if file.is_64() { 8 } else { 4 };
        let frame = |section: object::Section<'_, '_>| {
            let (Ok(".stack_sizes"), &[function]) =
                (section.name(), graph.targets(section.index()))
            else {
                return None;
            };
            let size = section.data().ok()?.get(address_bytes..)?;
            let size = &mut gimli::EndianSlice::new(size, gimli::LittleEndian);
            Some((function, gimli::leb128::read::unsigned(size).ok()?))
        };
        let bytes = file.sections().filter_map(frame).collect();
        Self { graph, bytes }
    }

    /// `symbol` is the object's own name for `function`.
    pub fn finding(
        &self,
        source: &Source,
        core: &CoreOutline,
        function: &Function,
        symbol: &str,
    ) -> Option<Diagnostic> {
        let reserved = core.stack_bytes();
        let Depth { largest_frame, sum } =
            (self.graph).depth(self.graph.defining(symbol)?, &self.bytes);
        if sum <= reserved {
            return None;
        }
        let name = &function.symbol;
        // A tail call reuses its caller's frame, so only a single frame is certain.
        let finding = match largest_frame > reserved {
            true => Diagnostic::error(format!(
                "`{name}` needs {sum} bytes of stack, and its core reserves {reserved}"
            )),
            false => Diagnostic::warning(format!(
                "`{name}` may need {sum} bytes of stack, and its core reserves {reserved}"
            )),
        };
        let finding = finding.label(source.place(core.span), "this core calls it");
        Some(explained(finding, sum))
    }
}

/// Adds the effect and the remedy to a finding of kernels that need so many bytes of stack.
pub(super) fn explained(finding: Diagnostic, needed: u64) -> Diagnostic {
    // The core's own frame comes on top.
    let enough = needed.saturating_add(4 * ALIGNMENT) / ALIGNMENT * ALIGNMENT;
    (finding.coded(Code::StackOverflow))
        .note("an overflow raises no fault: it overwrites the buffer above the stack")
        .help(format!("set `stack_size = {enough} : i32` on the core, or `stack_size={enough}` on IRON's Worker"))
}
