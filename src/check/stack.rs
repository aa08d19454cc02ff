//! Kernels whose frames do not fit their core's stack, which the device does not notice.

use std::collections::{HashMap, HashSet};

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex, SymbolKind};

use crate::arch::DEFAULT_STACK_BYTES;
use crate::design::{CoreOutline, Function};
use crate::diagnostic::{Code, Diagnostic, Source};

const ALIGNMENT: u64 = 64;

/// The frames that the compiler has recorded in an object, by the sections of its functions.
#[derive(Debug, Default)]
pub(crate) struct Frames {
    functions: HashMap<String, SectionIndex>,
    /// Only of sections that hold a single function, as they do with `-ffunction-sections`.
    bytes: HashMap<SectionIndex, u64>,
    callees: HashMap<SectionIndex, HashSet<SectionIndex>>,
}

impl Frames {
    /// Empty for anything but an ELF object with `.stack_sizes`.
    pub fn of(object: &[u8]) -> Self {
        let mut frames = Self::default();
        let Ok(file) = object::File::parse(object) else {
            return frames;
        };
        let targets = |section: &object::Section<'_, '_>| -> Vec<SectionIndex> {
            let target = |(_, relocation): (u64, object::Relocation)| match relocation.target() {
                RelocationTarget::Symbol(symbol) => {
                    file.symbol_by_index(symbol).ok()?.section_index()
                }
                _ => None,
            };
            section.relocations().filter_map(target).collect()
        };
        let address_bytes = if file.is_64() { 8 } else { 4 };
        for section in file.sections() {
            if section.name() != Ok(".stack_sizes") {
                frames
                    .callees
                    .insert(section.index(), targets(&section).into_iter().collect());
            } else if let [function] = targets(&section)[..]
                && let Some(size) = section.data().ok().and_then(|it| it.get(address_bytes..))
                && let Ok(size) = gimli::leb128::read::unsigned(&mut gimli::EndianSlice::new(
                    size,
                    gimli::LittleEndian,
                ))
            {
                frames.bytes.insert(function, size);
            }
        }
        let functions = file.symbols().filter(|it| it.kind() == SymbolKind::Text);
        (frames.functions).extend(
            functions.filter_map(|it| Some((it.name().ok()?.to_owned(), it.section_index()?))),
        );
        frames
    }

    /// The largest frame that a call of `symbol` can reach, and the deepest sum of frames.
    fn need(&self, symbol: &str) -> Option<[u64; 2]> {
        Some(self.need_from(*self.functions.get(symbol)?, &mut HashMap::new()))
    }

    fn need_from(
        &self,
        function: SectionIndex,
        known: &mut HashMap<SectionIndex, [u64; 2]>,
    ) -> [u64; 2] {
        let Some(&own) = self.bytes.get(&function) else {
            return [0; 2];
        };
        if let Some(&need) = known.get(&function) {
            return need;
        }
        // Recursion counts once.
        known.insert(function, [0; 2]);
        let callees = self.callees.get(&function).into_iter().flatten();
        let needs = callees.map(|&callee| self.need_from(callee, known));
        let [largest, sum] =
            needs.fold([0; 2], |most, it| [most[0].max(it[0]), most[1].max(it[1])]);
        let need = [largest.max(own), sum.saturating_add(own)];
        known.insert(function, need);
        need
    }

    /// `symbol` is the object's own name for `function`.
    pub fn finding(
        &self,
        source: &Source,
        core: &CoreOutline,
        function: &Function,
        symbol: &str,
    ) -> Option<Diagnostic> {
        let reserved = core.stack_size.unwrap_or(DEFAULT_STACK_BYTES);
        let [largest, sum] = self.need(symbol).filter(|it| it[1] > reserved)?;
        let name = &function.symbol;
        // A tail call reuses its caller's frame, so only a single frame is certain.
        let finding = match largest > reserved {
            true => Diagnostic::error(format!(
                "`{name}` needs {sum} bytes of stack, and its core reserves {reserved}"
            )),
            false => Diagnostic::warning(format!(
                "`{name}` may need {sum} bytes of stack, and its core reserves {reserved}"
            )),
        };
        // The core's own frame comes on top.
        let enough = sum.saturating_add(4 * ALIGNMENT) / ALIGNMENT * ALIGNMENT;
        let finding = (finding.coded(Code::StackOverflow))
            .label(source.place(core.span), "this core calls it")
            .note("an overflow raises no fault: it overwrites the buffer above the stack")
            .help(format!("set `stack_size = {enough} : i32` on the core, or `stack_size={enough}` on IRON's Worker"));
        Some(finding)
    }
}
