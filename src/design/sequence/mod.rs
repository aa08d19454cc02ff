//! Running a sequence's code to get its actions.

mod footprint;

use std::collections::{HashMap, HashSet};

use super::descriptor::{Unresolved, Writer};
use super::ir::{Base, Fault, HostEffect, Reg, Stop, Task, Thread, Value};
use super::model::Model;
use crate::arch::{Channel, DmaDirection, Memory, Position, Register, Slot};
use crate::diagnostic::{Error, ErrorKind, Result, counted};
use crate::machine::{
    Action, Actions, Config, ControlCodeContext, Endpoint, Memories, PdiId, Recorder,
    record_control_code,
};

/// Instructions; a second or so.
const FUEL: u64 = if cfg!(fuzzing) { 10_000 } else { 100_000_000 };

impl Model {
    /// The actions of one launch, given the bits of the scalar arguments. With `None` for those, it
    /// fails if any transfer depends on them.
    pub fn actions(&self, scalars: Option<&[u64]>) -> Result<Actions> {
        let Some(sequence) = &self.sequence else {
            let error = Error::new(
                ErrorKind::Design,
                format!("`{}` has no runtime sequence", self.source.name()),
            );
            return Err(error.help("add an `aie.runtime_sequence` that moves data in and out"));
        };
        let mut evaluator = Evaluator {
            thread: Thread::new(&sequence.code),
            data: Data {
                model: self,
                buffers: HashMap::new(),
            },
            recorder: Recorder::new(&self.config, sequence.span),
            scratchpad: self.scratchpad_values(scalars)?,
            tasks: Vec::new(),
            taken: self.descriptors.iter().map(|&(slot, _)| slot).collect(),
        };
        evaluator.recorder.actions.polls_queues = !self.aiecc.overruns_queues;
        let wanted = sequence
            .arguments
            .iter()
            .filter_map(|it| Some((it.register, it.scalar?)));
        for ((register, ty), &bits) in wanted.zip(scalars.unwrap_or_default()) {
            evaluator.thread.registers[register] = Value::Bits(ty.wrap(bits));
        }
        match evaluator.run() {
            Ok(()) => evaluator.recorder.finish(),
            Err(Unresolved::Error(error)) => Err(error),
            Err(Unresolved::Fault(fault)) => Err(evaluator.explain(fault)),
        }
    }

    /// The actions of compiled control code, which stands for the sequence.
    pub fn actions_of(&self, control_code: &[u8], scalars: Option<&[u64]>) -> Result<Actions> {
        let values = self.scratchpad_values(scalars)?;
        let scratchpad = |word| {
            let mut parameters = self.scratchpad.parameters.iter().zip(&values);
            let (parameter, value) =
                parameters.find(|it| it.0.word == Some(word) && it.0.is_used)?;
            Some(parameter.encode((*value)? as u64))
        };
        let span = self.sequence.as_ref().map(|it| it.span);
        let mut recorder = Recorder::new(&self.config, span.unwrap_or_default());
        let context = ControlCodeContext {
            arguments: self.sequence.as_ref().map_or(0, |it| it.arguments.len()),
            scratchpad: &scratchpad,
            loads: self.loads(scalars)?,
        };
        record_control_code(&mut recorder, control_code, &context)?;
        recorder.finish()
    }

    /// The PDIs that the sequence loads, in order.
    fn loads(&self, scalars: Option<&[u64]>) -> Result<Vec<PdiId>> {
        let mut effects = self.sequence.iter().flat_map(|it| it.code.effects());
        if !effects.any(|it| matches!(it.0, HostEffect::LoadPdi(_))) {
            return Ok(Vec::new());
        }
        let actions = self.actions(scalars)?.list.into_iter();
        let loads = actions.filter_map(|(action, _)| match action {
            Action::Configure(pdi) => pdi,
            _ => None,
        });
        Ok(loads.collect())
    }

    /// For each of the scratchpad's parameters, its value among a launch's scalars.
    fn scratchpad_values(&self, scalars: Option<&[u64]>) -> Result<Vec<Option<i64>>> {
        let wanted = self.scalar_count();
        if let Some(given) = scalars.map(<[u64]>::len).filter(|&it| it != wanted) {
            let wanted = counted(wanted, "scalar argument");
            let message = format!("the sequence takes {wanted}, not {given}");
            return Err(Error::new(ErrorKind::Argument, message));
        }
        let own = wanted - self.scratchpad.used().count();
        let mut given = scalars.unwrap_or_default().iter().skip(own);
        let values = self.scratchpad.parameters.iter().map(|parameter| {
            let bits = parameter.is_used.then(|| given.next()).flatten();
            bits.map(|&it| parameter.value_of(it)).transpose()
        });
        values.collect()
    }

