//! Reads a context's command packets, runs them on the simulator, and leaves their states.

use std::collections::HashMap;
use std::sync::Arc;

use super::VirtualNpu;
use super::buffers::{Buffer, Buffers};
use super::unit::Unit;
use crate::arch::MAX_HOST_BUFFERS;
use crate::diagnostic::Code;
use crate::format::{HOST_APERTURE, patch_offset};
use crate::ops::exec::host::Host;
use crate::sim::{Invocation, Region, Settings, Simulation};
use crate::{CancelToken, ControlCode, Error, ErrorKind, Instruction, Result};

/// A packet's opcodes.
const START_UNIT: u32 = 0;
const CHAIN: u32 = 19;
const START_PATCHED: u32 = 20;
const START_PREEMPTIBLE: u32 = 21;
const START_FULL_ELF: u32 = 22;
/// Its states.
const STATE_MASK: u32 = 0xf;
const COMPLETED: u32 = 4;
const ERROR: u32 = 5;
const TIMEOUT: u32 = 8;

/// The driver gives the firmware a list of this size, in which each packet has a header.
const LIST_BYTES: usize = 4096;
const SLOT_HEADER_BYTES: usize = 52;
/// Where a chain keeps the index of the member that failed.
const FAILED_MEMBER_OFFSET: usize = 12;
/// A kernel's first argument, which says that the second is control code.
const RUN_TRANSACTIONS: u32 = 3;
/// Control code has its own size in the last word of its header.
const CODE_HEADER_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    pub host: &'a Host,
    pub npu: &'a VirtualNpu,
    pub buffers: &'a Buffers<'a>,
    pub closed: &'a CancelToken,
}

#[derive(Debug, Default)]
pub(super) struct Firmware {
    pub units: Vec<Unit>,
    /// The unit that ran last, whose state the array still has.
    loaded: Option<(usize, Simulation)>,
}

struct Packet<'a> {
    buffer: &'a Buffer,
    header: u32,
    /// The words that the header counts, unless the buffer is too short for them.
    words: Option<Vec<u32>>,
}

/// A packet that starts a unit.
struct Start<'a> {
    opcode: u32,
    unit: usize,
    payload: &'a [u32],
}

impl<'a> Packet<'a> {
    fn read(buffer: &'a Buffer) -> Self {
        let bytes = buffer.read(0, LIST_BYTES);
        let mut words = bytes.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it));
        let header = words.next().unwrap_or(0);
        let count = (header >> 12 & 0x7ff) as usize;
        let words = (count <= words.len()).then(|| words.take(count).collect());
        Self {
            buffer,
            header,
            words,
        }
    }

    fn opcode(&self) -> u32 {
        self.header >> 23 & 0x1f
    }

    fn members(&self, buffers: &'a Buffers<'_>) -> Result<Vec<Self>, &'static str> {
        let Some([count, _, _, _, _, _, handles @ ..]) = self.words.as_deref() else {
            return Err("its size is impossible");
        };
        let handles = handles
            .as_chunks()
            .0
            .get(..*count as usize)
            .filter(|it| !it.is_empty());
        let member = |&[low, high]: &[u32; 2]| buffers.command(address(low, high)).map(Self::read);
        let members: Option<_> = handles
            .ok_or("its count of commands is wrong")?
            .iter()
            .map(member)
            .collect();
        members.ok_or("one of its commands is no buffer")
    }

    fn start(&self) -> Result<Start<'_>, &'static str> {
        let (opcode, masks) = (self.opcode(), 1 + (self.header >> 10 & 3) as usize);
        let words = self
            .words
            .as_ref()
            .and_then(|it| it.split_at_checked(masks));
        let (masks, payload) = words.ok_or("its size is impossible")?;
        let unit = masks[0].trailing_zeros() as usize;
        match opcode {
            START_UNIT | START_PATCHED if masks[0] == 0 => Err("it names no compute unit"),
            START_UNIT | START_PATCHED..=START_FULL_ELF => Ok(Start {
                opcode,
                unit,
                payload,
            }),
            _ => Err("its opcode is unknown"),
        }
    }

    fn set_state(&self, state: u32) {
        self.buffer
            .write(0, &(self.header & !STATE_MASK | state).to_le_bytes());
    }
}

