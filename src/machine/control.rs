//! Compiled control code, as actions.

use super::config::{Config, PdiId};
use super::registers::Recorder;
use crate::arch::{DmaDirection, Position, Register, UpdateFunction};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::{ControlCode, Instruction, host_offset};

/// `scratchpad` gives the word that the host has set at an index.
pub(crate) fn record_control_code(
    recorder: &mut Recorder<&Config>,
    bytes: &[u8],
    scratchpad: impl Fn(u8) -> Option<u32>,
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
    for (index, instruction) in code.instructions().enumerate() {
        record(recorder, &instruction, &scratchpad).map_err(|error| {
            error.note(format!(
                "this is instruction {index} of the control code: {instruction:?}"
            ))
        })?;
    }
    Ok(())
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
            let way = if sends {
                DmaDirection::Mm2s
            } else {
                DmaDirection::S2mm
            };
            recorder.sync(Position { column, row }, [columns, rows], way, channel)
        }
        Instruction::MaskPoll { address, .. }
            if Register::at(address).1 == Register::ChannelStatus =>
        {
            recorder.actions.polls_queues = true;
            Ok(())
        }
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
