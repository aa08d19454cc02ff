//! Compiled control code, as actions.

use std::collections::HashSet;

use super::config::{Config, PdiId};
use super::registers::Recorder;
use crate::arch::{DmaDirection, Position, Register, UpdateFunction};
use crate::diagnostic::{Error, ErrorKind, Result, counted};
use crate::format::{ControlCode, Instruction, host_offset};

/// `scratchpad` gives the word that the host has set at an index, and `loads` the PDIs that the
/// design's own sequence loads, in order.
pub(crate) fn record_control_code(
    recorder: &mut Recorder<&Config>,
    bytes: &[u8],
    scratchpad: impl Fn(u8) -> Option<u32>,
    loads: impl FnOnce() -> Result<Vec<PdiId>>,
) -> Result<()> {
    let device = recorder.config.device;
    let code = ControlCode::parse(bytes)?;
    if let Some(other) = code
        .true_generation()
        .filter(|&it| it != device.generation())
    {
        let message = format!("the control code is for {other}, but the design is for {device}");
        return Err(Error::new(ErrorKind::Invalid, message)
            .help(format!("build the design with `--device {other}`")));
    }
    let instructions: Vec<_> = code.instructions().collect();
    let mut expansions = expansions(recorder, &instructions, loads)?.into_iter();
    let mut index = 0;
    while let Some(instruction) = instructions.get(index) {
        if let Instruction::LoadPdi { .. } = instruction
            && let Some(Expansion { pdi, length }) = expansions.next()
        {
            if length > 0 {
                recorder.configure(None)?;
            }
            recorder.configure(Some(pdi))?;
            index += length;
        } else {
            record(recorder, instruction, &scratchpad).map_err(|error| {
                error.note(format!(
                    "this is instruction {index} of the control code: {instruction}"
                ))
            })?;
        }
        index += 1;
    }
    Ok(())
}

/// A load as `--expand-load-pdis` leaves it: that of an empty PDI, which resets the array, and then
/// the instructions that write a device's configuration. The design stands for those.
struct Expansion {
    pdi: PdiId,
    /// How many instructions follow the load.
    length: usize,
}

/// One for each load, or none if no load is expanded.
fn expansions(
    recorder: &Recorder<&Config>,
    instructions: &[Instruction],
    loads: impl FnOnce() -> Result<Vec<PdiId>>,
) -> Result<Vec<Expansion>> {
    let after_loads = instructions.split(|it| matches!(it, Instruction::LoadPdi { .. }));
    let lengths: Vec<_> = after_loads.skip(1).map(configuration_length).collect();
    if lengths.iter().all(|&it| it == 0) {
        return Ok(Vec::new());
    }
    let loads = loads()?;
    if loads.len() != lengths.len() {
        return Err(recorder.unsupported(format!(
            "control code that configures the array {}, for a sequence with {},",
            counted(lengths.len(), "time"),
            counted(loads.len(), "load")
        )));
    }
    let pairs = loads.into_iter().zip(lengths);
    Ok(Vec::from_iter(
        pairs.map(|(pdi, length)| Expansion { pdi, length }),
    ))
}

/// How many of the first instructions write a configuration. That ends with the routes, and then
/// starts the cores.
fn configuration_length(instructions: &[Instruction]) -> usize {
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

fn record(
    recorder: &mut Recorder<&Config>,
    instruction: &Instruction,
    scratchpad: impl Fn(u8) -> Option<u32>,
) -> Result<()> {
    match *instruction {
        Instruction::Write { .. }
        | Instruction::MaskWrite { .. }
        | Instruction::BlockWrite { .. } => (instruction.writes())
            .try_for_each(|(address, value, mask)| recorder.write(address, Some(value), mask)),
        Instruction::Patch {
            address,
            buffer,
            offset,
        } => {
            let offset = host_offset(buffer, offset)
                .ok_or_else(|| recorder.unsupported("an address before the start of a buffer"))?;
            recorder.patch(address, buffer as usize, offset.into())
        }
        Instruction::Wait {
            column,
            row,
            columns,
            rows,
            sends,
            channel,
        } => {
            let way = DmaDirection::of(sends);
            recorder.sync(Position { column, row }, [columns, rows], way, channel)
        }
        Instruction::MaskPoll {
            address,
            value,
            mask,
        } => recorder.poll(address, value, mask),
        Instruction::Preempt { .. }
        | Instruction::RecordTimer { .. }
        | Instruction::NoOperation => Ok(()),
        Instruction::LoadPdi { id, .. } => {
            let pdi = recorder.config.pdis.iter().position(|it| it.id == id);
            let what = || {
                format!("loading PDI {id}, which is no device that the design's sequence loads,")
            };
            let pdi = pdi.ok_or_else(|| recorder.unsupported(what()))?;
            recorder.configure(Some(PdiId(pdi as u32)))
        }
        Instruction::CreateScratchpad { .. } => Ok(()),
        Instruction::Update {
            address,
            word,
            function,
            operand,
        } if let Some(function) = UpdateFunction::ALL.get(usize::from(function)) => {
            let word = scratchpad(word).ok_or_else(|| {
                recorder.unsupported(format!(
                    "word {word} of the scratchpad, which the design does not use,"
                ))
            })?;
            recorder.add(address, Some(function.apply(word, operand)))
        }
        _ => Err(recorder.unsupported("this kind of instruction")),
    }
}
