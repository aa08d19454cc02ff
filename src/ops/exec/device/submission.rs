//! What a command asks for: control code, and the buffers that it is to use.

use std::collections::HashMap;

use super::buffers::{Buffer, Buffers};
use super::packet::{Start, address};
use crate::arch::{MAX_HOST_BUFFERS, UpdateFunction};
use crate::artifact::loader_digest;
use crate::format::{HOST_APERTURE, patch_offset};
use crate::os::Digest;
use crate::runtime::protocol::{RUN_TRANSACTIONS, START_FULL_ELF, START_PATCHED, START_UNIT};
use crate::{ControlCode, Error, ErrorKind, Instruction, Result};

/// Control code has its own size in the last word of its header.
const CODE_HEADER_BYTES: usize = 16;

#[derive(Debug)]
pub(super) struct Submission {
    pub code: Vec<u8>,
    /// Of its buffers, in the host.
    pub addresses: Vec<u64>,
}

impl Submission {
    pub fn read(start: &Start<'_>, buffers: &Buffers<'_>) -> Result<Self> {
        match (start.opcode, start.payload) {
            (START_UNIT, &[RUN_TRANSACTIONS, _, low, high, length, ref arguments @ ..]) => {
                let pairs = arguments.as_chunks().0.iter();
                Ok(Self {
                    code: read_code(buffers, address(low, high), length)?,
                    addresses: pairs.map(|&[low, high]| address(low, high)).collect(),
                })
            }
            (START_PATCHED, &[low, high, length, ..])
            | (START_FULL_ELF, &[low, high, _, _, _, _, length, ..]) => {
                Self::unpatched(buffers, &read_code(buffers, address(low, high), length)?)
            }
            (START_UNIT, _) => Err(unsupported("a kernel whose first argument is not 3")),
            (opcode, _) => Err(unsupported(&format!(
                "this command, whose opcode is {opcode}"
            ))),
        }
    }

    /// For an ELF, XRT has written addresses into the code, and passes no arguments. This gives code
    /// that needs none of those addresses, nor a scratchpad.
    fn unpatched(buffers: &Buffers<'_>, code: &[u8]) -> Result<Self> {
        let code = ControlCode::parse(code)?;
        let (mut unpatched, mut registers) = (code.emptied(), HashMap::new());
        let (mut addresses, mut scratchpad) = (vec![0; MAX_HOST_BUFFERS], Vec::new());
        for mut instruction in code.instructions() {
            registers.extend(
                instruction
                    .writes()
                    .map(|(address, value, _)| (address, value)),
            );
            match &mut instruction {
                // It is still there, and says which descriptor has which buffer's address.
                Instruction::Patch {
                    address: register,
                    buffer,
                    offset,
                } => {
                    let [low, high] =
                        [0, 4].map(|it| *registers.get(&register.wrapping_add(it)).unwrap_or(&0));
                    let written = address(low, high & 0xffff).wrapping_sub(HOST_APERTURE.into());
                    *offset = locate(buffers, written, *buffer, &mut addresses)?;
                }
                Instruction::CreateScratchpad { bytes, address } => {
                    let (block, offset) = in_heap(buffers, "the scratchpad", *address)?;
                    scratchpad = block.read(offset, *bytes as usize);
                }
                Instruction::Update {
                    word,
                    function,
                    operand,
                    ..
                } => {
                    (*function, *operand) = as_constant(&scratchpad, *word, *function, *operand)
                        .ok_or_else(|| {
                            unsupported(&format!("this update from word {word} of the scratchpad"))
                        })?;
                }
                _ => {}
            }
            unpatched.push(instruction);
        }
        let code = unpatched.to_bytes();
        Ok(Self { code, addresses })
    }

    /// The number and the contents of each PDI that it loads, in order.
    pub fn loads(&self, buffers: &Buffers<'_>) -> Result<Vec<(u16, Vec<u8>)>> {
        let code = ControlCode::parse(&self.code)?;
        let loads = code.instructions().filter_map(|it| match it {
            Instruction::LoadPdi { id, address, .. } => Some((id, address)),
            _ => None,
        });
        let read = |(id, address)| {
            let (block, offset) = in_heap(buffers, "a PDI", address)?;
            Ok((id, block.read(offset, usize::MAX)))
        };
        loads.map(read).collect()
    }

