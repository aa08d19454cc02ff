//! Copying between a buffer, in a descriptor's order, and a flat stream.

use super::dma::Transfer;
use super::table::Runs;
use crate::arch::WORD_BYTES;

/// The bytes of a run, and the starts of the runs from the next on, if the stream has whole runs.
#[inline]
fn listed_runs(transfer: &Transfer, stream_bytes: usize) -> Option<(usize, &[u32])> {
    let Runs { words, starts } = transfer.prepared.runs()?;
    let (done, bytes) = (transfer.done_words as usize, words * WORD_BYTES);
    (done.is_multiple_of(*words) && stream_bytes.is_multiple_of(bytes))
        .then(|| (bytes, &starts[done / words..]))
}

/// Fills `stream` with the transfer's next words.
#[inline]
pub(super) fn gather(transfer: &Transfer, memory: &[u8], stream: &mut [u8], pad_value: u32) {
    fn listed<const BYTES: usize>(starts: &[u32], memory: &[u8], stream: &mut [u8]) {
        for (run, &start) in stream.as_chunks_mut::<BYTES>().0.iter_mut().zip(starts) {
            run.copy_from_slice(&memory[start as usize..][..BYTES]);
        }
    }
    let (memory, mut at) = (&memory[transfer.start..], 0);
    let count = (stream.len() / WORD_BYTES) as u64;
    match listed_runs(transfer, stream.len()) {
        Some((4, starts)) => listed::<4>(starts, memory, stream),
        Some((8, starts)) => listed::<8>(starts, memory, stream),
        Some((16, starts)) => listed::<16>(starts, memory, stream),
        Some((32, starts)) => listed::<32>(starts, memory, stream),
        Some((64, starts)) => listed::<64>(starts, memory, stream),
        _ => {
            (transfer.prepared.pattern).for_each_run(transfer.done_words, count, |offset, words| {
                let to = &mut stream[at..][..words as usize * WORD_BYTES];
                at += to.len();
                match offset {
                    Some(offset) => {
                        to.copy_from_slice(&memory[offset as usize * WORD_BYTES..][..to.len()])
                    }
                    None => to.as_chunks_mut().0.fill(pad_value.to_le_bytes()),
                }
            })
        }
    }
}

/// Writes `stream` as the transfer's next words.
#[inline]
pub(super) fn scatter(transfer: &Transfer, stream: &[u8], memory: &mut [u8]) {
    fn listed<const BYTES: usize>(starts: &[u32], stream: &[u8], memory: &mut [u8]) {
        for (run, &start) in stream.as_chunks::<BYTES>().0.iter().zip(starts) {
            memory[start as usize..][..BYTES].copy_from_slice(run);
        }
    }
    let (memory, mut at) = (&mut memory[transfer.start..], 0);
    let count = (stream.len() / WORD_BYTES) as u64;
    match listed_runs(transfer, stream.len()) {
        Some((4, starts)) => listed::<4>(starts, stream, memory),
        Some((8, starts)) => listed::<8>(starts, stream, memory),
        Some((16, starts)) => listed::<16>(starts, stream, memory),
        Some((32, starts)) => listed::<32>(starts, stream, memory),
        Some((64, starts)) => listed::<64>(starts, stream, memory),
        _ => {
            (transfer.prepared.pattern).for_each_run(transfer.done_words, count, |offset, words| {
                let from = &stream[at..][..words as usize * WORD_BYTES];
                at += from.len();
                if let Some(offset) = offset {
                    memory[offset as usize * WORD_BYTES..][..from.len()].copy_from_slice(from);
                }
            })
        }
    }
}
