//! How much stack, data and program memory each core needs, estimated without Peano.
//!
//! Spilled registers, unrolled loops and Peano's libraries are left out, so the estimates are low.
//! Yet Peano may remove what the host's compiler kept, so every finding is a warning.

mod contents;
mod sizes;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use object::SectionIndex;

pub(crate) use contents::Contents;

use self::contents::{Section, Variable};
use super::{stack, usage};
use crate::arch::PROGRAM_BYTES;
use crate::design::ir::{CoreEffect, Instruction};
use crate::design::{Core, CoreOutline, Layout, Model, Outline, Placement};
use crate::diagnostic::{Code, Diagnostic, Place, counted};

// These are fitted to the programs in public xclbins.
const START_UP_BYTES: u64 = 512;
/// A call or a use of a lock, with its operands and its delay slots.
const EFFECT_BYTES: u64 = 28;
const OPERATION_BYTES: u64 = 12;

const VARIABLES_SHOWN: usize = 3;

/// What one core links.
#[derive(Debug, Default)]
pub(crate) struct Linked<'a> {
    pub objects: Vec<&'a Contents>,
    /// What it calls, as an index into `objects` and that object's name for the function.
    pub entries: Vec<(usize, &'a str)>,
}

#[derive(Debug, Default)]
pub(crate) struct Estimate {
    pub stack_bytes: u64,
    pub static_bytes: u64,
    pub program_bytes: u64,
    /// The largest of each.
    locals: Vec<Variable>,
    statics: Vec<Variable>,
}

impl Linked<'_> {
    fn entry_sections(&self) -> impl Iterator<Item = (usize, SectionIndex)> {
        (self.entries.iter()).filter_map(|&(object, name)| {
            Some((object, self.objects[object].graph.defining(name)?))
        })
    }

    /// The sections that the linker keeps.
    fn kept(&self) -> Vec<&Section> {
        let mut pending: Vec<_> = self.entry_sections().collect();
        let (mut seen, mut kept) = (HashSet::new(), Vec::new());
        let definer = |symbol| {
            let mut objects = self.objects.iter().enumerate();
            objects.find_map(|(index, it)| Some((index, it.graph.defining(symbol)?)))
        };
        while let Some((index, section)) = pending.pop() {
            if seen.insert((index, section)) {
                let object = self.objects[index];
                kept.extend(object.sections.get(&section));
                pending.extend(object.graph.targets(section).iter().map(|&it| (index, it)));
                pending.extend(object.graph.imports(section).filter_map(definer));
            }
        }
        kept
    }
}

impl Estimate {
    pub fn of(core: &Core, linked: &Linked<'_>) -> Self {
        let kept = linked.kept();
        let depths = linked.entry_sections().map(|(index, section)| {
            let object = linked.objects[index];
            object.graph.depth(section, &object.frames).sum
        });
        let statics = || kept.iter().flat_map(|it| &it.statics);
        let operations: u64 = kept.iter().map(|it| it.operations).sum();
        Self {
            stack_bytes: depths.max().unwrap_or(0),
            static_bytes: statics().fold(0, |sum, it| it.bytes.saturating_add(sum)),
            program_bytes: START_UP_BYTES + own_code_bytes(core) + operations * OPERATION_BYTES,
            locals: largest(kept.iter().flat_map(|it| &it.locals)),
            statics: largest(statics()),
        }
    }

    fn stack(&self, model: &Model, core: &CoreOutline, name: &str) -> Option<Diagnostic> {
        let (needed, reserved) = (self.stack_bytes, core.stack_bytes());
        (needed > reserved).then(|| {
            let message = format!(
                "the kernels of {name} need about {needed} bytes of stack, and it reserves {reserved}"
            );
            let finding = pointing_at(&self.locals, message);
            stack::explained(finding.label(model.place(core.span), "this core"), needed)
        })
    }