    /// For each parameter, one past the last byte that is touched, given the scalar arguments' bits
    /// in order.
    #[cfg(feature = "cli")]
    pub fn extents(&self, scalars: &[u64]) -> Result<Vec<u64>> {
        let buffers = self.footprint(&self.actions(Some(scalars))?).buffers;
        let mut extents: Vec<_> = buffers.iter().map(|it| it.extent).collect();
        let declared = self.sequence.as_ref().map_or(0, |it| it.arguments.len());
        extents.resize(extents.len().max(declared), 0);
        Ok(extents)
    }
}

/// The sequence's own memory: the globals that it writes to the array in blocks.
struct Data<'m> {
    model: &'m Model,
    buffers: HashMap<u32, Option<Vec<u8>>>,
}

impl Memories for Data<'_> {
    const HAS_DATA: bool = true;

    fn bytes(&mut self, memory: Memory) -> Option<&mut [u8]> {
        let Memory::Tile(index) = memory else {
            return None;
        };
        let buffer = &self.model.buffers[index as usize];
        let contents = || buffer.tile.is_none().then(|| buffer.contents());
        self.buffers
            .entry(index)
            .or_insert_with(contents)
            .as_deref_mut()
    }

    fn forget(&mut self, memory: Memory) {
        if let Memory::Tile(index) = memory {
            self.buffers.insert(index, None);
        }
    }
}

#[derive(Debug)]
struct Configured {
    endpoint: Endpoint,
    first: u16,
    executions: u64,
    issue_token: bool,
    /// Those that it has yet to give back.
    slots: Vec<Slot>,
}

/// Where a write goes.
enum Target {
    Array(u32),
    /// A buffer, and a byte of it.
    Buffer(u32, u32),
}

struct Evaluator<'m> {
    thread: Thread<'m, HostEffect>,
    data: Data<'m>,
    recorder: Recorder<&'m Config>,
    /// By the scratchpad's parameters.
    scratchpad: Vec<Option<i64>>,
    tasks: Vec<Configured>,
    /// The descriptors that aiecc would not give to the next task.
    taken: HashSet<Slot>,
}

