//! A buffer of packets, sorted by the unit that sent them.

use std::collections::BTreeMap;

use super::decode::Recording;
use super::frames::{PAYLOAD_WORDS, START};
use crate::arch::{Packet, ROWS, TraceUnit, UnitKind};
use crate::diagnostic::{Error, ErrorKind, Result};

pub(super) const MAX_WORDS: usize = 16 << 20;
/// They take 128 MiB.
const MAX_SPANS: usize = 8 << 20;
/// What a unit fills the rest of a packet with, in some captures.
const FILL: u32 = 0xa5a5_a5a5;

#[derive(Debug)]
pub(crate) struct Capture {
    pub units: Vec<UnitTrace>,
    /// Words that are neither zero nor part of a packet, such as an output ahead of the trace.
    pub stray_words: usize,
}

#[derive(Debug)]
pub(crate) struct UnitTrace {
    /// Its column is the NPU's, which may lie to the east of the design's.
    pub unit: TraceUnit,
    pub packet_id: u8,
    pub recording: Recording,
}

impl Capture {
    /// `subject` names the words in messages.
    pub fn decode(subject: &str, words: &[u32]) -> Result<Self> {
        let too_large = |limit: String| {
            let message = format!("{subject} is over the limit of {limit}");
            Error::new(ErrorKind::Invalid, message)
                .help("keep only its beginning, which is a trace too, or record fewer events")
        };
        if words.len() > MAX_WORDS {
            return Err(too_large(format!("{} MiB", MAX_WORDS >> 18)));
        }
        let mut streams = BTreeMap::<_, Vec<u8>>::new();
        let (mut rest, mut stray_words) = (words, 0);
        while let [word, after @ ..] = rest {
            // Data can look like a header, so among data a unit counts only from its start on.
            let is_packet = |it: &(TraceUnit, Packet)| {
                streams.contains_key(&(it.0, it.1.id))
                    || begins_trace(rest)
                    || stray_words == 0 && it.0.kind as u8 == it.1.kind
            };
            let Some((unit, packet)) = header(*word).filter(is_packet) else {
                (rest, stray_words) = (after, stray_words + usize::from(*word != 0));
                continue;
            };
            let payload;
            (payload, rest) = after.split_at(PAYLOAD_WORDS.min(after.len()));
            let payload = payload.iter().filter(|&&it| it != FILL);
            let stream = streams.entry((unit, packet.id)).or_default();
            stream.extend(payload.flat_map(|it| it.to_be_bytes()));
        }
        let mut room = MAX_SPANS;
        let units = streams.into_iter().map(|((unit, packet_id), bytes)| {
            Some(UnitTrace {
                unit,
                packet_id,
                recording: Recording::decode(&bytes, &mut room)?,
            })
        });
        let units: Option<_> = units.collect();
        Ok(Self {
            units: units.ok_or_else(|| too_large(format!("{MAX_SPANS} events")))?,
            stray_words,
        })
    }
}

/// Whether the words begin with the first packet of a unit.
pub(super) fn begins_trace(words: &[u32]) -> bool {
    // A timer would take days to reach its top byte.
    matches!(*words, [first, start, ..] if (start >> 16) & 0xf8ff == u32::from(START) << 8 && header(first).is_some())
}

fn header(word: u32) -> Option<(TraceUnit, Packet)> {
    let (tile, mut packet) = (Packet::sender(word), Packet::of_header(word));
    // The units have only four types.
    packet.kind &= 3;
    let kind = UnitKind::on(tile.kind(), packet.kind);
    // That tests the parity, and the bits that must be clear.
    (tile.row < ROWS && packet.header(Some(tile)) == word)
        .then_some((TraceUnit { tile, kind }, packet))
}