    /// What its design may be filed under, if it configures the array itself with these PDIs. Any
    /// control packets are in its last buffer.
    pub fn digests(
        &self,
        buffers: &Buffers<'_>,
        pdis: Vec<Digest>,
    ) -> Result<impl Iterator<Item = Digest>> {
        let code = ControlCode::parse(&self.code)?;
        let last = code.instructions().fold(0, |last, it| match it {
            Instruction::Patch { buffer, .. } => last.max(buffer as usize),
            _ => last,
        });
        let packets = self
            .addresses
            .get(last)
            .and_then(|&it| buffers.shared_at(it));
        let packets = packets
            .into_iter()
            .map(|(buffer, offset)| buffer.read(offset, usize::MAX));
        Ok(std::iter::once(Vec::new())
            .chain(packets)
            .map(move |it| loader_digest(&code, &pdis, &it)))
    }

    /// Takes out the load that its code begins with, if it does.
    pub fn take_first_load(&mut self) -> Result<bool> {
        let code = ControlCode::parse(&self.code)?;
        let (mut instructions, mut rest) = (code.instructions(), code.emptied());
        let begins_with_load = matches!(instructions.next(), Some(Instruction::LoadPdi { .. }));
        if begins_with_load {
            rest.extend(instructions);
            self.code = rest.to_bytes();
        }
        Ok(begins_with_load)
    }
}

/// Hosts give its `length` in bytes or in words.
fn read_code(buffers: &Buffers<'_>, address: u64, length: u32) -> Result<Vec<u8>> {
    let (block, offset) = in_heap(buffers, "the control code", address).map_err(|it| {
        it.help("with XRT, make its buffer with XCL_BO_FLAGS_CACHEABLE and `kernel.group_id(1)`")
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

fn in_heap<'a>(buffers: &'a Buffers<'_>, what: &str, address: u64) -> Result<(&'a Buffer, usize)> {
    let missing = || {
        invalid(format!(
            "the address of {what}, {address:#x}, is in no buffer of the heap"
        ))
    };
    buffers.block_at(address).ok_or_else(missing)
}

/// Makes `argument` the buffer that holds `written`, and returns the offset that patches it in.
fn locate(
    buffers: &Buffers<'_>,
    written: u64,
    argument: u32,
    addresses: &mut [u64],
) -> Result<u32> {
    let (_, within) = buffers.shared_at(written).ok_or_else(|| {
        invalid(format!(
            "a transfer of argument {argument} is at an address that is in no buffer"
        ))
        .help("pass the run every buffer of the sequence")
    })?;
    let start = written - within as u64;
    match (addresses.get_mut(argument as usize), i32::try_from(within)) {
        (Some(address), Ok(within)) if [0, start].contains(address) => {
            *address = start;
            Ok(patch_offset(argument, within.cast_unsigned()))
        }
        _ => Err(unsupported(&format!(
            "the addresses that this ELF gives argument {argument}"
        ))),
    }
}

/// The function and the operand that make the same update from a scratchpad of zeros.
fn as_constant(scratchpad: &[u8], word: u8, function: u8, operand: u32) -> Option<(u8, u32)> {
    let value = u32::from_le_bytes(*scratchpad.as_chunks().0.get(usize::from(word))?);
    let amount = UpdateFunction::ALL
        .get(usize::from(function))?
        .apply(value, operand);
    let function = if amount < 0 {
        UpdateFunction::Subtract
    } else {
        UpdateFunction::Add
    };
    Some((function as u8, amount.unsigned_abs().try_into().ok()?))
}

pub(super) fn invalid(message: String) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

pub(super) fn unsupported(what: &str) -> Error {
    let message = format!("the virtual NPU does not support {what}");
    Error::new(ErrorKind::Unsupported, message)
}