impl Evaluator<'_> {
    fn run(&mut self) -> Result<(), Unresolved> {
        let mut fuel = FUEL;
        loop {
            let stop = self.thread.run(&mut self.data, &mut fuel)?;
            self.recorder.span = self.thread.span();
            match stop {
                Stop::Effect(effect) => self.perform(effect)?,
                Stop::Ended => return Ok(()),
                Stop::OutOfFuel | Stop::Spinning => {
                    return Err(self
                        .recorder
                        .unsupported(format!("a sequence of more than {FUEL} operations"))
                        .into());
                }
            }
            self.thread.advance();
        }
    }

    fn perform(&mut self, effect: &HostEffect) -> Result<(), Unresolved> {
        let Self {
            thread, recorder, ..
        } = self;
        let small = |register: Reg| {
            thread
                .bits(register)
                .map(|bits| bits.try_into().unwrap_or(u8::MAX))
        };
        let word = |register: Reg| thread.bits(register).map(|bits| bits as u32);
        match *effect {
            HostEffect::Configure { to, ref task } => {
                let task = self.configure(task)?;
                self.thread.registers[to] = Value::Bits(self.tasks.len() as u64);
                self.tasks.push(task);
            }
            HostEffect::Start {
                task,
                repeats,
                repeat_parameter,
                withholds_token,
            } => {
                let repeats = repeats.map(|it| thread.bits(it)).transpose()?;
                let &mut Configured {
                    endpoint,
                    first,
                    executions,
                    issue_token,
                    ..
                } = self.task(task)?;
                let chosen = repeat_parameter.map(|it| self.repeats_within(it, executions));
                let repeats = chosen.transpose()?.or(repeats);
                let executions = repeats.map_or(executions, |it| it.saturating_add(1));
                self.recorder
                    .push(endpoint, first, executions, issue_token && !withholds_token)?;
            }
            HostEffect::Require {
                condition,
                ref message,
            } => {
                if thread.bits(condition).is_ok_and(|it| it == 0) {
                    let error = Error::new(
                        ErrorKind::Argument,
                        format!("the sequence refuses its arguments: {message}"),
                    );
                    return Err(error.label(self.data.model.place(thread.span()), "").into());
                }
            }
            HostEffect::Await(task) => {
                let endpoint = self.free(task)?;
                self.recorder.record(Action::Await(endpoint))?;
            }
            HostEffect::Free(task) => _ = self.free(task)?,
            HostEffect::Wait(endpoint) => {
                recorder.record(Action::Await(recorder.loaded_endpoint(endpoint)?))?
            }
            HostEffect::Sync {
                column,
                row,
                direction,
                channel,
                columns,
                rows,
            } => {
                let way = DmaDirection::of(small(direction)? != 0);
                let corner = Position {
                    column: small(column)?,
                    row: small(row)?,
                };
                recorder.sync(
                    corner,
                    [small(columns)?, small(rows)?],
                    way,
                    small(channel)?,
                )?;
            }
            HostEffect::SetLock { lock, value } => {
                recorder.record(Action::SetLock(lock, thread.integer(value)?))?
            }
            HostEffect::Write {
                base,
                address,
                value,
                mask,
            } => {
                let (address, value, mask) = (word(address)?, word(value).ok(), word(mask)?);
                self.write(base, address, 0, value, mask)?;
            }
            HostEffect::Poll {
                base,
                address,
                value,
                mask,
            } => {
                let [address, value, mask] = [word(address)?, word(value)?, word(mask)?];
                let Target::Array(address) = self.locate(base, address, 0)? else {
                    let what = "waiting for a value in a buffer";
                    return Err(self.recorder.unsupported(what).into());
                };
                self.recorder.poll(address, value, mask)?;
            }
            HostEffect::BlockWrite {
                base,
                address,
                data,
                bytes,
            } => {
                let address = word(address)?;
                let data = thread
                    .read(&mut self.data, data, bytes)?
                    .ok_or(Fault::Unknown)?
                    .to_vec();
                for (&word, index) in data.as_chunks().0.iter().zip(0..) {
                    self.write(
                        base,
                        address,
                        index,
                        Some(u32::from_le_bytes(word)),
                        u32::MAX,
                    )?;
                }
            }
            HostEffect::Patch {
                address,
                buffer,
                offset,
            } => {
                // An offset of 32 bits has no sign.
                let offset = u64::try_from(thread.integer(offset)?).unwrap_or(word(offset)?.into());
                recorder.patch(word(address)?, buffer, offset)?;
            }
            HostEffect::WriteDescriptor {
                tile,
                id,
                ref descriptor,
            } => recorder.write_fields(tile, id, (**descriptor).clone())?,
            HostEffect::Push {
                tile,
                way,
                channel,
                id,
                repeats,
                issue_token,
            } => {
                let endpoint = Endpoint::Channel(Channel {
                    tile: recorder.tile(tile)?,
                    way,
                    index: channel,
                });
                recorder.push(
                    endpoint,
                    small(id)?.into(),
                    thread.bits(repeats)?.saturating_add(1),
                    issue_token,
                )?;
            }
            HostEffect::ResetChannel(channel) => {
                let tile = recorder.loaded_tile(channel.tile)?;
                recorder.record(Action::ResetChannel(Channel { tile, ..channel }))?;
            }
            HostEffect::ResetCore(tile) => {
                for reset in [true, false].map(Some) {
                    let (tile, enable) = (recorder.loaded_tile(tile)?, None);
                    recorder.record(Action::ControlCore {
                        tile,
                        reset,
                        enable,
                    })?;
                }
            }
            HostEffect::LoadPdi(pdi) => recorder.configure(pdi)?,
            HostEffect::EndSetUp => recorder.actions.set_up = recorder.actions.list.len(),
            HostEffect::Update {
                base,
                address,
                parameter,
                function,
                operand,
            } => {
                let declared = &self.data.model.scratchpad.parameters[parameter];
                let word = self.scratchpad[parameter].map(|it| declared.encode(it as u64));
                let amount = word.map(|it| function.apply(it, operand));
                match self.locate(base, address, 0)? {
                    Target::Array(address) => self.recorder.add(address, amount)?,
                    Target::Buffer(buffer, byte) => self.recorder.record(Action::Add {
                        buffer,
                        byte,
                        amount,
                    })?,
                }
            }
            HostEffect::ResetFifo(fifo) => recorder.record(Action::ResetFifo(fifo))?,
        }
        Ok(())
    }

    /// The value of a scratchpad parameter that repeats a task of so many executions.
    fn repeats_within(&self, parameter: usize, executions: u64) -> Result<u64, Unresolved> {
        let value = self.scratchpad[parameter].ok_or(Fault::Unknown)?;
        let fitting = u64::try_from(value).ok().filter(|&it| it < executions);
        fitting.ok_or_else(|| {
            let model = self.data.model;
            let note = format!(
                "it may be from 0 to {}, the task's `repeat_count`",
                executions - 1
            );
            let error = model.scratchpad.parameters[parameter].refusal(value);
            error
                .label(model.place(self.thread.span()), "")
                .note(note)
                .into()
        })
    }

    /// Writes the word that is `word` words past the address.
    fn write(
        &mut self,
        base: Base,
        address: u32,
        word: u32,
        value: Option<u32>,
        mask: u32,
    ) -> Result<(), Unresolved> {
        Ok(match self.locate(base, address, word)? {
            Target::Array(address) => {
                // aiecc does not see a push in a plain write.
                let is_push = matches!(Register::at(address).1, Register::Queue { .. });
                self.recorder.actions.polls_queues &= !is_push;
                self.recorder.write(address, value, mask)
            }
            Target::Buffer(buffer, byte) => self.recorder.record(Action::Store {
                buffer,
                byte,
                value,
                mask,
            }),
        }?)
    }

    fn locate(&self, base: Base, address: u32, word: u32) -> Result<Target> {
        let address = match base {
            Base::Array => address,
            Base::Tile(tile) => tile.address(address),
            Base::Buffer(buffer) => {
                let Value::Address(Memory::Tile(buffer), start) = self.thread.registers[buffer]
                else {
                    return Err(self
                        .recorder
                        .error("the sequence can only write to a tile's buffer"));
                };
                let byte = address.saturating_add(word).saturating_mul(4);
                return Ok(Target::Buffer(buffer, byte.saturating_add(start)));
            }
        };
        Ok(Target::Array(address.wrapping_add(4 * word)))
    }

    fn configure(&mut self, task: &Task) -> Result<Configured, Unresolved> {
        let endpoint = self.recorder.loaded_endpoint(task.endpoint)?;
        let tile = endpoint.tile();
        let mut slots = Vec::new();
        for template in &task.descriptors {
            let slot = match template.id {
                Some(id) => Slot {
                    tile,
                    number: id.into(),
                },
                None => self.free_slot(endpoint)?,
            };
            // aiecc keeps no account of the ids that `dma_memcpy_nd` uses.
            self.taken.extend(task.repeats.map(|_| slot));
            slots.push(slot);
        }
        for (template, &slot) in task.descriptors.iter().zip(&slots) {
            let mut descriptor = template.resolve(
                self.data.model,
                tile,
                Writer::Sequence,
                &self.thread.registers,
                &self.scratchpad,
            )?;
            let offset = template.offset_parameter;
            self.recorder.actions.has_unknown_offsets |=
                offset.is_some_and(|it| self.scratchpad[it].is_none());
            descriptor.next = template.next.map(|next| slots[next].number);
            self.recorder.write_descriptor(slot, descriptor)?;
        }
        let executions = match task.repeats {
            Some(repeats) => self.thread.bits(repeats)?.saturating_add(1),
            None => self
                .thread
                .bits(task.descriptors[0].dimensions[0][0])?
                .max(1),
        };
        Ok(Configured {
            endpoint,
            first: slots[0].number,
            executions,
            issue_token: task.issue_token,
            slots,
        })
    }

    /// The lowest id that is free, as aiecc chooses it.
    fn free_slot(&mut self, endpoint: Endpoint) -> Result<Slot> {
        let tile = endpoint.tile();
        let kind = self.data.model.tiles[tile].kind;
        let ids = kind.descriptors_of(match endpoint {
            Endpoint::Channel(channel) => channel.index,
            Endpoint::Fifo(..) => 0,
        });
        let spare = Slot::UNNUMBERED + Slot::MAX_UNNUMBERED;
        let mut slots = ids
            .chain(spare..spare + Slot::UNNUMBERED)
            .map(|number| Slot { tile, number });
        let slot = slots.find(|slot| !self.taken.contains(slot));
        let slot = slot.ok_or_else(|| {
            self.recorder
                .unsupported("this many tasks that are never freed")
        })?;
        if slot.number >= spare {
            self.recorder
                .actions
                .exhausted
                .get_or_insert((tile, self.recorder.span));
        }
        Ok(slot)
    }

    fn task(&mut self, register: Reg) -> Result<&mut Configured, Unresolved> {
        let task = self.tasks.get_mut(self.thread.bits(register)? as usize);
        Ok(task.ok_or_else(|| self.recorder.error("this is not a task"))?)
    }

    fn free(&mut self, register: Reg) -> Result<Endpoint, Unresolved> {
        let task = self.task(register)?;
        let endpoint = task.endpoint;
        for slot in std::mem::take(&mut task.slots) {
            self.taken.remove(&slot);
        }
        Ok(endpoint)
    }

    fn explain(&mut self, fault: Fault) -> Error {
        self.recorder.span = self.thread.span();
        match fault {
            Fault::Unknown => Error::new(
                ErrorKind::Unsupported,
                "what the sequence does depends on its scalar arguments",
            )
            .label(self.data.model.place(self.recorder.span), ""),
            Fault::OutOfBounds { .. } => self.recorder.error("this access is outside its buffer"),
            Fault::DivisionByZero => self.recorder.error("the sequence divides by zero"),
        }
    }
}
