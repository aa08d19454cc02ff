//! Finds where control code configures the array itself, in place of having a PDI loaded.
//!
//! aiecc then resets the array by loading a PDI with no cores, unless the xclbin is one, and follows
//! that with the device's configuration, as writes or control packets. The machine cannot run
//! machine code, so the design stands for those instructions.

use std::collections::HashSet;
use std::ops::Range;

use crate::arch::Register;
use crate::format::Instruction;

/// The instructions of each load, in order; none if no load is expanded. `declared` is the number of
/// the sequence's own arguments.
pub(super) fn find(instructions: &[Instruction], declared: usize) -> Vec<Range<usize>> {
    let (mut loads, mut is_any_expanded, mut start) = (Vec::new(), false, 0);
    while let Some(first) = instructions.get(start) {
        let after_load = start + usize::from(matches!(first, Instruction::LoadPdi { .. }));
        let (mut end, mut next) = (after_load, after_load);
        while let Some((length, configures)) = first_step(&instructions[next..], declared) {
            next += length;
            if configures {
                end = next;
            }
        }
        if end > after_load {
            is_any_expanded = true;
            end += core_starts(&instructions[end..]);
        }
        loads.extend(Some(start..end).filter(|it| !it.is_empty()));
        start = next.max(start + 1);
    }
    if is_any_expanded { loads } else { Vec::new() }
}

/// A write, or a transfer of control packets from the argument that aiecc adds for them: how many
/// instructions it takes, and whether only a configuration would have it.
fn first_step(instructions: &[Instruction], declared: usize) -> Option<(usize, bool)> {
    use Instruction::{BlockWrite, MaskWrite, Patch, Wait, Write};
    if let [BlockWrite { .. }, Patch { buffer, .. }, rest @ ..] = instructions
        && *buffer as usize >= declared
        && let [
            MaskWrite { .. },
            Write { .. },
            Wait { sends: true, .. },
            rest @ ..,
        ]
        | [Write { .. }, Wait { sends: true, .. }, rest @ ..] = rest
    {
        return Some((instructions.len() - rest.len(), true));
    }
    let (address, ..) = instructions.first()?.writes().next()?;
    Some((1, Register::configured_part(address).is_some()))
}

/// How many of the first instructions start a core each, as those that end a configuration do.
fn core_starts(instructions: &[Instruction]) -> usize {
    let mut started = HashSet::new();
    let writes = instructions.iter().map_while(|it| it.writes().next());
    let starts = writes.take_while(|&(address, value, _)| {
        Register::at(address).1 == Register::CoreControl && value == 1 && started.insert(address)
    });
    starts.count()
}
