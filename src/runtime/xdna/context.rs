//! A hardware context: some columns, the PDIs that configure them, and the commands in flight there.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use nix::errno::Errno;

use super::code::Code;
use super::command::Command;
use super::elf::Pdis;
use super::errors::{self, refused};
use super::hardware::{Hardware, list_len, qos};
use super::heap::{Block, Heap};
use super::memory::HostMemory;
use super::node::ContextHandle;
use super::patched::Patched;
use super::protocol::{CONTEXT_HEAP_BYTES, State};
use super::uapi;
use crate::diagnostic::{Diagnostic, Result};
use crate::os::locked;
use crate::runtime::backend::{Batch, Context, Failure, Receipt, Step, Value};
use crate::runtime::options::Hints;

/// Spare command buffers beyond this are closed.
const MAX_SPARE: usize = 256;

/// The fields drop in order: the driver looks the PDIs up for as long as the context lives.
#[derive(Debug)]
pub(super) struct HardwareContext {
    commands: Mutex<Commands>,
    handle: ContextHandle,
    pdis: Vec<Block>,
    elf_pdis: Option<Arc<Pdis>>,
    hardware: Arc<Hardware>,
}

#[derive(Debug, Default)]
struct Commands {
    /// The packets in flight, oldest first. A batch has one or more.
    packets: VecDeque<Packet>,
    /// Their commands in the same order, each chain after its members.
    busy: VecDeque<Command>,
    spare: Vec<Command>,
    /// The copies of control code that the packets run, each with its packet's point.
    copies: VecDeque<(u64, Arc<Patched>)>,
    /// Scratch space for `send`, kept so that it allocates nothing.
    draft: Vec<Command>,
    draft_copies: Vec<Arc<Patched>>,
    buffers: Vec<u32>,
    key: Vec<u64>,
}

#[derive(Debug)]
struct Packet {
    point: u64,
    steps: usize,
    chained: bool,
    is_full_elf: bool,
    /// How many instructions each step runs before its program's own.
    added_instructions: usize,
    ends_batch: bool,
    /// Why the batch's later steps were never submitted.
    cut_short: Option<Failure>,
}

impl HardwareContext {
    pub fn create(
        hardware: &Arc<Hardware>,
        heap: &Heap,
        columns: usize,
        operations_per_cycle: u32,
        hints: Hints,
    ) -> Result<Self> {
        let (node, qos) = (&heap.node, qos(hints));
        let tiles = columns as u32 * u32::from(hardware.array.core.row_count);
        let create =
            || heap.retry_growing(|| node.create_context(tiles, operations_per_cycle, &qos));
        // A full heap and a full device give the same answer.
        let is_heap_full = |cause| match cause {
            Errno::ENOSPC => matches!(
                node.create_bo(uapi::BO_DEVICE, CONTEXT_HEAP_BYTES),
                Err(Errno::ENOSPC)
            ),
            _ => cause == Errno::EAGAIN,
        };
        let handle = loop {
            match create() {
                Ok(handle) => break handle,
                Err(cause) if !is_heap_full(cause) => return Err(hardware.no_context(cause, hints)),
                Err(cause) if !heap.release_spare() => {
                    return Err(errors::heap_full(CONTEXT_HEAP_BYTES, cause));
                }
                Err(_) => {}
            }
        };
        Ok(Self {
            commands: Mutex::default(),
            handle,
            pdis: Vec::new(),
            elf_pdis: None,
            hardware: Arc::clone(hardware),
        })
    }

    /// Gives the context its compute units, each as a function's number and a PDI.
    pub fn configure<'a>(
        &mut self,
        heap: &Arc<Heap>,
        units: impl Iterator<Item = (u8, &'a [u8])>,
    ) -> Result<()> {
        let mut table = Vec::new();
        for (cu_func, pdi) in units {
            let block = heap.upload(pdi)?;
            table.push(uapi::ComputeUnit {
                cu_bo: block.handle.id,
                cu_func,
                pad: [0; 3],
            });
            self.pdis.push(block);
        }
        (self.handle.configure(&table)).map_err(|cause| refused("configure a context", cause))
    }

