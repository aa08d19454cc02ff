//! Finds where control code configures the array itself, in place of having a PDI loaded.
//!
//! aiecc then loads a PDI with no cores, which resets the array, and follows that with the device's
//! configuration. The machine cannot run machine code, so the design stands for those instructions.

use std::collections::HashSet;
use std::ops::Range;

use crate::arch::Register;
use crate::format::Instruction;

/// The instructions of each load, in order; none if no load is expanded. `declared` is the number of
/// the sequence's own arguments.
pub(super) fn find(instructions: &[Instruction], declared: usize) -> Vec<Range<usize>> {
    let (mut loads, mut is_any_expanded, mut start) = (Vec::new(), false, 0);
    while let Some(first) = instructions.get(start) {
        // Control packets need no load if the xclbin has their routes.
        let has_load = matches!(first, Instruction::LoadPdi { .. });
        let after = start + usize::from(has_load);
        let length = match sent_length(&instructions[after..], declared) {
            0 if has_load => written_length(&instructions[after..]),
            length => length,
        };
        is_any_expanded |= length > 0;
        loads.extend(Some(start..after + length).filter(|it| !it.is_empty()));
        start = (after + length).max(start + 1);
    }
    if is_any_expanded { loads } else { Vec::new() }
}

/// How many of the first instructions write a configuration. That ends with the routes, and then
/// starts the cores.
fn written_length(instructions: &[Instruction]) -> usize {
    let first_address = |it: &Instruction| Some(it.writes().next()?.0);
    let addresses: Vec<_> = instructions.iter().map_while(first_address).collect();
    let is_configured = |&address: &u32| Register::configured_part(address).is_some();
    let Some(last) = addresses.iter().rposition(is_configured) else {
        return 0;
    };
    let mut started = HashSet::new();
    let starts_core = |&&address: &&u32| {
        Register::at(address).1 == Register::CoreControl && started.insert(address)
    };
    last + 1 + addresses[last + 1..].iter().take_while(starts_core).count()
}

/// How many of the first instructions send control packets, from an argument that aiecc has added.
fn sent_length(instructions: &[Instruction], declared: usize) -> usize {
    use Instruction::{BlockWrite, MaskWrite, Patch, Wait, Write};
    let mut rest = instructions;
    while let [BlockWrite { .. }, Patch { buffer, .. }, after @ ..] = rest
        && *buffer as usize >= declared
        && let [
            MaskWrite { .. },
            Write { .. },
            Wait { sends: true, .. },
            after @ ..,
        ]
        | [Write { .. }, Wait { sends: true, .. }, after @ ..] = after
    {
        rest = after;
    }
    instructions.len() - rest.len()
}
