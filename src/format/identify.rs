//! Tells files apart by their content, so that a wrong one is named for what it is.

use crate::diagnostic::{Error, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Xclbin,
    /// With a transaction header, in binary or as hexadecimal text.
    ControlCode,
    /// Hexadecimal text with no transaction header, as written until mid-2024.
    EarlyControlCode,
    Pdi,
    Elf,
    LfsPointer,
    Empty,
    Text,
    Unknown,
}

pub(super) const XCLBIN_MAGIC: &[u8] = b"xclbin2\0";
/// The bus-width pattern that a boot image begins with.
const PDI_MAGIC: &[u8] = b"\xdd\0\0\0\x44\x33\x22\x11";
/// How much of a file is looked at.
const PREFIX_BYTES: usize = 256;

impl Kind {
    pub fn of(bytes: &[u8]) -> Self {
        let start = &bytes[..bytes.len().min(PREFIX_BYTES)];
        let text = without_bom(start).trim_ascii_start();
        if bytes.is_empty() {
            Self::Empty
        } else if start.starts_with(XCLBIN_MAGIC) {
            Self::Xclbin
        } else if start.starts_with(PDI_MAGIC) {
            Self::Pdi
        } else if start.starts_with(b"\x7fELF") {
            Self::Elf
        } else if text.starts_with(b"version https://git-lfs") {
            Self::LfsPointer
        } else if is_transaction_header(start) {
            Self::ControlCode
        } else if let Some(word) = first_hexadecimal_word(text) {
            match is_transaction_header(&word.to_le_bytes()) {
                true => Self::ControlCode,
                false => Self::EarlyControlCode,
            }
        } else if start
            .iter()
            .all(|&it| it >= b' ' || it.is_ascii_whitespace())
        {
            Self::Text
        } else {
            Self::Unknown
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Xclbin => "an xclbin",
            Self::ControlCode => "control code",
            Self::EarlyControlCode => "an instruction sequence from before the transaction format",
            Self::Pdi => "a bare PDI",
            Self::Elf => "an ELF file",
            Self::LfsPointer => "a Git LFS pointer",
            Self::Empty => "empty",
            Self::Text => "text",
            Self::Unknown => "of no known format",
        }
    }

    /// The error for `subject`, a file of this kind, where `wanted` was needed.
    pub fn refusal(self, subject: &str, wanted: &str) -> Error {
        let message = format!("{subject} is not {wanted}: it is {}", self.description());
        let (kind, help) = match self {
            Self::Xclbin | Self::ControlCode => (
                ErrorKind::Invalid,
                "are the arguments swapped? The xclbin comes first, then its instructions",
            ),
            Self::EarlyControlCode => (
                ErrorKind::Unsupported,
                "build the design again with a release of mlir-aie from July 2024 or later",
            ),
            Self::Pdi => (
                ErrorKind::Invalid,
                "use the xclbin of the same build, which holds this PDI",
            ),
            Self::Elf => (
                ErrorKind::Invalid,
                "a full ELF is given alone, and an ELF of instructions after its xclbin",
            ),
            Self::LfsPointer => (
                ErrorKind::Invalid,
                "fetch the real file with `git lfs pull`",
            ),
            Self::Empty | Self::Text | Self::Unknown => (
                ErrorKind::Invalid,
                "`npu-build DESIGN` makes an xclbin and its instructions",
            ),
        };
        Error::new(kind, message).help(help)
    }
}

pub(super) fn truncated(subject: &str, has: usize, needs: u64) -> Error {
    let message = format!("{subject} is truncated: it has {has} bytes and needs {needs}");
    Error::new(ErrorKind::Invalid, message).help("copy, download or build it again")
}

pub(super) fn damaged(subject: &str, why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, format!("{subject} is damaged: {why}"))
        .help("copy, download or build it again")
}

/// A small version number, a generation and a count of rows.
pub(super) fn is_transaction_header(bytes: &[u8]) -> bool {
    matches!(bytes, [0..=7, 0..=7, 1..=8, 3..=32, ..])
}

pub(crate) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

pub(super) fn hexadecimal_word(text: &[u8]) -> Option<u32> {
    let ([b'0', b'x' | b'X', digits @ ..] | digits) = text;
    u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

fn first_hexadecimal_word(text: &[u8]) -> Option<u32> {
    let word = text.split(u8::is_ascii_whitespace).next()?;
    hexadecimal_word(word).filter(|_| word.len() >= 7)
}
