//! Compiled control code, as actions.

use std::ops::Range;

use super::config::{Config, PdiId};
use super::expanded_loads;
use super::registers::Recorder;
use crate::arch::{DmaDirection, Position, UpdateFunction};
use crate::diagnostic::{Error, ErrorKind, Result, counted};
use crate::format::{ControlCode, Instruction, host_offset};

/// What control code relies on from the design that it was compiled from.
pub(crate) struct ControlCodeContext<'a> {
    /// How many arguments the sequence declares.
    pub arguments: usize,
    /// The word that the host has set at an index of the scratchpad.
    pub scratchpad: &'a dyn Fn(u8) -> Option<u32>,
    /// The PDIs that the sequence loads, in order.
    pub loads: Vec<PdiId>,
}

pub(crate) fn record_control_code(
    recorder: &mut Recorder<&Config>,
    bytes: &[u8],
    context: &ControlCodeContext<'_>,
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
    let expanded = match context.loads.len() {
        0 => Vec::new(),
        _ => expanded_loads::find(&instructions, context.arguments),
    };
    if !expanded.is_empty() && expanded.len() != context.loads.len() {
        return Err(recorder.unsupported(format!(
            "control code that configures the array {}, for a sequence with {},",
            counted(expanded.len(), "time"),
            counted(context.loads.len(), "load")
        )));
    }
    let record_all = |recorder: &mut Recorder<&Config>, range: Range<usize>| {
        range.into_iter().try_for_each(|index| {
            let instruction = &instructions[index];
            record(recorder, instruction, context.scratchpad).map_err(|error| {
                error.note(format!(
                    "this is instruction {index} of the control code: {instruction}"
                ))
            })
        })
    };
    let mut next = 0;
    for (load, &pdi) in expanded.into_iter().zip(&context.loads) {
        record_all(recorder, next..load.start)?;
        if load.len() > 1 {
            recorder.configure(None)?;
        }
        recorder.configure(Some(pdi))?;
        next = load.end;
    }
    record_all(recorder, next..instructions.len())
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
