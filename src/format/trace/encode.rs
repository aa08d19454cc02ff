//! The cycles in which a unit's events held, as its packets.

use std::ops::Range;

use super::frames::{DELAY_LIMIT, FILLER, Frame, MAX_REPEATS, Mode, PAYLOAD_WORDS};
use crate::arch::TRACE_SLOTS;

const PAYLOAD_BYTES: usize = 4 * PAYLOAD_WORDS;

/// The payloads of at most `room` packets, each with the cycle at which it begins.
///
/// Each slot's spans are in order and apart, and the first cycle is 1.
pub(crate) fn trace_payloads(
    spans: &[Vec<Range<u64>>; TRACE_SLOTS],
    room: usize,
) -> Vec<(u64, [u32; PAYLOAD_WORDS])> {
    let edges = (0..).zip(spans).flat_map(|(slot, spans): (u8, _)| {
        (spans.iter()).flat_map(move |it| [(it.start, 1_u8 << slot), (it.end, 1 << slot)])
    });
    let mut edges: Vec<_> = edges.collect();
    edges.sort_unstable();

    let mut writer = Writer {
        room,
        ..Writer::default()
    };
    writer.write(Frame::Start(Mode::Time));
    let mut slots = 0;
    for (&(start, flipped), &(end, _)) in edges.iter().zip(edges.iter().skip(1)) {
        slots ^= flipped;
        if slots != 0 && start < end {
            writer.hold(slots, start..end);
        }
    }
    // A reader sees where the last span ends only from a further frame.
    writer.write(Frame::Events { slots: 0, delay: 0 });

    let Writer {
        mut bytes, starts, ..
    } = writer;
    bytes.resize(bytes.len().next_multiple_of(PAYLOAD_BYTES), FILLER);
    let payloads = bytes.as_chunks::<PAYLOAD_BYTES>().0.iter();
    let payloads =
        payloads.map(|it| std::array::from_fn(|word| u32::from_be_bytes(it.as_chunks().0[word])));
    starts.into_iter().zip(payloads).take(room).collect()
}

#[derive(Default)]
struct Writer {
    bytes: Vec<u8>,
    /// For each packet, the cycle that the frames had reached when it was begun.
    starts: Vec<u64>,
    cycle: u64,
    room: usize,
}

impl Writer {
    fn hold(&mut self, slots: u8, cycles: Range<u64>) {
        // A repeat has the delay of its frame, so it must follow one that has none.
        let mut can_repeat = false;
        while self.cycle + 1 < cycles.end && self.starts.len() <= self.room {
            let delay = cycles.start.saturating_sub(self.cycle + 1);
            let (frame, length) = if can_repeat {
                let count = (cycles.end - 1 - self.cycle).min(MAX_REPEATS.into());
                (Frame::Repeat(count as u32), count)
            } else {
                // mlir-aie's reader loses the time of the frame that marks a long delay.
                let slots = if delay < DELAY_LIMIT.into() { slots } else { 0 };
                let delay = delay.min((DELAY_LIMIT - 1).into()) as u32;
                can_repeat = delay == 0;
                (Frame::Events { slots, delay }, u64::from(delay) + 1)
            };
            self.write(frame);
            self.cycle += length;
        }
    }

    fn write(&mut self, frame: Frame) {
        frame.write(&mut self.bytes);
        (self.starts).resize(self.bytes.len().div_ceil(PAYLOAD_BYTES), self.cycle);
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::super::decode::Recording;
    use super::*;

    #[test]
    fn what_is_encoded_is_decoded() {
        let mut random = fastrand::Rng::with_seed(20);
        for _ in 0..200 {
            let widest = random.u32(1..21);
            let spans = std::array::from_fn(|_| {
                let mut cycle = 0;
                let count = random.usize(0..6);
                let mut next = || {
                    let bits = random.u32(0..widest);
                    cycle += random.u64(1..=1 << bits);
                    cycle
                };
                (0..count).map(|_| next()..next()).collect()
            });
            let payloads = trace_payloads(&spans, usize::MAX).into_iter();
            let bytes: Vec<_> = payloads
                .flat_map(|it| it.1)
                .flat_map(u32::to_be_bytes)
                .collect();
            let decoded = Recording::decode(&bytes, &mut 100).unwrap();
            assert_eq!((decoded.spans, decoded.unread), (spans, None));
        }
    }
}