    /// Has the context keep the PDIs of a full ELF.
    pub fn keep(&mut self, pdis: &Arc<Pdis>) {
        self.elf_pdis = Some(Arc::clone(pdis));
    }

    fn fits_alone(&self, step: &Step) -> bool {
        let code = step.code::<Code>();
        self.hardware
            .fits_alone(code.is_full_elf(), code.payload_bytes())
    }

    /// What a chain's index of the failed member starts as. A driver that reports a failed chain as
    /// completed still changes it.
    fn no_member(&self) -> u32 {
        if self.hardware.may_garble_chain_state() {
            u32::MAX
        } else {
            0
        }
    }

    /// Submits as many of `steps` as the heap has room for, as one packet. Returns how many.
    ///
    /// # Safety
    /// As for [`Context::submit`].
    unsafe fn send(
        &self,
        commands: &mut Commands,
        batch: &Batch,
        steps: &[Step],
        chained: bool,
    ) -> Result<usize> {
        let Commands {
            packets,
            busy,
            spare,
            copies,
            draft,
            draft_copies,
            buffers,
            key,
        } = commands;
        let take = |spare: &mut Vec<_>| {
            spare
                .pop()
                .map_or_else(|| Command::new(&self.hardware.node), Ok)
        };
        draft.clear();
        draft_copies.clear();
        buffers.clear();
        for step in steps {
            let (code, values) = (step.code::<Code>(), &batch.values[step.values.clone()]);
            let mut command = take(spare)?;
            match code {
                Code::Plain { interface, block } => {
                    command.write_start(interface, block, values);
                    buffers.push(block.handle.id);
                }
                Code::Patched {
                    compute_unit,
                    template,
                    ..
                } => {
                    let copy = match self.making_room(copies, || template.patched(values, key)) {
                        Err(_) if !draft.is_empty() => break,
                        copy => copy?,
                    };
                    command.write_patched(code.opcode(), *compute_unit, &copy.code, values);
                    draft_copies.push(copy);
                }
            }
            draft.push(command);
            let regions = values.iter().filter_map(Value::region);
            buffers.extend(regions.map(|it| it.memory::<HostMemory>().handle.id));
        }
        let (count, first) = (draft.len(), steps[0].code::<Code>());
        if chained {
            let mut chain = take(spare)?;
            chain.write_chain(draft, self.no_member());
            draft.push(chain);
        }
        // The driver locks each, and so refuses repeats.
        buffers.sort_unstable();
        buffers.dedup();
        // SAFETY: the caller's.
        let point = unsafe { self.handle.execute(&draft[draft.len() - 1].handle, buffers) };
        let point = point.map_err(|cause| refused("start a run", cause))?;
        busy.extend(draft.drain(..));
        copies.extend(draft_copies.drain(..).map(|it| (point, it)));
        packets.push_back(Packet {
            point,
            steps: count,
            chained,
            is_full_elf: first.is_full_elf(),
            added_instructions: first.added_instructions(),
            ends_batch: false,
            cut_short: None,
        });
        Ok(count)
    }

    /// Tries to get a copy of control code. While that fails, it waits for the oldest packet that has
    /// copies, whose room in the heap is then free.
    fn making_room(
        &self,
        copies: &mut VecDeque<(u64, Arc<Patched>)>,
        mut attempt: impl FnMut() -> Result<Arc<Patched>>,
    ) -> Result<Arc<Patched>> {
        loop {
            match (attempt(), copies.front()) {
                (Err(_), Some(&(point, _))) if self.handle.wait(point, None) == Ok(true) => {
                    copies.retain(|it| it.0 != point);
                }
                (outcome, _) => return outcome,
            }
        }
    }

