//! Makes sure that aiecc's control code does what the design's sequence does.
//!
//! Control code is a fixed list. aiecc leaves out, without a word, whatever is under a branch or a
//! loop that it cannot resolve.

use crate::arch::Register;
use crate::design::Reading;
use crate::design::ir::Instruction as Operation;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::format::{ControlCode, Instruction};
use crate::machine::Action;

pub(super) fn refuse_scalar_dependence(reading: &Reading) -> Result<()> {
    let Ok(model) = &reading.model else {
        return Ok(());
    };
    let arguments = model.sequence.iter().flat_map(|it| &it.arguments);
    // The scratchpad's parameters are meant to change after the build.
    if arguments.filter(|it| it.scalar.is_some()).count() < model.scalar_count() {
        return Ok(());
    }
    let Some(without) = model.scalar_dependence() else {
        return Ok(());
    };
    let message = "the sequence depends on its scalar arguments, so an NPU needs their values";
    let labels = without.diagnostics()[0].labels.iter();
    let error = labels.fold(Error::new(ErrorKind::Design, message), |error, label| {
        error.label(label.place.clone(), "this depends on one")
    });
    Err(error
        .note("the instructions are fixed when they are built")
        .help("give each with `--arg NAME=VALUE`, `values` in npu.toml or `Design::arg`")
        .help("`npu-build run --backend sim` runs it as it is"))
}

pub(super) fn refuse_set_up(reading: &Reading) -> Result<()> {
    if reading.outline.set_up.is_empty() {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Unsupported,
        "a build for an NPU has the instructions of one sequence",
    )
    .help("build each sequence by itself, and run them on one program with `Program::variant`")
    .help("`npu-build run --backend sim` runs them in turn"))
}

pub(super) fn refuse_omissions(reading: &Reading, code: &ControlCode) -> Result<()> {
    let outline = &reading.outline;
    let Some((device, index)) = outline.selected.zip(outline.sequence) else {
        return Ok(());
    };
    let sequence = &outline.devices[device].sequences[index];
    let omission = match expected_work(reading) {
        Some(expected) => expected.omitted_from(code),
        None => {
            let body = reading.source.text()[sequence.body.range()].lines();
            let mut operations = body.filter_map(|line| line.split("//").next());
            let is_empty = code.instructions().next().is_none();
            (is_empty && operations.any(|it| it.contains("aiex.")))
                .then(|| "nothing at all".to_owned())
        }
    };
    let Some(omission) = omission else {
        return Ok(());
    };
    let message = format!("aiecc left out part of the sequence: its instructions hold {omission}");
    Err(Error::new(ErrorKind::Build, message)
        .label(reading.source.place(sequence.span), "")
        .note("aiecc drops what is under a branch or a loop that it cannot resolve")
        .help("write those out when the design is generated, as a Python `for` or `if` does"))
}

/// `None` for a sequence that is not understood, or has no control flow to be dropped.
fn expected_work(reading: &Reading) -> Option<Work> {
    let model = reading.model.as_ref().ok()?;
    let mut operations = model.sequence.as_ref()?.code.instructions.iter();
    operations.find(|it| matches!(it, Operation::JumpUnless { .. } | Operation::Repeat { .. }))?;
    let mut work = Work::default();
    for (action, _) in model.actions(None).ok()?.list {
        match action {
            Action::Push { .. } => work.transfers += 1,
            Action::Await(_) => work.waits += 1,
            Action::Store { .. } | Action::SetLock(..) => work.stores += 1,
            _ => {}
        }
    }
    Some(work)
}

/// What can be counted alike before and after placement. aiecc may add to each, as for a trace.
#[derive(Default)]
struct Work {
    transfers: usize,
    waits: usize,
    /// Words written to tiles' memories and locks.
    stores: usize,
}

impl Work {
    /// The first shortfall, such as `2 of its 8 transfers`.
    fn omitted_from(&self, code: &ControlCode) -> Option<String> {
        let mut found = Self::default();
        for instruction in code.instructions() {
            match instruction {
                Instruction::Write { address, .. } | Instruction::MaskWrite { address, .. } => {
                    found.count_write(address);
                }
                Instruction::BlockWrite { address, values } => {
                    let addresses = (address..=u32::MAX).step_by(4).take(values.len());
                    addresses.for_each(|it| found.count_write(it));
                }
                Instruction::Wait { columns, rows, .. } => {
                    found.waits += usize::from(columns) * usize::from(rows);
                }
                Instruction::Other { .. } => return None,
                _ => {}
            }
        }
        let counts = [
            (found.transfers, self.transfers, "transfers"),
            (found.waits, self.waits, "waits"),
            (found.stores, self.stores, "writes to memory and locks"),
        ];
        let (found, expected, what) = counts.into_iter().find(|it| it.0 < it.1)?;
        Some(format!("{found} of its {expected} {what}"))
    }

    fn count_write(&mut self, address: u32) {
        match Register::at(address).1 {
            Register::Queue { .. } => self.transfers += 1,
            Register::Memory(_) | Register::Lock(_) => self.stores += 1,
            _ => {}
        }
    }
}
