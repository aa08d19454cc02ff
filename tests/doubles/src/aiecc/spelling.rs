//! The spellings that each release's parser refuses.

use super::design::regex;
use crate::release::Release;

pub struct Refusal<'a> {
    /// `LINE:COLUMN`
    pub place: String,
    pub line: &'a str,
    pub complaint: &'static str,
}

/// The releases that take a spelling.
#[derive(Clone, Copy)]
enum Taken {
    Never,
    Since(Release),
    Before(Release),
}
use Taken::{Before, Never, Since};

/// A pattern, the releases that take it, and what the others say.
#[rustfmt::skip]
const SPELLINGS: &[(&str, Taken, &str)] = &[
    (r"aiex\.runtime_sequence", Never, "custom op 'aiex.runtime_sequence' is unknown"),
    (r"dma_memcpy_nd ?\(\d", Never, "expected SSA operand"),
    (r"aie\.tile\(\d+ \d", Never, "expected ','"),
    (r"aie\.logical_tile", Since(Release::NATIVE), "custom op 'aie.logical_tile' is unknown"),
    (r"aie\.dma_bd\([^:]*: *memref<[^>]*>,", Before(Release::GRAPH), "expected ')'"),
    (r"aie\.dma_bd\(.* (offset|len) = ", Since(Release::GRAPH), "expected ')'"),
    (r"(use_lock|rtp_write)\(.*, *-?\d+\)", Before(Release::GRAPH), "expected SSA operand"),
    (r"(use_lock|rtp_write)\(.*, *%\w+\)", Since(Release::GRAPH), "expected integer value"),
    (r"!aie\.objectfifosubview", Before(Release::DIRECT_ACQUIRE), "unknown type `objectfifosubview`"),
    (r"objectfifo\.acquire.*\) *: *memref", Since(Release::DIRECT_ACQUIRE),
        "'aie.objectfifo.acquire' op result #0 must be , but got 'memref<64xi32>'"),
];

const KNOWN_DEVICE: &str = r"aie\.device\((npu1(_[1-3]col)?|npu2(_[1-7]col)?)\)";
const UNKNOWN_DEVICE: &str = "custom op 'aie.device' expected string or keyword containing one of \
    the following enum values for attribute 'device' [npu1, npu1_1col, npu2, npu2_1col]";

impl Taken {
    fn by(self, release: Release) -> bool {
        match self {
            Never => false,
            Since(first) => release >= first,
            Before(end) => release < end,
        }
    }
}

pub fn first_refusal(release: Release, text: &str) -> Option<Refusal<'_>> {
    let refused: Vec<_> = (SPELLINGS.iter())
        .filter(|(_, taken, _)| !taken.by(release))
        .map(|&(pattern, _, complaint)| (regex(pattern), complaint))
        .collect();
    text.lines().zip(1..).find_map(|(line, number)| {
        let (offset, complaint) = unknown_device(line).or_else(|| {
            let mut refused = refused.iter();
            refused.find_map(|(pattern, complaint)| Some((pattern.find(line)?.start(), *complaint)))
        })?;
        let place = format!("{number}:{}", offset + 1);
        Some(Refusal {
            place,
            line,
            complaint,
        })
    })
}

fn unknown_device(line: &str) -> Option<(usize, &'static str)> {
    let is_known = |at| {
        regex(KNOWN_DEVICE)
            .find_at(line, at)
            .is_some_and(|it| it.start() == at)
    };
    let mut devices = line.match_indices("aie.device(");
    devices.find_map(|(at, _)| (!is_known(at)).then_some((at, UNKNOWN_DEVICE)))
}