impl Firmware {
    pub fn execute(&mut self, around: Surroundings<'_>, command: &Buffer) {
        if let Err(why) = self.try_execute(around, &Packet::read(command)) {
            let error = invalid(format!("the driver drops a command, since {why}"));
            around
                .host
                .report(error.note("its state stays as it was").diagnostics());
        }
    }

    /// Fails for a packet that would not reach the firmware.
    fn try_execute(
        &mut self,
        around: Surroundings<'_>,
        packet: &Packet<'_>,
    ) -> Result<(), &'static str> {
        let chain = (packet.opcode() == CHAIN)
            .then(|| packet.members(around.buffers))
            .transpose()?;
        let members = chain.as_deref().unwrap_or(std::slice::from_ref(packet));
        let starts = members
            .iter()
            .map(Packet::start)
            .collect::<Result<Vec<_>, _>>()?;
        let bytes = starts
            .iter()
            .map(|it| SLOT_HEADER_BYTES + size_of_val(it.payload));
        if bytes.sum::<usize>() > LIST_BYTES {
            return Err("it is too long for the firmware's list");
        }
        for (index, start) in (0_u32..).zip(&starts) {
            let Err(error) = self.run(around, start) else {
                continue;
            };
            if error.kind() != ErrorKind::Interrupted {
                around.host.report(error.diagnostics());
            }
            members[0]
                .buffer
                .write(size_of::<u32>(), &[0xff; LIST_BYTES]);
            if chain.is_some() {
                packet
                    .buffer
                    .write(FAILED_MEMBER_OFFSET, &index.to_le_bytes());
            }
            packet.set_state(if is_hang(&error) { TIMEOUT } else { ERROR });
            return Ok(());
        }
        packet.set_state(COMPLETED);
        Ok(())
    }

    fn run(&mut self, around: Surroundings<'_>, start: &Start<'_>) -> Result<()> {
        let (code, addresses) = match (start.opcode, start.payload) {
            (START_UNIT, &[RUN_TRANSACTIONS, _, low, high, length, ref arguments @ ..]) => {
                let addresses = arguments
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&[low, high]| address(low, high));
                (
                    read_code(around.buffers, address(low, high), length)?,
                    addresses.collect(),
                )
            }
            (START_PATCHED, &[low, high, length, ..]) => unpatch(
                around.buffers,
                &read_code(around.buffers, address(low, high), length)?,
            )?,
            (START_FULL_ELF, _) => {
                return Err(unsupported("full ELFs").help("build an xclbin and its instructions"));
            }
            (START_PREEMPTIBLE, _) => return Err(unsupported("ELFs with code for preemption")),
            _ => {
                return Err(unsupported(
                    "a kernel whose arguments do not begin with 3, its control code and their length",
                ));
            }
        };
        let unit = self.units.get(start.unit);
        let unit =
            unit.ok_or_else(|| invalid(format!("the context has no compute unit {}", start.unit)))?;
        let regions: Vec<Option<Region<'_>>> = addresses
            .iter()
            .map(|&it| around.buffers.region_at(it))
            .collect();
        // Control code is fixed, whatever the sequence's scalars are.
        let scalars = unit
            .artifact
            .parameters()
            .unwrap_or_default()
            .iter()
            .filter(|it| it.is_scalar());
        let invocation = Invocation {
            buffers: &regions,
            scalars: &vec![0; scalars.count()],
            control_code: unit.to_execute(&code)?,
            timeout: around.host.options.timeout,
            cancel: around.closed,
        };
        let simulation = match self.loaded.take().filter(|it| it.0 == start.unit) {
            Some((_, simulation)) => simulation,
            None => {
                let settings = Settings {
                    schedule_seed: around.host.options.schedule_seed,
                    ..Settings::default()
                };
                Simulation::load(&unit.artifact, Arc::clone(&around.npu.pool), settings)?
            }
        };
        around.host.count_launch();
        let warnings = self
            .loaded
            .insert((start.unit, simulation))
            .1
            .run(invocation)
            .map_err(|error| {
                let stray =
                    (0..addresses.len()).filter(|&it| addresses[it] != 0 && regions[it].is_none());
                stray.fold(error, |error, it| {
                    error.note(format!(
                        "the address of buffer {it} is in no buffer that is open and mapped"
                    ))
                })
            })?;
        around.host.report(&warnings);
        Ok(())
    }
}

