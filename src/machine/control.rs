//! Compiled control code, as actions.

use super::config::Config;
use super::registers::Recorder;
use crate::arch::{DmaDirection, Position, Register};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::{ControlCode, Instruction, host_offset};

pub(crate) fn record_control_code(recorder: &mut Recorder<&Config>, bytes: &[u8]) -> Result<()> {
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
        record(recorder, &instruction).map_err(|error| {
            error.note(format!(
                "this is instruction {index} of the control code: {instruction:?}"
            ))
        })?;
    }
    Ok(())
}

fn record(recorder: &mut Recorder<&Config>, instruction: &Instruction) -> Result<()> {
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
        _ => Err(recorder.unsupported("this kind of instruction")),
    }
}
