//! Compiled control code, as a script.

use crate::arch::{DmaDirection, Position, Register};
use crate::design::Model;
use crate::design::sequence::{Recorder, Script};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::{ControlCode, Instruction, host_offset};

pub(super) fn script(model: &Model, bytes: &[u8]) -> Result<Script> {
    let span = model.sequence.as_ref().map(|it| it.span);
    let mut recorder = Recorder::new(model, span.unwrap_or_default());
    let code = ControlCode::parse(bytes)?;
    if let Some(other) = code
        .true_generation()
        .filter(|&it| it != model.device.generation())
    {
        let message = format!(
            "the control code is for {other}, but the design is for {}",
            model.device
        );
        return Err(Error::new(ErrorKind::Invalid, message)
            .help(format!("build the design with `--device {other}`")));
    }
    for (index, instruction) in code.instructions().enumerate() {
        record(&mut recorder, &instruction).map_err(|error| {
            error.note(format!(
                "this is instruction {index} of the control code: {instruction:?}"
            ))
        })?;
    }
    Ok(recorder.finish())
}

fn record(recorder: &mut Recorder<'_>, instruction: &Instruction) -> Result<()> {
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
            recorder.poll_queues();
            Ok(())
        }
        Instruction::Preempt { .. } | Instruction::NoOperation => Ok(()),
        _ => Err(recorder.unsupported("this kind of instruction")),
    }
}
