//! Control code: the instructions that the NPU's firmware executes for one run.

mod describe;
mod footprint;
mod instruction;

use std::fmt;
use std::ops::Range;

pub(crate) use footprint::Transfer;
pub use instruction::Instruction;
use instruction::Layout;
pub(crate) use instruction::{HOST_APERTURE, host_offset, patch_offset};

use super::identify::{self, Kind, damaged, truncated};
use crate::arch::{Device, Generation, ROWS};
use crate::diagnostic::{Error, ErrorKind, Result};

const HEADER_WORDS: usize = 4;
/// Where the header keeps the number of instructions, and the size of everything.
const COUNT_WORD: usize = 2;
const SIZE_WORD: usize = 3;
/// Control code must fit the device's heap.
const MAX_BYTES: usize = 64 << 20;

/// The instructions that the NPU's firmware executes for one run: the contents of an `insts.bin`.
///
/// ```
/// use npu_build::{ControlCode, Instruction};
///
/// let mut code = ControlCode::new("npu2".parse()?);
/// code.push(Instruction::Write { address: 0x20_0400, value: 7 });
/// assert_eq!(ControlCode::parse(&code.to_bytes())?, code);
/// # Ok::<(), npu_build::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct ControlCode {
    /// Includes the header, whose count and size are kept up to date.
    words: Vec<u32>,
    layout: Layout,
}

impl ControlCode {
    /// Control code that does nothing yet, in the version that aiecc writes today.
    pub fn new(device: Device) -> Self {
        let generation = device.generation().facts().control_code_id;
        let identity = u32::from_le_bytes([0, 1, generation, ROWS]);
        let shape = u32::from_le_bytes([device.columns() as u8, 1, 0, 0]);
        Self {
            words: vec![identity, shape, 0, 4 * HEADER_WORDS as u32],
            layout: Layout::Padded,
        }
    }