/// Hosts give its `length` in bytes or in words.
fn read_code(buffers: &Buffers<'_>, address: u64, length: u32) -> Result<Vec<u8>> {
    let (block, offset) = buffers.block_at(address).ok_or_else(|| {
        invalid(format!(
            "the control code's address, {address:#x}, is in no buffer of the heap"
        ))
        .help("with XRT, make its buffer with XCL_BO_FLAGS_CACHEABLE and `kernel.group_id(1)`")
    })?;
    let header = block.read(offset, CODE_HEADER_BYTES);
    let bytes = header
        .last_chunk()
        .map_or(0, |&it| u32::from_le_bytes(it) as usize);
    let code = block.read(offset, bytes.max(CODE_HEADER_BYTES));
    if (length as usize) < code.len() / size_of::<u32>() {
        return Err(invalid(format!(
            "the control code has {bytes} bytes, but its length is given as {length}"
        )));
    }
    Ok(code)
}

/// For an ELF, XRT has written the buffers' addresses into the descriptors, and passes no arguments.
/// The patches that it has left behind say where. This makes them point into those buffers.
fn unpatch(buffers: &Buffers<'_>, code: &[u8]) -> Result<(Vec<u8>, Vec<u64>)> {
    let code = ControlCode::parse(code)?;
    let (mut unpatched, mut registers) = (code.emptied(), HashMap::new());
    let mut starts = vec![0; MAX_HOST_BUFFERS];
    for mut instruction in code.instructions() {
        registers.extend(
            instruction
                .writes()
                .map(|(address, value, _)| (address, value)),
        );
        if let Instruction::Patch {
            address: register,
            buffer,
            offset,
        } = &mut instruction
        {
            let word = |at| {
                registers
                    .get(&register.wrapping_add(at))
                    .copied()
                    .unwrap_or(0)
            };
            let written = address(word(0), word(4) & 0xffff).wrapping_sub(HOST_APERTURE.into());
            let within = buffers
                .region_at(written)
                .map(|it| it.range.start as u64)
                .ok_or_else(|| {
                    invalid(format!(
                        "a transfer of argument {buffer} is at an address that is in no buffer"
                    ))
                    .help("pass the run every buffer of the sequence")
                })?;
            let start = starts
                .get_mut(*buffer as usize)
                .filter(|it| [0, written - within].contains(it));
            let moved = i32::try_from(within)
                .ok()
                .map(|it| patch_offset(*buffer, it.cast_unsigned()));
            let (start, moved) = start.zip(moved).ok_or_else(|| {
                unsupported(&format!(
                    "the addresses that this ELF gives argument {buffer}"
                ))
            })?;
            (*start, *offset) = (written - within, moved);
        }
        unpatched.push(instruction);
    }
    Ok((unpatched.to_bytes(), starts))
}

fn address(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Whether the driver would have had to end the command.
fn is_hang(error: &Error) -> bool {
    let code = error.diagnostics()[0]
        .code()
        .and_then(|it| it.parse::<Code>().ok());
    error.kind() == ErrorKind::Timeout
        || code.is_some_and(|it| it.is_hang() || it == Code::KernelTimeout)
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

fn unsupported(what: &str) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("the virtual NPU does not support {what}"),
    )
}