    fn data(&self, model: &Model, core: &Core, free: u64) -> Option<Diagnostic> {
        (self.static_bytes > free).then(|| {
            let message = format!(
                "the kernels of {} have about {} bytes of statics, and its memory has {free} free",
                model.tile_name(core.tile),
                self.static_bytes
            );
            pointing_at(&self.statics, message)
                .coded(Code::MemoryOverflow)
                .label(model.place(core.span), "this core")
                .note("statics and constant tables share the tile's memory with its buffers and its stack")
                .help("make them or the buffers smaller, or send a large table through a FIFO in parts")
        })
    }

    fn program(&self, model: &Model, core: &Core, name: &str) -> Option<Diagnostic> {
        (self.program_bytes > PROGRAM_BYTES).then(|| {
            let message = format!(
                "{name} needs roughly {} KiB of program memory, and has {}",
                self.program_bytes.div_ceil(1024),
                PROGRAM_BYTES >> 10
            );
            Diagnostic::warning(message)
                .coded(Code::ProgramOverflow)
                .label(model.place(core.span), "this core")
                .note(format!(
                    "its own code is about {} bytes of that",
                    own_code_bytes(core)
                ))
                .help("turn repeated code into loops, or spread the kernels over more cores")
        })
    }
}

/// An operation that was compiled to several instructions, or inlined several times, counts once.
fn own_code_bytes(core: &Core) -> u64 {
    let bytes = |instruction: &Instruction<CoreEffect>| match instruction {
        Instruction::Effect(CoreEffect::Object { .. }) => None,
        Instruction::Effect(_) => Some(EFFECT_BYTES),
        Instruction::Store { .. } | Instruction::Repeat { .. } => Some(OPERATION_BYTES),
        // These often fold away, or share a bundle with another.
        _ => None,
    };
    let code = core.code.spans.iter().zip(&core.code.instructions);
    let by_operation: HashMap<_, _> = code
        .filter_map(|(span, it)| Some((span.start, bytes(it)?)))
        .collect();
    by_operation.values().sum()
}

fn largest<'a>(variables: impl Iterator<Item = &'a Variable>) -> Vec<Variable> {
    let mut variables: Vec<_> = variables.collect();
    variables.sort_by_key(|it| (Reverse(it.bytes), &it.file, it.line));
    variables.dedup();
    let shown = variables.into_iter().take(VARIABLES_SHOWN);
    shown.cloned().collect()
}

fn pointing_at(variables: &[Variable], message: String) -> Diagnostic {
    (variables.iter()).fold(Diagnostic::warning(message), |finding, it| {
        let size = format!("`{}` takes {}", it.name, counted(it.bytes, "byte"));
        finding.label(Place::in_file(&it.file, it.line, 0), size)
    })
}

/// `estimates` has one for each core.
pub(crate) fn findings(
    outline: &Outline,
    model: &Model,
    estimates: &[Estimate],
) -> Vec<Diagnostic> {
    let cores = || {
        (estimates.iter().zip(&model.cores))
            .map(|(it, core)| (it, core, model.tile_name(core.tile)))
    };
    // A design repeats its columns, and its mistakes with them.
    let stack = (cores().zip(&outline.cores))
        .find_map(|((it, _, name), core)| it.stack(model, core, &name));
    let program = cores().find_map(|(it, core, name)| it.program(model, core, &name));
    let has_statics = estimates.iter().any(|it| it.static_bytes > 0);
    let layout = has_statics.then(|| Layout::lower(model, Placement::default()).ok());
    let data = layout.flatten().and_then(|layout| {
        let tiles = usage(outline, model, &layout);
        cores().find_map(|(estimate, core, _)| {
            let tile = tiles.iter().find(|it| it.id == core.tile)?;
            // Buffers with addresses may leave room between them.
            let buffers = layout.buffers.iter().filter(|it| it.tile == Some(tile.id));
            let packed = buffers.fold(tile.stack_bytes, |sum, it| sum.saturating_add(it.bytes));
            let free = tile.bytes.limit.checked_sub(packed.min(tile.bytes.used))?;
            estimate.data(model, core, free)
        })
    });
    [stack, data, program].into_iter().flatten().collect()
}