    /// Reads version 0.1 or 1.0, in binary or as the hexadecimal text of an `insts.txt`.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::parse_named("the control code", bytes)
    }

    /// `subject` names the file in messages.
    pub(crate) fn parse_named(subject: &str, bytes: &[u8]) -> Result<Self> {
        match Kind::of(bytes) {
            Kind::ControlCode => {}
            other => return Err(other.refusal(subject, "control code")),
        }
        if bytes.len() > MAX_BYTES {
            let message = format!("{subject} is over the limit of {} MiB", MAX_BYTES >> 20);
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let words = match identify::is_transaction_header(bytes) {
            true => bytes
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(u32::from_le_bytes)
                .collect(),
            false => words_of_text(subject, bytes)?,
        };
        Self::from_words(subject, words)
    }

    fn from_words(subject: &str, mut words: Vec<u32>) -> Result<Self> {
        let has = 4 * words.len();
        let &[identity, _, count, size, ..] = &words[..] else {
            return Err(truncated(subject, has, 4 * HEADER_WORDS as u64));
        };
        let layout = match identity.to_le_bytes() {
            [0, 1, ..] => Layout::Padded,
            [1, 0, ..] => Layout::Compact,
            [major, minor, ..] => {
                let message = format!("{subject} has the unknown version {major}.{minor}");
                return Err(Error::new(ErrorKind::Unsupported, message)
                    .help("versions 0.1 and 1.0 are understood; a newer npu-build may know more"));
            }
        };
        if size as usize > has {
            return Err(truncated(subject, has, size.into()));
        }
        let end = size as usize / 4;
        if size % 4 != 0 || end < HEADER_WORDS || words[end..].iter().any(|&word| word != 0) {
            let why = format!("its header states {size} bytes, but it has {has}");
            return Err(damaged(subject, why));
        }
        words.truncate(end);
        check_records(layout, &words, count).map_err(|why| damaged(subject, why))?;
        Ok(Self { words, layout })
    }

    /// The same header, with no instructions.
    #[must_use]
    pub fn emptied(&self) -> Self {
        let mut words = self.words[..HEADER_WORDS].to_vec();
        (words[COUNT_WORD], words[SIZE_WORD]) = (0, 4 * HEADER_WORDS as u32);
        Self { words, ..*self }
    }

    /// Appends an instruction.
    pub fn push(&mut self, instruction: Instruction) {
        self.layout.encode(&instruction, &mut self.words);
        self.words[COUNT_WORD] += 1;
        self.words[SIZE_WORD] = 4 * self.words.len() as u32;
    }

    /// The instructions, in order.
    pub fn instructions(&self) -> impl Iterator<Item = Instruction> {
        self.located().map(|(_, instruction)| instruction)
    }

    /// Each instruction, with the index of its first word.
    pub(crate) fn located(&self) -> impl Iterator<Item = (usize, Instruction)> {
        (self.spanned()).map(|(span, instruction)| (span.start, instruction))
    }

    /// Each instruction, with the indices of its words.
    pub(super) fn spanned(&self) -> impl Iterator<Item = (Range<usize>, Instruction)> {
        let mut next = HEADER_WORDS;
        std::iter::from_fn(move || {
            let (start, rest) = (next, self.words.get(next..).filter(|it| !it.is_empty())?);
            let length = self.layout.size(rest).map(|bytes| bytes as usize / 4);
            let length = length.filter(|it| (1..=rest.len()).contains(it));
            next += length.unwrap_or(rest.len());
            Some((start..next, self.layout.decode(&self.words[start..next])))
        })
    }

    /// The major and minor version of its format.
    pub fn version(&self) -> (u8, u8) {
        let [major, minor, ..] = self.words[0].to_le_bytes();
        (major, minor)
    }

    /// The NPUs that it was built for, if its header names a known generation.
    pub fn generation(&self) -> Option<Generation> {
        let id = self.words[0].to_le_bytes()[2];
        (Generation::ALL.into_iter()).find(|it| it.facts().control_code_id == id)
    }

    /// As [`Self::generation`], corrected for old files: until 2025 aiecc wrote npu1's number for every
    /// device. Code for more than 5 columns can only be for npu2.
    pub(crate) fn true_generation(&self) -> Option<Generation> {
        match self.columns() {
            ..=5 => self.generation(),
            _ => Some(Generation::Npu2),
        }
    }

    /// The width of the device that it was built for.
    pub fn columns(&self) -> usize {
        (self.words[1] as u8).into()
    }

    /// All its words, the header included.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// The contents of an `insts.bin`.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|it| it.to_le_bytes()).collect()
    }

    /// A copy in which the word at each index has a new value.
    pub(crate) fn patched(&self, changes: &[(usize, u32)]) -> Result<Self> {
        let mut words = self.words.clone();
        for &(index, value) in changes {
            *words.get_mut(index).ok_or_else(|| {
                let length = self.words.len();
                let message = format!("cannot patch word {index} of control code with {length}");
                Error::new(ErrorKind::Argument, message)
            })? = value;
        }
        Self::from_words("the patched control code", words)
    }

    /// A copy in which each patch has the offset that `change` gives for its buffer and its offset.
    pub(super) fn with_patch_offsets(&self, change: impl Fn(u32, u32) -> u32) -> Self {
        let mut words = self.words.clone();
        for (span, instruction) in self.spanned() {
            if let Instruction::Patch { buffer, offset, .. } = instruction {
                // In both layouts, only the offset's upper half follows it.
                words[span.end - 2] = change(buffer, offset);
            }
        }
        Self { words, ..*self }
    }

    /// A copy that first loads a full ELF's PDI.
    pub(crate) fn after_loading(&self, id: u16) -> Self {
        let mut code = self.emptied();
        code.push(Instruction::LoadPdi {
            id,
            bytes: 0,
            address: 0,
        });
        code.words.extend(&self.words[HEADER_WORDS..]);
        code.words[COUNT_WORD] = self.words[COUNT_WORD].wrapping_add(1);
        code.words[SIZE_WORD] = 4 * code.words.len() as u32;
        code
    }

    /// The same code, for a device of another width.
    pub(crate) fn with_columns(mut self, columns: usize) -> Self {
        self.words[1] = self.words[1] & !0xff | u32::from(columns as u8);
        self
    }

    /// Fails if [`push`](Self::push) was given raw words that make no instruction.
    pub(crate) fn check(&self) -> Result<()> {
        check_records(self.layout, &self.words, self.words[COUNT_WORD]).map_err(|why| {
            Error::new(
                ErrorKind::Invalid,
                format!("the control code is malformed: {why}"),
            )
        })
    }
}

impl Extend<Instruction> for ControlCode {
    fn extend<I: IntoIterator<Item = Instruction>>(&mut self, instructions: I) {
        for instruction in instructions {
            self.push(instruction);
        }
    }
}

impl fmt::Debug for ControlCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ControlCode")
            .field("version", &self.version())
            .field("generation", &self.generation())
            .field("instructions", &self.words[COUNT_WORD])
            .finish_non_exhaustive()
    }
}

fn words_of_text(subject: &str, bytes: &[u8]) -> Result<Vec<u32>> {
    let lines = (1..).zip(identify::without_bom(bytes).split(|&byte| byte == b'\n'));
    let mut words = Vec::new();
    for (number, line) in lines {
        for text in line
            .split(u8::is_ascii_whitespace)
            .filter(|it| !it.is_empty())
        {
            let not_a_word =
                || damaged(subject, format!("line {number} is not a hexadecimal word"));
            words.push(identify::hexadecimal_word(text).ok_or_else(not_a_word)?);
        }
    }
    Ok(words)
}

/// Checks that `count` instructions fill `words`, as far as their sizes are known.
fn check_records(layout: Layout, words: &[u32], count: u32) -> Result<(), String> {
    let (mut next, mut found) = (HEADER_WORDS, 0);
    while next < words.len() {
        let Some(bytes) = layout.size(&words[next..]) else {
            return Ok(());
        };
        if bytes == 0 || bytes % 4 != 0 || bytes as usize / 4 > words.len() - next {
            return Err(format!(
                "instruction {found}, at word {next}, has an impossible size"
            ));
        }
        (next, found) = (next + bytes as usize / 4, found + 1);
    }
    match found == count {
        true => Ok(()),
        false => Err(format!(
            "its header counts {count} instructions, but it has {found}"
        )),
    }
}