    /// How a packet, whose commands are the first in `busy`, ended.
    fn outcome(
        &self,
        packet: &Packet,
        busy: &VecDeque<Command>,
        first_step: usize,
    ) -> Result<(), Failure> {
        let submitted = &busy[packet.commands() - 1];
        let member =
            Some(submitted.failed_member()).filter(|&it| packet.chained && it != self.no_member());
        let state = match (submitted.state(), member) {
            (State::COMPLETED, None) => return Ok(()),
            (State::TIMEOUT, _) if self.hardware.node.version.may_report_timeouts() => {
                State::TIMEOUT
            }
            (_, Some(_)) if self.hardware.may_garble_chain_state() => State::ERROR,
            (State::COMPLETED, Some(_)) => State::ERROR,
            (state, _) => state,
        };
        let failed = member.map_or(0, |it| it as usize).min(packet.steps - 1);
        // AMD's legacy driver puts the report in the failed member, and the others in the first.
        let health = busy[failed].health().or_else(|| busy[0].health());
        let mut failure = self
            .hardware
            .describe_failure(first_step + failed, state, health);
        failure.instruction =
            (failure.instruction).and_then(|it| it.checked_sub(packet.added_instructions));
        if state == State::NEW && packet.is_full_elf {
            let help = "it does so if it or the firmware cannot run a full ELF: use Linux 7.0 or AMD's driver 1.6, and firmware 1.1, or later ones";
            failure.error = failure.error.help(help);
        }
        Err(failure)
    }
}

impl Packet {
    fn commands(&self) -> usize {
        self.steps + usize::from(self.chained)
    }
}

impl Context for HardwareContext {
    unsafe fn submit(&self, batch: &Batch) -> Result<Receipt> {
        let chained = !matches!(&batch.steps[..], [only] if self.fits_alone(only));
        let mut commands = locked(&self.commands);
        let (mut sent, mut dispatches, mut cut_short) = (0, 0, None);
        while sent < batch.steps.len() && cut_short.is_none() {
            let steps = first_packet(&batch.steps[sent..]);
            // SAFETY: the caller's.
            match unsafe { self.send(&mut commands, batch, steps, chained) } {
                Ok(count) => (sent, dispatches) = (sent + count, dispatches + 1),
                Err(error) if sent == 0 => return Err(error),
                Err(error) => cut_short = Some(Failure::new(sent, error)),
            }
        }
        let last = commands.packets.back_mut().expect("a batch has a step");
        (last.ends_batch, last.cut_short) = (true, cut_short);
        Ok(Receipt {
            ticket: last.point,
            dispatches,
        })
    }

    fn wait(&self, ticket: u64, deadline: Option<Instant>) -> Result<bool> {
        let ended = self.handle.wait(ticket, deadline);
        let ended = ended.map_err(|cause| refused("wait for a run", cause))?;
        // The driver takes point 0 to mean the newest command, so check the first one's state too.
        let first_has_ended = || {
            let Commands { packets, busy, .. } = &*locked(&self.commands);
            packets
                .front()
                .is_none_or(|it| it.point != 0 || busy[it.commands() - 1].state().is_final())
        };
        Ok(ended || (ticket == 0 && first_has_ended()))
    }

    fn collect(&self) -> Result<Vec<Diagnostic>, Failure> {
        let commands = &mut *locked(&self.commands);
        let (busy, spare) = (&mut commands.busy, &mut commands.spare);
        let (mut outcome, mut first_step) = (Ok(()), 0);
        while let Some(packet) = commands.packets.pop_front() {
            outcome = outcome.and_then(|()| self.outcome(&packet, busy, first_step));
            first_step += packet.steps;
            while commands
                .copies
                .pop_front_if(|it| it.0 == packet.point)
                .is_some()
            {}
            spare.extend(busy.drain(..packet.commands()));
            if packet.ends_batch {
                outcome = outcome.and(packet.cut_short.map_or(Ok(()), Err));
                break;
            }
        }
        spare.truncate(MAX_SPARE);
        outcome.map(|()| Vec::new())
    }
}

/// As many of `steps` as one chain can carry.
fn first_packet(steps: &[Step]) -> &[Step] {
    let codes = steps.iter().map(Step::code::<Code>);
    let alike = codes.take_while(|it| it.opcode() == steps[0].code::<Code>().opcode());
    &steps[..list_len(alike.map(Code::payload_bytes))]
}
