//! Flushes and bypasses the CPU's caches, which an NPU does not see.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
pub(in crate::runtime) use x86::{flush, store};

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m128i, _mm_clflush, _mm_loadu_si128, _mm_mfence, _mm_stream_si128};
    use std::ptr::NonNull;

    const LINE_BYTES: usize = 64;

    /// Writes back and evicts every line that holds one of `bytes`.
    ///
    /// # Safety
    /// The bytes must be mapped.
    pub unsafe fn flush(bytes: NonNull<[u8]>) {
        if bytes.is_empty() {
            return;
        }
        let start = bytes.cast::<u8>().as_ptr();
        let skew = start.addr() % LINE_BYTES;
        // SAFETY: a line lies within one page, so each is mapped; and no byte changes.
        unsafe {
            _mm_mfence();
            for offset in (0..skew + bytes.len()).step_by(LINE_BYTES) {
                _mm_clflush(start.wrapping_sub(skew).wrapping_add(offset));
            }
            _mm_mfence();
        }
    }

    /// Copies straight to memory. Whole lines bypass the caches, which is faster than flushing them.
    pub fn store(destination: &mut [u8], source: &[u8]) {
        let head = destination
            .as_ptr()
            .align_offset(LINE_BYTES)
            .min(destination.len());
        let (destination_head, destination) = destination.split_at_mut(head);
        let (source_head, source) = source.split_at(head);
        let (lines, destination_tail) = destination.as_chunks_mut::<LINE_BYTES>();
        let (source_lines, source_tail) = source.as_chunks::<LINE_BYTES>();
        for (line, source) in lines.iter_mut().zip(source_lines) {
            let (to, from) = (
                line.as_mut_ptr().cast::<__m128i>(),
                source.as_ptr().cast::<__m128i>(),
            );
            for index in 0..LINE_BYTES / size_of::<__m128i>() {
                // SAFETY: both lines hold this vector, and the destination is aligned.
                unsafe { _mm_stream_si128(to.add(index), _mm_loadu_si128(from.add(index))) };
            }
        }
        // SAFETY: every x86-64 has this fence, which ends the streaming stores.
        unsafe { _mm_mfence() };
        store_within_line(destination_head, source_head);
        store_within_line(destination_tail, source_tail);
    }

    fn store_within_line(destination: &mut [u8], source: &[u8]) {
        // A stale copy of the line would be written back over its other bytes.
        // SAFETY: a slice is mapped.
        unsafe { flush(NonNull::from(&*destination)) };
        destination.copy_from_slice(source);
        // SAFETY: as above.
        unsafe { flush(NonNull::from(&*destination)) };
    }
}

/// Only x86-64 machines have these NPUs, but build scripts run on others too.
#[cfg(not(target_arch = "x86_64"))]
pub(in crate::runtime) unsafe fn flush(_bytes: std::ptr::NonNull<[u8]>) {}

#[cfg(not(target_arch = "x86_64"))]
pub(in crate::runtime) fn store(destination: &mut [u8], source: &[u8]) {
    destination.copy_from_slice(source);
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_store_copies_exactly_its_bytes_at_any_alignment() {
        let source: Vec<u8> = (1..=200).collect();
        for start in 0..70 {
            for length in [0, 1, 63, 64, 65, 128, 200] {
                let (mut actual, mut expected) = ([0; 300], [0; 300]);
                super::store(&mut actual[start..][..length], &source[..length]);
                expected[start..][..length].copy_from_slice(&source[..length]);
                assert_eq!(actual, expected);
            }
        }
    }
}
